//! Signs a scenario's own HTTP requests with signature version 4.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use shakedown_target::{Cause, Fault, HttpRequest, Result, Signing};

use crate::api::Api;
use crate::api::{Keys, causes};
use crate::memo::Memo;
use crate::settings::Credential;

pub struct Signer {
    api: Arc<Api>,
    /// The keys of the roles under which requests are signed, by ARN.
    signers: Memo<Keys>,
}

impl Signer {
    pub fn new(api: Arc<Api>) -> Self {
        Self { signers: Memo::default(), api }
    }

    pub async fn sign(&self, request: &HttpRequest, signing: &Signing) -> Result<BTreeMap<String, String>> {
        let keys = match &signing.role {
            Some(role) => self.signer(role).await,
            None => self.api.keys.clone(),
        };
        let identity = keys.current().await.map_err(|error| error.cannot("sign the request"))?.into();
        let mut settings = SigningSettings::default();
        if signing.service == "s3" {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        let params = SigningParams::builder().identity(&identity).region(&signing.region).name(&signing.service);
        let params = params.time(self.api.clock().now()).settings(settings).build().expect("every field is set");

        let wrong = |error: &(dyn std::error::Error + 'static)| {
            Fault::new(Cause::Input, format!("cannot sign a request for {}: {}", request.url, causes(error)))
        };
        // What is signed must be what is sent, and the HTTP client sends the URL in its normal form.
        let url = url::Url::parse(&request.url).map_err(|error| wrong(&error))?;
        if !url.has_host() {
            return Err(wrong(&url::ParseError::EmptyHost));
        }
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let signable = SignableRequest::new(&request.method, url.as_str(), headers, SignableBody::Bytes(&request.body));
        let signed = signable.and_then(|signable| sign(signable, &params.into())).map_err(|error| wrong(&error))?;
        Ok(signed.output().headers().map(|(name, value)| (name.into(), value.into())).collect())
    }

    async fn signer(&self, role: &str) -> Keys {
        let new = || async {
            let role = Credential {
                region: self.api.region.clone(),
                sts_endpoint: None,
                role: role.into(),
                external_id: None,
            };
            Ok::<_, Infallible>(Keys::role(self.api.clone(), &role, &self.api.context))
        };
        let Ok(keys) = self.signers.get(role, new).await;
        keys
    }
}
