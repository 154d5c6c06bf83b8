//! Namespaces, through bubblewrap. It is the one program that systems which restrict user namespaces
//! tend to allow them to.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Spec;
use crate::plan::{Mount, Plan};
use crate::wire::Exit;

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
const DEVICES: [&str; 4] = ["--dev", "/dev", "--proc", "/proc"];

/// Why bubblewrap cannot make even the simplest jail here, if it cannot.
pub(crate) fn obstacle(bwrap: &Path, spec: &Spec) -> Option<String> {
    let mut trial = Command::new(bwrap);
    trial.args(NAMESPACES).args(user(spec)).args(["--unshare-net", "--ro-bind", "/", "/"]);
    trial.args(DEVICES).args(["/bin/sh", "-c", ":"]).env_clear().stdin(Stdio::null());
    match trial.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            Some(
                said.lines().next().map_or_else(|| format!("bwrap: {}", output.status), Into::into),
            )
        }
        Err(error) => Some(format!("{}: {error}", bwrap.display())),
    }
}

pub(crate) fn wrapper(bwrap: &Path, spec: &Spec, plan: &Plan) -> Vec<OsString> {
    let mut words = vec![OsString::from(bwrap)];
    words.extend(NAMESPACES.iter().chain(user(spec)).map(OsString::from));
    words.extend((plan.exit != Exit::Host).then(|| "--unshare-net".into()));
    let mut add = |option: &str, paths: &[&Path]| {
        words.push(option.into());
        words.extend(paths.iter().map(OsString::from));
    };

    let (mut mounts, mask) = (plan.view.mounts(), plan.places.mask());
    // These two go over the host's own even where `/` is granted, and under all else.
    if let Some(Mount::Bind { source, writable }) = mounts.remove(Path::new("/")) {
        add(if writable { "--bind" } else { "--ro-bind" }, &[&source, &source]);
    }
    DEVICES.as_chunks().0.iter().for_each(|[option, at]| add(option, &[Path::new(at)]));
    for (at, mount) in &mounts {
        match mount {
            Mount::Bind { source, writable: true } => add("--bind", &[source, at]),
            Mount::Bind { source, writable: false } => add("--ro-bind", &[source, at]),
            Mount::Blank { .. } => add("--tmpfs", &[at]),
            Mount::Mask => add("--ro-bind", &[&mask, at]),
            Mount::Link(target) => add("--symlink", &[target, at]),
        }
    }
    // Last, since mount points are made in them. A write there should fail, not vanish.
    let sealed = mounts.iter().filter(|(_, mount)| **mount == Mount::Blank { writable: false });
    sealed.for_each(|(at, _)| add("--remount-ro", &[at]));
    if !spec.is_granted(Path::new("/")) {
        add("--remount-ro", &[Path::new("/")]);
    }
    words.extend(["--chdir", "/", "--"].map(OsString::from));
    words
}

/// In a user namespace, root has no rights over other users' files, and such a project would be shut.
fn user(spec: &Spec) -> &'static [&'static str] {
    let is_anothers = spec.project.metadata().is_ok_and(|project| project.uid() != 0);
    if rustix::process::geteuid().is_root() && is_anothers {
        &["--cap-add", "CAP_DAC_OVERRIDE"]
    } else {
        &["--unshare-user"]
    }
}
