//! What one session knows about where its text came from. Its sub-agents and programs share it.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use harness_base::lock;
use harness_net::HostPort;
use harness_session::{Activity, Audit, Session};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::known_urls::KnownUrls;
use crate::{ModelText, links, percent_decoded};

const KNOWN_URLS_FILE: &str = "known-urls";

#[derive(Debug)]
pub struct Provenance {
    /// The audit is also the lasting record of whether private data was seen.
    audit: Arc<Audit>,
    project: String,
    until_private: CancellationToken,
    known: Mutex<KnownUrls>,
    /// The ports of this machine that the model's writes have named, or `None` before its first write.
    named_in_writes: Mutex<Option<HashSet<SocketAddr>>>,
}

impl Provenance {
    /// Goes on from where the session's last run ended.
    pub fn open(session: &Session) -> Self {
        let audit = Arc::clone(session.audit());
        let may_have_written = audit.first_private_data().is_some();
        Self {
            known: KnownUrls::open(session.stored().folder.join(KNOWN_URLS_FILE)).into(),
            named_in_writes: may_have_written.then(HashSet::new).into(),
            until_private: CancellationToken::new(),
            project: session.project().to_owned(),
            audit,
        }
    }

    /// Names the first private data that the conversation saw, or returns `None` if it saw none.
    pub fn private_data(&self) -> Option<&str> {
        self.audit.first_private_data()
    }

    /// Records that the conversation sees private data. `what` names it for the user.
    pub fn see_private(&self, what: &str) {
        if self.private_data().is_none() {
            self.audit.record("", Activity::SawPrivateData, what);
            self.until_private.cancel();
        }
    }

    /// Returns a token that is cancelled when the conversation first sees private data.
    pub fn until_private(&self) -> CancellationToken {
        self.until_private.child_token()
    }

    /// Whether this very URL is known to hold nothing that the model wrote after it saw private data.
    pub fn knows(&self, url: &Url) -> bool {
        lock(&self.known).contains(url)
    }

    pub fn add_url(&self, url: Url) {
        lock(&self.known).extend([url]);
    }

    /// Adds the URLs in something that the user typed.
    pub fn add_users_words(&self, text: &str) {
        let urls = links::in_message(text);
        lock(&self.known).extend(urls);
    }

    /// Adds the links that `servers` sent in answer to `written`, except any that the model may
    /// have put there.
    pub fn add_links(&self, mut links: Vec<Url>, servers: &[HostPort], written: &ModelText) {
        if self.private_data().is_some() {
            let is_planted = |to: HostPort| servers.iter().any(|it| self.may_be_planted(it, &to));
            links.retain(|it| {
                !written.is_repeated_by(it) && !HostPort::of(it).is_none_or(is_planted)
            });
        }
        // Pages must not take up the memory without end. The user's URLs are still added after that.
        let mut known = lock(&self.known);
        if !known.is_full() {
            known.extend(links);
        }
    }

    /// Returns the file of the project that `url` names, if it leads to a server on this machine.
    pub fn project_file_at(&self, url: &Url) -> Option<String> {
        HostPort::of(url)?.loopback_address()?;
        let path = percent_decoded(url.path());
        // Some dev servers also take a file's absolute path.
        let inside = path.split_once(&self.project).map_or(&*path, |(_, inside)| inside);
        let inside = inside.trim_start_matches('/');
        Path::new(&self.project).join(inside).is_file().then(|| inside.to_owned())
    }

    /// Records that a call with these arguments may change files.
    pub fn note_write<'a>(&self, arguments: impl Iterator<Item = &'a str>) {
        let urls = arguments.flat_map(links::in_text);
        let ports: Vec<_> = urls.filter_map(|it| HostPort::of(&it)?.loopback_address()).collect();
        lock(&self.named_in_writes).get_or_insert_default().extend(ports);
    }

    /// Whether the model may have made a page of `server` lead to `target`.
    ///
    /// A server on this machine may serve the project's files. So once the model has written any,
    /// its pages are believed only about that same server, and about local ones that no write named.
    pub fn may_be_planted(&self, server: &HostPort, target: &HostPort) -> bool {
        let named = lock(&self.named_in_writes);
        let Some((server, named)) = server.loopback_address().zip(named.as_ref()) else {
            return false;
        };
        target.loopback_address().is_none_or(|target| target != server && named.contains(&target))
    }
}
