//! Permission requests on the command line.

use harness_base::{PermissionRequest, Permissions, Result};
use harness_config::{Options, Settings};
use harness_manager::Packages;

use crate::questions;
use crate::terminal::{self, BOLD};

/// Prints each permission request. `--yes` answers it, or else the user does if there is a terminal.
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

    fn can_ask(&self) -> bool {
        self.yes || questions::is_terminal()
    }
}

/// Loads the settings. In a terminal it first offers to trust the project; if the user declines, the
/// project's untrusted settings are left out.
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
