//! Finds the secrets that a stored session had, which the present settings may not name.

use harness_base::Result;
use harness_jail::RevealedFile;
use harness_loop::Event;
use harness_session::{Activity, StoredSession};

use super::Sessions;

impl Sessions {
    /// Registers the keys of the session's packages, and what its commands were given. Its log is
    /// masked already, but the copies of its files are not.
    pub(super) fn register_secrets_of(&self, stored: &StoredSession) -> Result<()> {
        let inventory = self.settings.home.inventory();
        for record in harness_loop::records(stored, &["session_opened"])? {
            let Event::SessionOpened { packages, .. } = record?.event else { continue };
            let digests = packages.iter().flat_map(|used| used.sha256.parse());
            for package in digests.flat_map(|digest| inventory.store().package(digest)) {
                let secrets = package.manifest.capabilities.secrets.values();
                for key in secrets.flat_map(|it| self.settings.secrets.variable(&it.env)) {
                    harness_secrets::register(&key.origin.name, &key.value);
                }
            }
        }
        let project = stored.project().unwrap_or_default();
        for fact in stored.facts()?.into_iter().filter(|it| it.activity == Activity::UsedSecret) {
            match std::env::var(&fact.subject) {
                Ok(value) => harness_secrets::register_variable(&fact.subject, &value),
                Err(_) => {
                    let file = RevealedFile {
                        real: project.join(&fact.subject),
                        path: fact.subject.into(),
                    };
                    harness_jail::register_revealed(&[file]);
                }
            }
        }
        Ok(())
    }
}
