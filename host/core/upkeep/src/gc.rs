//! The steps of a collection, and the locks that each needs.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use harness_base::Result;
use harness_config::Settings;
use harness_fs::lock_folder;

use crate::report::Freed;
use crate::roots::Roots;
use crate::trash::Trash;
use crate::{aged, jails, packages, tree};

/// Removes all that nothing needs, or with `dry_run` only measures it. Runs of the API and copies of
/// git registries go once they are `older_than` that. Fails before it removes anything if the
/// records of what is installed or trusted cannot be read.
pub fn collect_garbage(settings: &Settings, older_than: Duration, dry_run: bool) -> Result<Freed> {
    let home = &settings.home;
    let inventory = home.inventory();
    let lock = |folder: &Path| -> Result<Option<File>> {
        Ok((!dry_run).then(|| lock_folder(folder)).transpose()?)
    };
    // A second collection would take this one's trash for leftovers.
    let _only_collection = lock(&home.compiled())?;
    let mut trash = Trash::new(dry_run);
    let mut roots = Roots::default();
    // Most sessions are read before the locks are taken, since every start waits for those.
    roots.add_sessions(settings)?;
    {
        let _no_install = lock(inventory.folder())?;
        let _no_new_lease = lock(&inventory.leases().folder)?;
        // A process that ends between these two steps has a session by then.
        roots.add_current(settings)?;
        roots.add_sessions(settings)?;

        aged::collect_leftovers(home, &mut trash);
        if let Err(error) = packages::collect(home, &roots, &mut trash) {
            trash.report.failures.push(error.to_string());
        }
        if jails::collect(&tree::resolved(&home.jails()), &roots, &mut trash) {
            aged::collect_run_data(home, &mut trash);
        }
    }
    let cutoff = aged::time_ago(older_than);
    aged::collect_runs(home, &roots, cutoff, &mut trash);
    aged::collect_git_registries(home, cutoff, &mut trash);
    let unreadable = roots
        .unreadable
        .iter()
        .map(|cause| format!("Every package version is kept, as this may need any: {cause}"));
    trash.report.notes.extend(unreadable);
    Ok(trash.empty())
}
