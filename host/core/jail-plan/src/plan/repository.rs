//! What a project that is a subfolder of a repository needs from the folders above it.

use super::{PROTECTED_FILES, Plan};
use crate::Spec;

/// Lets commands commit to the enclosing repository, whose files they can only read. The git folder
/// is then guarded like any other.
pub(super) fn grant_git_folder(plan: &mut Plan, spec: &Spec) {
    let Some(root) = &spec.repository else { return };
    let folder = root.join(".git");
    // A symlink could lead anywhere.
    let is_folder = folder.symlink_metadata().is_ok_and(|it| it.is_dir());
    if let Some(access) = spec.git_access(root).filter(|_| is_folder) {
        plan.view.grant(&folder, access);
    }
}

/// Protects the pins in each granted folder above the project, since the nearest of them apply.
pub(super) fn protect_pins(plan: &mut Plan, spec: &Spec) {
    for folder in spec.project.ancestors().skip(1).filter(|folder| spec.covers(folder)) {
        PROTECTED_FILES.iter().for_each(|name| plan.protect(&folder.join(name)));
    }
}
