//! Restores a git folder's objects, and what git needs to recognise the folder.
//!
//! A config or a hook makes the user's git run programs, and a command may have written the one that
//! was kept. So none is ever put in place. It is set beside its place for the user to read.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{GitMode, GitOutcome, Restore};
use crate::git::GitChanges;
use crate::git::changes::object_files;
use crate::git::state::{self, EXCLUDE, HEAD, ObjectFile, PACKED_REFS};
use crate::restore::SET_ASIDE;
use crate::{FilePath, Project, Version};

/// What a linked worktree's `commondir` holds, unless it was tampered with.
const COMMONDIR: &[u8] = b"../..\n";
/// Files that git derives from all the objects, and can do without.
const DERIVED_FILES: [&str; 3] =
    ["objects/info/commit-graph", GRAPH_CHAIN, "objects/pack/multi-pack-index"];
const GRAPH_CHAIN: &str = "objects/info/commit-graphs/commit-graph-chain";

impl Restore<'_> {
    /// Makes a removed git folder one that git accepts again.
    pub(super) fn restore_folder(&mut self) -> io::Result<()> {
        let is_deleted = |values: &&Vec<Option<_>>| values.last() == Some(&None);
        let has_removals = !self.changes.removed_objects.is_empty()
            || self.changes.refs.values().any(|it| is_deleted(&it));
        if has_removals && self.first.file("commondir").is_none() {
            for folder in ["objects/pack", "objects/info", "refs/heads", "refs/tags"] {
                self.base.folder_at(&self.path(folder), true)?;
            }
        }
        let mut set_aside = Vec::new();
        for (path, content) in &self.changes.removed_files {
            if self.has(path) {
                continue;
            } else if let Ok(hook) = path.strip_prefix("hooks") {
                let folder = self.path("hooks").with_extension(SET_ASIDE);
                self.base
                    .write(&folder.join(hook), Version::File { sha256: *content, mode: 0o755 })?;
                set_aside.push(folder);
            } else if path == "config" {
                let aside = self.path(path).with_extension(SET_ASIDE);
                self.base.write(&aside, Version::File { sha256: *content, mode: 0o600 })?;
                let plain = format_settings(&String::from_utf8_lossy(&self.store.get(*content)?));
                self.base.write_bytes(&self.path(path), plain.as_bytes())?;
                set_aside.push(aside);
            } else if path == "commondir" {
                self.base.write_bytes(&self.path(path), COMMONDIR)?;
            } else if path != "info/attributes" {
                self.base.write_bytes(&self.path(path), &self.store.get(*content)?)?;
            }
        }
        set_aside.dedup();
        if !set_aside.is_empty() {
            let names: Vec<_> = set_aside.into_iter().map(|it| FilePath(it).to_string()).collect();
            self.outcome.warnings.push(format!(
                "Git's settings and hooks can run programs, so undo does not put them back. Read {}, then drop \".{SET_ASIDE}\" from the name.",
                names.join(" and ")
            ));
        }

        // Git answers no query without a `HEAD`.
        let head = self.changes.refs.get(Path::new(HEAD)).filter(is_deleted);
        if let Some(head) = head.and_then(|values| values.iter().flatten().last())
            && !self.has(HEAD)
        {
            self.base.write_bytes(&self.path(HEAD), &head.to_bytes())?;
            self.done("Restored HEAD");
        }
        Ok(())
    }

    pub(super) fn restore_objects(&mut self) -> io::Result<()> {
        let changes = self.changes;
        self.put_back(&changes.removed_objects)?;
        if changes.has_removed_lfs_objects {
            self.outcome.warnings.push(format!(
                "Undo has no copy of the Git LFS objects that the turn removed{}. `git lfs fetch --all` gets those that were pushed.",
                self.place
            ));
        }
        // Git trusts these files, so a damaged one does harm where a missing one does none. What
        // rewrote the objects may also have rewritten them in place, which no scan sees.
        let packs = changes.replaced_objects.iter().filter(|it| it.starts_with("objects/pack"));
        let of_packs = packs.flat_map(|it| ["rev", "bitmap"].map(|kind| it.with_extension(kind)));
        let of_all = DERIVED_FILES.iter().filter(|_| !changes.replaced_objects.is_empty());
        let rewritten = changes.rewritten_derived.iter().cloned();
        // A chain names its graphs, so it must go with any of them.
        let is_graph = |it: &PathBuf| it.extension().is_some_and(|it| it == "graph");
        let chain = changes.rewritten_derived.iter().any(is_graph).then(|| GRAPH_CHAIN.into());
        let mut derived = of_packs.chain(of_all.map(PathBuf::from)).chain(rewritten).chain(chain);
        derived.try_for_each(|path| self.base.remove(&self.path(path), false))?;
        if !changes.rewritten_derived.is_empty() {
            self.done("Removed the rewritten indexes that git can do without");
        }
        Ok(())
    }

    pub(super) fn restore_packed_refs(&mut self) -> io::Result<()> {
        if let Some(valid) = &self.changes.valid_packed_refs
            && let Some(now) = self.now()?.file(PACKED_REFS)
            && !state::is_valid_packed_refs(&self.store.get(now)?)
        {
            self.base.write_bytes(&self.path(PACKED_REFS), valid)?;
            self.done("Restored the damaged packed-refs");
        }
        Ok(())
    }

    pub(super) fn restore_exclude(&mut self) -> io::Result<()> {
        let Some([before, after]) = self.changes.exclude else { return Ok(()) };
        let now = self.now()?.file(EXCLUDE);
        match before {
            _ if now == before => return Ok(()),
            _ if now != after => {
                let warning =
                    format!("Left {EXCLUDE}{} alone, as it has changed since.", self.place);
                self.outcome.warnings.push(warning);
                return Ok(());
            }
            Some(before) => self.base.write_bytes(&self.path(EXCLUDE), &self.store.get(before)?)?,
            None if self.mode == GitMode::Redo => return Ok(()),
            None => self.base.remove(&self.path(EXCLUDE), false)?,
        }
        self.done(format!("Restored {EXCLUDE}"));
        Ok(())
    }

    /// Returns whether an object file is there, and is not what the turn replaced it with.
    fn is_in_place(&self, path: &Path, object: &ObjectFile) -> bool {
        if !self.changes.replaced_objects.contains(path) {
            return self.has(path);
        }
        let kept = object.kept.filter(|_| object.is_kept(self.store));
        let content = kept.and_then(|it| self.store.hash_of(it));
        content.is_some() && content == self.base.hash_at(&self.path(path))
    }

    /// Returns whether the repository has this object. If not, the user may have pruned it since,
    /// so all the objects from before the turn are put back first.
    pub(super) fn ensure_object(&mut self, id: &str) -> io::Result<bool> {
        if !self.query.lacks(id) {
            return Ok(true);
        }
        let mut objects = BTreeMap::new();
        for (FilePath(folder), list) in self.changes.before.iter().flat_map(|it| &it.object_folders)
        {
            let list = state::load::<Vec<ObjectFile>>(self.store, *list)?.into_iter();
            objects.extend(list.map(|it| (folder.join(&it.name), it)));
        }
        objects.retain(|_, it| it.is_kept(self.store));
        self.put_back(&objects)?;
        Ok(!self.query.lacks(id))
    }

    fn put_back(&mut self, objects: &BTreeMap<PathBuf, ObjectFile>) -> io::Result<()> {
        let (mut restored, mut lost, mut touched) = (0, 0, 0);
        // In reverse, a pack comes before its index, which makes git look for it.
        for (path, object) in objects.iter().rev().filter(|(path, it)| !self.is_in_place(path, it))
        {
            let Some(kept) = object.kept.filter(|_| object.is_kept(self.store)) else {
                lost += 1;
                continue;
            };
            self.base.link(&self.path(path), kept)?;
            restored += 1;
            let stat = rustix::fs::lstat(self.store.object(kept))?;
            touched += usize::from(stat.st_mtime > object.modified_seconds);
        }
        if restored > 0 {
            self.done(format!("Restored {}", object_files(restored)));
        }
        let place = &self.place;
        self.outcome.warnings.extend((lost > 0).then(|| {
            format!(
                "Undo has no copy of {}{place}. `git fsck` shows what is missing.",
                object_files(lost)
            )
        }));
        self.outcome.warnings.extend((touched > 0).then(|| {
            format!(
                "Something wrote to {}{place} after undo kept them. Run `git fsck`.",
                object_files(touched)
            )
        }));
        Ok(())
    }
}

impl GitChanges<'_> {
    /// Restores the `.git` files of submodules and linked worktrees.
    pub(super) fn restore_pointers(
        &self,
        project: &Path,
        outcome: &mut GitOutcome,
    ) -> io::Result<()> {
        let files = Project::at(project, self.store)?;
        for (path, content) in &self.removed_pointers {
            if files.stat_at(&path.0).is_some() {
                continue;
            }
            let content = self.store.get(*content)?;
            if leads_to_inner_git_folder(&project.join(&path.0), &content) {
                files.write_bytes(&path.0, &content)?;
                outcome.done.push(format!("Restored {path}."));
            } else {
                let aside = FilePath(path.0.with_added_extension(SET_ASIDE));
                files.write_bytes(&aside.0, &content)?;
                outcome.warnings.push(format!(
                    "{path} led git to an unusual folder, so undo does not put it back. It is in {aside}."
                ));
            }
        }
        Ok(())
    }
}

/// Returns whether a `.git` file leads to `modules` or `worktrees` in a `.git` folder. Any other
/// target could be a folder with a config of a command's making.
fn leads_to_inner_git_folder(pointer: &Path, content: &[u8]) -> bool {
    let target = str::from_utf8(content).ok().and_then(|it| it.strip_prefix("gitdir:"));
    let real = target.and_then(|it| pointer.with_file_name(it.trim()).canonicalize().ok());
    let names: Vec<_> =
        real.iter().flat_map(|it| it.components()).map(Component::as_os_str).collect();
    names.windows(2).any(|it| it[0] == ".git" && (it[1] == "modules" || it[1] == "worktrees"))
}

/// Returns a config with only those of `config`'s settings that say how the repository is stored.
fn format_settings(config: &str) -> String {
    let section = |title: &str, keys: &[&str]| {
        let pairs = config.lines().filter_map(|line| line.split_once('='));
        let pairs = pairs.map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim()));
        let is_plain = |value: &str| value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let lines: String = pairs
            .filter(|(key, value)| keys.contains(&&**key) && is_plain(value))
            .map(|(key, value)| format!("\t{key} = {value}\n"))
            .collect();
        if lines.is_empty() { lines } else { format!("[{title}]\n{lines}") }
    };
    section("core", &["repositoryformatversion", "filemode", "bare", "ignorecase"])
        + &section("extensions", &["objectformat", "refstorage"])
}
