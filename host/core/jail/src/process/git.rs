//! Reviews what a session's commands did to the jail's copies of git's settings and hooks.

use harness_base::lock;
use harness_jail_plan::{GitConfigChange, GitReview};

use super::Processes;

impl Processes {
    /// Copies each git setting that is harmless, or that `is_allowed` accepts, from the jail to the
    /// real config, and reports the rest. This blocks, but only briefly if nothing has changed.
    pub fn review_git(&self, is_allowed: &dyn Fn(&GitConfigChange) -> bool) -> GitReview {
        lock(&self.jails).review_git(is_allowed)
    }
}
