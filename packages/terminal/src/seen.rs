//! What is remembered of a process from call to call.

use harness_sdk::{Result, context};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    pub is_terminal: bool,
    /// How much of its output the model has had.
    pub bytes: u64,
}

impl Seen {
    pub fn of(id: &str) -> Result<Self> {
        Ok(context::state(id)?.unwrap_or_default())
    }

    pub fn save(&self, id: &str) -> Result<()> {
        context::set_state(id, self)
    }
}
