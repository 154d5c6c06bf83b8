//! What all search services share: a request that should bring JSON, and the ways that it fails.

use harness_sdk::http::Response;
use harness_sdk::{Result, bail, untrusted};
use serde_json::Value;
use url::Url;

use super::hits::shorten;

pub struct Service {
    pub name: &'static str,
    /// What a 401 or 403 means from it.
    pub refusal: &'static str,
}

impl Service {
    /// The JSON object in a successful response.
    pub fn reply(&self, response: &Response) -> Result<Value> {
        let Self { name, refusal } = self;
        let (status, body) = (response.status, response.body.trim_ascii());
        let problem = match serde_json::from_slice::<Value>(body) {
            _ if status == 429 => "has had too many requests. Wait before the next search.",
            _ if matches!(status, 401 | 403) => refusal,
            _ if !response.is_success() => "failed.",
            Ok(reply) if reply.is_object() => return Ok(reply),
            _ if body.is_empty() => "sent an empty reply. Try again later.",
            _ => "sent a reply that is not a JSON object.",
        };
        if body.is_empty() {
            bail!("HTTP {status}: {name} {problem}");
        }
        let said = shorten(&String::from_utf8_lossy(&body[..body.len().min(4096)]));
        bail!("HTTP {status}: {name} {problem}\n{}", untrusted(&said))
    }

    /// The results in a reply. Their absence is a failure, unlike an empty list.
    pub fn list<'a>(&self, results: &'a Value) -> Result<&'a [Value]> {
        match results.as_array() {
            Some(results) => Ok(results),
            None => bail!("{} sent a reply with no list of results.", self.name),
        }
    }
}

/// The URL of `path` on an instance, whose own URL may have a path, or end in this one already.
pub fn endpoint(instance: &str, path: &str, query: &[(&str, &str)]) -> Result<Url> {
    let mut url = Url::parse(instance)?;
    let root = url.path().trim_end_matches('/');
    url.set_path(&format!("{}{path}", root.strip_suffix(path).unwrap_or(root)));
    url.query_pairs_mut().extend_pairs(query);
    Ok(url)
}
