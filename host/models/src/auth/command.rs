//! A token that the user's own command prints.

use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::ModelError;

/// Tokens last longer than this, and one that is refused sooner is fetched again.
const KEPT_FOR: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct TokenCommand {
    line: String,
    last: Mutex<Option<(String, Instant)>>,
}

impl TokenCommand {
    pub(super) fn new(line: String) -> Self {
        Self { line, last: Mutex::default() }
    }

    pub(super) async fn token(&self) -> Result<String, ModelError> {
        let mut last = self.last.lock().await;
        if let Some((token, _)) = last.as_ref().filter(|(_, time)| time.elapsed() < KEPT_FOR) {
            return Ok(token.clone());
        }
        let token = self.run().await.map_err(|cause| {
            ModelError::permanent(format!(
                "`token_command` {cause}\nRun it yourself, and mend it or sign in."
            ))
        })?;
        *last = Some((token.clone(), Instant::now()));
        Ok(token)
    }

    pub(super) async fn forget(&self) {
        *self.last.lock().await = None;
    }

    /// Neither the command nor its stdout is quoted, as both may hold a secret.
    async fn run(&self) -> Result<String, String> {
        let mut command = tokio::process::Command::new("/bin/sh");
        // It runs outside the jail, so it must not pick up files of a project that the model can write.
        command
            .arg("-c")
            .arg(&self.line)
            .current_dir(std::env::home_dir().filter(|it| it.is_dir()).unwrap_or("/".into()));
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(TIMEOUT, output).await;
        let output = output.map_err(|_| format!("did not end within {} s", TIMEOUT.as_secs()))?;
        let output = output.map_err(|error| format!("cannot be run: {error}"))?;
        let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let said = stderr.trim().lines().last().unwrap_or("(nothing more)");
            let said =
                if token.is_empty() { said.to_owned() } else { said.replace(&token, "[key]") };
            Err(format!("failed ({}): {}", output.status, crate::error::excerpt(&said)))
        } else if token.is_empty() || token.contains('\n') {
            Err("did not print one line with a token".to_owned())
        } else {
            Ok(token)
        }
    }
}
