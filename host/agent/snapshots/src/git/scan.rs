//! Reads git's folders into a [`GitState`], and keeps their files.
//!
//! Git never changes an object file or the index in place, so a hard link is enough for those. A
//! folder of objects is listed only if its own times have changed, so the cost of a later scan does
//! not depend on the size of the history.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use harness_fs::{Digest, beneath};
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

use super::state::{
    self, GitState, HEAD, INDEX, ObjectFile, PACKED_REFS, Repository, is_derived_name, mark_objects,
};
use crate::budget::{Account, Budget};
use crate::disk::{names_in, read, settled_stamp, stamp_of, stat_of};
use crate::large::{id_of, name_of_git_object};
use crate::platform::Watch;
use crate::{FilePath, Project, Store};

const MAX_DEPTH: usize = 64;
/// The size of the largest ref, reflog or config that is kept.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The git folder of a project that is a subfolder of a repository, a linked worktree or a
/// submodule.
#[derive(Debug, Clone)]
pub struct OutsideGit {
    /// The folder with the objects and the refs.
    pub shared: PathBuf,
    /// The folder with the project's own `HEAD`. It is `shared`, or lies in it.
    pub own: PathBuf,
}

/// The stamp of each file and folder of objects at the last scan, and its name in the store.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GitCache {
    files: HashMap<OsString, (u64, Digest)>,
    object_folders: HashMap<OsString, (u64, Digest)>,
}

pub(crate) struct GitScan<'a> {
    store: &'a Store,
    budget: &'a Budget,
    watch: Option<&'a Watch>,
    started: SystemTime,
    old: &'a GitCache,
    new: GitCache,
    state: GitState,
}

/// An open folder, with its path relative to `base`.
struct Place<'a> {
    descriptor: OwnedFd,
    base: &'a Path,
    path: PathBuf,
}

impl GitCache {
    pub(crate) fn count(&self) -> usize {
        self.files.len() + self.object_folders.len()
    }

    /// Forgets each folder in which a pack has another size than was recorded, and returns whether
    /// there was one. A write in place does not show in the folder's own times.
    pub(crate) fn forget_resized_packs(&mut self, store: &Store) -> bool {
        let has_resized = |folder: &OsString, (_, list): &mut (u64, Digest)| {
            let folder = Path::new(folder);
            let is_resized = |it: &ObjectFile| {
                folder.join(&it.name).symlink_metadata().is_ok_and(|now| now.len() != it.size)
            };
            folder.ends_with("pack")
                && state::load::<Vec<_>>(store, *list).is_ok_and(|it| it.iter().any(is_resized))
        };
        self.object_folders.extract_if(has_resized).count() > 0
    }

    pub(crate) fn mark(&self, store: &Store, needed: &mut HashSet<Digest>) -> io::Result<()> {
        needed.extend(self.files.values().map(|it| it.1));
        self.object_folders.values().try_for_each(|(_, list)| mark_objects(store, *list, needed))
    }
}

impl<'a> GitScan<'a> {
    pub(crate) fn new(
        store: &'a Store,
        budget: &'a Budget,
        watch: Option<&'a Watch>,
        old: &'a GitCache,
    ) -> Self {
        let (new, state) = Default::default();
        Self { store, budget, watch, started: SystemTime::now(), old, new, state }
    }

    /// Scans each `.git` that `markers` names in the project, and the git folder outside it.
    pub(crate) fn run(
        mut self,
        project: &Path,
        markers: &[PathBuf],
        outside: Option<&OutsideGit>,
    ) -> (GitState, GitCache) {
        for marker in markers {
            let Some((parent, name)) = self.parent_of(project, marker) else { continue };
            match parent.enter(name) {
                Some(folder) => self.repository(&folder, &|_| false),
                None => {
                    let pointer = self.file(&parent, name);
                    self.state.pointers.extend(pointer.map(|it| (FilePath(marker.clone()), it)));
                }
            }
        }
        if let Some(OutsideGit { shared, own }) = outside
            && let (Some(base), Some(name)) = (shared.parent(), shared.file_name())
            && let Some((parent, name)) = self.parent_of(base, name.as_ref())
            && let Some(folder) = parent.enter(name)
        {
            self.repository(&folder, &|it| it != own && !it.starts_with(own.join("modules")));
        }
        self.state.pointers.sort();
        (self.state, self.new)
    }

    /// Reads the refs, the reflogs and the index of one git folder as they are now.
    pub(super) fn files_of(mut self, like: &Repository) -> Repository {
        let mut now = Repository { files: Vec::new(), object_folders: Vec::new(), ..like.clone() };
        if let Some((parent, name)) = self.parent_of(&like.base.0, &like.path.0)
            && let Some(folder) = parent.enter(name)
        {
            self.add_files(&folder, &self.list(&folder), &mut now);
        }
        now
    }

    fn parent_of<'p>(&self, base: &'p Path, path: &'p Path) -> Option<(Place<'p>, &'p OsStr)> {
        let parent = path.parent()?;
        let descriptor = Project::at(base, self.store).ok()?.folder_at(parent, false).ok()?;
        Some((Place { descriptor, base, path: parent.to_owned() }, path.file_name()?))
    }

    fn repository(&mut self, folder: &Place<'_>, is_foreign: &dyn Fn(&Path) -> bool) {
        let mut repository = Repository {
            base: FilePath(folder.base.to_owned()),
            path: FilePath(folder.path.clone()),
            is_foreign: is_foreign(&folder.real()),
            files: Vec::new(),
            object_folders: Vec::new(),
            has_lfs_objects: self.has_lfs_objects(folder),
        };
        let names = self.list(folder);
        // Refs come first, so that the objects of a commit that is being made are not missed.
        self.add_files(folder, &names, &mut repository);
        if let Some(objects) = folder.enter("objects".as_ref()) {
            self.add_objects(&objects, &mut repository);
        }
        self.state.repositories.push(repository);
        for name in names.iter().filter(|it| *it == "modules" || *it == "worktrees") {
            folder.enter(name).inspect(|inner| self.inner_repositories(inner, is_foreign));
        }
    }

    fn has_lfs_objects(&self, folder: &Place<'_>) -> bool {
        let lfs = folder.enter("lfs".as_ref()).filter(|lfs| !self.list(lfs).is_empty());
        lfs.and_then(|it| it.enter("objects".as_ref())).is_some_and(|it| !self.list(&it).is_empty())
    }

    /// Finds the git folders in `modules` or `worktrees`. A submodule's name may have slashes.
    fn inner_repositories(&mut self, folder: &Place<'_>, is_foreign: &dyn Fn(&Path) -> bool) {
        for inner in self.list(folder).iter().filter_map(|name| folder.enter(name)) {
            let has = |name: &&str| stat_of(&inner.descriptor, name.as_ref()).is_ok();
            match [HEAD, "config", "commondir"].iter().any(has) {
                true => self.repository(&inner, is_foreign),
                false => self.inner_repositories(&inner, is_foreign),
            }
        }
    }

    fn add_files(&mut self, folder: &Place<'_>, names: &[OsString], repository: &mut Repository) {
        let is_worktree = folder.path.parent().is_some_and(|it| it.ends_with("worktrees"));
        for name in names {
            let is_wanted = match name.to_str().unwrap_or_default() {
                HEAD | INDEX | PACKED_REFS | "config" | "shallow" => true,
                "refs" | "logs" | "reftable" | "hooks" | "info" => true,
                // Elsewhere, a `commondir` is the jail's placeholder.
                "commondir" | "gitdir" => is_worktree,
                name => name.starts_with("sharedindex."),
            };
            if is_wanted {
                self.add_tree(folder, name, name.as_ref(), repository);
            }
        }
        repository.files.sort();
    }

    /// Adds a file, or every file in a folder. `path` is relative to the git folder.
    fn add_tree(&mut self, parent: &Place<'_>, name: &OsStr, path: &Path, to: &mut Repository) {
        if path.extension().is_some_and(|it| it == "lock")
            || path.starts_with("hooks") && path.extension().is_some_and(|it| it == "sample")
        {
            return;
        }
        if let Some(content) = self.file(parent, name) {
            to.files.push((FilePath(path.to_owned()), content));
        } else if let Some(folder) = parent.enter(name) {
            for name in self.list(&folder) {
                self.add_tree(&folder, &name, &path.join(&name), to);
            }
        }
    }

    /// Keeps a regular file, and returns its name in the store.
    fn file(&mut self, folder: &Place<'_>, name: &OsStr) -> Option<Digest> {
        let stat = stat_of(&folder.descriptor, name).ok().filter(is_file)?;
        let real = folder.real().join(name).into_os_string();
        let is_index = name == INDEX && !folder.path.iter().any(|it| it == "refs");
        let old = self.old.files.get(&real);
        let content = match old {
            Some((stamp, content)) if *stamp == stamp_of(&stat) => *content,
            _ if is_index => self.share(folder, name, &stat, id_of(&stat)).ok()??,
            _ => {
                let content = read(&folder.descriptor, name, FileType::RegularFile, MAX_FILE_BYTES);
                let content = content.ok().filter(|it| it.len() as u64 <= MAX_FILE_BYTES)?;
                // A file that cannot be kept must not look as if it had been removed.
                let put = self.store.put(&content).map_err(|it| self.budget.note_failure(it));
                let Ok(content) = put else { return Some(old?.1) };
                content
            }
        };
        self.new.files.insert(real, (settled_stamp(&stat, self.started), content));
        Some(content)
    }

    fn add_objects(&mut self, objects: &Place<'_>, repository: &mut Repository) {
        for name in self.list(objects) {
            let is_loose = name.len() == 2 && name.as_bytes().iter().all(u8::is_ascii_hexdigit);
            if is_loose || name == "pack" || name == "info" {
                let path = FilePath(Path::new("objects").join(&name));
                let list = self.object_folder(objects, &name);
                repository.object_folders.extend(list.map(|list| (path, list)));
            }
        }
        let Some(info) = objects.enter("info".as_ref()) else { return };
        if let Some(alternates) = self.file(&info, "alternates".as_ref()) {
            repository.files.push((FilePath("objects/info/alternates".into()), alternates));
            repository.files.sort();
        }
        let graphs = self.object_folder(&info, "commit-graphs".as_ref());
        let path = FilePath("objects/info/commit-graphs".into());
        repository.object_folders.extend(graphs.map(|list| (path, list)));
        repository.object_folders.sort();
    }

    /// Keeps the files in a folder of objects, and returns the name of their list.
    fn object_folder(&mut self, objects: &Place<'_>, name: &OsStr) -> Option<Digest> {
        let real = objects.real().join(name);
        self.watch.inspect(|watch| watch.add(&real, &real));
        let stat = stat_of(&objects.descriptor, name).ok()?;
        let old = self.old.object_folders.get(real.as_os_str());
        let list = match old {
            Some((stamp, list)) if *stamp == stamp_of(&stat) => *list,
            _ => match self.keep_objects(&objects.enter(name)?) {
                Ok(list) => list,
                Err(error) => {
                    self.budget.note_failure(error);
                    return Some(old?.1);
                }
            },
        };
        self.new.object_folders.insert(real.into(), (settled_stamp(&stat, self.started), list));
        Some(list)
    }

    fn keep_objects(&self, folder: &Place<'_>) -> io::Result<Digest> {
        let mut list = Vec::new();
        for name in names_in(&folder.descriptor).unwrap_or_default() {
            let stat = stat_of(&folder.descriptor, &name).ok().filter(is_file);
            let text = name.to_str().filter(|it| is_object_name(it) || is_derived_name(it));
            let Some((stat, text)) = stat.zip(text) else { continue };
            let size = stat.st_size.unsigned_abs();
            let inode = stat.st_ino;
            let key = name_of_git_object(&folder.real().join(&name), &stat);
            let kept = match is_derived_name(text) {
                true => None,
                false => {
                    self.share(folder, &name, &stat, key).map_err(|()| io::ErrorKind::Other)?
                }
            };
            let name = text.to_owned();
            list.push(ObjectFile { name, inode, size, modified_seconds: stat.st_mtime, kept });
        }
        self.store.put(&serde_json::to_vec(&list)?)
    }

    /// Keeps a file under `key`, by a hard link if it can. Returns `None` if the budget allows no
    /// other way, and notes a failure in the budget.
    fn share(
        &self,
        folder: &Place<'_>,
        name: &OsStr,
        stat: &Stat,
        key: Digest,
    ) -> Result<Option<Digest>, ()> {
        if self.store.put_link(&folder.descriptor, name, key).is_ok()
            || self.store.size_of(key).is_some()
        {
            return Ok(Some(key));
        }
        let Ok((file, _)) = beneath::open_file(&folder.descriptor, name) else { return Ok(None) };
        if self.store.put_reflink(&file, key).is_ok() {
            Ok(Some(key))
        } else if self.budget.take(Account::Git, stat.st_size.unsigned_abs()) {
            let copied = self.store.put_copy(&file, Some(key));
            copied.map(Some).map_err(|error| self.budget.note_failure(error))
        } else {
            self.budget.note_shortfall();
            Ok(None)
        }
    }

    /// Starts watching a folder, and lists it.
    fn list(&self, folder: &Place<'_>) -> Vec<OsString> {
        let real = folder.real();
        self.watch.inspect(|watch| watch.add(&real, &real));
        names_in(&folder.descriptor).unwrap_or_default()
    }
}

impl Place<'_> {
    fn real(&self) -> PathBuf {
        self.base.join(&self.path)
    }

    fn enter(&self, name: &OsStr) -> Option<Self> {
        let descriptor = beneath::open_folder(&self.descriptor, name).ok()?;
        let path = self.path.join(name);
        (path.iter().count() < MAX_DEPTH).then_some(Self { descriptor, base: self.base, path })
    }
}

fn is_file(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_file()
}

/// Leaves out temporary files, and those that git derives from the packs and can do without.
fn is_object_name(name: &str) -> bool {
    let is_of_pack = [".pack", ".idx", ".promisor", ".mtimes"].iter().any(|it| name.ends_with(it));
    name.bytes().all(|byte| byte.is_ascii_hexdigit())
        || is_of_pack && !name.starts_with('.') && !name.starts_with("tmp")
}
