//! Gives a command under Landlock a `/dev/shm` and a `/tmp` of its own, as far as that can be done
//! without mounts. Landlock could only open the user's whole. So these stay shut, and the broker makes
//! the calls that name a path in them, in the session's own folders.
//!
//! No broker can change another process's working directory or program, so `cd /tmp/x` and running
//! `/tmp/x` still fail.

use std::ffi::{CStr, OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use harness_jail_plan::Plan;
use harness_jail_plan::files::make_folder;
use libc::{
    AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW, O_DIRECTORY, O_EXCL, O_NOFOLLOW, O_RDWR, c_long,
};
use rustix::fs::{self, AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};

#[cfg(target_arch = "aarch64")]
use super::AARCH64_RENAMEAT;
use crate::platform::linux::notify::{Call, Reply};
use crate::platform::linux::seccomp::Rule;

const MAX_PATH_BYTES: usize = 512;

/// What a system call does with its path.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only legacy calls use some"))]
enum Operation {
    Open,
    Link,
    Unlink,
    RemoveFolder,
    MakeFolder,
    Rename,
    Access,
    Stat,
    Lstat,
    Statx,
    ReadLink,
    Attributes,
}

/// The calls whose first argument is a folder's descriptor, and whose second is the path.
const RELATIVE_CALLS: &[(c_long, Operation)] = &[
    (libc::SYS_openat, Operation::Open),
    (libc::SYS_linkat, Operation::Link),
    (libc::SYS_unlinkat, Operation::Unlink),
    (libc::SYS_mkdirat, Operation::MakeFolder),
    (libc::SYS_renameat2, Operation::Rename),
    #[cfg(target_arch = "aarch64")]
    (AARCH64_RENAMEAT, Operation::Rename),
    (libc::SYS_faccessat, Operation::Access),
    (libc::SYS_faccessat2, Operation::Access),
    (libc::SYS_newfstatat, Operation::Stat),
    (libc::SYS_statx, Operation::Statx),
    (libc::SYS_readlinkat, Operation::ReadLink),
];
/// The calls whose first argument is the path.
const PLAIN_CALLS: &[(c_long, Operation)] = &[
    (libc::SYS_getxattr, Operation::Attributes),
    (libc::SYS_lgetxattr, Operation::Attributes),
    (libc::SYS_listxattr, Operation::Attributes),
    (libc::SYS_llistxattr, Operation::Attributes),
];
/// More of those, which only older architectures have.
#[cfg(target_arch = "x86_64")]
const LEGACY_CALLS: &[(c_long, Operation)] = &[
    (libc::SYS_open, Operation::Open),
    (libc::SYS_link, Operation::Link),
    (libc::SYS_unlink, Operation::Unlink),
    (libc::SYS_rmdir, Operation::RemoveFolder),
    (libc::SYS_mkdir, Operation::MakeFolder),
    (libc::SYS_rename, Operation::Rename),
    (libc::SYS_access, Operation::Access),
    (libc::SYS_stat, Operation::Stat),
    (libc::SYS_lstat, Operation::Lstat),
    (libc::SYS_readlink, Operation::ReadLink),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY_CALLS: &[(c_long, Operation)] = &[];

/// Lists each call, with the index of its path among its arguments.
fn calls() -> impl Iterator<Item = (c_long, Operation, u8)> {
    let plain = PLAIN_CALLS.iter().chain(LEGACY_CALLS).map(|&(call, what)| (call, what, 0));
    RELATIVE_CALLS.iter().map(|&(call, what)| (call, what, 1)).chain(plain)
}

/// Returns the calls to send to the broker. Shared memory takes a few rare ones. `/tmp` takes most
/// calls on files, which slows them down.
pub(crate) fn rules(redirects_tmp: bool) -> Vec<Rule> {
    // Only `shm_open` and `sem_open` use these flags much.
    let shared_memory_opens =
        [(O_NOFOLLOW | O_DIRECTORY, O_NOFOLLOW), (O_RDWR | O_EXCL, O_RDWR | O_EXCL)];
    let mut rules = Vec::new();
    for (call, operation, path_at) in calls() {
        let tests = Vec::from_iter((path_at == 1).then_some((0, Eq, AT_FDCWD)));
        if redirects_tmp || [Operation::Link, Operation::Unlink].contains(&operation) {
            rules.push((call, tests));
        } else if operation == Operation::Open {
            let flag_tests = shared_memory_opens
                .map(|(mask, flags)| (path_at + 1, MaskedEq(mask as u64), flags));
            rules.extend(flag_tests.map(|test| (call, [&tests[..], &[test]].concat())));
        }
    }
    rules
}

/// The folders that stand in for `/dev/shm` and `/tmp`.
pub(crate) struct TempFiles {
    /// Each path that commands use, with the folder that it leads to.
    roots: Vec<(&'static Path, OwnedFd)>,
    /// The real paths that the jail has rules for. A project may lie in the real `/tmp`.
    real: Vec<PathBuf>,
}

/// An entry of a stand-in folder. It need not exist.
struct Entry {
    parent: OwnedFd,
    name: OsString,
}

impl TempFiles {
    pub(crate) fn open(plan: &Plan, redirects_tmp: bool) -> io::Result<Self> {
        let shared_memory = make_folder(&plan.folders.temp.with_file_name("shm"))?;
        let tmp = redirects_tmp.then_some(("/tmp", &plan.folders.temp));
        let mut roots = Vec::new();
        for (path, own) in [("/dev/shm", &shared_memory)].into_iter().chain(tmp) {
            if !plan.view.shows(Path::new(path)) {
                roots.push((
                    Path::new(path),
                    open_beneath(
                        fs::CWD,
                        own,
                        OFlags::PATH,
                        Mode::empty(),
                        ResolveFlags::NO_SYMLINKS,
                    )?,
                ));
            }
        }
        let is_inside = |path: &&Path| roots.iter().any(|(root, _)| path.starts_with(root));
        let real =
            plan.view.rules().map(|(path, _)| path).filter(is_inside).map(Path::to_owned).collect();
        Ok(Self { roots, real })
    }

    /// Makes the call if it names a path in a stand-in folder. Any other is left to Landlock.
    pub(crate) fn answer(&self, call: &Call) -> Reply {
        let Some((_, operation, path_at)) = calls().find(|(it, ..)| *it == call.number()) else {
            return Reply::Proceed;
        };
        match self.locate(call, path_at.into()) {
            Some(entry) => {
                Reply::Done(entry.and_then(|it| self.make(call, operation, path_at.into(), &it)))
            }
            None => Reply::Proceed,
        }
    }

    fn locate(&self, call: &Call, path_at: usize) -> Option<io::Result<Entry>> {
        let bytes = call.memory(path_at, MAX_PATH_BYTES).ok()?;
        let path =
            Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()));
        let (root, folder) = self.roots.iter().find(|(root, _)| path.starts_with(root))?;
        let inside = path.strip_prefix(root).ok()?;
        let top = inside.iter().next().map(|name| root.join(name));
        if top.is_some_and(|top| self.real.iter().any(|real| real.starts_with(&top))) {
            return None;
        }
        let name =
            if inside.as_os_str().is_empty() { OsStr::new(".") } else { inside.file_name()? };
        let parent = Path::new(".").join(inside.parent().unwrap_or(inside));
        let parent =
            open_beneath(folder, &parent, OFlags::PATH, Mode::empty(), ResolveFlags::BENEATH);
        Some(parent.map(|parent| Entry { parent, name: name.to_owned() }))
    }

    fn make(
        &self,
        call: &Call,
        operation: Operation,
        path_at: usize,
        entry: &Entry,
    ) -> io::Result<i64> {
        let Entry { parent, name } = entry;
        let after_path = |index: usize| call.argument(path_at + index) as u32;
        let is_relative = path_at == 1;
        let target = || self.locate(call, if is_relative { 3 } else { 1 }).ok_or(Errno::XDEV)?;
        match operation {
            Operation::Open => return open(call, entry, after_path(1), after_path(2)),
            Operation::Link => {
                let target = target()?;
                fs::linkat(parent, name, target.parent, target.name, AtFlags::empty())?;
            }
            Operation::Rename => {
                let target = target()?;
                let has_flags = call.number() == libc::SYS_renameat2;
                let flags =
                    fs::RenameFlags::from_bits_retain(if has_flags { after_path(3) } else { 0 });
                fs::renameat_with(
                    parent,
                    name,
                    target.parent,
                    target.name,
                    flags & fs::RenameFlags::NOREPLACE,
                )?;
            }
            Operation::Unlink if !is_relative || after_path(1) & AT_REMOVEDIR as u32 == 0 => {
                fs::unlinkat(parent, name, AtFlags::empty())?;
            }
            Operation::Unlink | Operation::RemoveFolder => {
                fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?
            }
            Operation::MakeFolder => {
                fs::mkdirat(parent, name, Mode::from_bits_truncate(after_path(1)))?
            }
            Operation::Access => {
                fs::accessat(
                    parent,
                    name,
                    fs::Access::from_bits_retain(after_path(1) as _),
                    AtFlags::empty(),
                )?;
            }
            Operation::Stat | Operation::Lstat | Operation::Statx => {
                stat(call, operation, path_at, entry)?
            }
            Operation::ReadLink => {
                let target = fs::readlinkat(parent, name, Vec::new())?.into_bytes();
                let length = target.len().min(after_path(2) as usize);
                return call.write_memory(path_at + 1, &target[..length]).map(|()| length as i64);
            }
            Operation::Attributes => return Err(Errno::NOTSUP.into()),
        }
        Ok(0)
    }
}

fn open(call: &Call, Entry { parent, name }: &Entry, flags: u32, mode: u32) -> io::Result<i64> {
    let flags = OFlags::from_bits_retain(flags);
    let mode = Mode::from_bits_truncate(
        if flags.contains(OFlags::CREATE) || flags.contains(OFlags::TMPFILE) { mode } else { 0 },
    );
    // Opening a FIFO must not block the broker.
    let own_flags = (flags - OFlags::PATH) | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = open_beneath(parent, Path::new(name), own_flags, mode, ResolveFlags::BENEATH)?;
    fs::fcntl_setfl(&file, flags)?;
    call.add_descriptor(&file, flags.contains(OFlags::CLOEXEC)).map(i64::from)
}

fn open_beneath(
    folder: impl std::os::fd::AsFd,
    path: &Path,
    flags: OFlags,
    mode: Mode,
    limits: ResolveFlags,
) -> io::Result<OwnedFd> {
    Ok(fs::openat2(folder, path, flags | OFlags::CLOEXEC, mode, limits)?)
}

/// Makes the call into a buffer, since the command needs the kernel's own bytes.
fn stat(call: &Call, operation: Operation, path_at: usize, entry: &Entry) -> io::Result<()> {
    let name = std::ffi::CString::new(entry.name.as_bytes())?;
    let (folder, name) = (entry.parent.as_raw_fd(), name.as_ptr());
    let mut buffer = [0_u8; size_of::<libc::statx>()];
    let start = buffer.as_mut_ptr();
    let flags = match operation {
        Operation::Statx => call.argument(2),
        Operation::Lstat => AT_SYMLINK_NOFOLLOW as u64,
        _ if path_at == 1 => call.argument(3),
        _ => 0,
    };
    #[allow(unsafe_code, reason = "rustix returns a struct, and not its bytes")]
    // SAFETY: the name is a C string, and the buffer has room for either call's struct.
    let (result, buffer_at, length) = unsafe {
        match operation {
            Operation::Statx => (
                libc::syscall(libc::SYS_statx, folder, name, flags, call.argument(3), start),
                4,
                buffer.len(),
            ),
            _ => (
                libc::syscall(libc::SYS_newfstatat, folder, name, start, flags),
                path_at + 1,
                size_of::<libc::stat>(),
            ),
        }
    };
    if result == -1 {
        Err(io::Error::last_os_error())
    } else {
        call.write_memory(buffer_at, &buffer[..length])
    }
}
