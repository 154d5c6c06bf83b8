//! Finds the secrets that a stored session had, which the present settings may not name.

use harness_base::Result;
use harness_config::Settings;
use harness_jail::RevealedFile;
use harness_session::{Activity, SessionEvent, StoredSession};

/// Registers the keys of the session's packages, and what its commands were given. A command may have
/// copied those to any file.
pub fn register_secrets_of(stored: &StoredSession, settings: &Settings) -> Result<()> {
    let inventory = settings.home.inventory();
    for line in stored.lines(&["session_opened"])? {
        let SessionEvent::SessionOpened { packages, .. } = line?.event else { continue };
        let digests = packages.iter().flat_map(|used| used.sha256.parse());
        for package in digests.flat_map(|digest| inventory.store().package(digest)) {
            let secrets = package.manifest.capabilities.secrets.values();
            for key in secrets.flat_map(|it| settings.secrets.variable(&it.env)) {
                harness_secrets::register(&key.origin.name, &key.value);
            }
        }
    }
    let project = stored.project().unwrap_or_default();
    for fact in stored.facts()?.into_iter().filter(|it| it.activity == Activity::UsedSecret) {
        match std::env::var(&fact.subject) {
            Ok(value) => harness_secrets::register_variable(&fact.subject, &value),
            Err(_) => {
                let real = project.join(&fact.subject);
                harness_jail::register_revealed(&[RevealedFile {
                    real,
                    path: fact.subject.into(),
                }]);
            }
        }
    }
    Ok(())
}
