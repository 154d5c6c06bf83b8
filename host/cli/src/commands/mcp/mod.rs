//! The subcommands of `harness mcp`, which manage the servers whose tools the model gets.

mod add;
mod import;
mod login;
mod status;

use harness_base::{Error, Result};
use harness_config::{Options, Settings, mcp_tool_prefix};
use harness_mcp_settings::{DeclaredServer, McpScope, declared_servers, remove_server};
use harness_packaging::document;

#[cfg(feature = "agent")]
pub use self::import::offer as offer_import;
use crate::arguments::{McpCommand, McpPlace};
use crate::terminal;

pub async fn execute(command: McpCommand) -> Result<()> {
    match command {
        McpCommand::Add(flags) => add::add(&load(&flags.place)?, *flags).await,
        McpCommand::List { place, format } => status::list(&load(&place)?, format).await,
        McpCommand::Remove { name, project, user, place } => {
            let scope = project.then_some(McpScope::Project).or(user.then_some(McpScope::User));
            remove(&load(&place)?, &name, scope).await
        }
        McpCommand::Login { name, oauth_scope, no_browser, place } => {
            login::log_in(&load(&place)?, &name, &oauth_scope, !no_browser).await
        }
        McpCommand::Logout { name, place } => login::log_out(&load(&place)?, &name).await,
        McpCommand::Import { names, network, yes, place } => {
            import::import(&load(&place)?, &names, network, yes).await
        }
    }
}

fn load(place: &McpPlace) -> Result<Settings> {
    let mut options = Options::default();
    (options.folder, options.trust) = (place.folder.clone(), place.trust);
    Settings::load(options).inspect(Settings::register_secrets)
}

async fn remove(settings: &Settings, name: &str, scope: Option<McpScope>) -> Result<()> {
    let mut found = named(settings, name)?;
    found.retain(|it| scope.is_none_or(|scope| it.scope == scope));
    let declared = match &found[..] {
        [only] => only,
        [] => {
            return Err(Error::usage(format_args!("those settings have no MCP server {name}"))
                .with_hint("Leave out --user and --project."));
        }
        _ => {
            return Err(Error::usage(format_args!(
                "both you and the project have an MCP server {name}"
            ))
            .with_hint("Choose one with --user or --project."));
        }
    };
    // A login belongs to a URL, so an entry that was never trusted may name another project's.
    let all = declared_servers(settings)?;
    let is_only_use = all.iter().filter(|it| it.server.url == declared.server.url).count() == 1;
    if declared.is_trusted
        && is_only_use
        && let Err(error) = login::forget(settings, declared).await
    {
        terminal::note(&format!("Any login is kept: {}.", error.message()));
    }
    let path = remove_server(settings, declared.scope, &declared.name)?;
    terminal::note(&format!("Removed {} from {}.", declared.name, path.display()));
    Ok(())
}

/// Returns the user's and then the project's server of this name. Fails if there is neither.
fn named(settings: &Settings, name: &str) -> Result<Vec<DeclaredServer>> {
    let all = declared_servers(settings)?;
    let (found, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| it.name == mcp_tool_prefix(name));
    if !found.is_empty() {
        return Ok(found);
    }
    let guess = document::closest(name, others.iter().map(|it| it.name.as_str()));
    let guess = guess.map(|meant| format!("Did you mean {meant}? ")).unwrap_or_default();
    Err(Error::usage(format_args!("there is no MCP server {name}"))
        .with_hint(format_args!("{guess}`harness mcp list` lists them.")))
}
