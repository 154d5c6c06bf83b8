//! Provides digests, atomic writes, and the guard that checks every path into the folders that the
//! user granted.
//!
//! This crate depends on no other `harness` crate. Internal to `harness`: this API may change in
//! any release.

mod access;
mod atomic;
mod digest;
mod folders;
mod platform;
mod private_file;

pub use access::Access;
pub use atomic::{AtomicFile, lock_folder};
pub use digest::{Digest, Hasher};
pub use folders::{
    Contents, Dotfiles, FileChange, FileError, FileKind, Folder, Folders, FoldersError,
    FoldersSpec, GuardedPath, JailFiles, LOCK_FILE, Metadata, PROJECT_FILE, WriteRequest, beneath,
};
pub use private_file::{create_private, write_private};
