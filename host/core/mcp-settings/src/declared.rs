//! Lists the servers that each settings file declares.

use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_config::{
    KEYS, Level, McpServer, Settings, Sourced, is_whole_mcp_server, mcp_tool_prefix, typed,
};
use serde::Serialize;
use serde_json::Value;

/// Which settings file holds a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum McpScope {
    User,
    Project,
}

/// A server as one settings file has it, whether or not it is in force.
#[derive(Debug)]
pub struct DeclaredServer {
    /// The prefix of its tools' names.
    pub name: String,
    pub scope: McpScope,
    pub server: McpServer,
    pub is_trusted: bool,
}

/// Lists the servers of the user's file, and then those of the project's.
pub fn declared_servers(settings: &Settings) -> Result<Vec<DeclaredServer>> {
    let key = KEYS.mcp_servers.name;
    let in_force = |level| settings.layers.values_of(key).find(move |it| it.origin.level == level);
    let in_project = settings.project.settings.iter().find(|it| it.key == key).map(|it| &it.set);
    let files = [
        (McpScope::User, in_force(Level::User), true),
        (McpScope::Project, in_project, in_force(Level::Project).is_some()),
    ];
    let mut declared = Vec::new();
    for (scope, file, is_trusted) in files {
        let Some(file) = file else { continue };
        for (name, table) in tables(file).filter(|(_, table)| is_whole_mcp_server(table)) {
            let server = typed(&file.with(table.clone()))?.value;
            declared.push(DeclaredServer {
                name: mcp_tool_prefix(name),
                scope,
                server,
                is_trusted,
            });
        }
    }
    Ok(declared)
}

/// Returns the `cwd` that the project's file needs for a server to start in `folder`, which is
/// the project or a folder above it.
pub fn cwd_for(settings: &Settings, folder: &Path) -> PathBuf {
    let base = if settings.folder_is_start {
        &settings.project.pins_folder
    } else {
        &settings.project.folder
    };
    match folder.strip_prefix(base) {
        Ok(below) if below.as_os_str().is_empty() => ".".into(),
        Ok(below) => below.to_owned(),
        Err(_) => base.ancestors().take_while(|it| *it != folder).map(|_| "..").collect(),
    }
}

impl McpScope {
    pub(crate) fn file(self, settings: &Settings) -> PathBuf {
        match self {
            Self::User => settings.home.config_file(),
            Self::Project => settings.project.pins_folder.join(harness_fs::PROJECT_FILE),
        }
    }
}

fn tables(file: &Sourced<Value>) -> impl Iterator<Item = (&String, &Value)> {
    file.value.as_object().into_iter().flatten()
}
