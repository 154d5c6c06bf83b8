//! Replaces `aws.rs` in a build without the `aws` feature.

use bytes::Bytes;

use super::AwsProfile;
use crate::ModelError;

pub(super) struct Signer;

impl AwsProfile {
    /// Returns the region from the settings only, which is enough for a Bedrock API key to work.
    pub(crate) async fn region(&self) -> Result<String, ModelError> {
        self.region
            .clone()
            .filter(|region| super::is_region_name(region))
            .ok_or_else(feature_disabled)
    }
}

impl Signer {
    pub(super) fn new(_profile: AwsProfile) -> Self {
        Self
    }

    pub(super) async fn sign(
        &self,
        _request: &mut reqwest::Request,
        _body: &[Bytes],
        _register_secret: impl Fn(&str),
    ) -> Result<(), ModelError> {
        Err(feature_disabled())
    }

    pub(super) async fn clear_cache(&self) {}
}

fn feature_disabled() -> ModelError {
    ModelError::permanent("this build cannot read AWS credentials or profiles")
        .with_hint("Build it with the cargo feature `aws`, or set `aws_region` and an API key for the provider.")
}
