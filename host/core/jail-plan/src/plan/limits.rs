//! The mounts that a command's limits need. Files in `/dev/shm` stay in memory after the command that
//! wrote them has ended, so that has a size of its own.

use std::path::Path;

use super::{InnerMount, InnerMountKind, Mount, Plan};
use crate::{Kind, Permission, Spec};

pub(super) fn apply(plan: &mut Plan, spec: &Spec) -> std::io::Result<()> {
    // Even with `/` granted, a command must not change its cgroup.
    if plan.view.permission(Path::new("/sys")) == Permission::Write {
        plan.view.limit(Path::new("/sys"), Permission::Read);
    }
    // Landlock's stand-in for /dev/shm is on disk, and a container gets its size from the engine.
    if plan.kind != Kind::Namespaces {
        return Ok(());
    }
    let at = Path::new("/dev/shm");
    // Older bubblewraps cannot size a tmpfs. So the view has a folder on disk, which the supervisor
    // covers, unless that would hide a granted folder.
    plan.view.mount(at, Mount::Bind { source: plan.folders.new_empty()?, writable: true });
    if !plan.view.rules().any(|(path, _)| path.starts_with(at)) {
        let kind = InnerMountKind::Memory { mib: spec.command_limits.shared_memory_mib() };
        plan.inner_mounts.push(InnerMount { at: at.to_owned(), kind, notice_if_refused: None });
    }
    Ok(())
}
