//! Scans the granted folders once for hidden files, sockets and repositories.

use std::collections::VecDeque;
use std::os::unix::fs::FileTypeExt;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use crate::Spec;
use crate::files::{entries, read_text};

const MAX_ENTRIES: usize = 1_000_000;
/// Each hidden file needs a mount, and bubblewrap accepts at most 9,000 arguments.
const MAX_HIDDEN: usize = 1000;
const MAX_REPOSITORIES: usize = 100;
const MAX_THREADS: usize = 8;
/// The bounds on how many folders one thread lists in a round.
const MIN_BATCH: usize = 16;
const MAX_BATCH: usize = 512;

#[derive(Debug, Default)]
pub(super) struct ScanResult {
    /// The canonical paths of hidden files and sockets, the shallowest first.
    pub(super) hidden: Vec<PathBuf>,
    /// The folders that have a `.git`.
    pub(super) repositories: Vec<PathBuf>,
    /// The git folders that are not in a `.git`.
    pub(super) bare: Vec<PathBuf>,
    pub(super) has_cargo_project: bool,
    /// Notices for the user about what the scan's limits left unguarded.
    pub(super) warnings: Vec<String>,
}

/// The result of listing one batch of folders.
#[derive(Default)]
struct Listing {
    found: ScanResult,
    folders: Vec<PathBuf>,
    entries: usize,
}

/// Walks the granted folders breadth first. No folder is skipped for its name or by ignore rules,
/// since a command can change those.
pub(super) fn scan(spec: &Spec) -> ScanResult {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let roots = spec.granted().map(|(root, _)| root).filter(|root| !is_private(spec, root));
    let mut folders: VecDeque<_> = roots.map(Path::to_owned).collect();
    let mut found = ScanResult::default();
    let mut seen = 0;
    while !folders.is_empty() {
        if seen > MAX_ENTRIES {
            found.warnings.push(format!(
                "The jail looked at the first {MAX_ENTRIES} files only, so hidden files and repositories in deeper folders are not guarded."
            ));
            break;
        }
        let round: Vec<_> = folders.drain(..folders.len().min(threads * MAX_BATCH)).collect();
        let mut batches = round.chunks(round.len().div_ceil(threads).max(MIN_BATCH));
        let listings = std::thread::scope(|scope| {
            let own = batches.next().unwrap_or_default();
            let others: Vec<_> =
                batches.map(|batch| scope.spawn(move || list(spec, batch))).collect();
            let own = list(spec, own);
            let others = others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            std::iter::once(own).chain(others).collect::<Vec<_>>()
        });
        for listing in listings {
            found.hidden.extend(listing.found.hidden);
            found.repositories.extend(listing.found.repositories);
            found.bare.extend(listing.found.bare);
            found.has_cargo_project |= listing.found.has_cargo_project;
            folders.extend(listing.folders);
            seen += listing.entries;
        }
    }
    for (paths, most, what) in [
        (&mut found.hidden, MAX_HIDDEN, "hidden files, so commands can read"),
        (&mut found.bare, MAX_REPOSITORIES, "bare repositories, so commands can add hooks to"),
        (&mut found.repositories, MAX_REPOSITORIES, "repositories, so commands can add hooks to"),
    ] {
        if let Some(first) = paths.get(most) {
            let (first, more) = (spec.display_path(first), paths.len() - most - 1);
            found
                .warnings
                .push(format!("The jail guards at most {most} {what} {first} and {more} more."));
            paths.truncate(most);
        }
    }
    found
}

fn list(spec: &Spec, folders: &[PathBuf]) -> Listing {
    let mut listing = Listing::default();
    let found = &mut listing.found;
    let has_home = spec.granted_home().is_some();
    for folder in folders {
        let mut path = folder.join("-");
        for entry in entries(folder) {
            let (Ok(kind), name) = (entry.file_type(), entry.file_name()) else { continue };
            path.set_file_name(&name);
            listing.entries += 1;
            if has_home && spec.dotfiles.is_one(&path) && !spec.covers(&path) {
                continue;
            }
            found.has_cargo_project |= name == "Cargo.toml";
            if name == ".git" {
                found.repositories.push(folder.clone());
            } else if name == "HEAD"
                && (spec.is_granted(folder) || !folder.iter().any(|name| name == ".git"))
                && ["objects", "refs"].iter().all(|part| folder.join(part).is_dir())
            {
                found.bare.push(folder.clone());
            }
            if kind.is_socket() || (spec.hides)(&path) && may_hold_secrets(&path) {
                found.hidden.extend(path.canonicalize());
            } else if kind.is_dir() && !is_private(spec, &path) && !spec.is_granted(&path) {
                listing.folders.push(path.clone());
            }
        }
    }
    listing
}

fn is_private(spec: &Spec, path: &Path) -> bool {
    spec.private.iter().any(|private| path.starts_with(private))
}

/// Returns false for two things that only look like secrets, and that programs need: a venv named
/// `.env`, and a `.pem` file with only certificates, such as pip's.
pub(super) fn may_hold_secrets(path: &Path) -> bool {
    let is_certificates = path.extension().is_some_and(|extension| extension == "pem")
        && path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20)
        && read_text(path).is_some_and(|text| {
            text.contains("-----BEGIN CERTIFICATE-----") && !text.contains("PRIVATE KEY")
        });
    let is_venv = path.join("pyvenv.cfg").is_file() && !path.is_symlink();
    !is_certificates && !is_venv
}
