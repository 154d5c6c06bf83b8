//! Lists, adds and removes the MCP servers of the settings files, and reads those of `.mcp.json`.

mod edit;
mod import;
mod launch;

use std::path::{Path, PathBuf};

use harness_base::Result;
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

pub use self::import::{Importable, McpJson};
use crate::Settings;
use crate::values::mcp::{is_whole, tool_prefix};
use crate::values::{KEYS, Level, McpServer, Sourced, mask, typed};

/// A longer path in a URL may be a key, and is not shown.
const MAX_SHOWN_PATH: usize = 16;

/// Which settings file holds a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    User,
    Project,
}

/// A server as one settings file has it, whether or not it is in force.
#[derive(Debug)]
pub struct DeclaredServer {
    /// The prefix of its tools' names.
    pub name: String,
    pub scope: Scope,
    pub server: McpServer,
    pub is_trusted: bool,
}

impl Settings {
    /// Lists the servers of the user's file, and then those of the project's.
    pub fn declared_mcp_servers(&self) -> Result<Vec<DeclaredServer>> {
        let key = KEYS.mcp_servers.name;
        let in_force = |level| self.layers.values_of(key).find(move |it| it.origin.level == level);
        let in_project = self.project.settings.iter().find(|it| it.key == key).map(|it| &it.set);
        let files = [
            (Scope::User, in_force(Level::User), true),
            (Scope::Project, in_project, in_force(Level::Project).is_some()),
        ];
        let mut declared = Vec::new();
        for (scope, file, is_trusted) in files {
            let Some(file) = file else { continue };
            for (name, table) in tables(file).filter(|(_, table)| is_whole(table)) {
                let server = typed(&file.with(table.clone()))?.value;
                declared.push(DeclaredServer {
                    name: tool_prefix(name),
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
    pub fn mcp_cwd_for(&self, folder: &Path) -> PathBuf {
        let base =
            if self.folder_is_start { &self.project.pins_folder } else { &self.project.folder };
        match folder.strip_prefix(base) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            Ok(below) => below.to_owned(),
            Err(_) => base.ancestors().take_while(|it| *it != folder).map(|_| "..").collect(),
        }
    }
}

impl McpServer {
    /// Returns the URL or the command line, with what may be a key masked.
    pub fn masked_target(&self) -> String {
        let masked = mask::servers(json!({"it": {"url": self.url, "args": self.args}}));
        let is_plain = |url: Url| {
            url.path().len() <= MAX_SHOWN_PATH
                && url.query().is_none()
                && !url.authority().contains('@')
        };
        let mut target = match &self.url {
            Some(url) if url.starts_with("${") || Url::parse(url).is_ok_and(is_plain) => {
                url.clone()
            }
            Some(_) => masked["it"]["url"].as_str().unwrap_or_default().to_owned(),
            None => {
                let args = mask::masked("args", &masked["it"]["args"]);
                let args = args.as_array().into_iter().flatten().filter_map(Value::as_str);
                self.command.as_deref().into_iter().chain(args).collect::<Vec<_>>().join(" ")
            }
        };
        harness_secrets::known().mask_text(&mut target);
        target
    }
}

impl Scope {
    fn file(self, settings: &Settings) -> PathBuf {
        match self {
            Self::User => settings.home.config_file(),
            Self::Project => settings.project.pins_folder.join(harness_fs::PROJECT_FILE),
        }
    }
}

fn tables(file: &Sourced<Value>) -> impl Iterator<Item = (&String, &Value)> {
    file.value.as_object().into_iter().flatten()
}
