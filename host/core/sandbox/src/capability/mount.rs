//! Implements `mount`: the granted folders as WASI preopens.
//!
//! A preopen gives the same access to everything beneath it. So a folder is not mounted at all if
//! it contains the harness's own state, the user's dot files, or a granted folder with less access. Nor
//! is the enclosing repository, whose hidden files the user never chose to open.
//!
//! A call that is limited to some paths gets those folders alone, each at its place in the project.

use std::path::Path;

use harness_fs::{Access, Folder, Folders, GuestMounts, PathLimit};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

const PROJECT_MOUNT: &str = "/workspace";

/// Mounts the granted folders. With `is_working_folder`, relative paths lead into the project, even
/// for a program that ignores WASI's own working folder. The result must be kept while the guest runs.
pub(crate) fn preopen(
    wasi: &mut WasiCtxBuilder,
    folders: &Folders,
    limit: Option<&PathLimit>,
    granted: Access,
    is_working_folder: bool,
) -> Result<Option<GuestMounts>, String> {
    let limited = limit.map(|limit| folders.mounts_for_guest(limit, granted));
    let limited = limited.transpose().map_err(|error| error.for_model())?;
    let mut mount = |source: &Path, real: &Path, access| {
        let permissions =
            if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        let is_in_project = real == folders.project()
            || limit.is_some_and(|limit| {
                real.strip_prefix(folders.project()).is_ok_and(|it| limit.paths.includes(it))
            });
        let shown = folders.shown(real);
        let mut names = vec![match shown.as_str() {
            _ if !is_in_project => real.to_string_lossy().into_owned(),
            "." => PROJECT_MOUNT.to_owned(),
            inside => format!("{PROJECT_MOUNT}/{inside}"),
        }];
        // wasi-libc, which C and Rust use, resolves a relative path against a mount of a relative name.
        names.extend((is_in_project && is_working_folder).then_some(shown));
        names.iter().try_for_each(|name| match wasi.preopened_dir(source, name, permissions) {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("{} cannot be mounted: {error}", real.display())),
        })
    };

    if let Some(outline) = limited.as_ref().and_then(|it| it.outline.as_ref()) {
        mount(outline.path(), folders.project(), Access::Read)?;
    }
    let mounted: Vec<_> = match &limited {
        Some(limited) => limited.folders.iter().collect(),
        None => folders.chosen().collect(),
    };
    for folder in mounted {
        let access = granted.min(folder.access);
        check_overlaps(folders, folder, access)?;
        mount(&folder.reopening_path(), &folder.path, access)?;
    }
    if is_working_folder {
        // Go reads this variable.
        wasi.env("PWD", PROJECT_MOUNT);
    }
    wasi.initial_cwd(PROJECT_MOUNT);
    Ok(limited)
}

/// Fails if a mount of `folder` would give `access` to something inside it that must not have that.
fn check_overlaps(folders: &Folders, folder: &Folder, access: Access) -> Result<(), String> {
    let is_stricter = |it: &&Folder| it.access < access && it.path.starts_with(&folder.path);
    let (inner, what) = if let Some(private) = folders.private_within(&folder.path) {
        (private, "holds the harness's own state")
    } else if let Some(home) = folders.dotfiles().home_within(&folder.path) {
        (home, "holds the user's dot files")
    } else if let Some(inner) = folders.chosen().find(is_stricter) {
        (inner.path.as_path(), "is read-only")
    } else {
        return Ok(());
    };
    let (outer, inner) = (folder.path.display(), inner.display());
    Err(format!(
        "its `mount` of {outer} would open {inner}, which {what}. The user can choose folders that do not overlap."
    ))
}
