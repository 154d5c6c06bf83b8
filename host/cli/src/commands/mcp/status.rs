//! Starts the servers to see whether they work: `harness mcp list`, and the trial of a new one.

use harness_base::Result;
use harness_config::Settings;
use harness_mcp_settings::{DeclaredServer, McpScope, declared_servers, import_notice};
use harness_runtime::{ConfiguredServer, start_servers};
use serde::Serialize;

use super::login;
use crate::arguments::Format;
use crate::questions;
use crate::terminal::{self, pluralize};

/// A server as `--json` prints it.
#[derive(Serialize)]
struct Row {
    name: String,
    scope: McpScope,
    /// Its URL or command line.
    target: String,
    status: Status,
    tools: Vec<String>,
    prompts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    #[serde(skip)]
    notices: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Connected,
    NeedsLogin,
    Failed,
    Untrusted,
    Disabled,
    Overridden,
}

pub async fn list(settings: &Settings, format: Format) -> Result<()> {
    let rows = try_all(settings).await?;
    if format.json {
        terminal::json(&rows)?;
    } else if rows.is_empty() {
        terminal::note("There are no MCP servers. Add one with `harness mcp add`.");
    } else {
        terminal::table(rows.iter().map(|row| {
            let scope = if row.scope == McpScope::User { "user" } else { "project" };
            [row.name.clone(), scope.to_owned(), row.summary(), terminal::excerpt(&row.target, 200)]
        }))?;
        rows.iter().flat_map(|row| &row.notices).for_each(|notice| terminal::note(notice));
    }
    import_notice(settings).inspect(|notice| terminal::note(notice));
    Ok(())
}

/// Tries servers that were just written to the settings, and offers a login where one is needed.
pub async fn try_new(old: &Settings, names: &[String], scope: McpScope) -> Result<()> {
    let mut settings = Settings::load(old.options().clone())?;
    settings.mcp_servers.retain(|name, _| names.contains(name));
    let rows = try_all(&settings).await?;
    for row in rows.iter().filter(|it| it.scope == scope && names.contains(&it.name)) {
        let question = format!("{} needs a login. Log in now?", row.name);
        if row.status == Status::NeedsLogin
            && questions::is_terminal()
            && questions::confirm(&question)?
        {
            // The server stays added, so a failed login is no reason to stop.
            if let Err(error) = login::log_in(&settings, &row.name, &[], true).await {
                terminal::warning(&format!(
                    "{error}\nTo try again, run `harness mcp login {}`.",
                    row.name
                ));
            }
            continue;
        } else if row.problem.is_none() {
            terminal::note(&format!("{}: {}", row.name, row.summary()));
        }
        row.notices.iter().for_each(|notice| terminal::note(notice));
    }
    Ok(())
}

async fn try_all(settings: &Settings) -> Result<Vec<Row>> {
    let declared = declared_servers(settings)?;
    let started = start_servers(settings).await;
    let row = |it: &DeclaredServer| {
        let overrides = |other: &DeclaredServer| {
            other.name == it.name && other.scope == McpScope::Project && other.is_trusted
        };
        match started.iter().find(|started| started.name == it.name) {
            _ if !it.is_trusted => Row::new(it, Status::Untrusted),
            _ if it.scope == McpScope::User && declared.iter().any(overrides) => {
                Row::new(it, Status::Overridden)
            }
            Some(started) => Row::of_started(it, started),
            None => Row::new(it, Status::Disabled),
        }
    };
    Ok(declared.iter().map(row).collect())
}

impl Row {
    fn new(DeclaredServer { name, scope, server, .. }: &DeclaredServer, status: Status) -> Self {
        Self {
            name: name.clone(),
            scope: *scope,
            target: server.masked_target(),
            status,
            tools: Vec::new(),
            prompts: Vec::new(),
            problem: None,
            notices: Vec::new(),
        }
    }

    fn of_started(declared: &DeclaredServer, started: &ConfiguredServer) -> Self {
        let status = match &started.outcome {
            Ok(_) => Status::Connected,
            Err(failure) if failure.needs_login => Status::NeedsLogin,
            Err(_) => Status::Failed,
        };
        let listing = started.listing();
        Self {
            tools: listing.own_tools().map(|it| it.name.clone()).collect(),
            prompts: listing.prompts.iter().map(|it| it.name.clone()).collect(),
            problem: started.outcome.as_ref().err().map(|it| format!("it {}", it.cause)),
            notices: started.notices.iter().cloned().chain(started.failure()).collect(),
            ..Self::new(declared, status)
        }
    }

    fn summary(&self) -> String {
        let tools = pluralize(self.tools.len() as u64, "tool");
        match self.status {
            Status::Connected if self.prompts.is_empty() => tools,
            Status::Connected => {
                format!("{tools}, {}", pluralize(self.prompts.len() as u64, "prompt"))
            }
            Status::NeedsLogin => "needs a login".to_owned(),
            Status::Failed => "failed".to_owned(),
            Status::Untrusted => "waits for `harness trust`".to_owned(),
            Status::Disabled => "disabled".to_owned(),
            Status::Overridden => "overridden by the project's".to_owned(),
        }
    }
}
