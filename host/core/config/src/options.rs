//! The options that the caller passes in, as command-line flags or through the library.

use std::path::PathBuf;

use harness_base::{Error, Result};
use harness_packaging::document;
use serde_json::{Value, json};

use crate::Home;
use crate::project::RunTrust;
use crate::values::keys::{ALL, KEYS, KeyInfo};
use crate::values::{Egress, Entry, Level, PackageSettings, Sourced, variables};

/// The caller's choices, which override every other source of settings.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The harness's own folders. The default is [`Home::locate`].
    pub home: Option<Home>,
    /// The project's folder. The default is the current folder.
    pub folder: Option<PathBuf>,
    /// Treat `folder` as the current folder is treated: in a subfolder of a repository, tools may
    /// read the whole repository, and its nearest pins apply.
    pub folder_is_start: bool,
    /// Create `folder` if it does not exist.
    pub creates_folder: bool,
    /// More folders that tools may read and change.
    pub dirs: Vec<PathBuf>,
    /// More folders that tools may only read.
    pub read_only_dirs: Vec<PathBuf>,
    /// Files and folders that no tool may reach, even within a granted one.
    pub private_paths: Vec<PathBuf>,
    /// No tool or command may change a file.
    pub read_only: bool,
    /// Whether the agent changes files by itself, asks first, or only plans.
    pub mode: Option<harness_base::AgentMode>,
    /// Work in an empty temporary folder instead of `folder`. It is removed when the settings are
    /// dropped.
    pub scratch: bool,
    /// Which jail commands run in.
    pub sandbox: Option<harness_jail::Mode>,
    /// The container image to run commands in. Setting it makes a container the jail.
    pub container_image: Option<String>,
    /// Give every command network access.
    pub allow_net: bool,
    /// The hosts that commands may connect to: `HOST`, `HOST:PORT`, `*.HOST` or `registries`.
    pub net: Vec<String>,
    /// The ports on which servers in the jail are reachable on the user's loopback.
    pub expose: Vec<u16>,
    /// Hidden files that commands may read.
    pub reveal: Vec<PathBuf>,
    /// Git settings that commands may make for the user too: `KEY`, or `KEY=VALUE`.
    pub git_config: Vec<String>,
    /// Private addresses, each a `HOST:PORT`, that packages' web requests may reach.
    pub allow_hosts: Vec<String>,
    /// More hosts that packages' secrets are sent to, each as `NAME=HOST[:PORT]`.
    pub secret_hosts: Vec<String>,
    /// What happens when text of the model's is about to go to a host that is not allowed.
    pub egress: Option<Egress>,
    /// The model: `PROVIDER/MODEL`, an alias, or its name on the server at `base_url`.
    pub model: Option<String>,
    /// The models that take over, in order, when a quota runs out or there is an outage.
    pub fallback: Option<Vec<String>>,
    /// The reasoning effort: `off`, `low`, `medium`, `high`, `xhigh` or `max`.
    pub reasoning: Option<String>,
    /// How long the provider caches the prompt: `5m`, `1h` or `off`.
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
    /// Text that is added to the system prompt, after that of `role_prompt_files`.
    pub role_prompts: Vec<String>,
    /// Tools of the caller's own, which are always offered.
    pub functions: Vec<harness_tool::Function>,
    /// More MCP servers, by name, each as its table in `config.toml`.
    pub mcp_servers: serde_json::Map<String, serde_json::Value>,
    /// First-party packages that this run uses besides the installed or pinned ones, which win.
    pub first_party_packages: Vec<String>,
    /// Offer exactly these tools.
    pub tools: Option<Vec<String>>,
    /// Offer these opt-in tools too.
    pub extra_tools: Vec<String>,
    /// Offer every opt-in tool, which is useful when the user calls tools directly.
    pub opt_in_to_all: bool,
    /// Trust what the project's files say when these options, or a clone of them, first load it. That
    /// never covers a value that a tool or a command wrote.
    pub trust: bool,
    /// Registries to look in first, each a folder or a URL.
    pub registries: Vec<String>,
    /// Download nothing from a registry.
    pub offline: bool,
    /// Is told at once of work that delays the start, such as a first compile. Without it, that is
    /// among the notices afterwards.
    pub on_delay: Option<fn(&str)>,
    /// The values of packages' own settings, as in the `[packages]` tables of `config.toml`.
    pub package_settings: PackageSettings,
    /// More such values, each as `PACKAGE.KEY=VALUE`. The manifest says which type the text has.
    pub package_texts: Vec<String>,
    /// A folder whose `.env` is the caller's own. Its variables count as part of the environment, and
    /// so need no trust.
    pub own_dotenv_folder: Option<PathBuf>,
    /// What [`Self::set`] was given.
    pub(crate) values: Vec<Entry>,
    pub(crate) run_trust: RunTrust,
}

/// Omits most fields, because an MCP server's table may hold API keys.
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
    /// Gives a value to any key of `config.toml`. A string is read as that of a variable is, so `"16k"`
    /// is a number. Messages call the value `name`. Fails if there is no such key, and loading fails if
    /// the value does not suit it.
    pub fn set(&mut self, key: &str, value: Value, name: &str) -> Result<()> {
        let info = KeyInfo::of(key).ok_or_else(|| {
            let meant = document::closest(key, ALL.iter().map(|info| info.name));
            let guess = meant.map(|meant| format!("Did you mean {meant}? ")).unwrap_or_default();
            Error::usage(format_args!("{name} is not a setting"))
                .with_hint(format_args!("{guess}docs/settings.md lists them."))
        })?;
        let parsed = value.as_str().and_then(|text| variables::parse_value(text, info).ok());
        let set = Sourced::new(parsed.unwrap_or(value), Level::Flag, name, None);
        self.values.insert(0, Entry { key: info.name, set });
        Ok(())
    }

    /// Returns an entry for each given option that corresponds to a setting.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        let some = |list: &[String]| (!list.is_empty()).then(|| list.to_vec());
        let reveal: Vec<_> = self.reveal.iter().map(|path| path.display().to_string()).collect();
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
            Entry::flag(&KEYS.net, "--net", some(&self.net)),
            Entry::flag(
                &KEYS.expose,
                "--expose",
                Some(self.expose.clone()).filter(|it| !it.is_empty()),
            ),
            Entry::flag(&KEYS.reveal, "--reveal", some(&reveal)),
            Entry::flag(&KEYS.git_config, "--git-config", some(&self.git_config)),
            Entry::flag(&KEYS.mode, "--mode", self.mode.map(|mode| json!(mode))),
            Entry::flag(&KEYS.egress, "--egress", self.egress.map(|mode| json!(mode))),
            Entry::flag(&KEYS.allow_hosts, "--allow-host", some(&self.allow_hosts)),
            Entry::flag(&KEYS.secret_hosts, "--secret-host", some(&self.secret_hosts)),
        ]
        .into_iter()
        .flatten()
        .chain(self.values.clone())
    }
}
