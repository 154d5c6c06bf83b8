//! The tools, as the loop sees them.

use harness_models::ToolCall;
use tokio_util::sync::CancellationToken;

#[async_trait::async_trait]
pub trait Toolbox: Send + Sync {
    /// Whether calls of this tool may run beside each other. False for an unknown one.
    fn is_read_only(&self, tool: &str) -> bool;

    /// An error is a message for the model, and never ends the turn. Soon after `cancel` is set
    /// this returns, and the tool no longer runs.
    async fn call(&self, call: &ToolCall, cancel: &CancellationToken) -> Result<Vec<Part>, String>;
}

/// A piece of a tool's whole result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    pub media_type: String,
    pub data: Vec<u8>,
}

impl Part {
    pub fn text(text: String) -> Self {
        Self { media_type: "text/plain".to_owned(), data: text.into_bytes() }
    }

    pub fn is_text(&self) -> bool {
        let essence = self.media_type.split(';').next().unwrap_or_default().trim();
        essence.starts_with("text/") || essence == "application/json" || essence.ends_with("+json")
    }
}
