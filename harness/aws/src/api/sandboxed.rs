//! The SDK's settings for a sandbox. They come from neither the environment nor a file, and it opens no connection itself.

use std::fmt;
use std::sync::Arc;

use aws_credential_types::Credentials;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use shakedown_target::{DUMMY_KEY, Sandbox};

use super::Loader;

pub fn sandboxed_loader(sandbox: Arc<dyn Sandbox>) -> Loader {
    Arc::new(move || {
        let connector = SharedHttpConnector::new(Connector(sandbox.clone()));
        (aws_config::from_env().empty_test_environment().endpoint_url(sandbox.endpoint()))
            .http_client(http_client_fn(move |_, _| connector.clone()))
            .credentials_provider(Credentials::new(DUMMY_KEY, DUMMY_KEY, None, None, "the sandbox"))
    })
}

struct Connector(Arc<dyn Sandbox>);

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sandbox = self.0.clone();
        HttpConnectorFuture::new(async move { send(&*sandbox, request).await.map_err(ConnectorError::io) })
    }
}

async fn send(
    sandbox: &dyn Sandbox,
    request: HttpRequest,
) -> Result<HttpResponse, Box<dyn std::error::Error + Send + Sync>> {
    let body = request.body().bytes().ok_or("the request's body is a stream")?.to_vec();
    let sending = sandbox.client().await?.request(request.method().parse()?, request.uri()).body(body);
    let reply = request.headers().iter().fold(sending, |it, (name, value)| it.header(name, value)).send().await?;
    let (status, headers) = (reply.status().as_u16().try_into()?, reply.headers().clone());
    let mut response = HttpResponse::new(status, reply.bytes().await?.into());
    for (name, value) in &headers {
        response.headers_mut().try_append(name.to_string(), value.to_str()?.to_owned())?;
    }
    Ok(response)
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the sandbox")
    }
}
