//! AWS's protocols, as far as the fake needs them.

use std::collections::BTreeMap;

use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use serde_json::{Value, json};
use url::form_urlencoded;

/// The content of a reply, or a status, a code and a message.
pub type Answer = Result<Value, (u16, String, String)>;

pub fn refuse(status: u16, code: &str, message: impl Into<String>) -> Answer {
    Err((status, code.into(), message.into()))
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: f64,
    /// The access key, region and service that it was signed for.
    pub key: String,
    pub region: String,
    pub service: String,
    /// The method, where the protocol names no action.
    pub action: String,
    pub url: url::Url,
    pub body: String,
    fields: BTreeMap<String, String>,
}

impl Call {
    pub fn new(request: &HttpRequest, at: f64) -> Self {
        let authorization = request.headers().get("authorization").unwrap();
        let scope: Vec<_> = authorization.split_once("Credential=").unwrap().1.split('/').collect();
        let url = url::Url::parse(request.uri()).unwrap();
        let body = String::from_utf8_lossy(request.body().bytes().unwrap_or_default()).into_owned();
        let fields: BTreeMap<_, _> = form_urlencoded::parse(body.as_bytes()).chain(url.query_pairs()).collect();
        let fields: BTreeMap<String, String> = fields.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        let action = fields.get("Action").map_or(request.method(), String::as_str).into();
        Self { at, key: scope[0].into(), region: scope[2].into(), service: scope[3].into(), action, url, body, fields }
    }

    /// Empty if it is absent.
    pub fn get(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    pub fn bucket(&self) -> &str {
        self.url.path().split('/').nth(1).unwrap_or_default()
    }

    pub fn list(&self, prefix: &str) -> Vec<&str> {
        (1..).map_while(|n| self.fields.get(&format!("{prefix}.{n}")).map(String::as_str)).collect()
    }

    pub fn pairs(&self, prefix: &str, key: &str, value: &str) -> BTreeMap<String, String> {
        let field = |n: u32, name: &str| self.fields.get(&format!("{prefix}.{n}.{name}")).cloned();
        (1..).map_while(|n| Some((field(n, key)?, field(n, value)?))).collect()
    }

    /// One page of `rows`, and the token of the next.
    pub fn page<T>(&self, rows: impl Iterator<Item = T>, size: usize) -> (Vec<T>, Option<String>) {
        let start = self.get("NextToken").parse().unwrap_or(0);
        let mut rows = rows.skip(start);
        (rows.by_ref().take(size).collect(), rows.next().map(|_| (start + size).to_string()))
    }

    pub fn reply(&self, answer: Answer) -> HttpResponse {
        let (response, result) = (format!("{}Response", self.action), format!("{}Result", self.action));
        let (status, body) = match (self.service.as_str(), answer) {
            ("elasticfilesystem" | "fsx", Ok(content)) => (200, content.to_string()),
            ("s3", Ok(content)) => (200, xml(&content)),
            ("ec2", Ok(content)) => (200, xml(&json!({response: content}))),
            (_, Ok(content)) => (200, xml(&json!({response: {result: content}}))),
            (service, Err((status, code, message))) => {
                let error = json!({"Error": {"Code": code, "Message": message}});
                let body = match service {
                    "elasticfilesystem" | "fsx" => json!({"__type": code, "Message": message}).to_string(),
                    "s3" => xml(&error),
                    "ec2" => xml(&json!({"Response": {"Errors": error}})),
                    _ => xml(&json!({"ErrorResponse": error})),
                };
                (status, body)
            }
        };
        HttpResponse::new(status.try_into().unwrap(), body.into())
    }
}

/// An object as elements, and an array as repeats of its key.
fn xml(value: &Value) -> String {
    let element = |(name, value): (&String, &Value)| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
        items.filter(|item| !item.is_null()).map(|item| format!("<{name}>{}</{name}>", xml(item))).collect::<String>()
    };
    match value {
        Value::Object(fields) => fields.iter().map(element).collect(),
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;"),
        other => other.to_string(),
    }
}
