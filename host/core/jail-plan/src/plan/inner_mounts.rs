//! Plans the mounts that the supervisor makes inside the jail, before it drops its capabilities:
//! copy-on-write overlays, and symlinks over files. Bubblewrap cannot make these on most systems.
//!
//! A system may refuse them, so the [`View`](super::View) must be safe without them. It is the
//! fallback: an inner mount only covers what the view has at the same path.

use std::io;
use std::path::{Path, PathBuf};

use super::{Mount, Plan};
use crate::Kind;
use crate::access::Permission;
use crate::files::make_folder;
use crate::lease::Lease;

/// A mount that the supervisor tries to make. It reports the `at` of each one that it made.
#[derive(Debug, Clone)]
pub struct InnerMount {
    /// The path in the jail. The mount is refused if a symlink is on the way.
    pub at: PathBuf,
    pub kind: InnerMountKind,
    /// The notice for the user if the mount is refused. Equal notices are shown once.
    pub notice_if_refused: Option<String>,
}

#[derive(Debug, Clone)]
pub enum InnerMountKind {
    /// A symlink to this path in the jail. Commands cannot remove or replace it.
    Symlink(PathBuf),
    /// An empty, writable folder in memory, of this size.
    Memory { mib: u64 },
    /// A copy-on-write view of the folder `lower`. `upper` and `work` are relative to `storage`.
    Overlay { lower: PathBuf, storage: PathBuf, upper: PathBuf, work: PathBuf },
}

impl Plan {
    /// Shows the user's folder `lower` at `at`, copy-on-write. Only namespaces can do that, so in
    /// any other kind of jail this does nothing.
    ///
    /// Changes are kept in `storage`, which is created. It must serve only this `lower`, and lie
    /// where no command can reach it, such as in [`JailFolders::persistent`](super::JailFolders)
    /// beside the home. Jails that run at once may share it, but one may then miss a file that
    /// another adds. Commands can read all of `lower`, so it must hold no secret.
    /// In a user namespace they cannot change a file whose owner or group is not the user's own.
    ///
    /// `at` is created if it is missing. If the overlay is refused, commands find there whatever
    /// the view has, and an empty read-only folder if it has nothing.
    pub fn overlay(
        &mut self,
        lower: &Path,
        at: &Path,
        storage: &Path,
        notice_if_refused: Option<String>,
    ) -> io::Result<()> {
        if self.kind != Kind::Namespaces {
            return Ok(());
        }
        let storage = make_folder(storage)?;
        let upper = PathBuf::from("upper");
        make_folder(&storage.join(&upper))?;
        // Mounting an overlay empties its work folder, so each jail needs its own.
        let lease = Lease::new_folder(&make_folder(&storage.join("work"))?)?;
        let work = lease.path().strip_prefix(&storage).map_err(io::Error::other)?.to_owned();
        self.leases.push(lease);

        if self.view.permission(at) == Permission::None {
            self.view.mount(at, Mount::EmptyFolder);
        }
        let lower = fs_err::canonicalize(lower)?;
        let kind = InnerMountKind::Overlay { lower, storage, upper, work };
        self.inner_mounts.push(InnerMount { at: at.to_owned(), kind, notice_if_refused });
        Ok(())
    }

    /// Leaves out each overlay that would show a path which the view denies, or cover a path which
    /// has a rule of its own. This must run once the view is complete.
    pub(super) fn refuse_unsafe_overlays(&mut self, private: &[PathBuf]) {
        let denied = self.view.rules().filter(|(_, permission)| *permission == Permission::None);
        let denied: Vec<_> =
            denied.map(|(path, _)| path).chain(private.iter().map(PathBuf::as_path)).collect();
        let refused = self.inner_mounts.extract_if(.., |InnerMount { at, kind, .. }| {
            let InnerMountKind::Overlay { lower, .. } = kind else { return false };
            denied.iter().any(|path| path.starts_with(&lower))
                || self.view.rules().any(|(path, _)| path.starts_with(&at) && path != at)
        });
        self.notices.extend(refused.filter_map(|mount| mount.notice_if_refused));
    }

    /// Returns the notices for the inner mounts that are not among those `made`.
    pub fn notices_of_refusals(&self, made: &[impl AsRef<Path>]) -> Vec<String> {
        let is_made = |mount: &InnerMount| made.iter().any(|at| at.as_ref() == mount.at);
        let refused = self.inner_mounts.iter().filter(|mount| !is_made(mount));
        refused.filter_map(|mount| mount.notice_if_refused.clone()).collect()
    }
}
