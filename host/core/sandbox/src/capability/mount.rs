//! Implements `mount`: the granted folders as WASI preopens.
//!
//! A preopen gives the same access to everything beneath it. So a folder is not mounted at all if
//! it contains the harness's own state, the user's dot files, or a granted folder with less access. Nor
//! is the enclosing repository, whose hidden files the user never chose to open.

use harness_fs::{Access, Folders};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

const PROJECT_MOUNT: &str = "/workspace";

pub(crate) fn preopen(
    wasi: &mut WasiCtxBuilder,
    folders: &Folders,
    granted: Access,
) -> Result<(), String> {
    for folder in folders.chosen() {
        let access = granted.min(folder.access);
        let refuse = |inner: &std::path::Path, what: &str| {
            let (outer, inner) = (folder.path.display(), inner.display());
            format!(
                "its `mount` of {outer} would open {inner}, which {what}. The user can choose folders that do not overlap."
            )
        };
        if let Some(private) = folders.private_within(&folder.path) {
            return Err(refuse(private, "holds the harness's own state"));
        } else if let Some(home) = folders.dotfiles().home_within(&folder.path) {
            return Err(refuse(home, "holds the user's dot files"));
        }
        if let Some(inner) = folders
            .chosen()
            .find(|inner| inner.access < access && inner.path.starts_with(&folder.path))
        {
            return Err(refuse(&inner.path, "is read-only"));
        }

        let name = if folder.path == folders.project() {
            PROJECT_MOUNT.into()
        } else {
            folder.path.to_string_lossy()
        };
        let permissions =
            if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        wasi.preopened_dir(folder.reopening_path(), name, permissions)
            .map_err(|error| format!("{} cannot be mounted: {error}", folder.path.display()))?;
    }
    wasi.initial_cwd(PROJECT_MOUNT);
    Ok(())
}
