//! Adds servers to a settings file and removes them, and leaves the rest of the file as it is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::{Claim, Entry, KEYS, Level, McpServer, Settings, Sourced, mcp_tool_prefix};
use harness_fs::{AtomicFile, PROJECT_FILE};
use harness_packaging::{Pins, comments, document, invalid_file, write_pins};
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, InlineTable, Item, Key};

use crate::McpScope;

const TABLE: &str = KEYS.mcp_servers.name;

/// Writes the servers to a settings file, and returns its path. Fails if the file has a server
/// of one of these names already.
pub fn add_servers(
    settings: &Settings,
    scope: McpScope,
    servers: &BTreeMap<String, McpServer>,
) -> Result<PathBuf> {
    let (project, path) = (&settings.project, scope.file(settings));
    // Without a `harness.toml` the lock stands for the pins, so a new one must name them.
    if scope == McpScope::Project && project.has_pins() && !path.exists() {
        write_pins(&project.pins_folder, &Pins::default(), &project.pins)?;
    }
    edit_servers(settings, scope, |text| {
        servers.iter().try_fold(text, |text, (name, server)| add(&text, name, server, &path))
    })
}

/// Removes a server from a settings file, and returns its path. Its comments are kept.
pub fn remove_server(settings: &Settings, scope: McpScope, name: &str) -> Result<PathBuf> {
    edit_servers(settings, scope, |text| {
        let mut document = parse(&text, &scope.file(settings))?;
        if let Some(key) = key_of(&document, name) {
            comments::remove_entry(&mut document, TABLE, &key);
        }
        Ok(document.to_string())
    })
}

/// A project's servers are trusted as a whole. The user's own edit keeps that trust, but does
/// not extend it to servers that they have not trusted yet.
fn edit_servers(
    settings: &Settings,
    scope: McpScope,
    change: impl FnOnce(String) -> Result<String>,
) -> Result<PathBuf> {
    let folder = &settings.project.pins_folder;
    if scope == McpScope::User {
        let path = scope.file(settings);
        // A header or a variable that is added may hold a key.
        if path.symlink_metadata().is_err() {
            AtomicFile::new(&path).private().write(b"")?;
        }
        // The file may be a symlink into a repository of dotfiles.
        document::edit(&path.canonicalize().unwrap_or_else(|_| path.clone()), change)?;
        return Ok(path);
    }
    let path = document::in_project(folder, PROJECT_FILE)?;
    let mut servers = (None, None);
    document::edit(&path, |old| {
        let new = change(old.clone())?;
        servers = (servers_in(&old), servers_in(&new));
        Ok(new)
    })?;
    let mut trusted = settings.home.inventory().trusted(folder)?;
    if let (old, Some(new)) = &servers
        && old.as_ref().is_none_or(|old| Claim::Value(old).is_in(&trusted))
    {
        Claim::Value(new).add_to(&mut trusted);
        settings.home.inventory().set_trusted(folder, trusted)?;
    }
    Ok(path)
}

fn add(text: &str, name: &str, server: &McpServer, path: &Path) -> Result<String> {
    let mut document = parse(text, path)?;
    if let Some(key) = key_of(&document, name) {
        let is_server = ["command", "url"].iter().any(|it| document[TABLE][&key].get(it).is_some());
        let removal = match is_server {
            true => format!("run `harness mcp remove {name}`"),
            false => "delete that table there".to_owned(),
        };
        return Err(Error::usage(format_args!("{} has a server {name} already", path.display()))
            .with_hint(format_args!("Choose another name, or {removal}.")));
    }
    let table = to_toml(server)?;
    if let Some(servers) = document.get_mut(TABLE).and_then(Item::as_inline_table_mut) {
        servers.insert(name, table.into());
        return Ok(document.to_string());
    }
    // The table is appended as text. `toml_edit` would put it before a comment that ends the file.
    let gap = if text.trim().is_empty() { "" } else { "\n\n" };
    Ok(format!("{}{gap}[{TABLE}.{}]\n{}", text.trim_end(), Key::new(name), table.into_table()))
}

/// Converts a server to a table that has only the keys that differ from their defaults.
fn to_toml(server: &McpServer) -> Result<InlineTable> {
    let changed = changed_fields(&json!(server), &json!(McpServer::default()));
    let text = toml::Value::try_from(changed).map_err(Error::from_source)?.to_string();
    let table = text.parse::<toml_edit::Value>().map_err(Error::from_source)?;
    Ok(table.as_inline_table().cloned().unwrap_or_default())
}

fn changed_fields(value: &Value, default: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    let changed = fields.iter().filter(|(key, value)| default[key] != **value);
    changed.map(|(key, value)| (key.clone(), changed_fields(value, &default[key]))).collect()
}

/// Finds a server's key in the file, which may have characters that its name has not.
fn key_of(document: &DocumentMut, name: &str) -> Option<String> {
    let mut keys = document.get(TABLE)?.as_table_like()?.iter().map(|(key, _)| key);
    keys.find(|key| mcp_tool_prefix(key) == mcp_tool_prefix(name)).map(str::to_owned)
}

fn parse(text: &str, path: &Path) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        invalid_file(path.display(), error.message(), "Correct it.")
    })
}

/// Returns the servers of a project's file as the value that the user is asked to trust.
fn servers_in(text: &str) -> Option<Entry> {
    let servers = toml::from_str::<Map<String, Value>>(text).ok()?.remove(TABLE)?;
    let is_empty = servers.as_object().is_some_and(Map::is_empty);
    (!is_empty)
        .then(|| Entry { key: TABLE, set: Sourced::new(servers, Level::Project, TABLE, None) })
}
