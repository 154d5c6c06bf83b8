//! Decides which names are hidden (tools cannot read or change them) and which are protected (tools
//! cannot change them). Matching ignores case, as some file systems do.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Folders;
use super::locate::real_path;

/// The file that holds a project's settings and pins.
pub const PROJECT_FILE: &str = "harness.toml";
/// The file that lists the exact packages that a project's pins resolved to.
pub const LOCK_FILE: &str = "harness.lock";

const HIDDEN_NAMES: [&str; 11] = [
    ".aws",
    ".envrc",
    ".git-credentials",
    ".gnupg",
    ".netrc",
    "_netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".env",
];
const HIDDEN_SUFFIXES: [&str; 8] =
    [".env", ".jks", ".key", ".keystore", ".p12", ".pem", ".pfx", ".ppk"];
const ENV_PREFIXES: [&str; 3] = [".env.", ".env-", ".env_"];
const KEY_PREFIXES: [&str; 4] = ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
const NOT_KEY_SUFFIXES: [&str; 8] = [".pub", ".c", ".go", ".js", ".md", ".py", ".rs", ".ts"];
const SAMPLE_SUFFIXES: [&str; 4] = ["example", "sample", "template", "dist"];
const PROTECTED_NAMES: [&str; 3] = [".git", PROJECT_FILE, LOCK_FILE];

fn is_hidden_name(name: &OsStr) -> bool {
    let name = name.as_bytes();
    let is = |part: Option<&[u8]>, word: &str| {
        part.is_some_and(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    };
    let starts = |prefix: &&str| is(name.get(..prefix.len()), prefix);
    let ends = |suffix: &&str| {
        is(name.len().checked_sub(suffix.len()).map(|start| &name[start..]), suffix)
    };

    HIDDEN_NAMES.iter().any(|hidden| is(Some(name), hidden))
        || HIDDEN_SUFFIXES.iter().any(ends)
        || (ENV_PREFIXES.iter().any(starts) && !SAMPLE_SUFFIXES.iter().any(ends))
        || (KEY_PREFIXES.iter().any(starts) && !NOT_KEY_SUFFIXES.iter().any(ends))
}

/// Returns whether tools are forbidden to change a file or folder with this name.
pub fn is_protected_name(name: &OsStr) -> bool {
    PROTECTED_NAMES.iter().any(|protected| name.eq_ignore_ascii_case(protected))
}

impl Folders {
    /// Returns whether the last component of the real path `path` is hidden. Its parents are not
    /// checked.
    pub fn hides(&self, path: &Path) -> bool {
        self.hides_by_name(path)
            || self.granted_home().is_some() && self.dotfiles.is_one(path) && self.leaves_out(path)
    }

    /// Returns whether the real path `path` is among the dot files of a granted home folder, and no
    /// narrower grant opens it.
    pub fn leaves_out(&self, path: &Path) -> bool {
        self.granted_home().is_some()
            && self.folder_of(path).is_some_and(|it| self.dotfiles.are_left_out(&it.path, path))
    }

    /// Like [`Self::hides`], but without the home folder's dot files.
    pub fn hides_by_name(&self, path: &Path) -> bool {
        let by_name = path.file_name().is_some_and(is_hidden_name)
            || self.hidden_targets().iter().any(|target| target == path);
        if !by_name && self.hide.is_empty() {
            return false;
        }
        self.names_of(path).next().is_some() && self.hide_setting_says(path).unwrap_or(by_name)
    }

    /// Returns whether the `hide` setting hides or unhides `path`, or `None` if it does neither.
    pub(super) fn hide_setting_says(&self, path: &Path) -> Option<bool> {
        self.hide.hides(self.names_of(path))
    }

    /// Returns `path` relative to each folder in which the rules apply to it. It must lie strictly
    /// inside, since the user chose to grant a folder whatever its name or its parents' names.
    fn names_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        let granted = self.granted().map(|folder| folder.path.as_path());
        let folders = granted.chain(self.folders_up_to_repository());
        folders.filter_map(|folder| path.strip_prefix(folder).ok()).filter(|inside| *inside != "")
    }

    /// Returns the targets of the symlinks with hidden names at the top of the project and of its
    /// repository.
    fn hidden_targets(&self) -> &[PathBuf] {
        self.hidden_targets.get_or_init(|| {
            let tops = std::iter::once(self.project()).chain(self.repository());
            let entries = tops.flat_map(|top| top.read_dir().into_iter().flatten().flatten());
            let links = entries.filter(|entry| {
                entry.file_type().is_ok_and(|kind| kind.is_symlink())
                    && is_hidden_name(&entry.file_name())
                    && self.hide_setting_says(&entry.path()) != Some(false)
            });
            links.map(|link| real_path(&link.path())).collect()
        })
    }

    /// Returns whether the real path `path` is one of the folders of the harness's own state.
    pub fn is_private_root(&self, path: &Path) -> bool {
        self.private.iter().any(|private| private.as_os_str() == path.as_os_str())
    }

    /// Returns the real paths behind the protected names in each granted folder. They differ where
    /// such a name is a symlink, or where `.git` is a file that points to the real git folder.
    pub(super) fn protected_aliases(&self) -> Vec<PathBuf> {
        let mut aliases = Vec::new();
        for folder in self.granted() {
            aliases.extend(PROTECTED_NAMES.map(|name| real_path(&folder.path.join(name))));
            let pointer =
                super::ignore_rules::read_small_file(&folder.descriptor, Path::new(".git"));
            let git_folder = pointer.as_deref().and_then(|text| text.strip_prefix("gitdir:"));
            if let Some(git_folder) =
                git_folder.map(|path| real_path(&folder.path.join(path.trim())))
            {
                // A linked worktree's folder is `worktrees/NAME`, inside the one with the hooks.
                let shared = git_folder
                    .parent()
                    .filter(|parent| parent.ends_with("worktrees"))
                    .and_then(Path::parent);
                aliases.push(shared.unwrap_or(&git_folder).to_owned());
            }
        }
        aliases
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_their_lookalikes_are_not() {
        for name in [
            ".env",
            ".ENV",
            ".env.local",
            ".env-prod",
            "prod.env",
            "id_rsa",
            "id_ed25519_work",
            "tls.key",
            ".netrc",
        ] {
            assert!(is_hidden_name(name.as_ref()), "{name}");
        }
        for name in [
            ".env.example",
            ".env.local.sample",
            "env",
            ".environment",
            "id_rsa.pub",
            "id_rsa_parser.py",
            "key.rs",
            "monkey",
            ".github",
        ] {
            assert!(!is_hidden_name(name.as_ref()), "{name}");
        }
    }
}
