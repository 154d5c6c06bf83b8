//! Builds a jail of Linux namespaces where bubblewrap is not installed. It needs Linux 5.12.

use std::ffi::CStr;
use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::process::{self, WaitOptions};

use super::mount_calls::{self as calls, NO_DEVICES, NO_SETUID, READ_ONLY};
use crate::blueprint::{Blueprint, Step};

/// While the jail is built, the root is a scratch folder that holds these two.
const OLD_ROOT: &str = "/old";
const NEW_ROOT: &str = "/new";
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Root can change the whole machine through these parts of `/proc`, even with no capability.
const MACHINE_CONTROLS: [&str; 4] = ["sys", "sysrq-trigger", "irq", "bus"];

/// Builds the jail, and returns in a child process that is process 1 there, and that still has its
/// capabilities. The calling process, which must have one thread, exits when that child does.
pub fn enter(blueprint: &Blueprint) -> io::Result<()> {
    unshare(blueprint).map_err(during("making namespaces"))?;
    if let Some(child) = calls::fork()? {
        let ended =
            rustix::io::retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty()))?;
        std::process::exit(ended.and_then(|(_, status)| status.exit_status()).unwrap_or(1));
    }
    if blueprint.has_own_network {
        calls::bring_loopback_up().map_err(during("starting the loopback"))?;
    }
    enter_scratch_root().map_err(during("making a root folder"))?;
    for step in &blueprint.steps {
        take(step)
            .map_err(|error| during(&format!("mounting {}", step.path().display()))(error))?;
    }
    enter_new_root().map_err(during("entering the root folder"))
}

fn unshare(blueprint: &Blueprint) -> io::Result<()> {
    if blueprint.has_user_namespace {
        let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
        calls::unshare(libc::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    let network = if blueprint.has_own_network { libc::CLONE_NEWNET } else { 0 };
    let always = libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
    calls::unshare(always | network)?;
    // This only hides the names of cgroups, and not every kernel has it.
    let _ = calls::unshare(libc::CLONE_NEWCGROUP);
    Ok(())
}

/// Moves the host's files aside, so that the new root covers none of them.
fn enter_scratch_root() -> io::Result<()> {
    calls::stop_propagation()?;
    let scratch = Path::new("/tmp");
    calls::mount_new(c"tmpfs", scratch, libc::MS_NODEV, "")?;
    let old_root = scratch.join(relative(Path::new(OLD_ROOT)));
    fs::create_dir(&old_root)?;
    process::pivot_root(scratch, &old_root)?;
    fs::create_dir(NEW_ROOT)?;
    calls::mount_new(c"tmpfs", Path::new(NEW_ROOT), libc::MS_NODEV, "mode=755")
}

fn enter_new_root() -> io::Result<()> {
    process::chdir(NEW_ROOT)?;
    // This stacks the scratch root on the new one, from where it is detached with all that it holds.
    process::pivot_root(".", ".")?;
    calls::detach(c".")?;
    Ok(process::chdir("/")?)
}

fn take(step: &Step) -> io::Result<()> {
    match step {
        Step::Bind { source, at, writable } => {
            let access = if *writable { 0 } else { READ_ONLY };
            bind(&open_in(OLD_ROOT, source.as_ref())?, at.as_ref(), access | NO_DEVICES)
        }
        Step::DevAndProc => mount_dev().and_then(|()| mount_proc()),
        Step::EmptyFolder(at) => mount(c"tmpfs", at.as_ref(), libc::MS_NODEV, "mode=755"),
        Step::Symlink { target, at } => {
            let (parent, name) = split(at.as_ref())?;
            Ok(rustix::fs::symlinkat(target, mount_point(parent, true)?, name)?)
        }
        Step::Seal(at) => calls::restrict(&open_in(NEW_ROOT, at.as_ref())?, READ_ONLY, false),
    }
}

fn mount_dev() -> io::Result<()> {
    let dev = Path::new("/dev");
    mount(c"tmpfs", dev, libc::MS_NODEV, "mode=755")?;
    for device in DEVICES.map(|name| dev.join(name)) {
        // A device can still be written on a read-only mount, but its mode cannot be changed.
        bind(&open_in(OLD_ROOT, &device)?, &device, READ_ONLY)?;
    }
    for (name, target) in DEVICE_LINKS {
        symlink(target, Path::new(NEW_ROOT).join("dev").join(name))?;
    }
    mount_point(&dev.join("shm"), true)?;
    mount(c"devpts", &dev.join("pts"), libc::MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
}

fn mount_proc() -> io::Result<()> {
    let proc = Path::new("/proc");
    mount(c"proc", proc, libc::MS_NODEV | libc::MS_NOEXEC, "")?;
    for control in MACHINE_CONTROLS.map(|name| proc.join(name)) {
        match open_in(NEW_ROOT, &control) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            source => bind(&source?, &control, READ_ONLY | NO_DEVICES)?,
        }
    }
    Ok(())
}

fn bind(source: &OwnedFd, at: &Path, restrictions: u64) -> io::Result<()> {
    let is_folder =
        rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(source)?.st_mode).is_dir();
    let tree = calls::clone_tree(source)?;
    calls::restrict(&tree, restrictions | NO_SETUID, true)?;
    calls::attach(&tree, &mount_point(at, is_folder)?)
}

fn mount(kind: &CStr, at: &Path, flags: libc::c_ulong, options: &str) -> io::Result<()> {
    let at = mount_point(at, true)?;
    let through_proc = Path::new(OLD_ROOT).join(relative(&calls::path_of(&at)));
    calls::mount_new(kind, &through_proc, flags, options)
}

/// Opens a path in the new root. If it is missing, creates it as a folder or as an empty file.
fn mount_point(path: &Path, is_folder: bool) -> io::Result<OwnedFd> {
    match open_in(NEW_ROOT, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        opened => return opened,
    }
    let (parent, name) = split(path)?;
    let parent = mount_point(parent, true)?;
    let created = if is_folder {
        rustix::fs::mkdirat(parent, name, Mode::from(0o755))
    } else {
        rustix::fs::openat(parent, name, OFlags::CREATE | OFlags::EXCL, Mode::from(0o444)).map(drop)
    };
    // Another jail of the session may have created it first, in the temp folder that they share.
    open_in(NEW_ROOT, path).map_err(|error| created.map_or_else(io::Error::from, |()| error))
}

/// Opens a path as if `root` were the root, so that no symlink leads out of it.
fn open_in(root: &str, path: &Path) -> io::Result<OwnedFd> {
    let root = calls::open_exactly(Path::new(root))?;
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT)?)
}

fn split(path: &Path) -> io::Result<(&Path, &std::ffi::OsStr)> {
    Ok(path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?)
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn during(action: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{action} failed: {error}"))
}

impl Step {
    /// Returns the path in the jail that this step is about.
    fn path(&self) -> &Path {
        match self {
            Self::Bind { at, .. } | Self::Symlink { at, .. } => at.as_ref(),
            Self::EmptyFolder(at) | Self::Seal(at) => at.as_ref(),
            Self::DevAndProc => Path::new("/dev"),
        }
    }
}
