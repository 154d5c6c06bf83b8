//! The three questions that undo asks git. None of them runs a hook or a filter, or writes.

use std::path::Path;
use std::process::{Command, Output};

use harness_fs::Digest;

use crate::Store;

/// Prepares the user's git so that a hostile repository cannot make it run anything. Returns `None`
/// if git is not installed.
pub type GitCommand<'a> = &'a dyn Fn(&Path) -> Option<Command>;

/// Asks about one git folder. Where git cannot answer, each answer is the one that changes least.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub(super) git: GitCommand<'a>,
    pub(super) folder: &'a Path,
}

impl Query<'_> {
    pub(super) fn lacks(self, object: &str) -> bool {
        let output = self.run(&["cat-file", "-e", "--end-of-options", object], None);
        output.is_some_and(|it| it.status.code() == Some(1))
    }

    pub(super) fn is_ancestor(self, ancestor: &str, descendant: &str) -> bool {
        let output = self.run(&["merge-base", "--is-ancestor", ancestor, descendant], None);
        output.is_some_and(|it| it.status.success())
    }

    /// Returns a hash of what a kept index has staged. Even `git status` rewrites the file itself.
    pub(super) fn staged(self, store: &Store, index: Digest) -> Digest {
        let output = self.run(&["ls-files", "--stage", "-z"], Some(&store.object(index)));
        output.filter(|it| it.status.success()).map_or(index, |it| Digest::of(&it.stdout))
    }

    fn run(self, arguments: &[&str], index: Option<&Path>) -> Option<Output> {
        let mut git = (self.git)(self.folder)?;
        git.args(["--git-dir=.", "--work-tree=."]).args(arguments);
        git.envs(index.map(|index| ("GIT_INDEX_FILE", index))).output().ok()
    }
}
