//! Reads a credential from Docker's `config.json`, or from the credential helper that it names.
//! `docker login` and `oras login` both store theirs that way.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness_base::{Error, Result};
use harness_packaging::document;
use serde::Deserialize;
use url::Url;

use super::{Credential, host_of, names_server};
use crate::subprocess::{self, Programs};

/// The user's name with which a helper marks an identity token.
const IDENTITY_TOKEN_USER: &str = "<token>";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// The keys are hosts or URLs.
    auths: BTreeMap<String, Entry>,
    cred_helpers: BTreeMap<String, String>,
    /// The helper for every host that has none of its own.
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    /// `USER:PASSWORD` in base64.
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    identitytoken: String,
    registrytoken: String,
}

pub(super) fn find(server: &Url, programs: &Programs) -> Result<Option<Credential>> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")) else { return Ok(None) };
    let Some(bytes) = document::read_if_exists(&path)? else { return Ok(None) };
    // The parser's error is dropped, because it could quote a password.
    let config: Config = serde_json::from_str(&document::decode_lossy(&bytes))
        .map_err(|_| Error::usage(format_args!("{} is not Docker's JSON", path.display())))?;

    let entry = config.auths.iter().find(|(key, _)| names_server(key, server));
    let own_helper = config.cred_helpers.iter().find(|(key, _)| names_server(key, server));
    let helper = own_helper.map_or(&config.creds_store, |(_, helper)| helper);
    let in_file =
        || entry.map_or(Ok(None), |(_, it)| it.credential(format!("in {}", path.display())));
    if helper.is_empty() {
        return in_file();
    }
    // A helper knows a server by the name under which the user logged in.
    let name = own_helper.map(|(key, _)| key).or(entry.map(|(key, _)| key));
    match ask_helper(helper, name.map_or(host_of(server), String::as_str), programs) {
        Ok(Some(credential)) => Ok(Some(credential)),
        nothing => in_file()?.map_or(nothing, |credential| Ok(Some(credential))),
    }
}

fn ask_helper(helper: &str, server: &str, programs: &Programs) -> Result<Option<Credential>> {
    let program = format!("docker-credential-{helper}");
    let mut get = programs.command(&program);
    get.arg("get");
    let output = subprocess::run(get, server.as_bytes())?;
    match serde_json::from_slice::<Entry>(&output.stdout) {
        Ok(entry) if output.status.success() => entry.credential(format!("from {program}")),
        _ if output.stdout.starts_with(b"credentials not found") => Ok(None),
        _ => Err(Error::failed(format_args!("`{program} get` failed ({})", output.status))),
    }
}

impl Entry {
    fn credential(&self, origin: String) -> Result<Option<Credential>> {
        if !self.identitytoken.is_empty() || self.username == IDENTITY_TOKEN_USER {
            Err(Error::usage(format_args!(
                "the login {origin} is an identity token, which only Docker can use"
            )))
        } else if !self.registrytoken.is_empty() {
            Credential::new("", &self.registrytoken, origin).map(Some)
        } else if !self.auth.is_empty() {
            let pair = BASE64_STANDARD.decode(&self.auth).unwrap_or_default();
            Credential::parse(&String::from_utf8_lossy(&pair), origin).map(Some)
        } else if !self.password.is_empty() {
            Credential::new(&self.username, &self.password, origin).map(Some)
        } else {
            Ok(None)
        }
    }
}
