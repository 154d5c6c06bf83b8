//! The options that a front end passes to start a chat.

use harness_base::Result;
use harness_config::Settings;

/// The arguments of [`Chat::start`](crate::Chat::start).
pub struct ChatOptions {
    pub settings: Settings,
    /// The id of a stored session to resume.
    pub session: Option<String>,
    /// The front end's key bindings and their descriptions, which `/help` lists.
    pub keys: &'static [[&'static str; 2]],
    /// Called with the session's id after each turn.
    pub after_turn: Box<AfterTurn>,
}

pub(crate) type AfterTurn = dyn Fn(&str) -> Result<()> + Send;

impl std::fmt::Debug for ChatOptions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Start").field("session", &self.session).finish_non_exhaustive()
    }
}
