//! Builds a jail of Linux namespaces through bubblewrap. Systems that restrict user namespaces tend
//! to make an exception for that one program.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::blueprint::{Blueprint, Step};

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

/// Returns the bubblewrap command line, up to the program that it is to run.
pub fn wrapper(bwrap: &Path, blueprint: &Blueprint) -> Vec<OsString> {
    let mut args = vec![OsString::from(bwrap)];
    let mut add = |option: &str, values: &[&OsStr]| {
        args.push(option.into());
        args.extend(values.iter().map(OsString::from));
    };
    NAMESPACES.iter().for_each(|option| add(option, &[]));
    if blueprint.has_user_namespace {
        add("--unshare-user", &[]);
    } else {
        add("--cap-add", &["CAP_DAC_OVERRIDE".as_ref()]);
    }
    if blueprint.has_own_network {
        add("--unshare-net", &[]);
    }
    if blueprint.has_inner_mounts {
        MOUNT_CAPABILITIES.iter().for_each(|capability| add("--cap-add", &[capability.as_ref()]));
    }
    for step in &blueprint.steps {
        match step {
            Step::Bind { source, at, writable: true } => add("--bind", &[source, at]),
            Step::Bind { source, at, writable: false } => add("--ro-bind", &[source, at]),
            Step::DevAndProc => {
                add("--dev", &["/dev".as_ref()]);
                add("--proc", &["/proc".as_ref()]);
            }
            Step::EmptyFolder(at) => add("--tmpfs", &[at]),
            Step::Symlink { target, at } => add("--symlink", &[target, at]),
            Step::Seal(at) => add("--remount-ro", &[at]),
        }
    }
    args.extend(["--chdir", "/", "--"].map(OsString::from));
    args
}
