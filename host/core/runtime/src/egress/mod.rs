//! The guard on what leaves. Once a conversation has seen private data, text that the model wrote
//! goes only to hosts that the user allowed, and a known secret goes nowhere.
//!
//! A [`CallGuard`] follows one call of a package. It judges that call's own requests, in `requests`,
//! and those of its filtered processes, in `processes`. Ordinary commands are held by host
//! alone, in `network`.

mod headers;
mod processes;
mod question;
mod requests;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use harness_base::lock;
use harness_config::Egress;
use harness_egress::{ModelText, Provenance, links, strings_in};
use harness_net::HostPort;
use harness_package_secrets::SecretWatch;
use harness_session::{Activity, WebSources};
use harness_tool::{Part, ToolCall};
use tokio_util::sync::CancellationToken;
use url::Url;

pub(crate) use self::processes::ProcessGuard;
use crate::approvals::{Approvals, Requester};
use crate::network::SessionNetwork;

/// What the calls of one session share.
pub(crate) struct SessionGuard {
    pub(crate) mode: Egress,
    pub(crate) provenance: Provenance,
    pub(crate) network: Arc<SessionNetwork>,
    pub(crate) approvals: Arc<Approvals>,
}

pub(crate) struct CallGuard {
    session: Arc<SessionGuard>,
    requester: Requester,
    /// The hosts that come with the tool: those that the user agreed to by name, or configured.
    own_hosts: Vec<String>,
    pub(crate) secrets: SecretWatch,
    /// The strings among the call's arguments that could hold private data.
    model_strings: Vec<String>,
    /// Whether the call itself has had private data, which it could pass on.
    has_private_data: AtomicBool,
    /// The servers on this machine that have answered the call.
    local_servers: Mutex<Vec<HostPort>>,
    /// Closes the tunnels that were opened because the call had nothing to give away.
    unguarded_tunnels: Mutex<CancellationToken>,
}

impl CallGuard {
    pub(crate) fn new(
        session: Arc<SessionGuard>,
        requester: Requester,
        call: &ToolCall,
        own_hosts: Vec<String>,
        secrets: SecretWatch,
    ) -> Self {
        let provenance = &session.provenance;
        // Arguments that were written before any private data was seen cannot hold any.
        let is_early = provenance.private_data().is_none();
        let mut model_strings = Vec::new();
        for text in call.arguments.values().flat_map(strings_in) {
            match links::whole(text) {
                Some(url) if is_early => provenance.add_url(url),
                Some(url) if provenance.knows(&url) => {}
                _ if is_early => {}
                _ => model_strings.push(text.to_owned()),
            }
        }
        Self {
            has_private_data: AtomicBool::new(false),
            local_servers: Mutex::default(),
            unguarded_tunnels: Mutex::default(),
            session,
            requester,
            own_hosts,
            secrets,
            model_strings,
        }
    }

    pub(crate) fn record(&self, activity: Activity, subject: &str) {
        self.requester.record(activity, subject);
    }

    /// Records that the call gets private data. `what` names it for the user.
    pub(crate) fn see_private(&self, what: &str) {
        self.session.provenance.see_private(what);
        self.distrust();
    }

    /// Records that the call may get private data that the conversation has seen already.
    pub(crate) fn distrust(&self) {
        self.has_private_data.store(true, Relaxed);
        self.close_unguarded_tunnels();
    }

    /// Makes the links in a package's result known, if the model cannot have chosen them: either the
    /// package declares its sources, or the call was given nothing but known URLs.
    pub(crate) fn add_links_of_result(
        &self,
        call: &ToolCall,
        parts: &[Part],
        sources: &WebSources,
    ) {
        let strings = call.arguments.values().flat_map(strings_in);
        let urls: Vec<_> =
            strings.filter(|it| links::whole(it).is_some()).map(str::to_owned).collect();
        let has_only_known_urls = !urls.is_empty() && self.unknown_strings().next().is_none();
        match sources {
            WebSources::Declared(declared) => self.add_links_of(parts, declared),
            WebSources::Fetched(_) if has_only_known_urls => self.add_links_of(parts, &urls),
            WebSources::Fetched(_) => {}
        }
    }

    /// Makes the links in a result known. The result must hold nothing but what `sources` sent.
    pub(crate) fn add_links_of(&self, parts: &[Part], sources: &[String]) {
        let provenance = &self.session.provenance;
        let sources: Vec<_> = sources.iter().filter_map(|url| links::whole(url)).collect();
        let is_project_file = |url| provenance.project_file_at(url).is_some();
        if self.has_private_data.load(Relaxed) || sources.iter().any(is_project_file) {
            return;
        }
        let texts = parts.iter().filter(|part| part.is_text());
        let found = texts.flat_map(|part| links::in_text(&String::from_utf8_lossy(&part.data)));
        // A page from the package's cache came from a server that this call did not contact.
        let mut servers = lock(&self.local_servers).clone();
        servers.extend(sources.iter().filter_map(HostPort::of));
        let written = ModelText::new(self.unknown_strings());
        provenance.add_links(found.collect(), &servers, &written);
    }

    /// Returns the arguments that the model wrote, less any URL that the user has since agreed to.
    fn unknown_strings(&self) -> impl Iterator<Item = &str> {
        let is_known = |url: Url| self.session.provenance.knows(&url);
        let strings = self.model_strings.iter().map(String::as_str);
        strings.filter(move |text| !links::whole(text).is_some_and(is_known))
    }

    fn is_guarding(&self) -> bool {
        self.session.mode != Egress::Open && self.session.provenance.private_data().is_some()
    }

    fn is_own_host(&self, place: &HostPort) -> bool {
        self.own_hosts.iter().any(|pattern| place.matches(pattern))
    }

    /// Whether text of the model's may go to `place`.
    async fn is_allowed(&self, place: &HostPort) -> bool {
        self.is_own_host(place) || self.session.network.allows(place).await
    }

    /// Remembers a server on this machine, whose pages may be files that the model wrote.
    fn note_server(&self, place: &HostPort) {
        let mut servers = lock(&self.local_servers);
        if place.loopback_address().is_some()
            && !self.is_own_host(place)
            && !servers.contains(place)
        {
            servers.push(place.clone());
            self.close_unguarded_tunnels();
        }
    }

    fn close_unguarded_tunnels(&self) {
        std::mem::take(&mut *lock(&self.unguarded_tunnels)).cancel();
    }
}

/// Fails if one of `texts` holds a known secret. No mode and no allowed host lifts this.
pub fn refuse_secrets<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Result<(), String> {
    let secrets = harness_secrets::known();
    let name_in = |text: &[u8]| {
        let decoded = harness_egress::percent_decoded(&String::from_utf8_lossy(text));
        secrets.name_in(text).or_else(|| secrets.name_in(decoded.as_bytes()))
    };
    match texts.into_iter().find_map(name_in) {
        Some(name) => {
            Err(format!("Refused: this holds the secret {name}, which is never sent on."))
        }
        None => Ok(()),
    }
}
