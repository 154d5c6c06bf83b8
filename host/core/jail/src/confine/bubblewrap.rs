//! Confines commands with Linux namespaces, through bubblewrap. Systems that restrict user
//! namespaces tend to make an exception for that one program.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use harness_jail_plan::{Mount, NetworkAccess, Plan};

use super::staging::Staging;
use crate::Spec;

/// The supervisor is process 1, so no command can signal it, and none outlives it.
const NAMESPACES: [&str; 7] = [
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
];
/// What the supervisor needs to make inner mounts and then drop its capabilities. An overlay also
/// uses its maker's capabilities whenever it copies a file.
const MOUNT_CAPABILITIES: [&str; 5] =
    ["CAP_SYS_ADMIN", "CAP_SETPCAP", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN"];
const DEVICES: [&str; 4] = ["--dev", "/dev", "--proc", "/proc"];

/// Tries the simplest possible jail. Returns why it failed, or `None` if bubblewrap works here.
pub(crate) fn unavailable_reason(bwrap: &Path, spec: &Spec) -> Option<String> {
    let mut trial = Command::new(bwrap);
    trial.args(NAMESPACES).args(user(spec)).args(["--unshare-net", "--ro-bind", "/", "/"]);
    trial.args(DEVICES).args(["/bin/sh", "-c", ":"]).env_clear().stdin(Stdio::null());
    match trial.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => {
            let error_output = String::from_utf8_lossy(&output.stderr);
            Some(
                error_output
                    .lines()
                    .next()
                    .map_or_else(|| format!("bwrap: {}", output.status), Into::into),
            )
        }
        Err(error) => Some(format!("{}: {error}", bwrap.display())),
    }
}

/// Returns the bubblewrap command line that the supervisor runs under.
pub(crate) fn wrapper(bwrap: &Path, spec: &Spec, plan: &Plan, staging: &Staging) -> Vec<OsString> {
    let mut args = vec![OsString::from(bwrap)];
    args.extend(NAMESPACES.iter().chain(user(spec)).map(OsString::from));
    args.extend((plan.network != NetworkAccess::Host).then(|| "--unshare-net".into()));
    for capability in MOUNT_CAPABILITIES.iter().filter(|_| !staging.mounts.is_empty()) {
        args.extend(["--cap-add", capability].map(OsString::from));
    }
    let mut add = |option: &str, paths: &[&Path]| {
        args.push(option.into());
        args.extend(paths.iter().map(OsString::from));
    };

    let mut mounts = plan.view.mounts();
    mounts.extend(staging.sources.clone());
    let mask = plan.folders.mask();
    // /dev and /proc are mounted after `/`, to cover the host's own, and before everything else.
    if let Some(Mount::Bind { source, writable }) = mounts.remove(Path::new("/")) {
        add(if writable { "--bind" } else { "--ro-bind" }, &[&source, &source]);
    }
    DEVICES.as_chunks().0.iter().for_each(|[option, at]| add(option, &[Path::new(at)]));
    for (at, mount) in &mounts {
        match mount {
            Mount::Bind { source, writable: true } => add("--bind", &[source, at]),
            Mount::Bind { source, writable: false } => add("--ro-bind", &[source, at]),
            Mount::EmptyFolder { .. } => add("--tmpfs", &[at]),
            Mount::Mask => add("--ro-bind", &[&mask, at]),
            Mount::Symlink(target) => add("--symlink", &[target, at]),
        }
    }
    // Remount read-only last, since mount points must first be created in these folders. A write
    // there should fail, rather than land in a tmpfs and be lost.
    let sealed =
        mounts.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder { writable: false });
    sealed.for_each(|(at, _)| add("--remount-ro", &[at]));
    if !spec.is_granted(Path::new("/")) {
        add("--remount-ro", &[Path::new("/")]);
    }
    args.extend(["--chdir", "/", "--"].map(OsString::from));
    args
}

/// Whether root runs the harness in a project that another user owns. The jail then has no user
/// namespace, because in one root has no rights over other users' files.
pub(crate) fn is_root_in_anothers_project(spec: &Spec) -> bool {
    rustix::process::geteuid().is_root()
        && spec.project.metadata().is_ok_and(|project| project.uid() != 0)
}

/// Returns the options for the user namespace.
fn user(spec: &Spec) -> &'static [&'static str] {
    if is_root_in_anothers_project(spec) {
        &["--cap-add", "CAP_DAC_OVERRIDE"]
    } else {
        &["--unshare-user"]
    }
}
