//! Tracks the ignore rules that apply at each point of a walk. Matching uses ripgrep's `ignore`
//! crate.

use std::io::Read;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::CWD;

use super::guarded_path;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The ignore files of one folder, from the lowest precedence to the highest. Each pair is the
/// entry to look for in the folder, and the file to read if that entry exists.
const SOURCES: [(&str, &str); 4] = [
    (".git", ".git/info/exclude"),
    (".gitignore", ".gitignore"),
    (".ignore", ".ignore"),
    (".rgignore", ".rgignore"),
];

/// A stack of ignore rules, which grows and shrinks as a walk enters and leaves folders.
#[derive(Debug, Clone, Default)]
pub struct IgnoreRules {
    /// The user's global git excludes.
    global: Option<Arc<Gitignore>>,
    /// One layer for each folder that has rules, outermost first.
    layers: Vec<Layer>,
}

#[derive(Debug, Clone)]
struct Layer {
    rules: Arc<Gitignore>,
    /// Whether the folder is a repository's root. Rules from outer folders do not apply inside it.
    starts_repository: bool,
}

impl IgnoreRules {
    /// Loads the rules of the folders above `start`, up to its repository's root, or up to
    /// `granted` if it is not in a repository.
    pub fn above(start: &Path, granted: &Path) -> Self {
        let top = start.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(granted);
        let (global, _unreadable) = GitignoreBuilder::new(top).build_global();
        let mut rules = Self { global: Some(global.into()), layers: Vec::new() };
        let above: Vec<_> =
            start.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        for path in above.into_iter().rev() {
            if let Ok(folder) = guarded_path::open_folder(CWD, path.as_os_str()) {
                rules.enter(&folder, path, |name| path.join(name).exists());
            }
        }
        rules
    }

    /// Adds a folder's own rules. `has` tells whether the folder has an entry with a given name.
    /// Returns the value to pass to [`Self::leave`].
    pub fn enter(&mut self, folder: impl AsFd, path: &Path, has: impl Fn(&str) -> bool) -> usize {
        let depth = self.layers.len();
        let mut builder = None;
        for (_, file) in SOURCES.iter().filter(|(marker, _)| has(marker)) {
            let builder = builder.get_or_insert_with(|| GitignoreBuilder::new(path));
            let text = read_small_file(&folder, Path::new(file)).unwrap_or_default();
            for line in text.trim_start_matches('\u{FEFF}').lines() {
                // Skip a line that does not parse, as git does.
                let _ = builder.add_line(None, line);
            }
        }
        if let Some(Ok(rules)) = builder.map(|builder| builder.build()) {
            self.layers.push(Layer { rules: rules.into(), starts_repository: has(".git") });
        }
        depth
    }

    pub fn leave(&mut self, depth: usize) {
        self.layers.truncate(depth);
    }

    /// Returns whether the last component of `path` is ignored. `path` must be in the folder that
    /// was entered last.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.ignored_by(&self.layers, path, is_folder)
    }

    /// Returns whether everything in `folder` is ignored, as by `build/`, `build/*` or a `*` inside
    /// it. `folder` must be the one that was entered last. Folders at or above `granted` do not
    /// count.
    pub fn covers(&self, folder: &Path, granted: &Path) -> bool {
        let is_ignored = |path: &Path| {
            let outer = self.layers.partition_point(|layer| !layer.rules.path().starts_with(path));
            self.ignored_by(&self.layers[..outer], path, true)
        };
        // No rule mentions this name, so only a catch-all rule matches it as both file and folder.
        let anything = folder.join("\u{1}");
        let ignores_all = self.ignores(&anything, false) && self.ignores(&anything, true);
        folder != granted
            && (ignores_all
                || folder.ancestors().take_while(|path| *path != granted).any(is_ignored))
    }

    fn ignored_by(&self, layers: &[Layer], path: &Path, is_folder: bool) -> bool {
        let outermost = layers.iter().rposition(|layer| layer.starts_repository).unwrap_or(0);
        let nearest_first =
            layers[outermost..].iter().rev().map(|layer| &layer.rules).chain(&self.global);
        nearest_first
            .map(|rules| rules.matched(path, is_folder))
            .find(|found| !found.is_none())
            .is_some_and(|found| found.is_ignore())
    }
}

/// Reads up to `MAX_FILE_BYTES` of a regular file below `folder`, without following symlinks.
/// Returns `None` if it cannot be read.
pub(super) fn read_small_file(folder: impl AsFd, path: &Path) -> Option<String> {
    let mut parent = folder.as_fd().try_clone_to_owned().ok()?;
    for name in path.parent()? {
        parent = guarded_path::open_folder(&parent, name).ok()?;
    }
    let mut bytes = Vec::new();
    guarded_path::open_file(&parent, path.file_name()?)
        .ok()?
        .0
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
