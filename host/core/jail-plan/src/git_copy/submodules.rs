//! Checks the git folder of a submodule that a command has cloned. It did not exist when the jail
//! started, so it is not guarded, and the user's `git status` reads its config.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::GitReview;
use super::change::{Entries, GitConfigChange, split_key};
use super::editor::Editor;
use super::folder::read_regular;
use super::harmless::Harmless;
use crate::Spec;
use crate::files::{GIT_CODE_PATHS, entries};

/// A submodule's name may have slashes, and it may have submodules of its own.
const MAX_DEPTH: usize = 16;

/// The git folders beneath one `modules` folder.
#[derive(Debug, Clone)]
pub(super) struct Submodules {
    modules: PathBuf,
    known: BTreeSet<PathBuf>,
}

impl Submodules {
    pub(super) fn new(modules: PathBuf) -> Self {
        Self { known: git_folders(&modules, MAX_DEPTH).into_iter().collect(), modules }
    }

    /// Adds each new git folder to `review`, with a note if it holds more than a clone would.
    pub(super) fn review(&mut self, spec: &Spec, review: &mut GitReview) {
        if !self.modules.is_dir() || !self.modules.canonicalize().is_ok_and(|it| it == self.modules)
        {
            return;
        }
        for folder in git_folders(&self.modules, MAX_DEPTH) {
            if !self.known.insert(folder.clone())
                || review.unguarded.contains(&folder.join("config"))
            {
                continue;
            } else if !is_plain_clone(spec, &folder).unwrap_or(false) {
                review.notes.push(format!(
                    "A command made {}, with settings or hooks that decide what git runs outside the jail. They should be checked.",
                    spec.display_path(&folder)
                ));
            }
            review.unguarded.extend(GIT_CODE_PATHS.map(|name| folder.join(name)));
        }
    }
}

fn git_folders(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let inner =
        entries(folder).filter(|it| depth > 0 && it.file_type().is_ok_and(|it| it.is_dir()));
    let found = inner.map(|entry| entry.path()).flat_map(|inner| {
        if inner.join("HEAD").is_file() {
            [git_folders(&inner.join("modules"), depth - 1), vec![inner]].concat()
        } else {
            git_folders(&inner, depth - 1)
        }
    });
    found.collect()
}

fn is_plain_clone(spec: &Spec, folder: &Path) -> io::Result<bool> {
    let scratch = tempfile::tempdir_in(&spec.storage)?;
    let editor = Editor::new(spec, scratch.path().join("config"));
    let config = editor.parse(&read_regular(&folder.join("config"))?)?;
    let harmless = Harmless::new(&config, &config);
    let is_usual = |change: &GitConfigChange| {
        let is_granted =
            |tree: &String| folder.join(tree).canonicalize().is_ok_and(|it| spec.covers(&it));
        harmless.includes(change)
            || (change.key == "core.worktree" && change.values.iter().all(is_granted))
            || matches!(
                split_key(&change.key),
                ("core", None, "repositoryformatversion" | "bare" | "logallrefupdates")
                    | ("remote", Some(_), "url")
                    | ("submodule", _, "url" | "active")
            )
    };
    let mut hooks = entries(&folder.join("hooks")).map(|hook| hook.path());
    Ok(GitConfigChange::between(folder, &Entries::new(), &config).iter().all(is_usual)
        && hooks.all(|hook| hook.extension().is_some_and(|extension| extension == "sample"))
        && !folder.join("commondir").exists())
}
