//! Reads files and folders through file descriptors, and computes stamps. A stamp is a hash of a
//! file's metadata, which reveals a change without reading the content.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use harness_fs::beneath;
use rustix::fs::{AtFlags, Dir, FileType, Stat};

/// The resolution of a typical file system's timestamps.
const TICK: Duration = Duration::from_millis(12);
/// The resolution that is assumed for a file system that stores whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// Returns whether a file's timestamp is certainly before `time`, given that timestamps lag the
/// clock by up to one tick.
pub(crate) fn is_surely_before(file_time: SystemTime, time: SystemTime) -> bool {
    let is_coarse =
        file_time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() == 0);
    file_time + if is_coarse { COARSE_TICK } else { TICK } < time
}

/// Reads a symlink's target, or up to `limit + 1` bytes of a file so that the caller can detect one
/// that is too large.
pub(crate) fn read(
    folder: &OwnedFd,
    name: &OsStr,
    kind: FileType,
    limit: u64,
) -> io::Result<Vec<u8>> {
    if kind == FileType::Symlink {
        return Ok(rustix::fs::readlinkat(folder, name, Vec::new())?.into_bytes());
    }
    let (file, stat) = beneath::open_file(folder, name)?;
    let mut content = Vec::with_capacity(stat.st_size.unsigned_abs().min(limit) as usize + 1);
    file.take(limit.saturating_add(1)).read_to_end(&mut content)?;
    Ok(content)
}

/// Lists the names in a folder, in sorted order.
pub(crate) fn names_in(folder: &OwnedFd) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        names.extend((name != b"." && name != b"..").then(|| OsStr::from_bytes(name).to_owned()));
    }
    names.sort_unstable();
    Ok(names)
}

pub(crate) fn stat_of(folder: &OwnedFd, name: &OsStr) -> io::Result<Stat> {
    Ok(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn changed_at(stat: &Stat) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::new(stat.st_ctime.max(0).unsigned_abs(), stat.st_ctime_nsec as u32)
}

pub(crate) fn modified_at(stat: &Stat) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::new(stat.st_mtime.max(0).unsigned_abs(), stat.st_mtime_nsec as u32)
}

#[allow(clippy::useless_conversion, reason = "on macOS a mode has 16 bits")]
pub(crate) fn mode_of(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o777
}

/// Hashes a file's inode, size, mode and times. The result is never 0, which means "unknown".
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(crate) fn stamp_of(stat: &Stat) -> u64 {
    let mut hasher = DefaultHasher::new();
    [stat.st_ino, stat.st_size as u64, stat.st_mode.into()].hash(&mut hasher);
    [stat.st_mtime, stat.st_ctime, stat.st_mtime_nsec as i64, stat.st_ctime_nsec as i64]
        .hash(&mut hasher);
    hasher.finish() | 1
}

/// Returns the stamp of a file that a scan, started at `now`, has read. A second write within the
/// same tick would not change the timestamps, so a recent file gets the stamp 0, which forces the
/// next scan to read it.
pub(crate) fn settled_stamp(stat: &Stat, now: SystemTime) -> u64 {
    if is_surely_before(changed_at(stat), now) { stamp_of(stat) } else { 0 }
}

/// Returns a folder's stamp. The inode is enough, because its entries have their own stamps.
pub(crate) fn stamp_of_folder(stat: &Stat) -> u64 {
    stat.st_ino.max(1)
}
