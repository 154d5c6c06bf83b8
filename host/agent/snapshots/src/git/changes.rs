//! Works out what a turn did to each git folder, from the states around its calls.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Digest;

use super::query::{GitCommand, Query};
use super::reflog::Reflog;
use super::state::{
    self, EXCLUDE, GitState, HEAD, INDEX, Named, ObjectFile, PACKED_REFS, Repository, STASH, Target,
};
use crate::{Change, FilePath, Store};

/// The stored states before and after something that the turn did. Between two steps, the user may
/// have changed the state.
pub type GitStep = [Digest; 2];

/// What a turn did to git's folders.
#[derive(Debug)]
pub struct GitChanges<'a> {
    pub(super) store: &'a Store,
    pub(super) repositories: BTreeMap<PathBuf, RepositoryChanges>,
    /// The `.git` files that the turn removed.
    pub(super) removed_pointers: Named,
}

#[derive(Debug, Default)]
pub(super) struct RepositoryChanges {
    /// The git folder before each step that changed it.
    pub(super) before: Vec<Repository>,
    /// The values that each changed ref had, from the last one that was not the turn's doing.
    pub(super) refs: BTreeMap<PathBuf, Vec<Option<Target>>>,
    /// The first value of each ref that the turn changed, and that someone else then changed before
    /// the turn's next change to it.
    pub(super) interrupted_refs: BTreeMap<PathBuf, Target>,
    /// What `packed-refs` held before the turn made it unreadable.
    pub(super) valid_packed_refs: Option<Vec<u8>>,
    /// The changes to each reflog, by the name of its ref.
    pub(super) logs: BTreeMap<PathBuf, LogChanges>,
    /// Whether the file of the stashes' ref is gone. Their reflog may still be there.
    pub(super) has_removed_stash_ref: bool,
    pub(super) index: Vec<IndexStep>,
    /// The object files that the turn removed or replaced, as they first were.
    pub(super) removed_objects: BTreeMap<PathBuf, ObjectFile>,
    /// Those of them under whose name the turn put other content.
    pub(super) replaced_objects: BTreeSet<PathBuf>,
    /// The files that git derives from the objects, and that the turn rewrote.
    pub(super) rewritten_derived: BTreeSet<PathBuf>,
    pub(super) has_removed_lfs_objects: bool,
    /// The content of `info/exclude` before and after, if the turn changed it.
    pub(super) exclude: Option<[Option<Digest>; 2]>,
    /// The other files that the turn removed, each with its last content.
    pub(super) removed_files: BTreeMap<PathBuf, Digest>,
}

#[derive(Debug, Default)]
pub(super) struct LogChanges {
    pub(super) added: Reflog,
    pub(super) removed: Reflog,
    /// The reflog before each step that removed lines.
    pub(super) earlier: Vec<Reflog>,
}

#[derive(Debug)]
pub(super) struct IndexStep {
    /// The commit that was checked out before the step.
    pub(super) head: Option<Target>,
    pub(super) before: Option<Digest>,
    pub(super) after: Option<Digest>,
}

impl<'a> GitChanges<'a> {
    pub fn of(store: &'a Store, steps: &[GitStep]) -> io::Result<Self> {
        let mut changes = Self { store, repositories: BTreeMap::new(), removed_pointers: vec![] };
        for [before, after] in steps {
            let (before, after) = (GitState::load(store, *before)?, GitState::load(store, *after)?);
            let is_removed = |it: &&(FilePath, _)| state::find(&after.pointers, &it.0.0).is_none();
            changes.removed_pointers.extend(before.pointers.iter().filter(is_removed).cloned());
            for old in &before.repositories {
                let gone = Repository {
                    files: vec![],
                    object_folders: vec![],
                    has_lfs_objects: false,
                    ..old.clone()
                };
                let new = after.find(&old.folder()).unwrap_or(&gone);
                if (&old.files, &old.object_folders) != (&new.files, &new.object_folders)
                    || old.has_lfs_objects && !new.has_lfs_objects
                {
                    let head = before.head_commit(store, &old.folder())?;
                    let entry = changes.repositories.entry(old.folder());
                    entry.or_default().add(store, [old, new], head)?;
                }
            }
        }
        changes.repositories.values_mut().for_each(RepositoryChanges::drop_what_cancels_out);
        Ok(changes)
    }

    /// Returns whether the turn left the history and what is staged as they were.
    pub fn is_empty(&self, git: GitCommand<'_>) -> bool {
        let is_unchanged = |(folder, it): (&PathBuf, &RepositoryChanges)| {
            let staged =
                |index: Option<_>| index.map(|it| Query { git, folder }.staged(self.store, it));
            !it.has_moves()
                && it.interrupted_refs.is_empty()
                && it.valid_packed_refs.is_none()
                && it.exclude.is_none()
                && !it.has_removed_lfs_objects
                && !it.has_lost_index(self.store)
                && it.removed_objects.is_empty()
                && it.rewritten_derived.is_empty()
                && it.removed_files.is_empty()
                && it.logs.values().all(|log| log.removed.is_empty())
                && it.index.iter().all(|step| staged(step.before) == staged(step.after))
        };
        self.removed_pointers.is_empty() && self.repositories.iter().all(is_unchanged)
    }

    /// Returns whether `change` is the removal of a `.git` that undo restores.
    pub fn covers(&self, project: &Path, Change { path, after, .. }: &Change) -> bool {
        after.is_none()
            && (self.repositories.contains_key(&project.join(&path.0))
                || self.removed_pointers.iter().any(|(pointer, _)| pointer == path))
    }

    /// Names what the turn destroyed that has no copy.
    pub fn losses(&self) -> Vec<String> {
        let all = || self.repositories.values();
        let removed = all().flat_map(|it| it.removed_objects.values());
        let objects = removed.filter(|it| !it.is_kept(self.store)).count();
        let losses = [
            (objects > 0).then(|| object_files(objects)),
            all().any(|it| it.has_removed_lfs_objects).then(|| "Git LFS objects".to_owned()),
            all()
                .any(|it| it.has_lost_index(self.store))
                .then(|| "what was staged in git".to_owned()),
        ];
        losses.into_iter().flatten().collect()
    }
}

impl RepositoryChanges {
    /// Returns whether an index was written in place, which also changed its hard link in the store.
    pub(super) fn has_lost_index(&self, store: &Store) -> bool {
        self.index.iter().filter_map(|step| step.before).any(|index| !store.is_intact(index))
    }

    /// Returns whether the turn changed a ref or made a stash.
    pub(super) fn has_moves(&self) -> bool {
        !self.refs.is_empty()
            || self.logs.get(Path::new(STASH)).is_some_and(|it| !it.added.is_empty())
    }

    fn add(
        &mut self,
        store: &Store,
        pair: [&Repository; 2],
        head: Option<Target>,
    ) -> io::Result<()> {
        let [old, new] = pair;
        // A ref with the same file of its own on both sides cannot have changed.
        let may_differ = |name: &Path| old.file(name).is_none_or(|it| new.file(name) != Some(it));
        self.add_refs(old.refs(store, may_differ)?, new.refs(store, may_differ)?, old.is_foreign);
        self.has_removed_stash_ref |= old.file(STASH).is_some() && new.file(STASH).is_none();
        let paths: BTreeSet<_> = old.files.iter().chain(&new.files).map(|it| &it.0.0).collect();
        for path in paths {
            let (before, after) = (old.file(path), new.file(path));
            if before == after || path == HEAD || path.starts_with("refs") {
                continue;
            } else if path == PACKED_REFS {
                self.add_packed_refs(store, [before, after])?;
            } else if path == EXCLUDE {
                let earlier = self.exclude.filter(|[_, last]| *last == before);
                let first = earlier.map_or(before, |[first, _]| first);
                self.exclude = (first != after).then_some([first, after]);
            } else if let Ok(name) = path.strip_prefix("logs") {
                let log = self.logs.entry(name.to_owned()).or_default();
                log.add(Reflog::load(store, before)?, &Reflog::load(store, after)?, name == STASH);
            } else if path == INDEX && (!old.is_foreign || after.is_none()) {
                self.index.push(IndexStep { head: head.clone(), before, after });
            } else if let (Some(content), None) = (before, after)
                && (new.file(HEAD).is_none() || path == "config" || path.starts_with("objects"))
            {
                self.removed_files.insert(path.clone(), content);
            }
        }
        for (FilePath(folder), list) in &old.object_folders {
            let later = state::find(&new.object_folders, folder);
            if later == Some(*list) {
                continue;
            }
            let later: Vec<ObjectFile> = later.map_or(Ok(vec![]), |it| state::load(store, it))?;
            self.add_objects(store, folder, state::load(store, *list)?, &later);
        }
        self.has_removed_lfs_objects |= old.has_lfs_objects && !new.has_lfs_objects;
        self.before.push(old.clone());
        Ok(())
    }

    fn add_objects(
        &mut self,
        store: &Store,
        folder: &Path,
        old: Vec<ObjectFile>,
        new: &[ObjectFile],
    ) {
        let new: BTreeMap<_, _> = new.iter().map(|it| (&it.name, it)).collect();
        for object in old {
            let now = new.get(&object.name);
            if state::is_derived_name(&object.name) {
                let is_rewritten = now.is_some_and(|now| object.differs_from(now, store));
                self.rewritten_derived.extend(is_rewritten.then(|| folder.join(&object.name)));
            } else if now.is_none_or(|now| object.differs_from(now, store)) {
                self.removed_objects.entry(folder.join(&object.name)).or_insert(object);
            }
        }
        for (name, now) in new {
            let path = folder.join(name);
            if !self.replaced_objects.contains(&path)
                && self.removed_objects.get(&path).is_some_and(|it| it.differs_from(now, store))
            {
                self.replaced_objects.insert(path);
            }
        }
    }

    fn add_packed_refs(&mut self, store: &Store, versions: [Option<Digest>; 2]) -> io::Result<()> {
        let [before, after] = versions.map(|it| it.map_or(Ok(vec![]), |it| store.get(it)));
        if !state::is_valid_packed_refs(&after?)
            && let before = before?
            && state::is_valid_packed_refs(&before)
        {
            self.valid_packed_refs = Some(before);
        }
        Ok(())
    }

    fn add_refs(
        &mut self,
        old: BTreeMap<PathBuf, Target>,
        new: BTreeMap<PathBuf, Target>,
        is_foreign: bool,
    ) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (old.get(name).cloned(), new.get(name).cloned());
            // These move with a remote or with another worktree, and only their removal is a loss.
            let is_followed = name.starts_with("refs/remotes") || is_foreign && name == HEAD;
            if before == after || is_followed && after.is_some() {
                continue;
            }
            let values = self.refs.entry(name.clone()).or_default();
            if values.last() != Some(&before) {
                if let [Some(first), .., last] = &values[..]
                    && last.as_ref() != Some(first)
                {
                    self.interrupted_refs.entry(name.clone()).or_insert_with(|| first.clone());
                }
                *values = vec![before];
            }
            values.push(after);
        }
    }

    fn drop_what_cancels_out(&mut self) {
        self.refs.retain(|_, values| values.first() != values.last());
        // A branch that the turn both made and deleted has taken its reflog with it.
        for (name, log) in self.logs.iter_mut().filter(|it| !self.refs.contains_key(it.0)) {
            if name != STASH {
                log.removed.remove(&log.added);
            }
        }
    }
}

impl LogChanges {
    fn add(&mut self, before: Reflog, after: &Reflog, is_stash: bool) {
        let mut removed = before.without(after);
        // A stash that the turn both pushed and popped is no change.
        if is_stash {
            let own = self.added.clone();
            self.added.remove(&removed);
            removed.remove(&own);
        }
        self.added.append(after.without(&before));
        if !removed.is_empty() {
            self.removed.append(removed);
            self.earlier.push(before);
        }
    }
}

impl ObjectFile {
    pub(super) fn is_kept(&self, store: &Store) -> bool {
        self.kept.is_some_and(|kept| store.size_of(kept) == Some(self.size))
    }

    /// Compares two files of one name. Git may write the same pack again, so a new inode alone is no
    /// difference.
    fn differs_from(&self, other: &Self, store: &Store) -> bool {
        let content = |it: &Self| store.hash_of(it.kept?);
        self.size != other.size
            || self.inode != other.inode
                && content(self).is_none_or(|own| content(other) != Some(own))
    }
}

pub(super) fn object_files(count: usize) -> String {
    format!("{count} of git's object files")
}
