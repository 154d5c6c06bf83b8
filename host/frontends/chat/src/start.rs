//! The options that a front end passes to start a chat.

use std::sync::Arc;

use harness_config::Settings;
use harness_history::Traces;
use harness_models::Model;

/// The arguments of [`Chat::start`](crate::Chat::start).
pub struct ChatOptions {
    pub settings: Settings,
    /// The id of a stored session to resume.
    pub session: Option<String>,
    /// The front end's key bindings and their descriptions, which `/help` lists.
    pub keys: &'static [[&'static str; 2]],
    /// Where a trace of each turn goes.
    pub traces: Option<Traces>,
    /// A model that takes the place of the one in the settings, until the user chooses another.
    pub own_model: Option<Arc<dyn Model>>,
}

impl std::fmt::Debug for ChatOptions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Start").field("session", &self.session).finish_non_exhaustive()
    }
}
