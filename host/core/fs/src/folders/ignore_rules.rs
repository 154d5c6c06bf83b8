//! Tracks the ignore rules that apply at each point of a walk. Matching uses ripgrep's `ignore`
//! crate.
//!
//! An ignore file that is too large to compile is refused. Everything that it applies to then counts
//! as ignored, so that no ignored file is taken for a source file, and [`IgnoreRules::refusal`] says why.

use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use rustix::fs::CWD;

use super::guarded_path;
use super::pattern_budget::PatternBudget;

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
    global: Option<Layer>,
    /// One layer for each folder that has rules, outermost first.
    layers: Vec<Layer>,
}

#[derive(Debug, Clone)]
struct Layer {
    rules: Arc<Gitignore>,
    /// Whether the folder is a repository's root. Rules from outer folders do not apply inside it.
    starts_repository: bool,
    /// What these rules and the outer ones have used of the limits.
    spent: PatternBudget,
    /// Why the rules are missing, if an ignore file was refused.
    refusal: Option<Arc<str>>,
}

impl Layer {
    /// Compiles the rules of `folder` from each file's path and text.
    fn new(folder: &Path, files: &[(PathBuf, String)], mut spent: PatternBudget) -> Self {
        let compiled = check_limits(files, &mut spent).and_then(|()| {
            let mut builder = GitignoreBuilder::new(folder);
            for line in files.iter().flat_map(|(_, text)| lines(text)) {
                // Skip a line that does not parse, as git does.
                let _ = builder.add_line(None, line);
            }
            let too_complex =
                |_| format!("the ignore rules of {} are too complex to compile", folder.display());
            builder.build().map_err(too_complex)
        });
        let refusal = compiled.as_ref().err().map(|cause| cause.as_str().into());
        let rules = compiled.unwrap_or_else(|_| Gitignore::empty()).into();
        Self { rules, starts_repository: false, spent, refusal }
    }
}

impl IgnoreRules {
    /// Loads the rules of the folders above `start`, up to its repository's root, or up to
    /// `granted` if it is not in a repository.
    pub fn above(start: &Path, granted: &Path) -> Self {
        let top = start.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(granted);
        let global = read_global().map(|file| Layer::new(top, &[file], PatternBudget::default()));
        let mut rules = Self { global, layers: Vec::new() };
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
        let files = read_sources(folder, path, &has);
        if !files.is_empty() || has(".git") {
            let outer = self.layers.last().or(self.global.as_ref());
            let spent = outer.map(|layer| layer.spent).unwrap_or_default();
            let mut layer = Layer::new(path, &files, spent);
            layer.starts_repository = has(".git");
            layer.refusal = outer.and_then(|outer| outer.refusal.clone()).or(layer.refusal);
            self.layers.push(layer);
        }
        depth
    }

    /// Says why an ignore file that applies to the folder entered last was refused, if one was.
    pub fn refusal(&self) -> Option<&str> {
        self.layers.last().or(self.global.as_ref())?.refusal.as_deref()
    }

    /// Says why the ignore files of `folder` itself would be refused, without compiling them.
    pub fn refusal_in(folder: &Path) -> Option<String> {
        let opened = guarded_path::open_folder(CWD, folder.as_os_str()).ok()?;
        let files = read_sources(opened, folder, |name| folder.join(name).exists());
        check_limits(&files, &mut PatternBudget::default()).err()
    }

    pub fn leave(&mut self, depth: usize) {
        self.layers.truncate(depth);
    }

    /// Returns whether the last component of `path` is ignored. `path` must be in the folder that
    /// was entered last.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.refusal().is_some() || self.ignored_by(&self.layers, path, is_folder)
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
        let nearest_first = layers[outermost..].iter().rev().chain(&self.global);
        nearest_first
            .map(|layer| layer.rules.matched(path, is_folder))
            .find(|found| !found.is_none())
            .is_some_and(|found| found.is_ignore())
    }
}

fn check_limits(files: &[(PathBuf, String)], spent: &mut PatternBudget) -> Result<(), String> {
    files.iter().try_for_each(|(path, text)| {
        let path = path.display();
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(format!("{path} is larger than {} MiB", MAX_FILE_BYTES >> 20));
        }
        let has_others = *spent != PatternBudget::default();
        let others = if has_others { ", with the other ignore files that apply there" } else { "" };
        spent.spend(lines(text)).map_err(|excess| format!("{path} has {excess}{others}"))
    })
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{FEFF}').lines()
}

fn read_sources(
    folder: impl AsFd,
    path: &Path,
    has: impl Fn(&str) -> bool,
) -> Vec<(PathBuf, String)> {
    let files = SOURCES.iter().filter(|(marker, _)| has(marker)).map(|(_, file)| Path::new(file));
    files.filter_map(|file| Some((path.join(file), read_small_file(&folder, file)?))).collect()
}

fn read_global() -> Option<(PathBuf, String)> {
    let path = gitconfig_excludes_path()?.canonicalize().ok()?;
    let text = read_start(CWD, path.as_os_str())?;
    Some((path, text))
}

/// Reads a regular file below `folder`, without following symlinks. Returns `None` if it cannot be read.
pub(super) fn read_small_file(folder: impl AsFd, path: &Path) -> Option<String> {
    let mut parent = folder.as_fd().try_clone_to_owned().ok()?;
    for name in path.parent()? {
        parent = guarded_path::open_folder(&parent, name).ok()?;
    }
    read_start(parent, path.file_name()?)
}

/// Reads up to one byte more than `MAX_FILE_BYTES`, which shows that a file is too large.
fn read_start(folder: impl AsFd, name: &OsStr) -> Option<String> {
    let (file, _) = guarded_path::open_file(folder, name).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
