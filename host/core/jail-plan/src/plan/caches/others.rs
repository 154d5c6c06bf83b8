//! Finds the caches of other tools in `~/.cache`. Applications keep mail, pages and logins there
//! too, so a folder is left out if anything suggests that it is private.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::table::CACHES;
use crate::Spec;
use crate::files::entries;
use crate::package_managers::is_secret_name;

/// Each cache costs a mount when a jail starts, so only the most recently changed are shared.
const MAX_CACHES: usize = 16;
/// How many entries of a cache are searched for credentials, the shallowest first.
const SEARCHED_ENTRIES: usize = 200;
/// Parts of the names of browsers, mail and chat programs, password managers, cloud clients,
/// editors, agents, shells and the desktop.
const PRIVATE: &str = "mozilla firefox chrom brave vivaldi opera edge epiphany librewolf webkit \
    thunderbird evolution geary mutt mail slack discord signal telegram zoom teams \
    keepass bitwarden 1password keyring vault pass secret credential token auth ssh gpg gnupg \
    aws azure google gcloud kube helm rclone restic borg dropbox docker containers \
    jetbrains vim emacs sublime claude codex copilot cursor gemini harness \
    zsh bash fish history session clip thumbnails tracker gnome kde plasma xfce \
    mesa nvidia fontconfig gstreamer ibus flatpak";

/// Returns the folders in `root`, the user's cache folder, that commands may read.
pub(super) fn find(root: &Path, spec: &Spec) -> Vec<PathBuf> {
    let mut found: Vec<_> = entries(root)
        .filter(|entry| entry.file_name().to_str().is_some_and(is_other_tools))
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        // An application marks its folder as private by letting nobody else read it.
        .filter(|(folder, _)| folder.is_dir() && folder.mode() & 0o044 != 0)
        .map(|(folder, path)| (Reverse(folder.mtime()), path))
        .collect();
    found.sort();
    let folders = found.into_iter().map(|(_, path)| path);
    folders.filter(|folder| !holds_credential(folder, spec)).take(MAX_CACHES).collect()
}

fn is_other_tools(name: &str) -> bool {
    let (usual, lower) = (Path::new(".cache").join(name), name.to_lowercase());
    !CACHES.iter().any(|cache| Path::new(cache.path).starts_with(&usual))
        && !PRIVATE.split_whitespace().any(|part| lower.contains(part))
        && !name.starts_with('.')
        && name != "gh"
}

fn holds_credential(cache: &Path, spec: &Spec) -> bool {
    let mut pending = VecDeque::from([cache.to_owned()]);
    let mut left = SEARCHED_ENTRIES;
    while let Some(folder) = pending.pop_front().filter(|_| left > 0) {
        for entry in entries(&folder).take(left) {
            left -= 1;
            let name = entry.file_name().to_string_lossy().into_owned();
            let data = [".json", ".toml", ".txt", ".yml", ".yaml"].into_iter();
            let stem = data.filter_map(|extension| name.strip_suffix(extension)).next();
            // `hides` applies only in a granted folder, so test the name as if it were there.
            if is_secret_name(stem.unwrap_or(&name)) || (spec.hides)(&spec.project.join(&name)) {
                return true;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push_back(entry.path());
            }
        }
    }
    false
}
