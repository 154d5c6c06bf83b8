//! What git's folders held at one moment, as it is stored.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use harness_fs::Digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::reflog::Reflog;
use crate::{FilePath, Store};

pub(super) const EXCLUDE: &str = "info/exclude";
pub(super) const HEAD: &str = "HEAD";
pub(super) const INDEX: &str = "index";
pub(super) const PACKED_REFS: &str = "packed-refs";
pub(super) const STASH: &str = "refs/stash";

/// Paths, each with the name of an object in the store, sorted by path.
pub(super) type Named = Vec<(FilePath, Digest)>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct GitState {
    pub(super) repositories: Vec<Repository>,
    /// The `.git` files of submodules and linked worktrees, relative to the project.
    pub(super) pointers: Named,
}

/// One git folder. A submodule and a linked worktree have their own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Repository {
    /// The project, or the folder that holds a git folder outside it.
    pub(super) base: FilePath,
    /// The git folder, relative to `base`.
    pub(super) path: FilePath,
    /// Whether it belongs to another worktree, where the user may be at work.
    pub(super) is_foreign: bool,
    /// Refs, reflogs, the index and the like.
    pub(super) files: Named,
    /// Each folder of `objects`, with its list of [`ObjectFile`]s.
    pub(super) object_folders: Named,
    /// Whether it has Git LFS objects. They are not kept, but their loss is named.
    #[serde(default)]
    pub(super) has_lfs_objects: bool,
}

/// A loose object, a file of a pack, or a file that git derives from those. The last is never kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ObjectFile {
    pub(super) name: String,
    #[serde(default)]
    pub(super) inode: u64,
    pub(super) size: u64,
    pub(super) modified_seconds: i64,
    /// Its name in the store, or `None` if the budget did not allow a copy.
    pub(super) kept: Option<Digest>,
}

/// What a ref holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Target {
    Object(String),
    Ref(PathBuf),
}

/// Whether a file in `objects` is one that git derives from the objects, and can do without.
pub(super) fn is_derived_name(name: &str) -> bool {
    ["commit-graph", "commit-graph-chain", "multi-pack-index"].contains(&name)
        || [".rev", ".bitmap", ".graph"].iter().any(|it| name.ends_with(it))
}

impl GitState {
    pub(crate) fn save(&self, store: &Store) -> io::Result<Digest> {
        store.put(&serde_json::to_vec(self)?)
    }

    pub(crate) fn load(store: &Store, state: Digest) -> io::Result<Self> {
        load(store, state)
    }

    pub(super) fn find(&self, folder: &Path) -> Option<&Repository> {
        self.repositories.iter().find(|it| it.folder() == folder)
    }

    /// Returns the commit that the `HEAD` of a git folder leads to.
    pub(super) fn head_commit(&self, store: &Store, folder: &Path) -> io::Result<Option<Target>> {
        let read = |folder: &Path, name: &Path| match self.find(folder) {
            Some(repository) => {
                repository.refs(store, |it| it == name).map(|mut it| it.remove(name))
            }
            None => Ok(None),
        };
        match read(folder, HEAD.as_ref())? {
            Some(Target::Ref(branch)) => read(shared_folder(folder), &branch),
            detached => Ok(detached),
        }
    }

    /// Takes out what was written after `end`, so that it is as in `earlier`. Removals stay.
    pub(crate) fn drop_later(
        &mut self,
        store: &Store,
        earlier: &Self,
        end: SystemTime,
    ) -> io::Result<()> {
        for repository in &mut self.repositories {
            let folder = repository.folder();
            let mut files = Vec::new();
            for (FilePath(path), now) in std::mem::take(&mut repository.files) {
                let modified = folder.join(&path).symlink_metadata().and_then(|it| it.modified());
                let content = match earlier.find(&folder).and_then(|it| it.file(&path)) {
                    _ if modified.is_ok_and(|time| time <= end) => Some(now),
                    Some(before) if path.starts_with("logs") => {
                        let mut log = Reflog::load(store, Some(before))?;
                        log.remove(&log.without(&Reflog::load(store, Some(now))?));
                        Some(store.put(&log.to_bytes())?)
                    }
                    before => before,
                };
                files.extend(content.map(|content| (FilePath(path), content)));
            }
            repository.files = files;
        }
        Ok(())
    }
}

impl Repository {
    pub(super) fn folder(&self) -> PathBuf {
        self.base.0.join(&self.path.0)
    }

    pub(super) fn file(&self, path: impl AsRef<Path>) -> Option<Digest> {
        find(&self.files, path.as_ref())
    }

    /// Returns `HEAD` and the refs, loose or packed, as far as they are wanted. The stash is left
    /// out, since it is its reflog.
    pub(super) fn refs(
        &self,
        store: &Store,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> io::Result<BTreeMap<PathBuf, Target>> {
        let mut refs = BTreeMap::new();
        let packed = self.file(PACKED_REFS).map(|it| store.get(it)).transpose()?;
        for line in packed.unwrap_or_default().split(|byte| *byte == b'\n') {
            refs.extend(parse_packed_ref(line).filter(|(name, _)| is_wanted(name)));
        }
        for (FilePath(path), content) in &self.files {
            if (path == HEAD || is_ref_name(path)) && is_wanted(path) {
                refs.extend(Target::parse(&store.get(*content)?).map(|it| (path.clone(), it)));
            }
        }
        refs.remove(Path::new(STASH));
        Ok(refs)
    }
}

impl Target {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        match text.strip_prefix(b"ref: ").map(|name| Path::new(OsStr::from_bytes(name))) {
            Some(name) => is_ref_name(name).then(|| Self::Ref(name.to_owned())),
            None => ([40, 64].contains(&text.len()) && text.iter().all(u8::is_ascii_hexdigit))
                .then(|| Self::Object(String::from_utf8_lossy(text).into_owned())),
        }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Object(id) => format!("{id}\n").into_bytes(),
            Self::Ref(name) => [b"ref: ", name.as_os_str().as_bytes(), b"\n"].concat(),
        }
    }

    pub(super) fn object(&self) -> Option<&str> {
        match self {
            Self::Object(id) => Some(id),
            Self::Ref(_) => None,
        }
    }
}

/// Parses a line of `packed-refs`, unless it is a comment or a peeled tag.
pub(super) fn parse_packed_ref(line: &[u8]) -> Option<(PathBuf, Target)> {
    let (id, name) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    let name = Path::new(OsStr::from_bytes(name.trim_ascii()));
    is_ref_name(name).then_some((name.to_owned(), Target::parse(id)?))
}

/// Returns whether git can read this as `packed-refs`. One bad line makes it refuse all of them.
pub(super) fn is_valid_packed_refs(content: &[u8]) -> bool {
    content.split_inclusive(|byte| *byte == b'\n').enumerate().all(|(at, line)| match line {
        [.., last] if *last != b'\n' => false,
        [b'#', ..] => at == 0 && line.starts_with(b"# pack-refs with:"),
        [b'^', peeled @ ..] => Target::parse(peeled).is_some(),
        _ => parse_packed_ref(line).is_some(),
    })
}

/// A command may have written the name, and it must not lead to another of git's files.
fn is_ref_name(name: &Path) -> bool {
    name.starts_with("refs") && name.components().all(|it| matches!(it, Component::Normal(_)))
}

/// Returns the git folder that has the refs and objects of `folder`. They differ for a linked
/// worktree.
pub(super) fn shared_folder(folder: &Path) -> &Path {
    folder.parent().filter(|it| it.ends_with("worktrees")).and_then(Path::parent).unwrap_or(folder)
}

pub(super) fn find(named: &Named, path: &Path) -> Option<Digest> {
    Some(named[named.binary_search_by(|it| (*it.0.0).cmp(path)).ok()?].1)
}

pub(super) fn load<T: DeserializeOwned>(store: &Store, name: Digest) -> io::Result<T> {
    Ok(serde_json::from_slice(&store.get(name)?)?)
}

/// Adds everything that is reachable from a stored state to `needed`.
pub(crate) fn mark(store: &Store, state: Digest, needed: &mut HashSet<Digest>) -> io::Result<()> {
    if store.size_of(state).is_none() || !needed.insert(state) {
        return Ok(());
    }
    let GitState { repositories, pointers } = load(store, state)?;
    needed.extend(pointers.iter().map(|it| it.1));
    for Repository { files, object_folders, .. } in repositories {
        needed.extend(files.iter().map(|it| it.1));
        object_folders.iter().try_for_each(|(_, list)| mark_objects(store, *list, needed))?;
    }
    Ok(())
}

pub(super) fn mark_objects(
    store: &Store,
    list: Digest,
    needed: &mut HashSet<Digest>,
) -> io::Result<()> {
    if store.size_of(list).is_some() && needed.insert(list) {
        needed.extend(load::<Vec<ObjectFile>>(store, list)?.iter().filter_map(|it| it.kept));
    }
    Ok(())
}
