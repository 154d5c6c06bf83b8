//! Permission requests on the command line.

use harness::{Options, Packages, PermissionRequest, Permissions, Result, Settings};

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

/// In a terminal, offers to trust the project first. After a no, the command goes on without.
pub async fn load_after_asking(options: Options) -> Result<Settings> {
    let settings = Settings::load(options.clone())?;
    if !questions::is_terminal() {
        return Ok(settings);
    }
    match Packages::new(&settings, |_| {}).trust(&Consent { yes: false }).await {
        Ok(trusted) if !trusted.is_empty() => Settings::load(options),
        _ => Ok(settings),
    }
}
