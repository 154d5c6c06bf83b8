//! Decides whether one command may connect to a host or to a port of the user's, and asks if it must.

use std::collections::HashMap;
use std::net::SocketAddr;

use harness_base::{Answer, Privilege};
use harness_net::{Destination, HostPort, Match, ProxyRequest, Zone};

use super::command::CommandNetwork;
use super::forwarded::{as_granted, with_twin};
use crate::Verdict;

/// The most hosts that an offer to remember them lists.
const MAX_REMEMBERED: usize = 20;
const MAX_NOTED: usize = 6;

/// What the user has said about one command.
#[derive(Default)]
pub(super) struct Answers {
    /// The answer to the first question about a host, which covers the command's other hosts too.
    any_host: Option<Verdict>,
    /// The host that this question named.
    first_host: Option<HostPort>,
    /// That host's addresses. A mirror on a private network may serve several names at them.
    first_addresses: Vec<SocketAddr>,
    /// The answers to the narrow questions, each about one port or one private address.
    narrow: HashMap<Privilege, Verdict>,
    /// The hosts that the command has reached under `any_host`, in order.
    reached: Vec<HostPort>,
}

/// Why a connection is not made. Each holds a message for the model.
pub(super) enum Stop {
    Refused(String),
    Failed(String),
}

impl CommandNetwork {
    /// Checks a request to the proxy, and returns where to connect.
    pub(super) async fn admit(&self, request: &ProxyRequest) -> Result<Destination, Stop> {
        let place = &request.place;
        if let Some(address) = place.loopback_address() {
            self.admit_port(address).await?;
            return Ok(Destination::Addresses(with_twin(address)));
        }
        let mut named = self.session.allowlist.matches(place).await;
        if named.is_none() && self.session.asks_for_each_host {
            self.ask_narrowly(privilege_for(place), &shown(place), &shown(place)).await?;
            // The answer counts as the loosest grant, since the user did not see the host's addresses.
            named = Some(Match::Subdomain);
        } else if named.is_none() {
            self.ask_for_hosts(place).await?;
        }
        let destination = request.resolve(&self.session.outside).await;
        let destination = destination.map_err(|error| unreachable(place, &error))?;

        // Whoever owns a name chooses its addresses, so a loose grant does not lead to a close one.
        match (request.zone(&destination), &destination) {
            (Zone::Public, _) => {}
            (Zone::Private, _) if named >= Some(Match::Host) => {}
            (Zone::Private, _)
                if named.is_none() && self.is_like_first_host(place, &destination).await => {}
            (Zone::Private, _) => {
                let what = format!("{}, which is on a private network", shown(place));
                self.ask_narrowly(privilege_for(place), &what, &what).await?;
            }
            (Zone::Loopback, _) if named == Some(Match::HostAndPort) => {}
            (Zone::Loopback, Destination::Addresses(addresses)) => {
                let own = addresses.iter().find(|it| Zone::of(it.ip()) == Zone::Loopback);
                let address = as_granted(own.copied().unwrap_or(addresses[0]));
                self.admit_port(address).await?;
                return Ok(Destination::Addresses(with_twin(address)));
            }
            _ if named >= Some(Match::Host) && place.address().is_some() => {}
            _ => {
                return Err(Stop::Refused(format!(
                    "Refused a connection to {place}, which is a link-local address. Only --net with that very address allows it."
                )));
            }
        }
        if named.is_none() {
            self.note_reached(place).await;
        }
        Ok(destination)
    }

    /// Checks a connection to a port of the user's machine. No answer about another port covers it.
    pub(super) async fn admit_port(&self, address: SocketAddr) -> Result<(), Stop> {
        let address = as_granted(address);
        if self.session.allowlist.has_port(address).await {
            return Ok(());
        }
        let what = format!("{address}, a server on your machine");
        self.ask_narrowly(Privilege::Net(address.to_string()), &what, &address.to_string()).await
    }

    async fn ask_narrowly(
        &self,
        privilege: Privilege,
        to_user: &str,
        to_model: &str,
    ) -> Result<(), Stop> {
        let mut answers = self.answers.lock().await;
        let verdict = match answers.narrow.get(&privilege) {
            Some(verdict) => *verdict,
            None => self.ask(to_user, None, privilege.clone()).await,
        };
        answers.narrow.insert(privilege.clone(), verdict);
        allowed_or_refused(verdict, to_model, &privilege)
    }

    async fn ask_for_hosts(&self, place: &HostPort) -> Result<(), Stop> {
        let mut answers = self.answers.lock().await;
        let verdict = match answers.any_host {
            Some(verdict) => verdict,
            None => {
                let extent = "A yes also covers the other hosts that this command goes on to need.";
                match self.ask(&shown(place), Some(extent), privilege_for(place)).await {
                    // The user has not seen this command, so it gets no other host.
                    Verdict::Covered => return Ok(()),
                    verdict => {
                        answers.first_host = Some(place.clone());
                        verdict
                    }
                }
            }
        };
        answers.any_host = Some(verdict);
        allowed_or_refused(verdict, &shown(place), &privilege_for(place))
    }

    /// Whether a place is the host that the user said yes to, or another name for its addresses.
    async fn is_like_first_host(&self, place: &HostPort, destination: &Destination) -> bool {
        let mut answers = self.answers.lock().await;
        let is_first = answers.first_host.as_ref() == Some(place);
        let Destination::Addresses(addresses) = destination else { return is_first };
        if is_first && answers.first_addresses.is_empty() {
            answers.first_addresses.clone_from(addresses);
        }
        addresses.iter().all(|address| answers.first_addresses.contains(address))
    }

    async fn ask(&self, what: &str, extent: Option<&str>, privilege: Privilege) -> Verdict {
        let question = format!("Allow {} to connect to {what}?", self.name());
        let Some(mut request) = self.request(question) else { return Verdict::NobodyAsked };
        request.details.extend(extent.map(str::to_owned));
        let _paused = self.session.approvals.can_ask().then(|| self.process.pause());
        self.session.approvals.ask(&request.granting(vec![privilege])).await
    }

    async fn note_reached(&self, place: &HostPort) {
        let mut answers = self.answers.lock().await;
        if !answers.reached.contains(place) {
            answers.reached.push(place.clone());
            // A process has room for only so many notes, and refusals matter more.
            match answers.reached.len() {
                ..=MAX_NOTED => self
                    .process
                    .note(format!("With the user's consent, it connected to {}.", shown(place))),
                _ => self.process.note("It connected to more hosts too.".to_owned()),
            }
        }
    }

    /// Lists the hosts that one answer came to cover, and offers to remember them.
    pub(super) async fn offer_to_remember(&self) {
        let Answers { reached, first_host, .. } = &*self.answers.lock().await;
        if reached.iter().all(|place| Some(place) == first_host.as_ref()) {
            return;
        }
        let names: Vec<_> = reached.iter().map(shown).collect();
        self.session.notify(format!("{} connected to {}.", self.name(), names.join(", ")));
        let names = &names[..names.len().min(MAX_REMEMBERED)];
        let question = format!("Let other commands connect to {} too?", names.join(", "));
        if let Some(request) = self.request(question) {
            let privileges = reached.iter().take(MAX_REMEMBERED).map(privilege_for).collect();
            self.session.approvals.ask(&request.granting(privileges).without(Answer::Once)).await;
        }
    }
}

fn allowed_or_refused(verdict: Verdict, what: &str, privilege: &Privilege) -> Result<(), Stop> {
    match verdict.is_allowed() {
        true => Ok(()),
        false => Err(Stop::Refused(format!(
            "The jail refused a connection to {what}. {}",
            verdict.refusal(privilege)
        ))),
    }
}

pub(super) fn unreachable(place: &HostPort, error: &std::io::Error) -> Stop {
    Stop::Failed(format!("{place} is allowed, but cannot be reached: {error}."))
}

/// Returns a place as people write it, without the port of HTTPS.
pub(crate) fn shown(place: &HostPort) -> String {
    if place.port() == 443 { place.host() } else { place.to_string() }
}

pub(crate) fn privilege_for(place: &HostPort) -> Privilege {
    Privilege::Net(shown(place))
}
