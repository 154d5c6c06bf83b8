//! The dot files and dot folders in the user's home folder. They hold tokens, and scripts that the
//! user's shell runs, so a grant of the home folder, or of one above it, leaves them out.

use std::collections::{BTreeSet, VecDeque};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::hide_patterns::HidePatterns;
use super::locate::real_path;

/// How far each dot folder is searched for symlinks.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 5000;
/// The caches and toolchains, which are not searched. They are large, and their symlinks are no settings.
const NOT_SEARCHED: &str = ".cache .npm .pnpm-store .bun/install .cargo/git .cargo/registry \
    .gradle/caches .m2/repository .asdf .nvm .pyenv .rbenv .rustup .sdkman .volta .venv .virtualenvs \
    .nix-profile .local/lib .local/share/containers .local/share/mise .local/share/pnpm \
    .local/share/uv .local/share/Trash .Trash";

/// Tells which paths are dot files of the home folder. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Dotfiles {
    /// The real path of the home folder.
    home: Option<PathBuf>,
    /// The `hide` setting, which can unhide a dot file.
    hide: Arc<HidePatterns>,
    link_targets: Arc<OnceLock<BTreeSet<PathBuf>>>,
}

impl Dotfiles {
    pub(super) fn new(home: Option<&Path>, hide: Arc<HidePatterns>) -> Self {
        let home = home.and_then(|home| home.canonicalize().ok());
        Self { home, hide, link_targets: Arc::default() }
    }

    /// Returns the real path of the home folder, if that is `folder` or lies in it.
    pub fn home_within(&self, folder: &Path) -> Option<&Path> {
        self.home.as_deref().filter(|home| home.starts_with(folder))
    }

    /// Whether a grant of `folder` leaves out the real path `path`, which need not exist. A dot folder
    /// that is granted itself, or a project inside one, is open as any other folder is.
    pub fn are_left_out(&self, folder: &Path, path: &Path) -> bool {
        self.home_within(folder).is_some() && path.ancestors().any(|above| self.is_one(above))
    }

    /// Whether the real path `path` is itself a dot file or dot folder, or what one links to.
    pub fn is_one(&self, path: &Path) -> bool {
        self.is_dot_entry(path) || self.link_targets().contains(path)
    }

    /// Lists those that exist now, sorted. What a symlink leads to may lie outside every granted folder.
    pub fn list(&self) -> Vec<PathBuf> {
        let targets = self.link_targets().iter().filter(|target| target.exists()).cloned();
        let mut all: Vec<_> = self.dot_entries().chain(targets).collect();
        all.sort();
        all
    }

    fn is_dot_entry(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| {
            name.as_encoded_bytes().starts_with(b".")
                && path.parent() == self.home.as_deref()
                && self.hide.hides(std::iter::once(Path::new(name))) != Some(false)
        })
    }

    fn dot_entries(&self) -> impl Iterator<Item = PathBuf> {
        self.home.iter().flat_map(|home| entries(home)).filter(|path| self.is_dot_entry(path))
    }

    /// Returns where the symlinks among the dot files and in the dot folders lead. Many people keep the
    /// real files in a repository. It omits what lies in a dot folder or in another target.
    fn link_targets(&self) -> &BTreeSet<PathBuf> {
        self.link_targets.get_or_init(|| {
            let Some(home) = &self.home else { return BTreeSet::new() };
            let all: BTreeSet<_> = self.dot_entries().flat_map(|it| targets_in(home, it)).collect();
            let is_outermost = |target: &&PathBuf| {
                !target
                    .ancestors()
                    .skip(1)
                    .any(|above| self.is_dot_entry(above) || all.contains(above))
            };
            all.iter().filter(is_outermost).cloned().collect()
        })
    }
}

/// Returns the targets of `dot_entry` and of the symlinks in it. The upper levels are searched first.
fn targets_in(home: &Path, dot_entry: PathBuf) -> Vec<PathBuf> {
    let is_searched = |folder: &Path| {
        let name = folder.strip_prefix(home).unwrap_or(folder);
        !NOT_SEARCHED.split_whitespace().any(|skipped| name == Path::new(skipped))
    };
    let (mut targets, mut entries_left) = (Vec::new(), MAX_ENTRIES);
    let mut pending = VecDeque::from([(dot_entry, 0)]);
    while let Some((path, depth)) = pending.pop_front() {
        if path.is_symlink() {
            let target = real_path(&path);
            // A history file often leads to `/dev/null`, which every command needs.
            let is_device = target.metadata().is_ok_and(|it| it.file_type().is_char_device());
            if is_device || home.starts_with(&target) {
                continue;
            }
            targets.push(target);
        }
        if depth < MAX_DEPTH && entries_left > 0 && path.is_dir() && is_searched(&path) {
            let inside: Vec<_> = entries(&path).take(entries_left).collect();
            entries_left -= inside.len();
            pending.extend(inside.into_iter().map(|entry| (entry, depth + 1)));
        }
    }
    targets
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
