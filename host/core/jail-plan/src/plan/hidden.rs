//! Masks hidden files, such as `.env`. A file that git tracks stays readable, or git would commit
//! the mask in its place.
//!
//! A command can make git track any name, though. So the jail remembers which files it has masked,
//! and unmasks one only when git already holds exactly the same content. The user can also reveal
//! a file, which is then read-only.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use harness_fs::AtomicFile;

use super::git::repository_of;
use super::{Host, Plan};
use crate::access::Permission;
use crate::files::{FileId, entries, read_text};
use crate::{RevealedFile, Spec, join_truncated};

const MAX_LISTED: usize = 5;

/// Tracked files, each with its repository and the id of the content that git holds.
type Tracked<'a> = BTreeMap<PathBuf, (&'a Path, Vec<u8>)>;

/// What became of the hidden files in the granted folders, by their canonical paths.
#[derive(Debug, Default)]
pub struct HiddenFiles {
    /// Those that commands cannot read.
    pub masked: Vec<PathBuf>,
    /// Those that commands can read because git tracks them.
    pub tracked: BTreeSet<PathBuf>,
}

/// Masks the paths of `hidden` that are inside granted folders, and shows the revealed files.
/// Returns the paths that git in the jail should ignore, so that it commits no mask and no secret.
pub(super) fn mask(
    plan: &mut Plan,
    spec: &Spec,
    host: &Host,
    repositories: &[PathBuf],
    hidden: &[PathBuf],
) -> io::Result<Vec<PathBuf>> {
    mask_untracked(plan, spec, host, repositories, hidden)?;
    let mut ignored = plan.hidden.masked.clone();
    for file in &spec.revealed {
        reveal(plan, spec, file);
        ignored.push(file.real.clone());
    }
    Ok(ignored)
}

fn reveal(plan: &mut Plan, spec: &Spec, RevealedFile { path, real }: &RevealedFile) {
    plan.hidden.masked.retain(|masked| masked != real);
    plan.hidden.tracked.remove(real);
    if !real.is_file() || !real.canonicalize().is_ok_and(|now| now == *real) {
        let name = spec.display_path(path);
        return plan
            .notices
            .push(format!("{name} is not revealed, as it is no longer a plain file."));
    }
    if plan.kind.guards_files() || plan.view.permission(real) == Permission::None {
        plan.view.reveal(real);
    }
    if !spec.covers(path) {
        plan.view.keep_symlinks_to(path);
    }
}

/// Whether the jail can keep commands from reading `path`. Landlock can only where they cannot
/// write, and does so in the enclosing repository, which the user never chose to grant.
fn can_mask(plan: &Plan, spec: &Spec, path: &Path) -> bool {
    let mut holders = spec.granted().filter(|(folder, _)| path.starts_with(folder));
    plan.kind.guards_files()
        || plan.view.permission(path) == Permission::Read
            && holders.all(|(folder, _)| Some(folder) == spec.repository.as_deref())
}

fn mask_untracked(
    plan: &mut Plan,
    spec: &Spec,
    host: &Host,
    repositories: &[PathBuf],
    hidden: &[PathBuf],
) -> io::Result<()> {
    let is_granted = |path: &&PathBuf| {
        spec.granted().any(|(folder, _)| path.starts_with(folder) && *path != folder)
    };
    let hidden: Vec<_> = hidden.iter().filter(is_granted).collect();
    if hidden.is_empty() {
        return Ok(());
    }
    let record = plan.folders.persistent.join("masked");
    let before = read_text(&record).unwrap_or_default();
    let mut remembered: BTreeSet<u64> = before.lines().flat_map(str::parse).collect();
    let tracked = tracked(plan, host, repositories, &hidden);

    let mut readable = Vec::new();
    let mut pending: Vec<_> = hidden.into_iter().map(|path| (path.clone(), false)).collect();
    while let Some((path, in_remembered)) = pending.pop() {
        let Some(FileId { inode, .. }) = FileId::at(&path).filter(|_| !path.is_symlink()) else {
            continue;
        };
        let was_masked = in_remembered || remembered.contains(&inode);
        match tracked.range(path.clone()..).next().filter(|(file, _)| file.starts_with(&path)) {
            Some(_) if path.is_dir() => {
                pending.extend(entries(&path).map(|entry| (entry.path(), was_masked)));
            }
            Some((file, (repository, id)))
                if *file == path && (!was_masked || has_content(host, repository, &path, id)) =>
            {
                remembered.remove(&inode);
                readable.extend(can_mask(plan, spec, &path).then(|| spec.display_path(&path)));
                plan.hidden.tracked.insert(path);
            }
            _ => {
                remembered.insert(inode);
                if can_mask(plan, spec, &path) {
                    plan.view.limit(&path, Permission::None);
                    plan.hidden.masked.push(path);
                }
            }
        }
    }

    let after: String = remembered.iter().map(|inode| format!("{inode}\n")).collect();
    if after != before {
        AtomicFile::new(&record).write(after.as_bytes())?;
    }
    if !readable.is_empty() {
        readable.sort();
        let names = join_truncated(readable, MAX_LISTED);
        plan.notices
            .push(format!("Commands can read these hidden files, as git tracks them: {names}."));
    }
    Ok(())
}

fn tracked<'a>(
    plan: &mut Plan,
    host: &Host,
    repositories: &'a [PathBuf],
    hidden: &[&PathBuf],
) -> Tracked<'a> {
    let mut by_repository = BTreeMap::<&Path, Vec<&OsStr>>::new();
    for path in hidden {
        if let Some(root) = repository_of(repositories, path) {
            by_repository.entry(root).or_default().push(path.as_os_str());
        }
    }
    let mut tracked = Tracked::new();
    for (root, paths) in by_repository {
        let arguments = [
            &["--literal-pathspecs", "ls-files", "-z", "--stage", "--"].map(OsStr::new)[..],
            &paths,
        ]
        .concat();
        let listed = host.git(root, &arguments).unwrap_or_else(|| {
            plan.notices.push(format!(
                "Git could not say which hidden files it tracks in {}, so all are masked. Do not commit one from the jail.",
                root.display()
            ));
            Vec::new()
        });
        // "MODE ID STAGE\tPATH"
        for line in listed.split(|byte| *byte == 0) {
            let mut fields = line.splitn(2, |byte| *byte == b'\t');
            let id = fields.next().and_then(|about| about.split(|byte| *byte == b' ').nth(1));
            if let (Some(id), Some(path)) = (id, fields.next()) {
                tracked.insert(root.join(OsStr::from_bytes(path)), (root, id.to_vec()));
            }
        }
    }
    tracked
}

fn has_content(host: &Host, repository: &Path, path: &Path, id: &[u8]) -> bool {
    let arguments = ["hash-object".as_ref(), "--no-filters".as_ref(), path.as_os_str()];
    path.is_file() && host.git(repository, &arguments).is_some_and(|own| own.trim_ascii() == id)
}
