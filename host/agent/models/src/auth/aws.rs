//! Signs requests with AWS SigV4, using the credentials and region that the AWS tools would use.

use std::time::{Duration, SystemTime};

use aws_config::meta::region::{ProvideRegion, RegionProviderChain};
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use harness_fs::Hasher;
use harness_net::client::root_cause;
use tokio::sync::Mutex;
use url::{Host, Url};

use super::{AwsProfile, header_name, secret_value};
use crate::ModelError;

const RENEWED_BEFORE_EXPIRY: Duration = Duration::from_secs(300);

pub(super) struct Signer {
    profile: AwsProfile,
    last: Mutex<Option<(Credentials, String)>>,
}

impl AwsProfile {
    /// Finds the region in the settings, the environment or the profile. It skips the instance
    /// metadata service, which would stall every machine outside AWS.
    pub(crate) async fn region(&self) -> Result<String, ModelError> {
        let mut files = ProfileFileRegionProvider::builder();
        if let Some(name) = &self.name {
            files = files.profile_name(name);
        }
        let chain = RegionProviderChain::first_try(self.region.clone().map(Region::new))
            .or_else(aws_config::environment::EnvironmentVariableRegionProvider::new())
            .or_else(files.build());
        let region = ProvideRegion::region(&chain).await.map(|region| region.to_string());
        region.filter(|region| super::is_region_name(region)).ok_or_else(|| {
            ModelError::permanent("no AWS region is set").with_hint(
                "Set AWS_REGION, or `aws_region` for the provider, to one such as us-east-1.",
            )
        })
    }

    async fn load(&self) -> Result<(Credentials, String), ModelError> {
        let region = self.region().await?;
        let client = http_client_fn(|settings, _| {
            SharedHttpConnector::new(Connector { timeout: settings.read_timeout() })
        });
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(client)
            .region(Region::new(region.clone()));
        if let Some(name) = &self.name {
            loader = loader.profile_name(name);
        }
        let failed = |cause: String| {
            ModelError::permanent(format!(
                "no AWS credentials were found: {}",
                crate::error::excerpt(&cause)
            ))
            .with_hint(
                "Set the provider's key, or AWS_PROFILE, or run `aws login` or `aws sso login`.",
            )
        };
        let chain = loader.load().await.credentials_provider();
        let chain = chain.ok_or_else(|| failed("there is no chain".to_owned()))?;
        let credentials =
            chain.provide_credentials().await.map_err(|it| failed(root_cause(&it)))?;
        Ok((credentials, region))
    }
}

impl Signer {
    pub(super) fn new(profile: AwsProfile) -> Self {
        Self { profile, last: Mutex::default() }
    }

    pub(super) async fn sign(
        &self,
        request: &mut reqwest::Request,
        body: &[Bytes],
        register_secret: impl Fn(&str),
    ) -> Result<(), ModelError> {
        let (credentials, region) = self.credentials().await?;
        credentials
            .session_token()
            .into_iter()
            .chain([credentials.secret_access_key()])
            .for_each(register_secret);
        let unsignable = |error: &dyn std::fmt::Display| {
            ModelError::permanent(format!("the request cannot be signed: {error}"))
        };
        let identity = credentials.into();
        let parameters = v4::SigningParams::builder()
            .identity(&identity)
            .region(&region)
            .name(&self.profile.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|error| unsignable(&error))?;

        let mut hasher = Hasher::default();
        body.iter().for_each(|piece| hasher.update(piece));
        let headers = request.headers().iter().filter(|(_, value)| !value.is_sensitive());
        let signature = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))),
            SignableBody::Precomputed(hasher.finish().to_string()),
        )
        .and_then(|signable| sign(signable, &parameters.into()))
        .map_err(|error| unsignable(&error))?;
        for (name, value) in signature.output().headers() {
            request.headers_mut().insert(header_name(name)?, secret_value(value)?);
        }
        Ok(())
    }

    pub(super) async fn clear_cache(&self) {
        *self.last.lock().await = None;
    }

    async fn credentials(&self) -> Result<(Credentials, String), ModelError> {
        let mut last = self.last.lock().await;
        let soon = SystemTime::now() + RENEWED_BEFORE_EXPIRY;
        match last.take().filter(|(it, _)| it.expiry().is_none_or(|expiry| expiry > soon)) {
            Some(fresh) => Ok(last.insert(fresh).clone()),
            None => Ok(last.insert(self.profile.load().await?).clone()),
        }
    }
}

/// Lets the AWS crates reach SSO and STS with our client, so that there is one TLS stack.
#[derive(Debug)]
struct Connector {
    timeout: Option<Duration>,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let timeout = self.timeout.unwrap_or(Duration::from_secs(30));
        HttpConnectorFuture::new(async move {
            exchange(request, timeout).await.map_err(ConnectorError::io)
        })
    }
}

async fn exchange(
    request: HttpRequest,
    timeout: Duration,
) -> Result<HttpResponse, Box<dyn std::error::Error + Send + Sync>> {
    let url: Url = request.uri().parse()?;
    let mut client = harness_net::client::client_for(&url).timeout(timeout);
    // Instance and container credentials are served at an IP address that a proxy cannot reach on
    // this machine's behalf.
    if !matches!(url.host(), Some(Host::Domain(_))) {
        client = client.no_proxy();
    }
    let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
    let response = client.build()?.execute(request.try_into()?).await?;
    let (status, headers) = (response.status(), response.headers().clone());
    let mut whole = http::Response::new(SdkBody::from(response.bytes().await?));
    (*whole.status_mut(), *whole.headers_mut()) = (status, headers);
    Ok(whole.try_into()?)
}
