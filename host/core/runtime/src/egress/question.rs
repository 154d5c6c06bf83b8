//! Asks, reports or refuses when text of the model's is about to go to a host that the user has not allowed.

use harness_base::pluralize;
use harness_config::Egress;
use harness_net::{HostPort, Outgoing};
use harness_session::Activity;

use super::{CallGuard, headers};
use crate::Verdict;
use crate::network::{privilege_for, shown};

const SHOWN_BODY_BYTES: usize = 4000;
const ADVICE: &str = "You have seen private data, so a URL must stand, unchanged, in the user's message, a search result or a fetched page.";

impl CallGuard {
    /// Decides whether `recipient` gets what the lines of `sent` describe. `extent` says what else a yes covers.
    pub(super) async fn decide(
        &self,
        recipient: &HostPort,
        sent: Vec<String>,
        extent: Option<&str>,
    ) -> Result<(), String> {
        let host = shown(recipient);
        let privilege = privilege_for(recipient);
        let private_data = self.session.provenance.private_data().unwrap_or_default();
        let summary = sent.first().cloned().unwrap_or_default();
        let verdict = match self.session.mode {
            Egress::Strict => Verdict::Denied,
            _ => {
                let question = format!("Send this to {host}?");
                let reason = format!(
                    "The model wrote it after it saw private data, such as {private_data}."
                );
                let lasting =
                    format!("A lasting yes is {privilege}, which holds for commands too.");
                let details = sent.into_iter().chain([reason]).chain(extent.map(str::to_owned));
                let request = self.requester.request(question, details.chain([lasting]).collect());
                self.session.approvals.ask(&request.granting(vec![privilege.clone()])).await
            }
        };
        if verdict == Verdict::Denied {
            return Err(self.refusal(recipient, &summary));
        } else if verdict == Verdict::NobodyAsked {
            self.record(Activity::SentUnasked, &summary);
            self.session.network.notify(format!(
                "{} sent this to {host} after the model saw private data, as nobody could be asked: {summary}\n--egress strict refuses such requests, and {privilege} allows that host.",
                self.requester.asker.tool
            ));
        }
        Ok(())
    }

    pub(super) fn would_ask(&self) -> bool {
        self.session.mode == Egress::Ask && self.session.approvals.can_ask()
    }

    /// Says what was not sent, and then tells the model what it can do.
    pub(super) fn refusal(&self, recipient: &HostPort, summary: &str) -> String {
        let grant = format!("The user can allow that host with {}.", privilege_for(recipient));
        match self.session.mode {
            Egress::Strict => format!("Refused by --egress strict: {summary}\n{ADVICE} {grant}"),
            _ => format!("Refused by the user: {summary}\n{grant}"),
        }
    }
}

/// Describes a request for the user, with its method and whole URL first.
pub(super) fn describe(request: &Outgoing) -> Vec<String> {
    let mut lines = describe_without_headers(request);
    let shown = request.headers.iter().filter(|(name, value)| !headers::is_usual(name, value));
    lines.splice(1..1, shown.map(|(name, value)| format!("{name}: {value:?}")));
    lines
}

/// The body is quoted, so that no line break can push a part out of sight.
pub(super) fn describe_without_headers(
    Outgoing { method, url, body, .. }: &Outgoing,
) -> Vec<String> {
    let (start, rest) = body.split_at(body.len().min(SHOWN_BODY_BYTES));
    let start = (!start.is_empty()).then(|| format!("body: {:?}", String::from_utf8_lossy(start)));
    let rest = (!rest.is_empty()).then(|| format!("and {}", pluralize(rest.len(), "more byte")));
    [format!("{method} {url}")].into_iter().chain(start).chain(rest).collect()
}
