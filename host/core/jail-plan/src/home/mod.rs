//! Fills the jail's home folder with the user's caches and settings. `plan` decides what goes
//! there, and the supervisor puts it there once it is confined, since commands can plant symlinks
//! in their home. Errors are ignored: at worst, a command must download something again.

mod cache_link;
mod mirror;
mod uv_cache;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use harness_fs::AtomicFile;
use serde::{Deserialize, Serialize};

pub(crate) use self::cache_link::{CacheLink, LinkStrategy};
pub(crate) use self::mirror::Mirror;
use crate::files::{entries, read_text};

/// The file in the home that lists the symlinks to the user's caches and settings.
const LINK_LIST: &str = ".harness-links";

/// What the supervisor puts in the jail's home.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HomeSetup {
    /// The jail's home, if the jail has one.
    pub(crate) folder: Option<OsString>,
    pub(crate) caches: Vec<SharedCache>,
    pub(crate) links: Vec<CacheLink>,
    pub(crate) files: Vec<GivenFile>,
}

/// A cache of the user's, which may have an overlay at its own path, `theirs`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SharedCache {
    pub(crate) theirs: OsString,
    /// Where tools look for it in the jail's home. This becomes a symlink to the overlay.
    pub(crate) ours: OsString,
    /// How to share the cache if there is no overlay, or if the jail already has one of its own.
    pub(crate) fallback: Vec<CacheLink>,
}

/// A config file in the jail's home.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GivenFile {
    pub(crate) path: OsString,
    pub(crate) content: Content,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Content {
    Text(String),
    /// A symlink to the user's file. No credential is copied, since the home outlasts its grant.
    Symlink(OsString),
    /// The user has no such file, or has it no longer.
    Absent,
}

impl HomeSetup {
    /// `overlays` are the paths at which an overlay was mounted.
    pub fn apply(&self, overlays: &[OsString]) {
        let Some(list) = self.folder.as_ref().map(|home| Path::new(home).join(LINK_LIST)) else {
            return;
        };
        // A tool cannot create its cache where a symlink leads to one that is gone.
        let before = read_text(&list).unwrap_or_default();
        for link in before.lines().map(Path::new).filter(|it| it.is_symlink() && !it.exists()) {
            let _ = fs::remove_file(link);
        }
        self.caches.iter().for_each(|cache| cache.share(overlays.contains(&cache.theirs)));
        self.links.iter().for_each(CacheLink::make);
        self.files.iter().for_each(GivenFile::place);

        let planned = self
            .caches
            .iter()
            .flat_map(|cache| cache.fallback.iter().map(|link| &link.ours).chain([&cache.ours]));
        let known = before.lines().chain(planned.filter_map(|path| path.to_str()));
        let links: BTreeSet<_> = known.filter(|path| Path::new(path).is_symlink()).collect();
        let after: String = links.into_iter().flat_map(|link| [link, "\n"]).collect();
        if after != before {
            write(&list, &after);
        }
    }
}

impl SharedCache {
    fn share(&self, has_overlay: bool) {
        let (theirs, ours) = (Path::new(&self.theirs), Path::new(&self.ours));
        if has_overlay && ours.read_link().is_ok_and(|target| target == theirs) {
            return;
        }
        // A folder of nothing but symlinks holds no download of the jail's own.
        let holds_nothing = || entries(ours).all(|entry| entry.path().is_symlink());
        if ours.is_symlink() || has_overlay && holds_nothing() {
            let _ = fs::remove_dir_all(ours);
        }
        let _ = ours.parent().map(fs::create_dir_all);
        if !has_overlay || symlink(theirs, ours).is_err() && !ours.is_symlink() {
            self.fallback.iter().for_each(CacheLink::make);
        }
    }
}

impl GivenFile {
    /// Replaces the file only if the user's has changed since it was last given. So what a command
    /// sets, as with `npm config set`, lasts until then, and is then kept in a backup.
    fn place(&self) {
        let path = Path::new(&self.path);
        let record = with_suffix(path, ".given");
        let given = read_text(&record);
        let wanted = match &self.content {
            Content::Text(text) => Some(text.clone()),
            Content::Symlink(target) => Some(target.display().to_string()),
            Content::Absent => None,
        };
        if given == wanted && (wanted.is_none() || path.exists()) {
            return;
        }
        if path.is_symlink() || read_text(path) == given {
            let _ = fs::remove_file(path);
        } else {
            let _ = fs::rename(path, with_suffix(path, ".old"));
        }
        let _ = path.parent().map(fs::create_dir_all);
        match &self.content {
            Content::Text(text) => write(path, text),
            Content::Symlink(target) => _ = symlink(target, path),
            Content::Absent => _ = fs::remove_file(&record),
        }
        wanted.iter().for_each(|wanted| write(&record, wanted));
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Writes by rename, so a FIFO that a command left at `path` cannot hang the supervisor.
fn write(path: &Path, text: &str) {
    let _ = AtomicFile::new(path).unsynced().write(text.as_bytes());
}
