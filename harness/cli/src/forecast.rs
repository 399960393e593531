//! What `plan` prints.

use std::collections::BTreeMap;

use itertools::Itertools;
use shakedown_report::span;
use shakedown_scheduler::{Bottleneck, Demand, Limits, LowerBound, Timing, Usage, forecast};
use shakedown_suite::Cell;

/// `demands` has one entry for each cell, and `prices` are dollars an hour by instance type.
pub fn render(cells: &[Cell], demands: &[Demand], limits: &Limits, prices: &BTreeMap<String, f64>) -> String {
    let timings = demands.iter().map(|demand| Timing::typical(demand.estimate)).collect_vec();
    let forecast = forecast(demands, limits, &timings);
    let mut lines = vec![fact("Cells", cells.len()), fact("Duration", span(forecast.duration))];
    lines.extend(forecast.bound.map(|bound| fact("Set by", explain(&bound, cells, limits))));
    lines.push(fact("Peak instances", forecast.peak_instances));
    if !forecast.usage.is_empty() {
        lines.push(String::new());
        lines.extend(table(&forecast.usage, prices));
    }

    let mut notes = Vec::new();
    let unpriced = forecast.usage.keys().filter(|name| !prices.contains_key(*name)).join(", ");
    if !unpriced.is_empty() {
        notes.push(format!("No price in shakedown.toml for {unpriced}."));
    }
    let unknown = demands.iter().filter(|demand| demand.peak.is_none() && demand.has_cluster).count();
    if unknown > 0 {
        notes.push(format!(
            "`peak_instances` is unknown for {unknown} of the cells. Each counts as one instance, or as filling its reservation."
        ));
    }
    if !notes.is_empty() {
        lines.push(String::new());
    }
    lines.into_iter().chain(notes).map(|line| line + "\n").collect()
}

fn fact(name: &str, value: impl ToString) -> String {
    format!("{name:<16}{}", value.to_string())
}

fn explain(bound: &LowerBound, cells: &[Cell], limits: &Limits) -> String {
    let least = span(bound.least);
    match &bound.bottleneck {
        Bottleneck::Cell(cell) => format!("the longest cell, {}: {least}", cells[*cell].id),
        Bottleneck::Region(region) => format!("the work in {region}: at least {least} at -n {}", limits.per_region),
        Bottleneck::Reservation(variable) => format!("the turns on {variable}: at least {least}"),
        Bottleneck::Sequential => format!("running one cell at a time: at least {least}"),
        Bottleneck::Clusters => format!("the clusters that this machine carries at once: at least {least}"),
    }
}

fn table(usage: &BTreeMap<String, Usage>, prices: &BTreeMap<String, f64>) -> Vec<String> {
    const TITLE: &str = "Instance-hours";
    let width = usage.keys().map(String::len).fold(TITLE.len(), usize::max);
    let row = |name: &str, types: &[(&String, &Usage)]| {
        let sum = |of: fn(&Usage) -> f64| types.iter().map(|(_, usage)| of(usage)).sum::<f64>();
        let (reserved, idle, used) = (sum(|usage| usage.reserved), sum(Usage::idle), sum(|usage| usage.used));
        let costs = types.iter().filter_map(|(name, usage)| Some(prices.get(*name)? * usage.billed())).collect_vec();
        let dollars = match costs.len() {
            0 => "-".to_owned(),
            priced => format!("{}{:.2}", if priced < types.len() { "> " } else { "" }, costs.iter().sum::<f64>()),
        };
        format!("{name:<width$}{reserved:>10.1}{idle:>10.1}{used:>10.1}{dollars:>12}")
    };
    let all = usage.iter().collect_vec();
    let mut lines = vec![format!("{TITLE:<width$}{:>10}{:>10}{:>10}{:>12}", "reserved", "idle", "used", "dollars")];
    lines.extend(all.iter().map(|one| row(one.0, &[*one])));
    lines.extend((all.len() > 1).then(|| row("in all", &all)));
    lines
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use shakedown_suite::{Document, Inputs, Suite};

    use super::*;

    const SUITE: &str = "
a:
  test_a.py::test_a:
    dimensions:
      - regions: [c5n_18xlarge_CAPACITY_RESERVATION_3_INSTANCES_1_HOURS]
        instances: [c5n.18xlarge]
        oss: [rocky8, rocky9]
      - {regions: [eu-west-1], instances: [t3.micro]}
";

    #[test]
    fn a_plan_prices_idle_seats_too_and_says_what_it_does_not_know() {
        let document = Document { name: "suite.yaml".into(), text: SUITE.into(), folder: ".".into() };
        let cells = Suite::from_document(&document, &Inputs::default()).unwrap().cells;
        let demand = |cell: &Cell| Demand {
            place: cell.place.clone(),
            instance: cell.instance.as_deref().map(String::from),
            platform: None,
            peak: cell.place.reservation().map(|_| [("c5n.18xlarge".into(), 3)].into()),
            estimate: Duration::from_mins(55),
            has_cluster: true,
        };
        let limits = Limits::default();
        let prices = [("c5n.18xlarge".into(), 4.0)].into();
        let expected = "\
Cells           3
Duration        2h 00m
Set by          the turns on c5n_18xlarge_CAPACITY_RESERVATION_3_INSTANCES_1_HOURS: at least 2h 00m
Peak instances  4

Instance-hours  reserved      idle      used     dollars
c5n.18xlarge         6.0       0.9       5.1       24.02
t3.micro             0.0       0.0       0.8           -
in all               6.0       0.9       5.9     > 24.02

No price in shakedown.toml for t3.micro.
`peak_instances` is unknown for 1 of the cells. Each counts as one instance, or as filling its reservation.
";
        assert_eq!(render(&cells, &cells.iter().map(demand).collect_vec(), &limits, &prices), expected);
    }
}
