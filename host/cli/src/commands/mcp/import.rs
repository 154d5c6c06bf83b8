//! `harness mcp import`, and the offer of it as a chat starts.

use std::collections::BTreeMap;

use harness_base::{Error, PermissionRequest, Permissions, Result};
use harness_config::{McpServer, Settings, mcp_tool_prefix};
use harness_mcp_settings::{Importable, McpJson, McpScope, add_servers, describe_rights};

use super::status;
use crate::consent::Consent;
use crate::{questions, terminal};

pub async fn import(settings: &Settings, names: &[String], network: bool, yes: bool) -> Result<()> {
    let mut file = McpJson::find(settings)?.ok_or_else(|| {
        Error::usage("this project has no .mcp.json")
            .with_hint("Add a server with `harness mcp add`.")
    })?;
    let names: Vec<_> = names.iter().map(|name| mcp_tool_prefix(name)).collect();
    if let Some(name) = names.iter().find(|name| file.servers.iter().all(|it| it.name != **name)) {
        return Err(Error::usage(format_args!(
            "{} has no server {name} that is not in your settings",
            file.path.display()
        ))
        .with_hint(format_args!("To import it anew, first run `harness mcp remove {name}`.")));
    }
    file.servers.retain(|it| names.is_empty() || names.contains(&it.name));
    for Importable { name, server, .. } in &mut file.servers {
        match server {
            Ok(server) => server.network |= network && server.command.is_some(),
            Err(cause) => terminal::warning(&format!("{name} cannot be imported: {cause}.")),
        }
    }
    if file.servers.is_empty() {
        terminal::note(&format!(
            "{} has no server that is not in your settings.",
            file.path.display()
        ));
    } else if file.servers.iter().all(|it| it.server.is_err()) {
        return Err(Error::usage("nothing was imported")
            .with_hint("Correct the file, or use `harness mcp add`."));
    } else if let Some(imported) = ask_and_import(settings, &file, yes).await? {
        status::try_new(settings, &imported, McpScope::Project).await?;
    } else {
        return Err(Error::failed("nothing was imported").with_hint(
            "Answer yes in a terminal, or pass --yes. To import only some, name them.",
        ));
    }
    Ok(())
}

/// In a terminal, offers the servers that the user has not been asked about. Returns the settings
/// as they are afterwards.
#[cfg(feature = "agent")]
pub async fn offer(settings: Settings) -> Result<Settings> {
    // A malformed file gets its notice when the tools are loaded.
    let file = questions::is_terminal().then(|| McpJson::find(&settings).ok().flatten()).flatten();
    let Some(mut file) = file else { return Ok(settings) };
    file.servers.retain(Importable::is_new);
    if file.servers.is_empty() {
        return Ok(settings);
    }
    match ask_and_import(&settings, &file, false).await {
        Ok(Some(_)) => return Settings::load(settings.options().clone()),
        Ok(None) => {
            terminal::note("You are not asked again. `harness mcp import` imports them later.")
        }
        Err(error) => terminal::warning(&error.to_string()),
    }
    Ok(settings)
}

/// Returns the names of the servers that were imported, or `None` if the answer was no.
async fn ask_and_import(
    settings: &Settings,
    file: &McpJson,
    yes: bool,
) -> Result<Option<Vec<String>>> {
    let usable = || file.servers.iter().filter_map(|it| Some((it, it.server.as_ref().ok()?)));
    let mut details: Vec<_> = usable().map(|(it, server)| describe(it, server)).collect();
    if file.is_tool_written(settings) {
        details.push("A tool or a command may have written this file.".to_owned());
    }
    let question =
        format!("Import these MCP servers from {} into harness.toml?", file.path.display());
    let is_agreed = Consent { yes }.allows(&PermissionRequest::new(question, details)).await;
    let servers: BTreeMap<_, _> =
        usable().map(|(it, server)| (it.name.clone(), server.clone())).collect();
    if is_agreed {
        let path = add_servers(settings, McpScope::Project, &servers)?;
        terminal::note(&format!(
            "Added {} to {}.",
            terminal::pluralize(servers.len() as u64, "server"),
            path.display()
        ));
    }
    if is_agreed || questions::is_terminal() {
        usable().try_for_each(|(it, _)| it.remember_answer())?;
    }
    Ok(is_agreed.then(|| servers.into_keys().collect()))
}

fn describe(Importable { name, ignored_keys, .. }: &Importable, server: &McpServer) -> String {
    let mut lines = describe_rights(server);
    lines.extend(ignored_keys.iter().map(|key| format!("its {key:?} is left out")));
    format!("{name} {}", lines.join("\n"))
}
