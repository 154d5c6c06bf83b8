//! Provides digests, atomic writes, and the guard that checks every path into the folders that the
//! user granted.
//!
//! This crate depends on no other `harness` crate. Internal to `harness`: this API may change in
//! any release.

mod access;
mod atomic;
mod digest;
mod folders;
mod paths;
mod platform;
mod private_file;
mod removal;

pub use access::Access;
pub use atomic::{AtomicFile, lock_folder};
pub use digest::{Digest, Hasher};
pub use folders::{
    CommandPaths, Contents, Dotfiles, FileChange, FileError, FileKind, Folder, Folders,
    FoldersError, FoldersSpec, GuardedPath, GuestMounts, JailFiles, LOCK_FILE, Metadata,
    PROJECT_FILE, PathLimit, Reach, WriteRequest, beneath,
};
pub use paths::Paths;
pub use private_file::{create_private, write_private};
pub use removal::{is_folder, make_writable, remove_tree};
