//! Shares the user's caches with commands, so that nothing they write gets into the user's builds.
//!
//! With namespaces, a cache is an overlay at its own path, and the jail's home has a symlink to it.
//! Otherwise the user's cache is read-only, and the jail's own is made of copies and symlinks.

mod cargo;
mod others;
mod pnpm;
mod table;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, io};

use harness_fs::Digest;

use self::table::{CACHES, Cache, GO_MODULES, Location, PLAIN, PYTHON, UV};
use super::scan::ScanResult;
use super::{Host, Plan};
use crate::access::{NetworkAccess, Permission};
use crate::files::{entries, make_folder};
use crate::home::{CacheLink, LinkStrategy, Mirror, SharedCache};
use crate::host::is_beyond_commands;
use crate::package_managers::UserSettings;
use crate::{Kind, Spec};

/// The most entries that a mirrored cache may have, if the project uses it and if not.
const MAX_MIRRORED_IF_USED: usize = 30_000;
const MAX_MIRRORED: usize = 500;
const UV_PYTHONS: &str = ".local/share/uv/python";
const YARN_ARCHIVES: &str = ".yarn/berry/cache";
const NO_OVERLAYS: &str = "This system refuses overlay mounts, so commands may have to download again what your larger caches hold.";

struct Sharer<'a> {
    plan: &'a mut Plan,
    spec: &'a Spec,
    host: &'a Host,
    settings: &'a UserSettings,
    /// The folder for this jail's changes to the caches, once it has claimed one.
    layers: Option<PathBuf>,
}

pub(super) fn share(
    plan: &mut Plan,
    spec: &Spec,
    host: &Host,
    settings: &UserSettings,
    found: &ScanResult,
) -> io::Result<()> {
    let mut sharer = Sharer { plan, spec, host, settings, layers: None };
    for cache in &CACHES {
        if let Some(theirs) = sharer.locate(cache.path, cache.moved_by) {
            sharer.share_cache(cache, &theirs)?;
        }
    }
    // An MCP server, a browser and a temporary project get only the package managers' caches.
    if spec.caches.is_empty() && !spec.throwaway {
        sharer.share_others()?;
    }
    sharer.share_by_symlinks();
    sharer.share_pnpm_store()?;
    sharer.share_cargo(found.has_cargo_project)
}

impl Sharer<'_> {
    /// Returns where the user has, or would have, the cache that is usually at `path` in the home.
    fn locate(&self, path: &str, location: Location) -> Option<PathBuf> {
        let named = match location {
            Location::Fixed => None,
            Location::Variable(name) => env::var_os(name).map(PathBuf::from),
            Location::Setting(manager, key, inside) => {
                let value = self.settings.values(manager, key).last();
                value.map(|value| self.host.expand_home(value).join(inside).components().collect())
            }
        };
        named.filter(|path| path.is_absolute()).or_else(|| self.host.in_home(path))
    }

    /// Returns the canonical path of a folder that commands may read whole, if they do not already.
    fn shareable(&self, theirs: &Path) -> Option<PathBuf> {
        let real = theirs.canonicalize().ok().filter(|real| real.is_dir())?;
        let granted = self.spec.granted().map(|(folder, _)| folder);
        let private = self.spec.private.iter().map(PathBuf::as_path);
        let mut apart = granted.chain(private.clone()).chain(self.host.home.as_deref());
        let is_apart = !apart.any(|path| path.starts_with(&real))
            && !private.clone().any(|path| real.starts_with(path));
        (is_apart && is_beyond_commands(self.spec, theirs)).then_some(real)
    }

    fn share_cache(&mut self, cache: &Cache<'_>, theirs: &Path) -> io::Result<()> {
        let Ok(real) = theirs.canonicalize() else { return Ok(()) };
        if self.shareable(theirs).is_some() {
            self.plan.view.show(theirs);
            self.overlay(&real)?;
        } else if self.plan.view.permission(&real) == Permission::None {
            return Ok(());
        }
        let ours = self.plan.folders.home.join(cache.path);
        let is_used = self.project_has(cache.markers);
        let link = |part: &&str| CacheLink {
            theirs: real.join(part).components().collect::<PathBuf>().into(),
            ours: ours.join(part).components().collect::<PathBuf>().into(),
            way: match cache.works_read_only && self.is_offline() {
                true => LinkStrategy::Whole,
                false => LinkStrategy::Mirror(mirror(cache, is_used)),
            },
            network: !self.is_offline(),
        };
        let mut fallback: Vec<_> = cache.parts.iter().map(link).collect();
        if cache.path == UV && self.project_has(PYTHON) {
            let manifests = self.project_files(PYTHON).map(Into::into).collect();
            let way = LinkStrategy::UvPackages(mirror(cache, true), manifests);
            fallback.push(CacheLink { way, ..link(&"") });
        }
        if cache.path == GO_MODULES && self.is_offline() && self.plan.kind != Kind::Namespaces {
            // Go can use a module cache of any size as its module proxy.
            let proxies = self.settings.values("go", "proxy").last().unwrap_or("off");
            self.plan.set("GOPROXY", format!("file://{}/cache/download,{proxies}", real.display()));
            self.plan.set("GOSUMDB", "off");
        }
        self.plan.home.caches.push(SharedCache {
            theirs: real.into(),
            ours: ours.into(),
            fallback,
        });
        Ok(())
    }

    fn share_others(&mut self) -> io::Result<()> {
        let Some(root) = self.host.in_home(".cache") else { return Ok(()) };
        for theirs in others::find(&root, self.spec) {
            let Some(real) = self.shareable(&theirs) else { continue };
            // It holds a toolchain or another cache, whose own rules say what commands get of it.
            if self.plan.view.rules().any(|(path, _)| path.starts_with(&real)) {
                continue;
            }
            let name = theirs.file_name().unwrap_or_default().to_string_lossy();
            self.share_cache(&Cache { path: &format!(".cache/{name}"), ..PLAIN }, &theirs)?;
        }
        Ok(())
    }

    /// Shares the folders to which a project keeps paths: a venv to its Python, and Yarn's loader
    /// to its archives. What the jail adds to these must exist outside, so it gets no overlay.
    fn share_by_symlinks(&mut self) {
        let pythons = self.host.in_home(UV_PYTHONS).into_iter().flat_map(|it| entries(&it));
        let pythons = pythons
            .filter(|entry| entry.path().join("bin").is_dir() && !entry.path().is_symlink())
            .map(|entry| (entry.path(), Path::new(UV_PYTHONS).join(entry.file_name())));
        let archives =
            self.host.in_home(YARN_ARCHIVES).filter(|_| self.project_has(&["yarn.lock"]));
        for (theirs, in_home) in pythons.chain(archives.map(|it| (it, YARN_ARCHIVES.into()))) {
            if self.shareable(&theirs).is_some() {
                let ours = self.plan.folders.home.join(in_home);
                self.link(&theirs, ours, LinkStrategy::Entries(1));
            }
        }
    }

    /// Makes `theirs` readable if it exists, and has it linked at `ours`.
    fn link(&mut self, theirs: &Path, ours: PathBuf, way: LinkStrategy) {
        if theirs.exists() {
            self.plan.view.show(theirs);
            let (theirs, ours, network) = (theirs.into(), ours.into(), !self.is_offline());
            self.plan.home.links.push(CacheLink { theirs, ours, way, network });
        }
    }

    fn overlay(&mut self, real: &Path) -> io::Result<()> {
        if self.plan.kind == Kind::Namespaces {
            let storage = self.layer_of(real)?;
            self.plan.overlay(real, real, &storage, Some(NO_OVERLAYS.to_owned()))?;
        }
        Ok(())
    }

    /// Returns the folder for this jail's changes to one cache.
    fn layer_of(&mut self, cache: &Path) -> io::Result<PathBuf> {
        let layers = match self.layers.take() {
            Some(layers) => layers,
            None => self.claim_layers()?,
        };
        let name = Digest::of_path(cache).to_string();
        Ok(self.layers.insert(layers).join(&name[..16]))
    }

    /// Claims the project's first folder of layers that no running jail has. Two overlays of one
    /// upper folder would share no file locks, so their tools could corrupt the cache.
    fn claim_layers(&mut self) -> io::Result<PathBuf> {
        let mut number = 0;
        loop {
            let folder =
                make_folder(&self.plan.folders.persistent.join(format!("layers-{number}")))?;
            let lock = File::open(&folder)?;
            match lock.try_lock() {
                Err(std::fs::TryLockError::WouldBlock) => number += 1,
                locked => {
                    locked?;
                    self.plan.layers_lock = Some(lock);
                    return Ok(folder);
                }
            }
        }
    }

    /// Returns the files with these names in the project, and above it in its repository.
    fn project_files(&self, names: &[&str]) -> impl Iterator<Item = PathBuf> {
        let folders = self.spec.project.ancestors().take_while(|it| self.spec.covers(it));
        folders
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .filter(|it| it.exists())
    }

    fn project_has(&self, names: &[&str]) -> bool {
        self.project_files(names).next().is_some()
    }

    /// Whether no command can download anything, so that a read-only cache is enough.
    fn is_offline(&self) -> bool {
        self.plan.network == NetworkAccess::None && self.spec.is_offline
    }
}

fn mirror(cache: &Cache<'_>, is_used: bool) -> Mirror {
    Mirror {
        most_entries: if is_used { MAX_MIRRORED_IF_USED } else { MAX_MIRRORED },
        immutable: cache.immutable.map(|(start, depth)| (start.to_owned(), depth)),
    }
}
