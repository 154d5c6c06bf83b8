//! The settings `net` and `expose`: which hosts commands may reach, and which of their ports the user may.

use harness_base::Result;
use harness_net::HostPattern;

use crate::values::{KEYS, Layers};

/// The word in `net` that stands for the user's package indexes.
const REGISTRIES: &str = "registries";

#[derive(Debug, Clone, Default)]
pub struct CommandNetwork {
    pub hosts: Vec<HostPattern>,
    /// Whether commands may reach the hosts that the user's package managers use.
    pub registries: bool,
    pub exposed_ports: Vec<u16>,
}

impl CommandNetwork {
    pub(crate) fn resolve(layers: &Layers) -> Result<Self> {
        let mut resolved = Self::default();
        for list in layers.all(&KEYS.net)? {
            for text in &list.value {
                if text.trim().eq_ignore_ascii_case(REGISTRIES) {
                    resolved.registries = true;
                    continue;
                }
                let refuse =
                    |problem| list.usage_error(format_args!("has {text:?}, which {problem}."));
                resolved.hosts.push(text.parse().map_err(refuse)?);
            }
        }
        for list in layers.all(&KEYS.expose)? {
            for port in &list.value {
                let mut users = resolved.hosts.iter().filter_map(HostPattern::loopback_address);
                if *port == 0 {
                    return Err(list
                        .usage_error("has 0")
                        .with_hint("Give a port from 1 to 65535."));
                } else if users.any(|address| address.port() == *port) {
                    return Err(list
                        .usage_error(format_args!(
                            "has {port}, and `net` names that port as one of yours"
                        ))
                        .with_hint(
                            "A port leads either into the jail or out of it. Leave out one.",
                        ));
                } else if !resolved.exposed_ports.contains(port) {
                    resolved.exposed_ports.push(*port);
                }
            }
        }
        Ok(resolved)
    }
}
