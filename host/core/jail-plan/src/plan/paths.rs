//! Gives the commands of a package that is limited to some paths only those of the granted folders.
//!
//! The rest of the plan is made as for any jail, so every guard also holds within those paths.

use std::io;

use harness_fs::{Access, CommandPaths};

use super::{Mount, Plan};
use crate::{Kind, Spec};

pub(super) fn grant(plan: &mut Plan, spec: &Spec, paths: &CommandPaths) {
    if !paths.real.iter().any(|(path, _)| *path == spec.project) {
        // Commands start in the project, so it is there. It must not show through a system folder.
        plan.view.leave_out(&spec.project);
        plan.view.mount(&spec.project, Mount::EmptyFolder);
    }
    for (path, access) in &paths.real {
        plan.view.grant(path, if spec.read_only { Access::Read } else { *access });
    }
    plan.paths = Some(paths.real.iter().map(|(path, _)| path.clone()).collect());
}

/// A container's empty folders are writable, so a write beside the granted paths would seem to
/// succeed, and be lost. This mounts a read-only one that already has the mount points.
pub(super) fn seal_project(plan: &mut Plan, spec: &Spec) -> io::Result<()> {
    let mounts = plan.view.mounts();
    if plan.kind != Kind::Container || mounts.get(&spec.project) != Some(&Mount::EmptyFolder) {
        return Ok(());
    }
    let source = plan.folders.new_empty()?;
    for at in mounts.keys() {
        let Ok(inside) = at.strip_prefix(&spec.project) else { continue };
        let point = source.join(inside);
        if at.is_dir() {
            fs_err::create_dir_all(point)?;
        } else {
            point.parent().into_iter().try_for_each(fs_err::create_dir_all)?;
            fs_err::write(point, "")?;
        }
    }
    plan.view.mount(&spec.project, Mount::Bind { source, writable: false });
    Ok(())
}
