//! `harness tools`, `harness call` and `harness mcp`, which need no model.

use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_runtime::{Catalog, Tool, UserMessage};
use harness_session::FinishedCall;
use harness_tool::Content;
use serde_json::json;

use self::in_this_build::{OPEN_SESSION, agent_tools};
use crate::arguments::{self, AgentFlags, Call, EXPORT_TRACES_LATER, Format};
use crate::consent::{self, Consent};
use crate::exit::Exit;
use crate::{interrupt, terminal};

pub async fn list(options: Options, format: Format) -> Result<()> {
    let settings = Settings::load(options)?;
    let catalog = Catalog::load(&settings, &agent_tools(&settings)).await?;
    catalog.notices().iter().for_each(|notice| terminal::note(notice));
    if format.json {
        return Ok(terminal::json(&catalog.tools())?);
    } else if catalog.tools().is_empty() {
        terminal::note("There are no tools. Add some with `harness install NAME`.");
    }
    let row = |tool: &Tool| {
        let about = match &tool.note {
            Some(note) => format!("Not offered: it {note}"),
            None => harness_display::first_sentence(&tool.description),
        };
        [
            tool.name.clone(),
            tool.package.clone(),
            if tool.read_only { "read-only" } else { "" }.to_owned(),
            about,
        ]
    };
    terminal::table(catalog.tools().iter().map(row))?;
    let confinements = harness_runtime::confinements(catalog.tools());
    Ok(confinements.iter().try_for_each(|row| {
        terminal::data(&terminal::escape_controls(&format!("\n{}", row.join(" "))))
    })?)
}

pub async fn call(call: Call) -> Result<Exit> {
    let arguments = serde_json::from_str(&super::or_stdin(call.arguments)?).map_err(|error| {
        Error::usage(format_args!("the arguments are not a JSON object: {error}"))
            .with_hint("Quote them for the shell: '{\"path\": \"README.md\"}'")
            .with_source(error)
    })?;
    let mut options = arguments::options(call.place, call.choice);
    options.opt_in_to_all = true;
    let settings = consent::load_after_asking(options).await?;
    let cancel = interrupt::on_signal()?;
    // Only an MCP server's tools have this in their name.
    let catalog = match call.tool.contains("__") {
        true => Catalog::load(&settings, &agent_tools(&settings)).await?,
        false => Catalog::of_packages(&settings, &agent_tools(&settings)).await?,
    };
    let show = |(UserMessage::Notice(text) | UserMessage::Progress(text)): UserMessage<'_>| {
        terminal::note(text)
    };
    let tools = OPEN_SESSION(&settings, catalog.into(), call.session.as_deref(), Box::new(show))?;
    tools.set_permissions(Consent { yes: false });
    if call.verbose {
        tools.trace_calls(|call| terminal::note(harness_authoring::explain(&call).trim_end()));
    }
    let FinishedCall { result, failed, .. } = tools.call(&call.tool, arguments, &cancel).await?;
    let session = tools.id().to_owned();
    super::show_remarks(tools.close());

    if call.format.json {
        terminal::json(
            &json!({"content": result.content, "is_error": result.is_error, "failed": failed, "session": session}),
        )?;
    } else if result.is_error {
        terminal::error(&Content::text_of(&result.content));
    } else {
        for content in &result.content {
            match content {
                Content::Text { text } => terminal::data(text)?,
                Content::Image { media_type, .. } => terminal::data(&format!(
                    "[A picture, {media_type}. --json prints it in base64.]"
                ))?,
                _ => {}
            }
        }
    }
    Ok(match (result.is_error, cancel.is_cancelled()) {
        (false, _) => Exit::Done,
        (true, false) => Exit::Failed,
        (true, true) => Exit::Cancelled,
    })
}

pub async fn serve_mcp(flags: AgentFlags) -> Result<()> {
    let settings = Settings::load(flags.options_without_traces(EXPORT_TRACES_LATER)?)?;
    let stop = interrupt::on_signal()?;
    // No MCP server is started, since one of the user's may be this very command.
    let catalog = Catalog::of_packages(&settings, &agent_tools(&settings)).await?;
    harness_mcp::serve(settings, catalog, OPEN_SESSION, stop, terminal::note).await
}

/// A build with the agent lists its tools too, and knows that a stored session may be a conversation.
#[cfg(feature = "agent")]
mod in_this_build {
    pub use harness_prompt::agent_tools;

    pub const OPEN_SESSION: harness_mcp::OpenSession = harness_agent::Agent::open_tools;
}

#[cfg(not(feature = "agent"))]
mod in_this_build {
    pub fn agent_tools(_settings: &harness_config::Settings) -> Vec<harness_runtime::AgentTool> {
        Vec::new()
    }

    pub const OPEN_SESSION: harness_mcp::OpenSession = harness_runtime::ToolSession::open;
}
