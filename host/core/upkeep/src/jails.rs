//! Collects the homes and caches of the jails that are not in use.
//!
//! A project's jail for commands has a folder that is named by the start of the project's digest.
//! One that is limited to some paths has another name, and a file that names the project. Those of MCP
//! servers and browsers cannot be traced to a project.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use harness_base::pluralize;
use harness_fs::{Digest, is_folder};

use crate::report::Kind;
use crate::roots::{Roots, is_gone};
use crate::trash::Trash;
use crate::tree;

const NAME_CHARS: usize = 16;
const PROJECT_RECORD: &str = "project";
/// The jail's copies of git's config and hooks, and its record of hidden files. They are small, and
/// hold settings that exist nowhere else.
const RECORDS: [&str; 3] = ["git", "masked", PROJECT_RECORD];
/// The folders of a home that a project points into: a venv to its Python, and Yarn's loader to its archives.
const POINTED_INTO: [&str; 2] = [".local/share/uv/python", ".yarn/berry/cache"];

/// Returns whether no other process of the harness is at work.
pub(crate) fn collect(storage: &Path, roots: &Roots, trash: &mut Trash) -> bool {
    let mut is_alone = roots.leased.is_empty();
    for folder in tree::entries(&storage.join("running")).iter().filter(|it| is_folder(it)) {
        // A session locks its folder, and makes another if that is taken away before it has the lock.
        match File::open(folder).ok().filter(|it| it.try_lock().is_ok()) {
            Some(_lock) => trash.take(Kind::Leftovers, folder, None),
            None => is_alone = false,
        }
    }

    let name = |project: &Path| Digest::of_path(project).to_string()[..NAME_CHARS].to_owned();
    let projects: BTreeMap<_, _> = roots.projects.iter().map(|it| (name(it), it)).collect();
    let mut in_use = 0;
    for folder in tree::entries(&storage.join("projects")) {
        if tree::name_of(&folder).len() != NAME_CHARS {
            continue;
        }
        let named = std::fs::read(folder.join(PROJECT_RECORD)).ok();
        let named = named.map(|bytes| PathBuf::from(OsString::from_vec(bytes)));
        let project = projects.get(tree::name_of(&folder)).copied().or(named.as_ref());
        let is_idle = project.map_or(is_alone, |it| !roots.has_leased(it))
            && !tree::entries(&folder).iter().any(|it| tree::is_locked(it));
        let label = project.map(|it| it.display().to_string());
        if !is_idle {
            in_use += 1;
        } else if project.is_some_and(|it| is_gone(it)) {
            trash.take(Kind::JailHomes, &folder, label);
        } else {
            trash.take_parts(Kind::JailHomes, &folder, label, disposable_parts(&folder));
        }
    }
    if in_use > 0 {
        let homes = pluralize(in_use, "jail home");
        trash.report.notes.push(format!("Kept {homes} that a running harness may be using."));
    }
    is_alone
}

/// Lists what can go of the folder of a project that may still exist.
fn disposable_parts(folder: &Path) -> Vec<PathBuf> {
    let homes =
        tree::entries(folder).into_iter().filter(|it| tree::name_of(it).starts_with("home-"));
    let pointed_into = homes.flat_map(|home| POINTED_INTO.map(|path| home.join(path)));
    let kept: Vec<_> =
        pointed_into.filter(|it| it.exists()).chain(RECORDS.map(|it| folder.join(it))).collect();
    let mut parts = Vec::new();
    let mut pending = tree::entries(folder);
    while let Some(path) = pending.pop() {
        match kept.iter().find(|it| it.starts_with(&path)) {
            None => parts.push(path),
            Some(it) if *it != path => pending.extend(tree::entries(&path)),
            Some(_) => {}
        }
    }
    parts
}
