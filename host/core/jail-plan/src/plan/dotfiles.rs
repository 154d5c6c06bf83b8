//! Leaves the user's dot files out of a granted home folder. The toolchains and caches among them are
//! then shared as they are with any other project.

use super::Plan;
use crate::{Kind, Spec};

/// What shells, desktops and common tools would obey if it appeared in the home folder.
const STARTUP_FILES: &str = ".bash_aliases .bash_login .bash_logout .bash_profile .bashrc .profile \
    .zlogin .zlogout .zprofile .zshenv .zshrc .cshrc .tcshrc .login .pam_environment .xinitrc .xprofile \
    .xsession .xsessionrc .gitconfig .npmrc .vimrc .emacs .tmux.conf .cargo .config .local .ssh";
const UNGUARDED: &str = "In this jail, commands can add new dot files to your home folder, and replace those that are symlinks. You are told if one of the usual startup files changes.";

pub(super) fn leave_out(plan: &mut Plan, spec: &Spec) -> std::io::Result<()> {
    let Some(home) = spec.granted_home() else { return Ok(()) };
    // A dot folder that is to hold the harness's own state is made now, so that it is covered too.
    let above_state = spec.private.iter().flat_map(|private| private.ancestors().skip(1));
    for folder in above_state.filter(|it| spec.dotfiles.is_one(it) && !it.exists()) {
        fs_err::create_dir_all(folder)?;
    }
    for path in spec.dotfiles.list() {
        if path.is_symlink() {
            plan.watched.push(path);
        } else if spec.leaves_out(&path) {
            plan.view.leave_out(&path);
            plan.view.pin_folders_above(&path);
        }
    }
    let startup_files = STARTUP_FILES.split_whitespace().map(|name| home.join(name));
    plan.watched.extend(startup_files.filter(|path| !path.exists()));
    if matches!(plan.kind, Kind::Container | Kind::Seatbelt) && !spec.read_only {
        plan.notices.push(UNGUARDED.to_owned());
    }
    Ok(())
}
