//! Permission requests on the command line.

use harness::{PermissionRequest, Permissions};

use crate::questions;
use crate::terminal::{self, BOLD};

/// Always shows what is asked. The answer is `--yes`, or else the user's if there is a terminal.
pub struct Consent {
    pub yes: bool,
}

#[async_trait::async_trait]
impl Permissions for Consent {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        terminal::say(&[(BOLD, &request.question)]);
        for detail in &request.details {
            terminal::note(&format!("  - {}", detail.replace('\n', "\n      ")));
        }
        if self.yes || !questions::is_terminal() {
            return self.yes;
        }
        questions::typed_line("[y/N] ").await.is_ok_and(questions::is_yes)
    }
}
