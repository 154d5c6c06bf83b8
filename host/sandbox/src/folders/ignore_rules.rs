//! The ignore rules in force at one point of a walk. The matching is ripgrep's.

use std::io::Read;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::CWD;

use super::place;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// In one folder, from the weakest to the strongest, each with the name that shows it may be there.
const SOURCES: [(&str, &str); 4] = [
    (".git", ".git/info/exclude"),
    (".gitignore", ".gitignore"),
    (".ignore", ".ignore"),
    (".rgignore", ".rgignore"),
];

#[derive(Debug, Clone, Default)]
pub struct IgnoreRules {
    /// The user's global git excludes.
    global: Option<Arc<Gitignore>>,
    /// One for each folder that has rules, outermost first.
    layers: Vec<Layer>,
}

#[derive(Debug, Clone)]
struct Layer {
    rules: Arc<Gitignore>,
    /// The rules around a repository do not reach into it.
    starts_repository: bool,
}

impl IgnoreRules {
    /// The rules of the folders above `start`, up to its repository's root or else up to `granted`.
    pub fn above(start: &Path, granted: &Path) -> Self {
        let top = start.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(granted);
        let (global, _unreadable) = GitignoreBuilder::new(top).build_global();
        let mut rules = Self { global: Some(global.into()), layers: Vec::new() };
        let above: Vec<_> =
            start.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        for path in above.into_iter().rev() {
            if let Ok(folder) = place::open_folder(CWD, path.as_os_str()) {
                rules.enter(&folder, path, |name| path.join(name).exists());
            }
        }
        rules
    }

    /// Adds a folder's own rules, given which names it has. Returns what to pass to [`Self::leave`].
    pub fn enter(&mut self, folder: impl AsFd, path: &Path, has: impl Fn(&str) -> bool) -> usize {
        let depth = self.layers.len();
        let mut builder = None;
        for (_, file) in SOURCES.iter().filter(|(marker, _)| has(marker)) {
            let builder = builder.get_or_insert_with(|| GitignoreBuilder::new(path));
            let text = read_small_file(&folder, Path::new(file)).unwrap_or_default();
            for line in text.trim_start_matches('\u{FEFF}').lines() {
                // Git, too, passes over a line that it cannot parse.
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

    /// Whether the last name of `path`, which is in the folder last entered, is ignored.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.ignored_by(&self.layers, path, is_folder)
    }

    /// Whether all that is in `folder`, the one last entered, is ignored: as by `build/`, `build/*`
    /// or a `*` inside it. Folders at or above `granted` do not count.
    pub(super) fn covers(&self, folder: &Path, granted: &Path) -> bool {
        let is_ignored = |path: &Path| {
            let outer = self.layers.partition_point(|layer| !layer.rules.path().starts_with(path));
            self.ignored_by(&self.layers[..outer], path, true)
        };
        // No rule has this name, so only a rule for everything matches it as both file and folder.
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

/// A regular file of modest size below `folder`, if there is one. No link is followed.
pub(super) fn read_small_file(folder: impl AsFd, path: &Path) -> Option<String> {
    let mut parent = folder.as_fd().try_clone_to_owned().ok()?;
    for name in path.parent()? {
        parent = place::open_folder(&parent, name).ok()?;
    }
    let mut bytes = Vec::new();
    place::open_file(&parent, path.file_name()?)
        .ok()?
        .0
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
