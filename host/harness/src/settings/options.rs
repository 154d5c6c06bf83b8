//! What the caller chose.

use std::path::PathBuf;

use serde_json::json;

use super::Entry;
use super::keys::KEYS;
use crate::Home;
use crate::project::RunTrust;

/// What the caller chose, which wins over every other source.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// In place of [`Home::locate`].
    pub home: Option<Home>,
    /// The project; by default the current folder.
    pub folder: Option<PathBuf>,
    /// Make `folder` if it is not there.
    pub creates_folder: bool,
    /// More folders that tools may read and change.
    pub dirs: Vec<PathBuf>,
    /// More folders that tools may only read.
    pub read_only_dirs: Vec<PathBuf>,
    /// Files and folders that no tool may reach, even within a granted one.
    pub private_paths: Vec<PathBuf>,
    /// No tool or command may change a file.
    pub read_only: bool,
    /// Work in an empty folder, in place of `folder`, that is removed with these settings.
    pub scratch: bool,
    /// Which jail commands run in.
    pub sandbox: Option<crate::SandboxMode>,
    /// The image for a container, which is then the jail.
    pub container_image: Option<String>,
    /// Every command has the network.
    pub allow_net: bool,
    /// Private places, each a `HOST:PORT`, that packages' web requests may reach.
    pub allow_hosts: Vec<String>,
    /// `PROVIDER/MODEL`, an alias, or the name that `base_url` has for it.
    pub model: Option<String>,
    /// The models that take over, in order, on a quota or an outage.
    pub fallback: Option<Vec<String>>,
    /// `off`, `low`, `medium`, `high`, `xhigh` or `max`.
    pub reasoning: Option<String>,
    /// `5m`, `1h` or `off`.
    pub cache: Option<String>,
    /// The most that a turn may cost, in US dollars.
    pub max_cost: Option<f64>,
    /// An OpenAI-compatible endpoint.
    pub base_url: Option<String>,
    /// The most steps in a turn.
    pub max_steps: Option<u32>,
    /// The longest that a turn may take.
    pub max_seconds: Option<u32>,
    /// Files whose text is added to the system prompt, in this order.
    pub role_prompt_files: Vec<PathBuf>,
    /// More such text, after that of the files.
    pub role_prompts: Vec<String>,
    /// Tools of the caller's own, which are always offered.
    pub functions: Vec<crate::Function>,
    /// More MCP servers, by name, each as its table in `config.toml`.
    pub mcp_servers: serde_json::Map<String, serde_json::Value>,
    /// Offer exactly these tools.
    pub tools: Option<Vec<String>>,
    /// Offer these opt-in tools too.
    pub extra_tools: Vec<String>,
    /// Offer every opt-in tool, as when the user is the one who calls.
    pub opt_in_to_all: bool,
    /// Trust what the project's files say when these options, or a clone of them, first load it. That
    /// never covers a value that a tool or a command wrote.
    pub trust: bool,
    pub(crate) run_trust: RunTrust,
    /// Registries to look in first, each a folder or a URL.
    pub registries: Vec<String>,
    /// Download nothing from a registry.
    pub offline: bool,
}

/// Short, as an MCP server's table may hold keys.
impl std::fmt::Debug for Options {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Options")
            .field("folder", &self.folder)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// Those that stand for a setting.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        let some = |list: &[String]| (!list.is_empty()).then(|| list.to_vec());
        let container = self.container_image.as_ref().map(|_| "container");
        [
            Entry::flag(&KEYS.model, "--model", self.model.clone()),
            Entry::flag(&KEYS.fallback, "--fallback", self.fallback.clone()),
            Entry::flag(&KEYS.base_url, "--base-url", self.base_url.clone()),
            Entry::flag(&KEYS.reasoning, "--reasoning", self.reasoning.clone()),
            Entry::flag(&KEYS.cache, "--cache", self.cache.clone()),
            Entry::flag(&KEYS.max_steps, "--max-steps", self.max_steps),
            Entry::flag(&KEYS.max_seconds, "--max-seconds", self.max_seconds),
            Entry::flag(
                &KEYS.mcp_servers,
                "mcp_servers",
                Some(self.mcp_servers.clone()).filter(|it| !it.is_empty()),
            ),
            Entry::flag(&KEYS.max_cost, "--max-cost", self.max_cost),
            Entry::flag(
                &KEYS.folder,
                "--folder",
                self.folder.as_ref().map(|it| it.to_string_lossy()),
            ),
            Entry::flag(&KEYS.extra_tools, "--extra-tool", some(&self.extra_tools)),
            Entry::flag(&KEYS.sandbox, "--sandbox", self.sandbox.map(|mode| json!(mode))),
            Entry::flag(&KEYS.sandbox, "--container-image", container),
            Entry::flag(&KEYS.container_image, "--container-image", self.container_image.clone()),
            Entry::flag(&KEYS.allow_net, "--allow-net", self.allow_net.then_some(true)),
            Entry::flag(&KEYS.allow_hosts, "--allow-host", some(&self.allow_hosts)),
        ]
        .into_iter()
        .flatten()
    }
}
