//! Gets a token by running the user's `token_command`, and caches it.

use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;

use crate::ModelError;

/// How long a token is cached. Tokens last longer, and one that is rejected sooner is fetched
/// again.
const CACHE_TTL: Duration = Duration::from_secs(300);
const MAX_KIB: u64 = 64;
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
        if let Some((token, _)) = last.as_ref().filter(|(_, time)| time.elapsed() < CACHE_TTL) {
            return Ok(token.clone());
        }
        let token = self.run().await.map_err(|cause| {
            ModelError::permanent(format!("`token_command` {cause}"))
                .with_hint("Run it yourself, and mend it or sign in.")
        })?;
        *last = Some((token.clone(), Instant::now()));
        Ok(token)
    }

    pub(super) async fn clear_cache(&self) {
        *self.last.lock().await = None;
    }

    /// Runs the command. Errors quote neither the command nor its stdout, as both may hold a
    /// secret.
    async fn run(&self) -> Result<String, String> {
        let mut command = tokio::process::Command::new("/bin/sh");
        // It runs outside the jail, so it must not pick up files of a project that the model can
        // write.
        command
            .arg("-c")
            .arg(&self.line)
            .current_dir(std::env::home_dir().filter(|it| it.is_dir()).unwrap_or("/".into()));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let cannot_run = |error| format!("cannot be run: {error}");
        let mut child = command.spawn().map_err(cannot_run)?;
        let (stdout, stderr) =
            (read_limited(child.stdout.take()), read_limited(child.stderr.take()));
        let ended = async {
            tokio::try_join!(stdout, stderr, async { child.wait().await.map_err(cannot_run) })
        };
        let ended = tokio::time::timeout(TIMEOUT, ended).await;
        let (stdout, stderr, status) =
            ended.map_err(|_| format!("did not end within {} s", TIMEOUT.as_secs()))??;
        let token = stdout.trim().to_owned();
        if !status.success() {
            let last_line = stderr.trim().lines().last().unwrap_or("(nothing more)");
            let last_line = if token.is_empty() {
                last_line.to_owned()
            } else {
                last_line.replace(&token, "[key]")
            };
            Err(format!("failed ({status}): {}", crate::error::excerpt(&last_line)))
        } else if token.is_empty() || token.contains('\n') {
            Err("did not print one line with a token".to_owned())
        } else {
            Ok(token)
        }
    }
}

async fn read_limited(stream: Option<impl AsyncRead + Unpin>) -> Result<String, String> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let _ = stream.take((MAX_KIB << 10) + 1).read_to_end(&mut bytes).await;
    }
    match bytes.len() as u64 > MAX_KIB << 10 {
        true => Err(format!("printed more than {MAX_KIB} KiB")),
        false => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}
