//! Tells the host which pages a result comes from, so that research may cite them.

use harness_sdk::Output;

/// The host takes a part of this type out of the result, and no model sees it.
const MEDIA_TYPE: &str = "application/vnd.harness.sources+json";

/// A result's text, with the URLs that were fetched or found for it.
#[derive(Debug)]
pub struct Cited {
    pub text: String,
    pub urls: Vec<String>,
}

impl From<Cited> for Output {
    fn from(Cited { text, urls }: Cited) -> Self {
        Self::text(text).with(MEDIA_TYPE, serde_json::Value::from(urls).to_string())
    }
}
