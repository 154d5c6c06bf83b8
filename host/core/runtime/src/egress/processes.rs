//! Judges the connections of a filtered process, such as a browser.
//!
//! A tunnel hides its requests, so what counts is what the process could know. One that starts with
//! no folders and only a known URL has nothing to give away, and loads whatever its page asks for.
//! Any other reaches only the hosts that the user allows.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use harness_base::lock;
use harness_config::Egress;
use harness_egress::links;
use harness_jail::Process;
use harness_net::{Error, Gate, HostPort, Outgoing, Permit, ProxyGate};
use harness_session::Activity;
use http::Response;
use tokio_util::sync::CancellationToken;

use super::requests::refuse_secrets_in;
use super::{CallGuard, question, refuse_secrets};

const COVERS_HOST: &str = "A yes also covers what else this call sends to that host.";
const COVERS_OTHER_HOSTS: &str = "A yes also lets this call tell its arguments to other hosts.";

pub(crate) struct ProcessGuard {
    call: Arc<CallGuard>,
    process: Arc<Process>,
    /// A later call can give a background process any text.
    is_background: bool,
    /// What the model wrote for the call, as lines for the user.
    arguments: Vec<String>,
    /// Stays locked while the user is asked, so that parallel connections wait for one answer.
    answers: tokio::sync::Mutex<Answers>,
}

#[derive(Default)]
struct Answers {
    hosts: Vec<HostPort>,
    allows_arguments: bool,
    /// A page can make up any number of hosts, so after one no the user is asked no more.
    has_refused: bool,
}

/// What a process could give away.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leak {
    /// Only the call's arguments, which the user can be shown.
    Arguments,
    Anything,
}

impl CallGuard {
    /// Judges the URLs among the arguments before a process gets them, while they can still be shown whole.
    pub(crate) async fn admit_arguments(&self, permit: &Permit) -> Result<(), String> {
        refuse_secrets(self.model_strings.iter().map(String::as_bytes))?;
        let urls: Vec<_> = self.unknown_strings().filter_map(links::whole).collect();
        for url in urls.into_iter().filter(|_| self.is_guarding()) {
            if let Some(place) = HostPort::of(&url)
                && permit.check(&place).is_ok()
                && !self.session.network.is_own_server(&place)
                && !self.is_allowed(&place).await
            {
                self.decide(&place, vec![format!("GET {url}")], None).await?;
                self.session.provenance.add_url(url);
            }
        }
        Ok(())
    }
}

impl ProcessGuard {
    pub(crate) fn new(call: Arc<CallGuard>, process: Arc<Process>, is_background: bool) -> Self {
        let arguments = call.unknown_strings().map(|text| format!("argument: {text:?}")).collect();
        Self { call, process, is_background, arguments, answers: Default::default() }
    }

    /// Returns what the process could tell `place`, or `None` if it has nothing to give away.
    fn leak_to(&self, place: &HostPort) -> Option<Leak> {
        let CallGuard { session, has_private_data, local_servers, .. } = &*self.call;
        let is_planted = |server| session.provenance.may_be_planted(server, place);
        if !self.call.is_guarding() {
            None
        } else if self.is_background
            || has_private_data.load(Relaxed)
            || lock(local_servers).iter().any(is_planted)
        {
            Some(Leak::Anything)
        } else {
            (!self.arguments.is_empty()).then_some(Leak::Arguments)
        }
    }

    /// Decides whether `place` is reached. `sent` describes the request for the user.
    async fn admit_host(&self, place: &HostPort, sent: Vec<String>) -> Result<(), String> {
        let Some(leak) = self.leak_to(place) else { return Ok(()) };
        if self.call.is_allowed(place).await {
            return Ok(());
        }
        let mut answers = self.answers.lock().await;
        if answers.hosts.contains(place) || (leak == Leak::Arguments && answers.allows_arguments) {
            return Ok(());
        } else if answers.has_refused {
            return Err(self.call.refusal(place, &sent[0]));
        }
        let (sent, extent) = match leak {
            Leak::Arguments => ([sent, self.arguments.clone()].concat(), COVERS_OTHER_HOSTS),
            Leak::Anything => (sent, COVERS_HOST),
        };
        let _paused = self.call.would_ask().then(|| self.process.pause());
        let decision = self.call.decide(place, sent, Some(extent)).await;
        match (&decision, leak) {
            (Err(_), _) => answers.has_refused = true,
            (Ok(()), Leak::Arguments) => answers.allows_arguments = true,
            (Ok(()), Leak::Anything) => answers.hosts.push(place.clone()),
        }
        decision
    }
}

#[async_trait::async_trait]
impl Gate for ProcessGuard {
    async fn admit(&self, request: &mut Outgoing) -> Result<(), String> {
        refuse_secrets_in(request)?;
        self.admit_host(&request.place, question::describe_without_headers(request)).await?;
        self.call.record_contact(request);
        Ok(())
    }

    /// The links of its pages become known from the call's result, as tunnels hide them here.
    async fn observe(&self, request: &Outgoing, _response: &Response<Bytes>) {
        self.call.note_response(request);
    }
}

#[async_trait::async_trait]
impl ProxyGate for ProcessGuard {
    async fn admit_tunnel(&self, place: &HostPort) -> Result<CancellationToken, String> {
        refuse_secrets([place.host().as_bytes()])?;
        self.call.note_server(place);
        // The token is taken before the check, so that no change can slip in between.
        let closed = match self.is_background {
            true => self.call.session.provenance.until_private(),
            false => lock(&self.call.unguarded_tunnels).clone(),
        };
        let may_stay_open = self.call.session.mode == Egress::Open
            || self.leak_to(place) == Some(Leak::Anything)
            || self.call.is_allowed(place).await;
        let sent = format!("CONNECT {place} (encrypted, so its requests cannot be shown)");
        self.admit_host(place, vec![sent]).await?;
        self.call.record(Activity::Contacted, &place.to_string());
        Ok(if may_stay_open { CancellationToken::new() } else { closed })
    }

    fn note_own_server(&self, place: &HostPort) {
        self.call.see_private(&format!("a page of the session's server at {place}"));
        self.call.record(Activity::Contacted, &place.to_string());
    }

    fn note_error(&self, error: &Error) {
        // A failed tunnel cannot report its cause, so the cause is added to the process's status.
        self.process.note(error.to_string());
        if matches!(error, Error::Withheld(_)) {
            // The result may quote the URL that was refused, which must not make it known.
            self.call.distrust();
        }
        if error.is_refusal() {
            self.call.record(Activity::Refused, &error.to_string());
        }
    }
}
