//! Makes a step's request from the runner.

use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Http, Scope, Step, Value, plain, to_value};
use shakedown_target::{HttpRequest, Phase, Problem, Result, Signing};
use tokio::time::timeout;

use super::judge::tail;
use super::recorder::StepRecorder;
use crate::attempt::AttemptContext;
use crate::evaluation::{duration, evaluation_fault, render};
use crate::files::append;

/// A request of a step with no `timeout` of its own may take this long.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn request(
    attempt: &AttemptContext,
    step: &Step,
    http: &Http,
    view: &Scope,
    recorder: &mut StepRecorder<'_>,
) -> Result<Value> {
    let (request, secrets) = (fill_in(http, &attempt.region, view)?, attempt.secrets());
    let line = format!("{} {}", request.method, request.url);
    let limit = attempt.time_limit(step.timeout.as_ref().map_or(Ok(REQUEST_TIMEOUT), |limit| duration(limit, view))?);
    let silent = || Phase::Connecting.fault(Problem::TimeLimit, format!("{line} had no answer in time"));
    let response = timeout(limit.length, attempt.target().runner.http(&request)).await;
    let response = response.map_err(|_| limit.lost_to_suspension().unwrap_or_else(silent))??;
    let log = recorder.step_log()?;
    let _shown = attempt.show_output(&log, None);
    append(&log, &secrets.redact(&format!("{line}\n{}\n{}\n", response.status, response.body)))?;
    if !(200..300).contains(&response.status) && !step.expect.iter().any(|it| it.reads(&["result", "status"])) {
        let mut fault = Phase::Running.fault(Problem::WrongAnswer, format!("{line} answered {}", response.status));
        fault.more.output = vec![response.body.clone()];
        return Err(fault.detail(tail("the body", &response.body, secrets)));
    }
    Ok(to_value(response))
}

fn fill_in(http: &Http, region: &str, view: &Scope) -> Result<HttpRequest> {
    let body = http.body.as_ref().map(|body| body.evaluate(view)).transpose();
    let body = body.map_err(|error| evaluation_fault("cannot evaluate the body", &error))?;
    let headers = http.headers.iter().map(|(name, text)| render(text, view).map(|text| (name.to_lowercase(), text)));
    let mut request = HttpRequest {
        method: http.method.as_ref().map_or(Ok("GET".into()), |method| render(method, view))?,
        url: render(&http.url, view)?,
        headers: headers.try_collect()?,
        body: vec![],
        signing: None,
    };
    match body.map(|body| plain(&body.value)).filter(|body| !body.is_none()) {
        Some(body) if body.as_str().is_some() => request.body = body.to_string().into(),
        Some(body) => {
            let bad = |error| Fault::new(Cause::Input, format!("bad body: {error}"));
            request.body = serde_json::to_vec(&body).map_err(bad)?;
            request.headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
        }
        None => {}
    }
    if let Some(sign) = &http.sign {
        let role = sign.role.as_ref().map(|role| render(role, view)).transpose()?.filter(|role| !role.is_empty());
        request.signing = Some(Signing { region: region.into(), service: render(&sign.service, view)?, role });
    }
    Ok(request)
}
