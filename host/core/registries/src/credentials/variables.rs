//! Reads credentials from environment variables, as `HOST=TOKEN` or `HOST=USER:PASSWORD`.
//!
//! The host is in the value. In the name, `a-b.example` and `a.b.example` would be spelt alike, and a
//! project could get the credential of one by naming the other.

use std::collections::BTreeMap;

use harness_base::{Error, Result};
use url::Url;

use super::{Credential, names_server};

/// Every variable whose name starts with this holds one credential.
pub(super) const PREFIX: &str = "HARNESS_REGISTRY_AUTH";

pub(super) fn find(server: &Url) -> Result<Option<Credential>> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?.trim().to_owned()))
    };
    let variables: BTreeMap<_, _> = std::env::vars_os().filter_map(as_text).collect();
    let mut unbound = None;
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with(PREFIX)) {
        // A token may end in `=`.
        match value.trim_end_matches('=').find('=').map(|at| (&value[..at], &value[at + 1..])) {
            Some((host, secret)) if names_server(host.trim(), server) => {
                return Credential::parse(secret.trim(), format!("in {name}")).map(Some);
            }
            None if !value.is_empty() => unbound = Some(name),
            _ => {}
        }
    }
    unbound.map_or(Ok(None), |name| {
        Err(Error::usage(format_args!("{name} is not HOST=TOKEN or HOST=USER:PASSWORD")))
    })
}
