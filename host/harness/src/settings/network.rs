//! The settings for packages' web requests and private folders.

use std::path::Path;
use std::time::Duration;

use harness_net::{Limits, Network, Place};

use super::file::ConfigFile;
use super::{Options, Sourced};
use crate::Result;

#[derive(Debug, Clone)]
pub(crate) struct NetworkSettings {
    opened: Vec<Place>,
    max_response_mib: Sourced<u16>,
    timeout_seconds: Sourced<u32>,
}

impl NetworkSettings {
    pub(super) fn resolve(options: &Options, file: &ConfigFile, path: &Path) -> Result<Self> {
        let lists = [
            Sourced::flag("--allow-host", Some(options.allow_hosts.clone())),
            Sourced::file(path, "allow_hosts", file.allow_hosts.clone()),
        ];
        let mut opened = Vec::new();
        for list in lists.into_iter().flatten() {
            for text in &list.value {
                opened.push(
                    text.parse().map_err(|cause| list.refuse(format_args!("is wrong: {cause}")))?,
                );
            }
        }
        let max_response_mib = Sourced::file(path, "max_response_mib", file.max_response_mib);
        let timeout_seconds =
            Sourced::file(path, "http_timeout_seconds", file.http_timeout_seconds);
        Ok(Self {
            opened,
            max_response_mib: Sourced::or_default(max_response_mib, 64).at_least(1)?,
            timeout_seconds: Sourced::or_default(timeout_seconds, 30).at_least(1)?,
        })
    }

    pub(crate) fn network(&self) -> Network {
        let timeout = Duration::from_secs(self.timeout_seconds.value.into());
        Network::new(
            self.opened.clone(),
            Limits { response_mib: self.max_response_mib.value.into(), timeout },
        )
    }
}
