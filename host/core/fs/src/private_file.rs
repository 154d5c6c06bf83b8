//! Creates files that only this user can read, for what holds a conversation.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;
use fs_err::{File, OpenOptions};

const OWNER_ONLY: u32 = 0o600;

/// Creates or empties a file, and closes it to other users. The path may also be a pipe or a device,
/// such as `/dev/stdout`, whose mode is left alone.
pub fn create_private(path: &Path) -> io::Result<File> {
    let file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(OWNER_ONLY).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.permissions().mode() & 0o777 != OWNER_ONLY {
        // Some file systems have no modes, and another user's file keeps its own.
        let _ = file.set_permissions(Permissions::from_mode(OWNER_ONLY));
    }
    Ok(file)
}

pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    create_private(path)?.write_all(content.as_ref())
}
