//! Reads a project's `.mcp.json`, in which Claude Code and other agents keep its MCP servers.
//!
//! The file never takes effect by itself. Once the user agrees, its servers are copied to the
//! project's `harness.toml`, where they are trusted like any other.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use harness_base::{Error, ErrorKind, Result, shell_word};
use harness_config::{
    McpOAuth, McpServer, McpTransport, Settings, may_be_tool_written, mcp_tool_prefix,
};
use harness_fs::{AtomicFile, Digest};
use harness_packaging::{document, invalid_file};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{cwd_for, declared_servers};

const FILE: &str = ".mcp.json";
const MAX_NAMES_IN_NOTICE: usize = 8;

/// The servers of a `.mcp.json` that the settings do not have.
#[derive(Debug)]
pub struct McpJson {
    pub path: PathBuf,
    pub servers: Vec<Importable>,
}

/// One server of a `.mcp.json`.
#[derive(Debug)]
pub struct Importable {
    pub name: String,
    /// The server as our settings would have it, or why it cannot be imported.
    pub server: Result<McpServer, String>,
    /// The keys of its entry that have no counterpart here.
    pub ignored_keys: Vec<String>,
    /// The file that records that the user was asked about this very entry.
    answer: PathBuf,
}

/// An entry of `mcpServers`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonServer {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    cwd: Option<PathBuf>,
    env: Option<Map<String, Value>>,
    url: Option<String>,
    headers: Option<Map<String, Value>>,
    oauth: Option<JsonOAuth>,
    disabled: bool,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonOAuth {
    client_id: Option<String>,
    callback_port: Option<NonZeroU16>,
    scopes: String,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// Returns a notice if `.mcp.json` has servers that the user was never asked about.
pub fn import_notice(settings: &Settings) -> Option<String> {
    let file = match McpJson::find(settings) {
        Ok(file) => file?,
        Err(error) => return Some(format!("No MCP server can be imported: {error}")),
    };
    let new = file.servers.iter().filter(|it| it.is_new());
    let names: Vec<_> = new.map(|it| it.name.as_str()).collect();
    let more = if names.len() > MAX_NAMES_IN_NOTICE { " and more" } else { "" };
    (!names.is_empty()).then(|| {
        format!(
            "{FILE} has MCP servers that are not in use: {}{more}. To review and import them, run `harness mcp import`.",
            names[..names.len().min(MAX_NAMES_IN_NOTICE)].join(", ")
        )
    })
}

impl McpJson {
    /// Reads the nearest `.mcp.json` up to the repository's root, if there is one. Fails if it is
    /// malformed.
    pub fn find(settings: &Settings) -> Result<Option<Self>> {
        let project = &settings.project.folder;
        let root = settings.repository.as_ref().unwrap_or(project);
        let mut folders = project.ancestors().take_while(|it| it.starts_with(root));
        let Some(folder) = folders.find(|it| it.join(FILE).exists()) else {
            return Ok(None);
        };
        let path = folder.join(FILE);
        let from_project = cwd_for(settings, folder);
        let declared = declared_servers(settings)?;
        let mut servers: Vec<Importable> = Vec::new();
        for (key, entry) in read(&path).map_err(|error| error.with_kind(ErrorKind::Usage))? {
            let name = mcp_tool_prefix(&key);
            if declared.iter().any(|it| it.name == name) {
                continue;
            }
            let identity = json!([path.to_string_lossy(), key, entry]).to_string();
            let answer =
                settings.home.import_answers().join(Digest::of(identity.as_bytes()).to_string());
            let mut ignored_keys = Vec::new();
            let server = match name.is_empty() || servers.iter().any(|it| it.name == name) {
                true => Err("its name is empty, or too like another's".to_owned()),
                false => convert(&entry, folder, &from_project, &mut ignored_keys),
            };
            servers.push(Importable { name, server, ignored_keys, answer });
        }
        Ok(Some(Self { path, servers }))
    }

    /// Whether the file last changed while a tool or a command could write to it.
    pub fn is_tool_written(&self, settings: &Settings) -> bool {
        may_be_tool_written(&settings.home, &self.path)
    }
}

impl Importable {
    /// Whether it can be imported, and the user has not been asked about it yet.
    pub fn is_new(&self) -> bool {
        self.server.is_ok() && !self.answer.exists()
    }

    /// Records that the user has answered, so that it is not offered again until it changes.
    pub fn remember_answer(&self) -> Result<()> {
        Ok(AtomicFile::new(&self.answer).write(b"")?)
    }
}

/// Says in full what the server would run and get, for the user to agree to. Each line is
/// escaped, so that the project's text cannot pose as ours.
pub fn describe_rights(server: &McpServer) -> Vec<String> {
    let quoted = |word: &String| if word.is_empty() { "''".to_owned() } else { shell_word(word) };
    let mut lines = Vec::from_iter(server.url.iter().map(|url| format!("connects to {url}")));
    if let Some(command) = &server.command {
        let words: Vec<_> = [command].into_iter().chain(&server.args).map(quoted).collect();
        lines.push(format!("runs {}", words.join(" ")));
        let network = if server.network { "the network" } else { "no network" };
        lines.push(format!("in a jail that has the project, and {network}"));
    }
    lines.extend(server.cwd.iter().map(|cwd| {
        format!("starts in {cwd:?}, from the project, so code there may run with its rights")
    }));
    lines.extend(server.env.iter().map(|(name, value)| format!("with {name}={value}")));
    lines.extend(server.headers.iter().map(|(name, value)| format!("sends {name}: {value}")));
    lines.extend(server.oauth.client_id.iter().map(|id| format!("logs in as the client {id}")));
    lines.extend(server.oauth.scopes.iter().map(|scope| format!("asks for the scope {scope}")));
    lines.extend(server.variable_names().into_iter().map(|name| {
        let is_set = std::env::var_os(&name).is_some_and(|it| !it.is_empty());
        format!("gets your variable {name}{}", if is_set { "" } else { ", which is not set" })
    }));
    lines.into_iter().map(|line| line.replace('\n', "\\n")).collect()
}

/// Returns the entries of the file, by name.
fn read(path: &Path) -> Result<Map<String, Value>> {
    let invalid = |cause: &dyn std::fmt::Display| -> Error {
        invalid_file(
            path.display(),
            cause,
            r#"It should be JSON such as {"mcpServers": {"NAME": {"command": "..."}}}."#,
        )
    };
    let bytes = document::read_at_most(path, document::MAX_CONFIG_MIB)?.unwrap_or_default();
    let text = document::decode(&bytes).ok_or_else(|| invalid(&"it is not UTF-8 text"))?;
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let mut file: Value = serde_json::from_str(&text).map_err(|error| invalid(&error))?;
    // A plugin's file has the servers at its top, and an editor's has them under `servers`.
    let key = ["mcpServers", "servers"].into_iter().find(|key| file.get(key).is_some());
    match key.map(|key| file[key].take()).unwrap_or(file) {
        Value::Object(entries) => Ok(entries),
        _ => Err(invalid(&"its servers are not in an object")),
    }
}

/// Converts an entry of the file in `folder`, which is at the path `from_project`.
fn convert(
    entry: &Value,
    folder: &Path,
    from_project: &Path,
    ignored_keys: &mut Vec<String>,
) -> Result<McpServer, String> {
    if ["${env:", "${input:"].iter().any(|form| entry.to_string().contains(form)) {
        return Err("it has an editor's ${env:…} or ${input:…}; write ${NAME} instead".to_owned());
    }
    let entry =
        JsonServer::deserialize(entry).map_err(|it| document::without_value(&it.to_string()))?;
    let oauth = entry.oauth.unwrap_or_default();
    ignored_keys.extend(entry.others.keys().chain(oauth.others.keys()).cloned());
    let transport = match trimmed(entry.transport).map(|it| it.to_lowercase()).as_deref() {
        None | Some("stdio" | "http" | "streamable-http") => None,
        Some("sse") => Some(McpTransport::Sse),
        Some(other) => return Err(format!("its type {other:?} is none of stdio, http and sse")),
    };
    let mut server = McpServer {
        command: trimmed(entry.command),
        args: entry.args.iter().flatten().map(text_of).collect::<Result<_, _>>()?,
        env: texts_of(entry.env)?,
        url: trimmed(entry.url),
        headers: texts_of(entry.headers)?,
        transport,
        oauth: McpOAuth {
            client_id: oauth.client_id,
            callback_port: oauth.callback_port,
            scopes: oauth.scopes.split_whitespace().map(str::to_owned).collect(),
            client_secret_variable: None,
        },
        ..McpServer::default()
    };
    if entry.disabled {
        return Err("it is disabled".to_owned());
    } else if server.command.is_some() == server.url.is_some() {
        return Err("it needs either a command or a url".to_owned());
    } else if server.command.as_deref() == Some("harness") {
        return Err("it is the harness itself".to_owned());
    }
    server.expand_variables_if_any();
    server.network = server.downloads_itself();
    // Other agents start every server in the project. A downloaded one is started elsewhere if it
    // can be, since `npx` would prefer a package that the model left in the project.
    if server.command.is_some() && (!server.network || server.names_a_path_in(folder)) {
        server.cwd = Some(from_project.to_owned());
    }
    server.cwd = entry.cwd.map(|cwd| from_project.join(cwd)).or(server.cwd);
    Ok(server)
}

fn trimmed(text: Option<String>) -> Option<String> {
    text.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

fn texts_of(values: Option<Map<String, Value>>) -> Result<BTreeMap<String, String>, String> {
    values.into_iter().flatten().map(|(name, value)| Ok((name, text_of(&value)?))).collect()
}

/// People write a port or a switch without quotes.
fn text_of(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("its args, env and headers must hold only text".to_owned()),
    }
}
