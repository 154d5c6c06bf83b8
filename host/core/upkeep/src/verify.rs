//! Checks the files outside the packages' stores that have a hash: compiled code, undo's copies of
//! files, and sessions' logs with their large strings.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::HomePaths;
use harness_fs::{Digest, Hasher};
use harness_manager::Verdict;
use harness_sandbox::CacheFile;
use harness_session::StoredSession;
use rayon::prelude::*;
use serde::de::IgnoredAny;

use crate::packages::packages_in;
use crate::tree;

/// Undo's name for a copy starts so if it never read the file, as with large files and git's objects.
/// Such a name is no hash of the content.
const UNHASHED_PREFIX: &str = "00000000000000";

/// Returns a verdict for each damaged file.
pub fn damaged_files(home: &HomePaths) -> Result<Vec<Verdict>> {
    let compiled = tree::entries(&tree::resolved(&home.compiled()));
    let mut damaged: Vec<_> =
        compiled.par_iter().filter_map(|it| check_compiled(it, home)).collect();

    let groups = tree::entries(&tree::resolved(&home.snapshots()).join("objects"));
    damaged.par_extend(groups.par_iter().flat_map_iter(|group| {
        tree::entries(group).into_iter().filter_map(move |path| {
            let name = format!("{}{}", tree::name_of(group), tree::name_of(&path));
            let fix = "Undo cannot restore that version of a file. Delete it, so that the next snapshot can store it anew.";
            (!name.starts_with(UNHASHED_PREFIX)).then(|| check_hash("snapshot", &path, &name, fix))?
        })
    }));

    let sessions = StoredSession::all(&home.sessions())?;
    damaged.par_extend(sessions.par_iter().flat_map_iter(|session| {
        let id = &session.id;
        let fix = format!("The session cannot be resumed. Restore the file from a backup, or run `harness sessions prune {id}`.");
        let blobs = tree::entries(&session.folder.join("blobs"));
        let check_blob = |path: &PathBuf| check_hash("session", path, tree::name_of(path), &fix);
        let damaged: Vec<_> = blobs.iter().filter_map(check_blob).collect();
        if damaged.is_empty() { Vec::from_iter(check_log(session, &fix)) } else { damaged }
    }));
    Ok(damaged)
}

/// Reads every line of a log, and so every blob that it names.
fn check_log(session: &StoredSession, fix: &str) -> Option<Verdict> {
    let lines = session.lines::<IgnoredAny>(&[]);
    let error = lines.and_then(|mut lines| lines.try_for_each(|line| line.map(drop))).err()?;
    let problem = format!("{}\n{fix}", Error::from(error).message());
    // Another process may have pruned it meanwhile.
    session
        .folder
        .exists()
        .then(|| Verdict::of_file("session", &session.folder, None, Some(problem)))
}

fn check_compiled(path: &Path, home: &HomePaths) -> Option<Verdict> {
    let file = CacheFile::at(path).filter(|file| !file.is_intact(path) && path.exists())?;
    let problem = format!(
        "{}: its checksum is wrong\nIt is never run. Delete it, and it is compiled again when it is needed.",
        path.display()
    );
    let mut verdict = Verdict::of_file("compiled_code", path, None, Some(problem));
    let inventory = home.inventory();
    let mut packages = packages_in(inventory.store());
    if let Some(package) = packages.find(|it| file == CacheFile::Code(it.contents.component_sha256))
    {
        verdict.name = package.manifest.package.name.to_string();
        verdict.version = package.manifest.package.version.to_string();
    }
    Some(verdict)
}

/// Checks a file against the sha256 that it is named by. Other names are those of temporary files.
fn check_hash(kind: &'static str, path: &Path, name: &str, fix: &str) -> Option<Verdict> {
    let expected: Digest = name.parse().ok()?;
    let mut hasher = Hasher::default();
    let cause = match File::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
        Err(error) => error.to_string(),
        Ok(_) => format!(
            "it was changed: its sha256 is {}",
            Some(hasher.finish()).filter(|it| *it != expected)?
        ),
    };
    let problem = format!("{}: {cause}\n{fix}", path.display());
    Some(Verdict::of_file(kind, path, Some(expected), Some(problem)))
}
