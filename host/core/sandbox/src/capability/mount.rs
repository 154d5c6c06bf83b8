//! Implements `mount`: the granted folders as WASI preopens.
//!
//! A preopen gives the same access to everything beneath it. So a folder is not mounted at all if
//! it contains the harness's own state, the user's dot files, or a granted folder with less access. Nor
//! is the enclosing repository, whose hidden files the user never chose to open.

use harness_fs::{Access, Folders};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

const PROJECT_MOUNT: &str = "/workspace";

/// Mounts the granted folders. With `is_working_folder`, relative paths lead into the project, even
/// for a program that ignores WASI's own working folder.
pub(crate) fn preopen(
    wasi: &mut WasiCtxBuilder,
    folders: &Folders,
    granted: Access,
    is_working_folder: bool,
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

        let own_name = folder.path.to_string_lossy();
        let names: &[&str] = match folder.path == folders.project() {
            // wasi-libc, which C and Rust use, resolves a relative path against the mount ".".
            true if is_working_folder => &[PROJECT_MOUNT, "."],
            true => &[PROJECT_MOUNT],
            false => &[&own_name],
        };
        let permissions =
            if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        for name in names {
            wasi.preopened_dir(folder.reopening_path(), name, permissions)
                .map_err(|error| format!("{own_name} cannot be mounted: {error}"))?;
        }
    }
    if is_working_folder {
        // Go reads this variable.
        wasi.env("PWD", PROJECT_MOUNT);
    }
    wasi.initial_cwd(PROJECT_MOUNT);
    Ok(())
}
