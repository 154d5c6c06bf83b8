//! Finds what must be kept: all that is installed, locked, named by a session, or leased.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use harness_base::Result;
use harness_config::Settings;
use harness_fs::{Digest, LOCK_FILE};
use harness_packaging::Lock;
use harness_session::{SessionEvent, StoredSession};

#[derive(Default)]
pub(crate) struct Roots {
    /// The archives that are installed or locked.
    pub(crate) in_use: BTreeSet<Digest>,
    pub(crate) in_sessions: BTreeSet<Digest>,
    /// The archives, code and projects that running processes use.
    pub(crate) leased: BTreeSet<Digest>,
    /// Every project that is known, whether or not it still exists.
    pub(crate) projects: BTreeSet<PathBuf>,
    /// When a session was last continued in each project.
    pub(crate) continued: BTreeMap<PathBuf, SystemTime>,
    /// What could not be read. Any version may be needed if there is something here.
    pub(crate) unreadable: BTreeSet<String>,
    /// When each session that was read had last changed.
    sessions_read: BTreeMap<String, SystemTime>,
}

impl Roots {
    /// Reads the sessions that are new or have changed since the last call. Those of the API's runs
    /// and of graded runs are stored with the rest.
    pub(crate) fn add_sessions(&mut self, settings: &Settings) -> Result<()> {
        for session in StoredSession::all(&settings.home.sessions())? {
            let updated = updated(&session);
            if self.sessions_read.insert(session.id.clone(), updated) != Some(updated)
                && let Err(error) = self.add_session(&session)
                && !is_gone(&session.folder)
            {
                self.unreadable.insert(format!(
                    "{}\nIf you do not need that session, run `harness sessions prune {}`.",
                    error.message(),
                    session.id
                ));
            }
        }
        Ok(())
    }

    /// Adds the rest. The caller holds the locks that keep it from changing.
    pub(crate) fn add_current(&mut self, settings: &Settings) -> Result<()> {
        let inventory = settings.home.inventory();
        self.leased = inventory.leases().live()?;
        self.in_use.extend(inventory.state()?.installed.iter().map(|it| it.entry.sha256));
        self.projects.extend(inventory.projects()?);
        self.projects.insert(settings.project.pins_folder.clone());
        for project in self.projects.iter().filter(|it| it.is_absolute() && !is_gone(it)) {
            // A session in a subfolder of a repository has the pins of the nearest folder above.
            let has_lock = |folder: &&Path| !is_gone(&folder.join(LOCK_FILE));
            let is_in_repository = |folder: &&Path| {
                folder == project || folder.ancestors().any(|it| it.join(".git").exists())
            };
            match project.ancestors().find(has_lock).filter(is_in_repository).map(Lock::read) {
                None => {}
                Some(Ok(lock)) => self.in_use.extend(lock.packages().iter().map(|it| it.sha256)),
                Some(Err(error)) => _ = self.unreadable.insert(error.to_string()),
            }
        }
        Ok(())
    }

    pub(crate) fn has_leased(&self, project: &Path) -> bool {
        self.leased.contains(&Digest::of_path(project))
    }

    fn add_session(&mut self, session: &StoredSession) -> Result<()> {
        for (earlier, line) in session.lines(&["session_opened"])?.enumerate() {
            let SessionEvent::SessionOpened { folder, packages, .. } = line?.event else {
                continue;
            };
            self.in_sessions.extend(packages.iter().flat_map(|it| it.sha256.parse::<Digest>()));
            if earlier > 0 {
                let last =
                    self.continued.entry(folder.clone().into()).or_insert(SystemTime::UNIX_EPOCH);
                *last = updated(session).max(*last);
            }
            self.projects.insert(folder.into());
        }
        Ok(())
    }
}

fn updated(session: &StoredSession) -> SystemTime {
    SystemTime::UNIX_EPOCH + session.updated.as_duration().unsigned_abs()
}

/// Whether a path is known not to exist. One that cannot be looked at may.
pub(crate) fn is_gone(path: &Path) -> bool {
    path.metadata().is_err_and(|error| [NotFound, NotADirectory].contains(&error.kind()))
}
