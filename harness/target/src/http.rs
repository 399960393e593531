//! A scenario's own HTTP requests.

use std::collections::BTreeMap;

use crate::{Cause, Fault, HttpRequest, HttpResponse, Phase, Problem, Result, Stream};

/// Sends a request with the headers that sign it. Redirects are answers too, and are not followed.
pub async fn send(request: &HttpRequest, signature: &BTreeMap<String, String>) -> Result<HttpResponse> {
    let client = client().build().map_err(|error| Fault::cannot("make an HTTP client", error))?;
    send_by(&client, request, signature).await
}

pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none())
}

pub async fn send_by(
    client: &reqwest::Client,
    request: &HttpRequest,
    signature: &BTreeMap<String, String>,
) -> Result<HttpResponse> {
    let failed = |error: reqwest::Error| {
        let reasons = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let reason = reasons.last().map(ToString::to_string).unwrap_or_default();
        let problem = if error.is_builder() { Problem::BadScenario } else { Problem::NoAnswer };
        Phase::Connecting.fault(problem, format!("cannot request {}: {reason}", request.url))
    };
    let method = request.method.parse();
    let method = method.map_err(|_| Fault::new(Cause::Input, format!("`{}` is not a method", request.method)))?;
    let sending = client.request(method, &request.url).body(request.body.clone());
    let sending =
        request.headers.iter().chain(signature).fold(sending, |sending, (name, value)| sending.header(name, value));
    let mut response = sending.send().await.map_err(failed)?;
    let mut body = vec![];
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        if body.len() > Stream::LIMIT {
            return Err(
                Phase::Running.fault(Problem::WrongAnswer, format!("the reply of {} is over 16 MiB", request.url))
            );
        }
    }
    Ok(HttpResponse { status: response.status().as_u16(), body: String::from_utf8_lossy(&body).into_owned() })
}
