//! A run's counts in CloudWatch.

use aws_sdk_cloudwatch::types::{Dimension, MetricDatum, StandardUnit};
use aws_smithy_types::DateTime;
use jiff::Timestamp;
use shakedown_target::Result;

use crate::api::Api;

const PER_REQUEST: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub value: f64,
    pub unit: Unit,
    /// A name and its value.
    pub dimension: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Percent,
    None,
}

pub async fn put_metrics(api: &Api, namespace: &str, at: Timestamp, metrics: &[Metric]) -> Result<()> {
    let datum = |metric: &Metric| {
        let dimension = |(name, value): &(_, _)| vec![Dimension::builder().name(name).value(value).build()];
        let unit = match metric.unit {
            Unit::Count => StandardUnit::Count,
            Unit::Percent => StandardUnit::Percent,
            Unit::None => StandardUnit::None,
        };
        (MetricDatum::builder().metric_name(&metric.name).value(metric.value).unit(unit))
            .timestamp(DateTime::from_secs(at.as_second()))
            .set_dimensions(metric.dimension.as_ref().map(dimension))
            .build()
    };
    let request = aws_sdk_cloudwatch::Client::new(&api.config).put_metric_data().namespace(namespace);
    for metrics in metrics.chunks(PER_REQUEST) {
        let send = || request.clone().set_metric_data(Some(metrics.iter().map(datum).collect())).send();
        let sent = api.call("cloudwatch:PutMetricData", send).await;
        sent.map_err(|error| error.cannot(format_args!("put metrics in {namespace}")))?;
    }
    Ok(())
}
