//! Makes a plan's inner mounts. The supervisor does this first, with capabilities that it has only
//! for this purpose.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::Mode;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::mount_calls::{mount_new, mount_symlink, open_exactly, path_of, unshare};
use crate::staging::{self, StagedMount, StagedSource};

/// Tries each mount, and returns the paths of those that were made. Fails if the staging folder
/// cannot be covered, and then no command may run.
pub fn make(mounts: &[StagedMount]) -> io::Result<Vec<OsString>> {
    if mounts.is_empty() {
        return Ok(Vec::new());
    }
    // Bubblewrap's mount namespace may belong to an outer user namespace, where we have no rights.
    unshare(libc::CLONE_NEWNS)?;
    let made = mounts.iter().filter(|mount| make_one(mount).is_ok());
    let made = made.map(|mount| mount.at.clone()).collect();
    mount_new(c"tmpfs", Path::new(staging::FOLDER), libc::MS_RDONLY, "")?;
    Ok(made)
}

fn make_one(StagedMount { at, source }: &StagedMount) -> io::Result<()> {
    let at = Path::new(at);
    match source {
        StagedSource::Symlink(link) => mount_symlink(link, &open_exactly(at)?),
        StagedSource::Memory { mib } => {
            // Even an empty file takes memory, so their number is bounded too.
            let options = format!("size={mib}m,nr_inodes={},mode=1777", mib * 256);
            mount_new(c"tmpfs", &path_of(&open_exactly(at)?), libc::MS_NODEV, &options)
        }
        StagedSource::Overlay { lower, upper, work } => {
            let [lower, upper, work] = [lower, upper, work].map(|path| path.display());
            let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
            mount_new(c"overlay", &path_of(&open_or_create_folder(at)?), libc::MS_NODEV, &options)
        }
    }
}

fn open_or_create_folder(path: &Path) -> io::Result<OwnedFd> {
    match (open_exactly(path), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
            // Another jail may create it first, so only the opening must succeed.
            let _ = rustix::fs::mkdirat(open_or_create_folder(parent)?, name, Mode::RWXU);
            open_exactly(path)
        }
        (opened, _) => opened,
    }
}

/// If this process can mount, drops its capabilities from every set, the bounding set included.
pub fn drop_capabilities(overrides_file_modes: bool) -> io::Result<()> {
    if !rustix::thread::capabilities(None)?.permitted.contains(CapabilitySet::SYS_ADMIN) {
        return Ok(());
    }
    let kept =
        if overrides_file_modes { CapabilitySet::DAC_OVERRIDE } else { CapabilitySet::empty() };
    for bit in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        // The query fails for a capability that this kernel does not know.
        let is_held = rustix::thread::capability_is_in_bounding_set(capability) == Ok(true);
        if is_held && capability != kept {
            rustix::thread::remove_capability_from_bounding_set(capability)?;
        }
    }
    let inheritable = CapabilitySet::empty();
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
