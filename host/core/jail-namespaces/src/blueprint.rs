//! Turns a plan into the namespaces and the ordered mounts of a jail. Bubblewrap and the harness's
//! own builder both follow this blueprint, so they make the same jail.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use harness_jail_plan::{Mount, NetworkAccess, Plan, Spec};
use serde::{Deserialize, Serialize};

use crate::staging::Staging;

#[derive(Debug, Serialize, Deserialize)]
pub struct Blueprint {
    pub(crate) has_user_namespace: bool,
    pub(crate) has_own_network: bool,
    /// Whether the supervisor needs capabilities for inner mounts.
    pub(crate) has_inner_mounts: bool,
    pub(crate) steps: Vec<Step>,
}

/// One step in making the jail's file system, which starts as an empty folder.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    Bind {
        source: OsString,
        at: OsString,
        writable: bool,
    },
    /// Mounts a `/dev` with only the harmless devices, and a `/proc` with only the jail's processes.
    DevAndProc,
    EmptyFolder(OsString),
    Symlink {
        target: OsString,
        at: OsString,
    },
    /// Makes an earlier mount read-only, but not the mounts inside it.
    Seal(OsString),
}

impl Blueprint {
    pub fn new(spec: &Spec, plan: &Plan, staging: &Staging) -> Self {
        let mut mounts = plan.view.mounts();
        mounts.extend(staging.sources.clone());
        let step = |(at, mount): (&Path, &Mount)| match mount {
            Mount::Bind { source, writable } => bind(source, at, *writable),
            Mount::Mask => bind(&plan.folders.mask(), at, false),
            Mount::EmptyFolder => Step::EmptyFolder(at.into()),
            Mount::Symlink(target) => Step::Symlink { target: target.into(), at: at.into() },
        };

        // /dev and /proc are mounted after `/`, to cover the host's own, and before everything else.
        let root = Path::new("/");
        let mut steps = Vec::from_iter(mounts.remove(root).map(|mount| step((root, &mount))));
        steps.push(Step::DevAndProc);
        steps.extend(mounts.iter().map(|(at, mount)| step((at, mount))));
        // Seal last, since mount points must first be created in these folders. A write there should
        // fail, rather than land in a tmpfs and be lost.
        let sealed = mounts.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder);
        steps.extend(sealed.map(|(at, _)| Step::Seal(at.into())));
        let dev = Path::new("/dev");
        steps.extend((!spec.is_granted(dev)).then(|| Step::Seal(dev.into())));
        steps.extend((!spec.is_granted(root)).then(|| Step::Seal(root.into())));
        Self {
            has_user_namespace: needs_user_namespace(spec),
            has_own_network: plan.network != NetworkAccess::Host,
            has_inner_mounts: !staging.mounts.is_empty(),
            steps,
        }
    }

    /// Returns the simplest possible jail, which tells whether namespaces work here at all.
    pub fn simplest(has_user_namespace: bool) -> Self {
        let root = Path::new("/");
        let steps = vec![bind(root, root, false), Step::DevAndProc];
        Self { has_user_namespace, has_own_network: true, has_inner_mounts: false, steps }
    }
}

/// Root gets no user namespace if another user owns the project, because in one root has no rights
/// over other users' files.
pub fn needs_user_namespace(spec: &Spec) -> bool {
    let is_anothers = spec.project.metadata().is_ok_and(|project| project.uid() != 0);
    !(rustix::process::geteuid().is_root() && is_anothers)
}

fn bind(source: &Path, at: &Path, writable: bool) -> Step {
    Step::Bind { source: source.into(), at: at.into(), writable }
}
