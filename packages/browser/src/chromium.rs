//! A Chromium in a jail whose only way out is the host's proxy, spoken to by the DevTools protocol:
//! JSON messages that each end in a NUL.

use std::time::{Duration, Instant};

use harness_sdk::process::{self, Command, Network};
use harness_sdk::{Result, bail};
use serde_json::{Value, json};

const LAUNCH: &str = include_str!("launch.sh");
/// The shell's status for a program that is not there.
const NOT_FOUND: i32 = 127;

/// It ends with the call.
pub struct Chromium {
    id: String,
    received: u64,
    unread: Vec<u8>,

    last_request: u64,
}

impl Chromium {
    pub fn start(program: Option<&str>, loads_images: bool, lifetime: Duration) -> Result<Self> {
        let launch = ["sh", "-c", LAUNCH, "sh", if loads_images { "true" } else { "false" }];
        let id = process::start(&Command {
            argv: launch.into_iter().chain(program).map(String::from).collect(),
            workdir: None,
            env: Vec::new(),
            terminal: None,
            network: Network::Filtered,
            timeout_ms: Some(lifetime.as_millis() as u64),
            background: false,
        })?;
        Ok(Self { id, received: 0, unread: Vec::new(), last_request: 0 })
    }

    /// Returns the request's id. With a null session it is for the browser, and not for a tab.
    pub fn send(&mut self, session: &Value, method: &str, params: Value) -> u64 {
        self.last_request += 1;
        let mut request = json!({"id": self.last_request, "method": method, "params": params});
        if !session.is_null() {
            request["sessionId"] = session.clone();
        }
        // If it has ended, the next read says why.
        let _ = process::write(&self.id, format!("{request}\0").as_bytes());
        self.last_request
    }

    /// What the host's proxy refused or could not reach.
    pub fn notes(&self) -> Vec<String> {
        process::status(&self.id, 0).map(|status| status.notes).unwrap_or_default()
    }

    /// The next result or event, or `None` at the deadline.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<Value>> {
        let mut searched = 0;
        while Instant::now() < deadline {
            if let Some(end) = self.unread[searched..].iter().position(|byte| *byte == 0) {
                let message: Vec<_> = self.unread.drain(..=searched + end).collect();
                return Ok(Some(serde_json::from_slice(&message[..message.len() - 1])?));
            }
            searched = self.unread.len();
            let wait = deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
            let output = process::read(&self.id, self.received, u64::MAX, wait + 1)?;
            if output.offset != self.received {
                bail!(
                    "The page is larger than a process's output may be (max_process_output_mib)."
                );
            } else if output.data.is_empty() {
                self.check_alive()?;
            }
            self.received += output.data.len() as u64;
            self.unread.extend(output.data);
        }
        Ok(None)
    }

    fn check_alive(&self) -> Result<()> {
        let status = process::status(&self.id, 0)?;
        match status.exit_code {
            _ if status.state == "running" => Ok(()),
            Some(NOT_FOUND) => bail!(
                "Chromium was not found on PATH. The user can install it (on Debian: apt install chromium), \
                 or name it as `program` under [packages.browser]."
            ),
            _ if String::from_utf8_lossy(&self.unread).contains("socket() failed") => bail!(
                "Chromium needs a Unix socket, which this kernel's Landlock cannot give safely. The user can \
                 follow `harness doctor`, or name chromium-headless-shell as `program` under [packages.browser]."
            ),
            _ => bail!(
                "Chromium ended too soon. It said: {}",
                String::from_utf8_lossy(&self.unread).trim()
            ),
        }
    }
}
