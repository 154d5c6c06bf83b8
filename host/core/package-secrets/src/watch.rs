//! Notices the requests of one call that went without a secret, and says why.
//!
//! Many secrets are optional, and every word of a result costs tokens. So a result gets a note only
//! if the response's status suggests that the lack did harm.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use harness_base::lock;
use harness_net::Outgoing;
use http::StatusCode;

use crate::names::Declared;
use crate::package::{PackageSecrets, Resolved};

/// Follows the requests of one call.
#[derive(Debug, Default)]
pub struct SecretWatch {
    secrets: Arc<PackageSecrets>,
    /// The lacks, by their explanation.
    lacks: Mutex<BTreeMap<String, Lack>>,
}

#[derive(Debug)]
struct Lack {
    /// The worst that came of the requests.
    harm: Harm,
    /// Whether the user has set the secret, and so expects it to go where their `url` setting points.
    is_surprise: bool,
}

/// What a response says about the lack of a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    None,
    /// Servers also answer a stranger with a 404, a 429 or a redirect to their login page.
    Possible,
    Refused,
}

impl SecretWatch {
    pub fn new(secrets: Arc<PackageSecrets>) -> Self {
        Self { secrets, lacks: Mutex::default() }
    }

    pub fn observe(&self, request: &Outgoing, status: StatusCode) {
        let harm = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Harm::Refused,
            _ if status.is_client_error() || status.is_redirection() => Harm::Possible,
            _ => Harm::None,
        };
        let unsent = |it: &&Resolved| !request.key_names.contains(&it.declared.name);
        for secret in self.secrets.secrets.iter().filter(unsent) {
            let place = &request.place;
            let is_replacement = secret.replacements.contains(place);
            let is_surprise = is_replacement && secret.is_set;
            let is_its_place = is_replacement
                || secret.is_bound_to(place)
                || (status == StatusCode::UNAUTHORIZED
                    && request.key_names.is_empty()
                    && secret.is_set
                    && secret.possible_replacements.contains(place));
            if is_its_place && (harm != Harm::None || is_surprise) {
                let mut lacks = lock(&self.lacks);
                let lack =
                    lacks.entry(explain(secret, request)).or_insert(Lack { harm, is_surprise });
                lack.harm = harm.max(lack.harm);
            }
        }
    }

    /// Returns the notes for the call's result. `notify` gets what the user has not been told yet,
    /// which also covers a secret that is set and that a harmless request went without.
    pub fn finish(&self, has_failed: bool, notify: impl Fn(&str)) -> Vec<String> {
        let mut notes = Vec::new();
        for (note, Lack { harm, is_surprise }) in std::mem::take(&mut *lock(&self.lacks)) {
            let did_harm = harm == Harm::Refused || (harm == Harm::Possible && has_failed);
            if (did_harm || is_surprise) && self.secrets.is_news(&note) {
                notify(&note);
            }
            notes.extend(did_harm.then_some(note));
        }
        notes
    }
}

fn explain(secret: &Resolved, request: &Outgoing) -> String {
    let Declared { package, name, .. } = &secret.declared;
    let place = &request.place;
    let has_value = secret.is_set || secret.other_hosts.iter().any(|host| place.matches(host));
    let cause = match (secret.is_bound_to(place), has_value) {
        (false, _) => secret.fix_for(place),
        (true, false) => {
            format!("It is not set. To set it, run `{}`.", secret.declared.set_command())
        }
        (true, true) => format!(
            "It is sent only over https to its own port, unless `--allow-host {place}` opens that place."
        ),
    };
    format!("The request to {place} went without {package}'s secret {name}. {cause}")
}
