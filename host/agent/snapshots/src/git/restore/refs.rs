//! Restores refs, their reflogs and the stashes. A ref is touched only while it has a value that the
//! turn gave it, so the user's later commits and branches stay.

use std::io;
use std::path::{Path, PathBuf};

use super::{GitMode, Restore, count, files_now, place_of};
use crate::FilePath;
use crate::git::GitChanges;
use crate::git::changes::LogChanges;
use crate::git::reflog::Reflog;
use crate::git::state::{
    HEAD, PACKED_REFS, Repository, STASH, Target, parse_packed_ref, shared_folder,
};

const SHORT_ID_DIGITS: usize = 10;

impl GitChanges<'_> {
    /// Names the refs that the turn changed, and that have changed again since.
    pub fn conflicts(&self) -> io::Result<Vec<String>> {
        let mut conflicts = Vec::new();
        for changes in self.repositories.values() {
            let Some(first) = changes.before.first() else { continue };
            let now = files_now(self.store, first)?.refs(self.store, |_| true)?;
            let has_changed = |(name, values): &(&PathBuf, &Vec<_>)| {
                now.get(*name).is_some_and(|now| !values.contains(&Some(now.clone())))
            };
            let changed = changes.refs.iter().filter(has_changed);
            conflicts.extend(changed.map(|(name, _)| describe_ref(name) + &place_of(first)));
        }
        Ok(conflicts)
    }

    /// Returns whether [`GitMode::MoveBranches`] has anything left to take back.
    pub fn has_moves_in_place(&self) -> io::Result<bool> {
        for changes in self.repositories.values().filter(|it| it.has_moves()) {
            let Some(first) = changes.before.first() else { continue };
            let now = files_now(self.store, first)?;
            let refs = now.refs(self.store, |_| true)?;
            let stashes = Reflog::load(self.store, now.file(log_of(STASH)))?;
            let has_own_stash =
                |log: &LogChanges| stashes.without(&log.added).len() < stashes.len();
            if changes.refs.iter().any(|(name, values)| refs.get(name) != values[0].as_ref())
                || changes.logs.get(Path::new(STASH)).is_some_and(has_own_stash)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Restore<'_> {
    /// Puts back the reflog lines that the turn removed, and drops those of its own whose objects it
    /// destroyed in the same call.
    pub(super) fn restore_reflogs(&mut self) -> io::Result<()> {
        if self.mode == GitMode::Redo {
            return Ok(());
        }
        let now = self.now()?;
        let changes = self.changes;
        let mut restored = 0;
        for (name, log) in changes.logs.iter().filter(|(name, _)| *name != STASH) {
            let mut lines = self.reflog(&now, name)?;
            let length = lines.len();
            log.earlier.iter().rev().for_each(|earlier| lines.merge(earlier, &log.removed));
            let merged = lines.len();
            if merged > length {
                log.removed.objects().last().map(|id| self.ensure_object(id)).transpose()?;
                restored += usize::from(!changes.refs.contains_key(name));
            }
            if !changes.removed_objects.is_empty() {
                lines.remove(&log.added.naming(|id| self.query.lacks(id)));
            }
            if merged > length || lines.len() < merged {
                self.base.write_bytes(&self.path(log_of(name)), &lines.to_bytes())?;
            }
        }
        if restored > 0 {
            self.done(format!("Restored {}", count(restored, "reflog", "reflogs")));
        }
        Ok(())
    }

    pub(super) fn restore_refs(&mut self) -> io::Result<()> {
        let repository = self.now()?;
        let refs = repository.refs(self.store, |_| true)?;
        let mut moves = Vec::new();
        let changes = self.changes;
        self.warn_of_interrupted_refs()?;
        // `HEAD` comes last, since it stays with a branch that stays.
        for (name, values) in changes
            .refs
            .iter()
            .filter(|it| it.0 != HEAD)
            .chain(changes.refs.get_key_value(Path::new(HEAD)))
        {
            let now = refs.get(name);
            if let Some(Target::Ref(branch)) = now
                && self.mode == GitMode::MoveBranches
                && self.left_refs.contains(&shared_folder(self.query.folder).join(branch))
            {
                let (name, branch) = (describe_ref(name), describe_ref(branch));
                self.outcome.warnings.push(format!("Left {name}{} on {branch}.", self.place));
                continue;
            }
            let Some(at) = values.iter().rposition(|value| value.as_ref() == now) else {
                let was =
                    values[0].as_ref().map(|it| format!(" It was at {} before.", describe(it)));
                self.outcome.warnings.push(format!(
                    "Left {}{} alone, as it has changed since.{}",
                    describe_ref(name),
                    self.place,
                    was.unwrap_or_default()
                ));
                self.left_refs.extend(now.map(|_| self.query.folder.join(name)));
                continue;
            };
            let wanted = match self.mode {
                GitMode::KeepCommits => self.last_before_loss(&values[..=at])?,
                GitMode::MoveBranches => values[0].as_ref(),
                GitMode::Redo => values[0].as_ref().or(now),
            };
            if wanted != values[0].as_ref() && self.mode == GitMode::KeepCommits {
                self.note_kept(name, values[0].as_ref(), wanted);
            }
            moves.extend((wanted != now).then_some((name, now, wanted)));
        }
        // Removals come first, since `a/b` is in the way of `a`.
        moves.sort_by_key(|(.., wanted)| wanted.is_some());
        for (name, now, wanted) in moves {
            match self.set_ref(&repository, name, now, wanted) {
                Ok(done) => self.done(done),
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                Err(error) => self.outcome.warnings.push(format!(
                    "Could not set {}{} to {}: {error}.",
                    describe_ref(name),
                    self.place,
                    wanted.map_or_else(|| "nothing".to_owned(), describe)
                )),
            }
        }
        Ok(())
    }

    fn warn_of_interrupted_refs(&mut self) -> io::Result<()> {
        let changes = self.changes;
        for (name, first) in &changes.interrupted_refs {
            first.object().map(|id| self.ensure_object(id)).transpose()?;
            self.outcome.warnings.push(format!(
                "Left the turn's first change to {}{} alone, as you changed it after that. It was at {} before.",
                describe_ref(name),
                self.place,
                describe(first)
            ));
        }
        Ok(())
    }

    /// Returns whether a branch neither exists nor is about to be restored.
    fn lacks_branch(&self, branch: &Path) -> io::Result<bool> {
        let now = self.now_with_shared()?;
        let Some(shared) = now.find(shared_folder(self.query.folder)) else { return Ok(false) };
        Ok(shared.refs(self.store, |it| it == branch)?.is_empty()
            && self.changes.refs.get(branch).is_none_or(|values| values[0].is_none()))
    }

    /// Returns the last of a ref's values that was not reached by deleting it, by destroying its
    /// object, by pointing it at no branch, or by resetting it to an earlier commit.
    fn last_before_loss<'v>(
        &mut self,
        values: &'v [Option<Target>],
    ) -> io::Result<Option<&'v Target>> {
        let mut values = values.iter().rev().map(Option::as_ref);
        let mut wanted = values.next().flatten();
        for earlier in values {
            let is_loss = match (wanted, earlier) {
                (None, _) => true,
                (Some(Target::Object(id)), _) if self.query.lacks(id) => true,
                (Some(Target::Object(id)), Some(Target::Object(earlier))) => {
                    self.ensure_object(earlier)? && self.query.is_ancestor(id, earlier)
                }
                (Some(Target::Ref(branch)), Some(_)) => self.lacks_branch(branch)?,
                _ => false,
            };
            wanted = if is_loss { earlier } else { wanted };
        }
        Ok(wanted)
    }

    fn note_kept(&mut self, name: &Path, before: Option<&Target>, now: Option<&Target>) {
        let (name, place) = (describe_ref(name), &self.place);
        self.outcome.kept.extend(now.map(|now| match before {
            Some(before) => {
                format!(
                    "The turn moved {name}{place} from {} to {}.",
                    describe(before),
                    describe(now)
                )
            }
            None => format!("The turn made {name}{place}, at {}.", describe(now)),
        }));
    }

    /// Moves, makes or deletes a ref, and returns a sentence about that.
    fn set_ref(
        &mut self,
        repository: &Repository,
        name: &Path,
        now: Option<&Target>,
        wanted: Option<&Target>,
    ) -> io::Result<String> {
        let described = describe_ref(name);
        let Some(wanted) = wanted else {
            self.delete_ref(name)?;
            return Ok(format!(
                "Deleted {described} (it was at {})",
                now.map(describe).unwrap_or_default()
            ));
        };
        if let Some(id) = wanted.object()
            && !self.ensure_object(id)?
        {
            if self.mode == GitMode::Redo {
                return Err(io::Error::other("that object is gone"));
            }
            // The ref is restored all the same, since undoing an earlier turn may bring that back.
            let place = &self.place;
            self.outcome.warnings.push(format!(
                "The commit of {described}{place} is missing. An earlier turn may have deleted it."
            ));
        }
        // Git leaves the empty folder `a` behind when it deletes `a/b`.
        self.base.remove(&self.path(name), true)?;
        self.base.write_bytes(&self.path(name), &wanted.to_bytes())?;
        let Some(now) = now else {
            return Ok(match wanted {
                Target::Object(_) => format!("Restored {described} at {}", describe(wanted)),
                Target::Ref(_) => format!("Pointed {described} back at {}", describe(wanted)),
            });
        };
        // The reflog keeps the commits that are left behind from being pruned.
        if let (Some(from), Some(to)) = (now.object(), wanted.object())
            && !self.query.lacks(from)
        {
            let mut log = self.reflog(repository, name)?;
            log.record_move(from, to, if self.mode == GitMode::Redo { "redo" } else { "undo" });
            self.base.write_bytes(&self.path(log_of(name)), &log.to_bytes())?;
        }
        Ok(format!("Moved {described} from {} to {}", describe(now), describe(wanted)))
    }

    fn delete_ref(&self, name: &Path) -> io::Result<()> {
        if let Some(packed) = self.now()?.file(PACKED_REFS) {
            let packed = self.store.get(packed)?;
            let mut is_dropped = false;
            let is_kept = |line: &&[u8]| {
                // A line that starts with `^` belongs to the tag above it.
                is_dropped = match parse_packed_ref(line) {
                    Some((other, _)) => other == name,
                    None => is_dropped && line.starts_with(b"^"),
                };
                !is_dropped
            };
            let rest: Vec<_> = packed.split_inclusive(|it| *it == b'\n').filter(is_kept).collect();
            if rest.concat() != packed {
                self.base.write_bytes(&self.path(PACKED_REFS), &rest.concat())?;
            }
        }
        self.base.remove(&self.path(name), false)?;
        self.base.remove(&self.path(log_of(name)), false)
    }

    pub(super) fn restore_stashes(&mut self) -> io::Result<()> {
        let changes = self.changes;
        let log = changes.logs.get(Path::new(STASH));
        let now = self.now()?;
        let before = self.reflog(&now, STASH.as_ref())?;
        let mut stashes = before.clone();
        if let Some(log) = log {
            log.earlier.iter().rev().for_each(|earlier| stashes.merge(earlier, &log.removed));
            for id in stashes.without(&before).objects() {
                self.ensure_object(id)?;
            }
            match self.mode {
                GitMode::MoveBranches => stashes.remove(&log.added),
                GitMode::KeepCommits => {
                    // A line that the turn only edited is no stash of its own.
                    stashes.remove(&log.added.with_objects_of(&log.removed));
                    stashes.remove(&log.added.naming(|id| self.query.lacks(id)));
                }
                GitMode::Redo => {}
            }
            let own = stashes.len() - stashes.without(&log.added).len();
            if own > 0 && self.mode == GitMode::KeepCommits {
                let own = count(own, "stash", "stashes");
                self.outcome.kept.push(format!("The turn made {own}{}.", self.place));
            }
        }
        let (restored, dropped) = (stashes.without(&before), before.without(&stashes));
        let has_lost_ref = !stashes.is_empty() && changes.has_removed_stash_ref && !self.has(STASH);
        if restored.is_empty() && dropped.is_empty() && !has_lost_ref {
            return Ok(());
        }

        stashes.relink();
        match stashes.objects().last().and_then(|id| Target::parse(id.as_bytes())) {
            Some(newest) => {
                self.base.write_bytes(&self.path(log_of(STASH)), &stashes.to_bytes())?;
                self.base.write_bytes(&self.path(STASH), &newest.to_bytes())?;
            }
            None => self.delete_ref(STASH.as_ref())?,
        }
        if !restored.is_empty() {
            self.done(format!("Restored {}", count(restored.len(), "stash", "stashes")));
        }
        for stash in dropped.objects().filter_map(|id| Target::parse(id.as_bytes())) {
            self.done(format!("Dropped the turn's stash {}", describe(&stash)));
        }
        Ok(())
    }

    fn reflog(&self, repository: &Repository, name: &Path) -> io::Result<Reflog> {
        Reflog::load(self.store, repository.file(log_of(name)))
    }
}

fn log_of(name: impl AsRef<Path>) -> PathBuf {
    Path::new("logs").join(name)
}

fn describe_ref(name: &Path) -> String {
    let kinds = [("refs/heads", "the branch "), ("refs/tags", "the tag ")];
    let described = kinds.iter().find_map(|(folder, kind)| {
        Some(format!("{kind}{}", FilePath(name.strip_prefix(folder).ok()?.to_owned())))
    });
    described.unwrap_or_else(|| FilePath(name.to_owned()).to_string())
}

fn describe(target: &Target) -> String {
    match target {
        Target::Object(id) => id[..SHORT_ID_DIGITS].to_owned(),
        Target::Ref(name) => describe_ref(name),
    }
}
