//! A Chromium in a jail whose only way out is the host's proxy, spoken to by the DevTools protocol:
//! JSON messages that each end in a NUL.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use harness_sdk::process::{self, Command, Network};
use harness_sdk::{Result, bail};
use serde_json::{Value, json};

const LAUNCH: &str = include_str!("launch.sh");
/// The shell's status for a program that is not there.
const NOT_FOUND: i32 = 127;
/// For Chromium to start, and for it to hand over the page once the time is up.
const PATIENCE: Duration = Duration::from_secs(20);

/// It ends with the call.
pub struct Chromium {
    id: String,
    received: u64,
    unread: Vec<u8>,
    events: VecDeque<Value>,
    last_request: u64,
    /// The tab that requests go to, once there is one.
    pub session: Option<String>,
}

impl Chromium {
    pub fn start(program: Option<&str>, limit: Duration) -> Result<Self> {
        let id = process::start(&Command {
            argv: ["sh", "-c", LAUNCH, "sh"].into_iter().chain(program).map(String::from).collect(),
            workdir: None,
            env: Vec::new(),
            terminal: None,
            network: Network::Filtered,
            timeout_ms: Some((limit + PATIENCE * 3).as_millis() as u64),
            background: false,
        })?;
        Ok(Self {
            id,
            received: 0,
            unread: Vec::new(),
            events: VecDeque::new(),
            last_request: 0,
            session: None,
        })
    }

    /// The result of a request, or `None` if it has not come by the deadline.
    pub fn ask_by(
        &mut self,
        deadline: Instant,
        method: &str,
        params: Value,
    ) -> Result<Option<Value>> {
        let id = self.tell(method, params)?;
        while let Some(mut message) = self.receive(deadline)? {
            if message["id"] != id {
                self.events.push_back(message);
            } else if let Some(problem) = message["error"]["message"].as_str() {
                bail!("Chromium refused {method}: {problem}.");
            } else {
                return Ok(Some(message["result"].take()));
            }
        }
        Ok(None)
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        let answer = self.ask_by(Instant::now() + PATIENCE, method, params)?;
        Ok(answer.ok_or(
            "Chromium stopped answering. The page may be stuck in a script; try web_fetch.",
        )?)
    }

    /// Sends a request without waiting for its result, and returns its id.
    pub fn tell(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_request += 1;
        let mut request = json!({"id": self.last_request, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.as_str().into();
        }
        // If it has ended, the next read says why.
        let _ = process::write(&self.id, format!("{request}\0").as_bytes());
        Ok(self.last_request)
    }

    pub fn next_event(&mut self, deadline: Instant) -> Result<Option<Value>> {
        self.events.pop_front().map_or_else(|| self.receive(deadline), |event| Ok(Some(event)))
    }

    /// What the host's proxy refused or could not reach.
    pub fn notes(&self) -> Vec<String> {
        process::status(&self.id, 0).map(|status| status.notes).unwrap_or_default()
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<Value>> {
        let mut searched = 0;
        while Instant::now() < deadline {
            if let Some(end) = self.unread[searched..].iter().position(|byte| *byte == 0) {
                let message: Vec<_> = self.unread.drain(..=searched + end).collect();
                let message: Value = serde_json::from_slice(&message[..message.len() - 1])?;
                match message["method"].as_str() {
                    // Until it is answered, the page stands still.
                    Some("Page.javascriptDialogOpening") => {
                        _ = self.tell("Page.handleJavaScriptDialog", json!({"accept": false}))?
                    }
                    Some("Inspector.targetCrashed") => {
                        bail!("The page crashed Chromium. Try web_fetch.")
                    }
                    _ => {}
                }
                return Ok(Some(message));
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
                 install bubblewrap, or name chromium-headless-shell as `program` under [packages.browser]."
            ),
            _ => bail!(
                "Chromium ended too soon. It said: {}",
                String::from_utf8_lossy(&self.unread).trim()
            ),
        }
    }
}
