//! Shares pnpm's store. Pnpm records the store's path in `node_modules`, and refuses to work there
//! with any other. So the user and the jail must agree on that path.

use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::table::PLAIN;
use super::{Sharer, mirror};
use crate::Kind;
use crate::access::Permission;
use crate::files::make_folder;
use crate::home::LinkStrategy;
use crate::host::is_beyond_commands;
use crate::plan::Mount;

const STORE: &str = ".local/share/pnpm/store";
const WRAPPER: &str = include_str!("pnpm-wrapper.sh");

impl Sharer<'_> {
    pub(super) fn share_pnpm_store(&mut self) -> io::Result<()> {
        let Some(theirs) = self.users_store().filter(|store| {
            store.exists() || self.host.has("pnpm") || self.project_has(&["package.json"])
        }) else {
            return Ok(());
        };
        let real = resolve(&theirs);
        self.plan.pnpm_store = if self.plan.view.permission(&real) == Permission::Write {
            Some(theirs)
        } else if !is_beyond_commands(self.spec, &theirs) {
            None
        } else if self.plan.kind == Kind::Namespaces {
            self.mount_store(&theirs, &real)?.then_some(theirs)
        } else {
            Some(self.wrap_pnpm(&theirs)?)
        };
        Ok(())
    }

    /// Returns the store that the user's pnpm picks for this project. It need not exist yet.
    fn users_store(&self) -> Option<PathBuf> {
        let settings = ["npm", "pnpm"].map(|manager| self.settings.values(manager, "store-dir"));
        if let Some(named) = settings.into_iter().flatten().last() {
            return Some(self.host.expand_home(named)).filter(|store| store.is_absolute());
        }
        // Pnpm needs hard links, so a project on another disk has its store at the top of that.
        let in_home = self.host.in_home(STORE)?;
        let device = |path: &Path| path.ancestors().find_map(|it| Some(it.metadata().ok()?.dev()));
        let project = self.spec.project.as_path();
        let is_linkable = |folder: &&Path| {
            device(folder) == device(project)
                && rustix::fs::access(*folder, rustix::fs::Access::WRITE_OK).is_ok()
        };
        let top = project.ancestors().filter(is_linkable).last();
        let top = top.filter(|top| *top != project && device(&in_home) != device(project));
        // That folder may be /tmp, where anyone could make the store a symlink to the user's keys.
        top.map_or(Some(in_home), |top| Some(top.join(".pnpm-store")).filter(|it| !it.is_symlink()))
    }

    /// Mounts a store of the jail's own at the path of the user's, and over it an overlay of the
    /// user's if there is one. Returns whether commands get that path.
    fn mount_store(&mut self, theirs: &Path, real: &Path) -> io::Result<bool> {
        let is_visible = self.plan.view.permission(real) != Permission::None;
        // A mount point cannot be created in a read-only folder, such as a PNPM_HOME on PATH.
        if is_visible && fs::create_dir_all(real).is_err()
            || real.exists() && self.shareable(theirs).is_none()
        {
            return Ok(false);
        }
        if real.exists() {
            self.overlay(real)?;
        }
        let source = make_folder(&self.layer_of(real)?.join("upper"))?;
        self.plan.view.mount(real, Mount::Bind { source, writable: true });
        self.plan.view.keep_symlinks_to(theirs);
        Ok(true)
    }

    /// With no mounts, the jail's store has a path of its own, which this returns. A wrapper puts
    /// that path in `node_modules` while pnpm installs, and the user's afterwards.
    fn wrap_pnpm(&mut self, theirs: &Path) -> io::Result<PathBuf> {
        let ours = self.plan.folders.home.join(STORE);
        if self.shareable(theirs).is_some() {
            let mirror = mirror(&PLAIN, self.project_has(&["pnpm-lock.yaml"]));
            self.link(theirs, ours.clone(), LinkStrategy::Mirror(mirror));
        }
        let wrappers = make_folder(&self.plan.folders.generated.join("bin"))?;
        for program in ["pnpm", "corepack"].into_iter().filter(|it| self.host.has(it)) {
            fs_err::write(wrappers.join(program), WRAPPER)?;
            fs_err::set_permissions(wrappers.join(program), fs::Permissions::from_mode(0o755))?;
        }
        let path = self.plan.env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        let folders = [wrappers].into_iter().chain(env::split_paths(&path));
        self.plan.set("PATH", env::join_paths(folders).map_err(io::Error::other)?);
        self.plan.set("PNPM_STORE_OF_USER", theirs);
        self.plan.set("PNPM_STORE_OF_JAIL", &ours);
        Ok(ours)
    }
}

/// Canonicalises as much of a path as exists.
fn resolve(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|above| {
        Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?).components().collect())
    });
    resolved.unwrap_or_else(|| path.to_owned())
}
