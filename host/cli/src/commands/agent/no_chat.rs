//! Takes the place of `chat.rs` in a build without the `chat` feature.

use std::path::PathBuf;

use harness_base::Result;
use harness_embed::ChatRequest;
use harness_loop::Status;

use crate::arguments::Chat;
use crate::features::left_out;

pub async fn in_terminal(_flags: Chat) -> Result<Status> {
    Err(left_out("the chat", "chat"))
}

pub async fn with_task(flags: Chat, _text: String, _pictures: &[PathBuf]) -> Result<Status> {
    in_terminal(flags).await
}

pub async fn for_client(_request: &ChatRequest) -> Result<Option<String>> {
    Err(left_out("the chat", "chat"))
}
