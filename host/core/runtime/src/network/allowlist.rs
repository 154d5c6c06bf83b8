//! The hosts and ports that commands may reach without asking.

use std::net::SocketAddr;
use std::sync::Arc;

use harness_config::CommandNetwork;
use harness_jail::Spec;
use harness_net::{HostPattern, HostPort, Match};
use tokio::sync::OnceCell;

use crate::approvals::Approvals;
use crate::registries::{self, RegistryHosts};

pub(super) struct Allowlist {
    from_settings: Vec<HostPattern>,
    /// Is set under `--net registries`. The hosts are looked up when they are first needed.
    registries: Option<(Spec, OnceCell<RegistryHosts>)>,
    approvals: Arc<Approvals>,
}

impl Allowlist {
    pub(super) fn new(settings: &CommandNetwork, spec: &Spec, approvals: Arc<Approvals>) -> Self {
        Self {
            from_settings: settings.hosts.clone(),
            registries: settings.registries.then(|| (spec.clone(), OnceCell::new())),
            approvals,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.registries.is_none() && self.named().is_empty()
    }

    /// Returns the ports of the user's machine that the settings or the user's answers name.
    pub(super) fn named_ports(&self) -> Vec<SocketAddr> {
        self.named().iter().filter_map(HostPattern::loopback_address).collect()
    }

    /// Returns how closely the allowlist names `place`, if it covers it.
    pub(super) async fn matches(&self, place: &HostPort) -> Option<Match> {
        let closest =
            |patterns: &[HostPattern]| patterns.iter().filter_map(|it| it.matches(place)).max();
        if let Some(found) = closest(&self.named()) {
            return Some(found);
        }
        let RegistryHosts { indexes, downloads } = self.registries().await?;
        // Only the closest match lets a name lead to the user's loopback.
        closest(indexes).or(closest(downloads).min(Some(Match::Host)))
    }

    /// Whether the allowlist covers a port of the user's machine.
    pub(super) async fn has_port(&self, address: SocketAddr) -> bool {
        let is_it = |pattern: &HostPattern| pattern.loopback_address() == Some(address);
        self.named().iter().any(is_it)
            || self
                .registries()
                .await
                .is_some_and(|it| it.indexes.iter().chain(&it.downloads).any(is_it))
    }

    fn named(&self) -> Vec<HostPattern> {
        [self.from_settings.clone(), HostPattern::among(&self.approvals.granted())].concat()
    }

    async fn registries(&self) -> Option<&RegistryHosts> {
        let (spec, found) = self.registries.as_ref()?;
        Some(found.get_or_init(|| registries::hosts(spec.clone())).await)
    }
}
