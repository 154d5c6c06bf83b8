//! Records what one call printed and which capabilities it tried, for the tool's author.

use harness_fs::Access;
use harness_net::HostPort;

/// A call can read files without end.
const MAX_ATTEMPTS: usize = 500;

#[derive(Debug, Clone, Default)]
pub struct Trace {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Each attempt is here once, in the order of its first time.
    pub attempts: Vec<Attempt>,
    /// How many more attempts there were.
    pub left_out: usize,
}

/// One use of a capability.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    pub needs: Need,
    /// What the call tried, such as `read notes.txt`.
    pub action: String,
    /// Why it was refused, if it was.
    pub refusal: Option<String>,
}

/// The least that allows an attempt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    Files(Access),
    Host(HostPort),
    Process,
    Tool(String),
    Secret(String),
}

impl Trace {
    pub(crate) fn add(&mut self, attempt: Attempt) {
        match self.attempts.contains(&attempt) {
            true => {}
            false if self.attempts.len() < MAX_ATTEMPTS => self.attempts.push(attempt),
            false => self.left_out += 1,
        }
    }
}
