//! Removes sessions, and the copies of files that only they needed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_base::Result;
use harness_loop::Event;
use harness_session::{SessionError, StoredSession};
use harness_snapshots::GcRoots;
use jiff::Timestamp;
use serde::Serialize;

use super::{Sessions, snapshot_store};

const EVENTS_WITH_COPIES: [&str; 6] =
    ["snapshot", "files_changed", "backed_up", "user_edited", "git_recorded", "git_rewound"];

/// What pruning did, or would do.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// The ids of the removed sessions.
    pub removed: Vec<String>,
    /// The size of those sessions. Except in a dry run, it includes the snapshot data that was
    /// freed.
    pub bytes: u64,
    /// Notes on what was not removed, and why.
    pub notes: Vec<String>,
}

impl Sessions {
    /// Returns the ids of the sessions, in any project, that were last written at least `age` ago.
    pub fn older_than(&self, age: Duration) -> Result<Vec<String>> {
        let is_old = |stored: &StoredSession| {
            Duration::try_from(Timestamp::now().duration_since(stored.updated)).unwrap_or_default()
                >= age
        };
        Ok(StoredSession::all(&self.root)?.into_iter().filter(is_old).map(|it| it.id).collect())
    }

    /// Removes the given sessions, skipping any that is open. Fails without removing anything if an
    /// id is unknown.
    pub fn prune(&self, ids: &[String], is_dry_run: bool) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        let mut chosen = ids.iter().map(|id| self.stored(id)).collect::<Result<Vec<_>>>()?;
        chosen.sort_by(|a, b| a.id.cmp(&b.id));
        chosen.dedup_by(|a, b| a.id == b.id);
        let ancestors = self.ancestors_of_all_but(&chosen)?;
        for stored in chosen {
            let has_forks = ancestors.contains(&stored.id);
            let bytes = size_of(&stored.folder).unwrap_or_default();
            match if is_dry_run { Ok(()) } else { stored.remove(has_forks) } {
                Err(SessionError::Busy(id)) => {
                    pruned.notes.push(format!("{id} stays, as it is open."))
                }
                removed => {
                    removed?;
                    let kept = size_of(&stored.outputs()).ok().filter(|it| has_forks && *it > 0);
                    pruned.notes.extend(kept.map(|_| {
                        format!(
                            "The saved outputs of {} stay for as long as its forks do.",
                            stored.id
                        )
                    }));
                    pruned.bytes += bytes.saturating_sub(kept.unwrap_or(0));
                    pruned.removed.push(stored.id);
                }
            }
        }
        if !is_dry_run {
            StoredSession::finish_removals(&self.root, &self.ancestors_of_all_but(&[])?);
        }
        let stay = "The copies of files for undo stay until the next prune";
        match (!is_dry_run).then(|| snapshot_store(&self.settings).sweep(|| self.gc_roots())) {
            None => {}
            Some(Ok(Some(bytes))) => pruned.bytes += bytes,
            Some(Ok(None)) => pruned.notes.push(format!("{stay}, as a turn is changing files.")),
            Some(Err(error)) => pruned.notes.push(format!("{stay}: {error}")),
        }
        Ok(pruned)
    }

    /// Returns the paths of the copies of files that the logs name, and that are not stored.
    pub fn missing_copies(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(snapshot_store(&self.settings).missing(&self.gc_roots()?))
    }

    /// Returns the ids of the sessions from which any but `removed` was forked.
    fn ancestors_of_all_but(&self, removed: &[StoredSession]) -> Result<BTreeSet<String>> {
        let mut all = StoredSession::all(&self.root)?;
        all.retain(|stored| removed.iter().all(|it| it.id != stored.id));
        // A damaged log must not keep other sessions from being removed.
        Ok(all.iter().flat_map(|it| it.ancestors().unwrap_or_default()).collect())
    }

    fn gc_roots(&self) -> Result<GcRoots> {
        let mut gc_roots = GcRoots::default();
        for stored in StoredSession::all(&self.root)? {
            gc_roots.projects.extend(stored.project());
            for record in harness_loop::records(&stored, &EVENTS_WITH_COPIES)? {
                let changes = match record?.event {
                    Event::Snapshot { tree } => {
                        gc_roots.snapshots.push(tree);
                        continue;
                    }
                    Event::GitRecorded { state, .. } => {
                        gc_roots.git_states.push(state);
                        continue;
                    }
                    Event::GitRewound { states, .. } => {
                        gc_roots.git_states.extend(states);
                        continue;
                    }
                    Event::FilesChanged { changes, .. } | Event::BackedUp { changes } => changes,
                    Event::UserEdited { changes, backups } => [changes, backups].concat(),
                    _ => continue,
                };
                gc_roots
                    .versions
                    .extend(changes.iter().flat_map(|it| [it.before, it.after]).flatten());
            }
        }
        Ok(gc_roots)
    }
}

fn size_of(path: &Path) -> io::Result<u64> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        path.read_dir()?.map(|entry| size_of(&entry?.path())).sum()
    } else {
        Ok(metadata.len())
    }
}
