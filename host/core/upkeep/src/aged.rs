//! Collects what goes by its age: the API's runs, copies of git registries, and temporary files.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use harness_config::HomePaths;
use harness_fs::is_folder;

use crate::report::Kind;
use crate::roots::Roots;
use crate::trash::{self, Trash};
use crate::tree;

/// No write takes this long, so an older temporary file belongs to a process that was killed.
const LONGEST_WRITE: Duration = Duration::from_hours(1);
/// The start of the name that the `tempfile` crate gives.
const TEMPORARY_PREFIX: &str = ".tmp";

pub(crate) fn time_ago(age: Duration) -> SystemTime {
    SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)
}

pub(crate) fn collect_runs(home: &HomePaths, roots: &Roots, cutoff: SystemTime, trash: &mut Trash) {
    for run in unused_since(home.api_runs(), "run_", cutoff) {
        let workspace = run.join("agent_workspace");
        let is_continued = roots.continued.get(&workspace).is_some_and(|last| *last > cutoff);
        if !is_continued && !roots.has_leased(&workspace) {
            trash.take(Kind::ApiRuns, &run, None);
        }
    }
}

pub(crate) fn collect_git_registries(home: &HomePaths, cutoff: SystemTime, trash: &mut Trash) {
    for copy in unused_since(home.indexes(), "git-", cutoff).iter().filter(|it| is_folder(it)) {
        trash.take(Kind::GitRegistries, copy, None);
    }
}

/// Collects the folders for packages' data that killed runs of the API or of a suite have left.
pub(crate) fn collect_run_data(home: &HomePaths, trash: &mut Trash) {
    for folder in unused_since(home.jails(), "data-", time_ago(LONGEST_WRITE)) {
        trash.take(Kind::Leftovers, &folder, None);
    }
}

/// Collects the files of interrupted writes, and what an interrupted collection had not deleted.
pub(crate) fn collect_leftovers(home: &HomePaths, trash: &mut Trash) {
    let inventory = home.inventory();
    let mut written =
        vec![inventory.folder().to_owned(), home.compiled(), home.skill_copies(), home.jails()];
    let mut swept = vec![inventory.store().folder().to_owned(), home.api_runs(), home.indexes()];
    for drop_ins in inventory.all_drop_ins() {
        written.push(drop_ins.folder().to_owned());
        swept.push(drop_ins.store().folder().to_owned());
    }
    swept.push(home.jails().join("projects"));
    for folder in written.iter().chain(&swept) {
        let entries = tree::entries(&tree::resolved(folder));
        for path in entries.iter().filter(|it| tree::name_of(it).starts_with(trash::PREFIX)) {
            trash.take(Kind::Leftovers, path, None);
        }
    }
    for folder in written {
        for path in unused_since(folder, TEMPORARY_PREFIX, time_ago(LONGEST_WRITE)) {
            trash.take(Kind::Leftovers, &path, None);
        }
    }
}

/// Lists the entries of `folder` that start with `prefix`, are not locked, and hold nothing that
/// changed after `cutoff`.
fn unused_since(folder: PathBuf, prefix: &str, cutoff: SystemTime) -> Vec<PathBuf> {
    let mut paths = tree::entries(&tree::resolved(&folder));
    paths.retain(|path| {
        tree::name_of(path).starts_with(prefix)
            && !tree::is_locked(path)
            && !tree::has_changed_since(path, cutoff)
    });
    paths
}
