//! What comes before and after a chat, in the terminal or in a browser.

use harness_base::Result;
use harness_chat::{Chat, ChatOptions};
use harness_config::Settings;
use harness_history::{Sessions, Traces};
use harness_providers::has_model;

use super::setup;
use crate::commands::mcp::offer_import;
use crate::terminal::{self, DIM, WARNING};
use crate::{arguments, consent, questions};

const FIRST_START: &str = "No model is set yet, so let us choose one.\nTo look around with none, press Ctrl+C and run `harness demo`.\n";

/// Asks the user whether to trust the project and to import its `.mcp.json`, and runs `setup` if no
/// model is configured, unless the front end has its own.
pub async fn prepare(
    arguments::Chat { latest, resume, mut agent }: arguments::Chat,
    keys: &'static [[&str; 2]],
    has_own_setup: bool,
) -> Result<ChatOptions> {
    let trace_dir = agent.trace_dir.take();
    let (mut options, id) = (agent.options(), resume.flatten());
    let find = || Sessions::new(&Settings::load(options.clone())?).find(id.as_deref());
    let session = (latest || id.is_some()).then(find).transpose()?;
    if let Some(session) = session.as_ref().filter(|it| !it.is_here) {
        options.folder_is_start = Settings::load(options.clone())?.folder_is_start;
        options.folder.get_or_insert_with(|| session.folder.clone());
    }
    let mut settings = offer_import(consent::load_after_asking(options.clone()).await?).await?;
    if !has_own_setup && !has_model(&settings) && questions::is_terminal() {
        terminal::note(FIRST_START);
        setup::setup("").await?;
        settings = Settings::load(options)?;
    }
    let traces = trace_dir.map(|folder| Traces::new(&settings, &folder)).transpose()?;
    Ok(ChatOptions { session: session.map(|it| it.id), settings, keys, traces, own_model: None })
}

/// Closes the chat. If a `command` can go on with it, says so.
pub async fn close(chat: Chat, command: Option<&str>) -> Result<()> {
    let remarks = chat.clone().close().await?;
    let unsent = chat.take_unsent(None).into_iter().map(|it| format!("Not sent: {}", it.text));
    remarks.into_iter().chain(unsent).for_each(|remark| terminal::say(&[(WARNING, &remark)]));
    if let Some((command, session)) = command.zip(chat.view(|view| view.status.session.clone())) {
        terminal::say(&[(DIM, &format!("To go on: {command} --resume {session}"))]);
    }
    Ok(())
}
