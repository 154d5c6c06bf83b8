//! The environment variables that tell a command's programs how to reach the network, if at all.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

/// These make package managers use their caches, rather than retry the network for minutes.
const OFFLINE: [(&str, &str); 5] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("npm_config_offline", "true"),
    ("PIP_RETRIES", "0"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("UV_OFFLINE", "1"),
];
/// Connections to these stay on the jail's loopback.
const LOOPBACK_NAMES: &str = "localhost,127.0.0.1,::1,0.0.0.0";

/// A command's environment variables. One that is already set, as by `pass_env`, is kept.
#[derive(Debug)]
pub struct Variables<'a>(pub &'a mut BTreeMap<OsString, OsString>);

impl Variables<'_> {
    pub fn set_offline(&mut self) {
        for (name, value) in OFFLINE {
            self.0.entry(name.into()).or_insert(value.into());
        }
    }

    /// Points programs at a proxy. It replaces any of the user's, which the jail cannot reach.
    pub fn set_proxy(&mut self, proxy: SocketAddr, proxies_loopback: bool) {
        let url = format!("http://{proxy}");
        let exceptions = if proxies_loopback { "" } else { LOOPBACK_NAMES };
        let proxies = ["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, url.as_str()));
        for (name, value) in proxies.into_iter().chain([("no_proxy", exceptions)]) {
            self.0.insert(name.into(), value.into());
            self.0.insert(name.to_uppercase().into(), value.into());
        }
        // Node.js ignores those variables unless it is told not to, and Yarn and cargo prefer their own.
        self.0.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        for name in ["YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY"] {
            self.0.insert(name.into(), url.as_str().into());
        }
        // Java takes properties instead, which Maven in turn must be told to use.
        if let Some(options) = self.0.get_mut(OsStr::new("JAVA_TOOL_OPTIONS")) {
            let (host, port) = (proxy.ip(), proxy.port());
            for scheme in ["http", "https"] {
                options.push(format!(" -D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}"));
            }
            options.push(" -Daether.connector.http.useSystemProperties=true");
        }
    }
}
