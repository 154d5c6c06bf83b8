//! Permission requests on the command line.

use std::io::{self, IsTerminal, Write};

use harness::{PermissionRequest, Permissions};

use crate::terminal::{self, BOLD};

/// Always shows what is asked. The answer is `--yes`, or else the user's if there is a terminal.
pub struct Consent {
    pub yes: bool,
}

impl Consent {
    pub fn can_ask() -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }
}

#[async_trait::async_trait]
impl Permissions for Consent {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        terminal::say(&[(BOLD, &request.question)]);
        for detail in &request.details {
            terminal::note(&format!("  - {}", detail.replace('\n', "\n      ")));
        }
        if self.yes || !Self::can_ask() {
            return self.yes;
        }
        let _ = write!(io::stderr(), "[y/N] ");
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
        matches!(answer, Ok(Some(Ok(answer))) if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}
