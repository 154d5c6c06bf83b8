//! Removes what commands have written, whichever permissions they gave it. No symlink is followed.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Removes a file or a tree, even if it has read-only folders, as Go's module cache does.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    if !is_folder(root) {
        return fs::remove_file(root);
    }
    fs::remove_dir_all(root).or_else(|_| {
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            make_writable(&folder);
            let entries = folder.read_dir().into_iter().flatten().flatten();
            folders.extend(entries.map(|entry| entry.path()).filter(|path| is_folder(path)));
        }
        fs::remove_dir_all(root)
    })
}

/// Gives the user full access to `path`, if it is a folder.
pub fn make_writable(path: &Path) {
    if is_folder(path) {
        let _ = fs::set_permissions(path, Permissions::from_mode(0o700));
    }
}

/// Whether `path` is a folder, and not a symlink to one.
pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}
