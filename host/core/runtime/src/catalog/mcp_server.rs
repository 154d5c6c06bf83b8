//! Starts the MCP servers that the settings name, each with only the access that the user gave it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use harness_base::lock;
use harness_config::{McpServer, Settings, WriteWindow};
use harness_fs::Access;
use harness_jail::{Command, Kind, Mode, Spec};
use harness_mcp_client::{Address, Endpoint, Failure, Listing, Program, Server, Timeouts};
use harness_net::HostPort;

/// Separates the server's name from the tool's in an MCP tool's full name.
const SEPARATOR: &str = "__";
const CALL_SECONDS: u32 = 60;
const START_SECONDS: u32 = 30;

/// An MCP server that the settings name, whether or not it started.
#[derive(Debug)]
pub struct ConfiguredServer {
    pub name: String,
    /// Describes how the server is confined, as a phrase that follows "it".
    pub confinement: String,
    /// Whether the server runs as a subprocess, and so can change the project.
    pub(crate) is_local: bool,
    /// Where a remote server is.
    pub(crate) place: Option<HostPort>,
    /// The names of the user's variables that it gets.
    pub(crate) secret_names: Vec<String>,
    /// The running server, or why it did not start.
    pub outcome: Result<Server, Failure>,
    pub notices: Vec<String>,
    /// What it offered at the start.
    first_listing: Arc<Listing>,
    /// The notices of its listings that the user has been given.
    given_notices: Mutex<HashSet<String>>,
    /// What to add to the first failed call of a server that has no network, until that happens.
    offline_hint: Mutex<Option<String>>,
    /// A local server can write as soon as it starts. This field is last, so that it is dropped
    /// after the server.
    _write_windows: Vec<WriteWindow>,
}

/// Starts the servers concurrently, skipping any of which `--tools` names no tool. They run until
/// they are dropped.
pub async fn start_servers(settings: &Settings) -> Vec<ConfiguredServer> {
    let is_wanted = |name: &str| {
        let chosen = settings.tools.as_ref();
        chosen.is_none_or(|tools| tools.value.iter().any(|tool| is_of_server(tool, name)))
    };
    let wanted = settings.mcp_servers.iter().filter(|(name, _)| is_wanted(name));
    let starting: Vec<_> = wanted.map(|(name, config)| start(name, config, settings)).collect();
    if !starting.is_empty() {
        // A server that fails may print its key.
        settings.register_secrets();
    }
    futures_util::future::join_all(starting).await
}

/// Whether the full name of a tool or a prompt starts with that of this server.
pub fn is_of_server(name: &str, server: &str) -> bool {
    name.strip_prefix(server).is_some_and(|rest| rest.starts_with(SEPARATOR))
}

async fn start(name: &str, config: &McpServer, settings: &Settings) -> ConfiguredServer {
    let (sender, notices) = mpsc::channel();
    let mut write_windows = Vec::new();
    let expanded = config.expanded().map_err(|variable| Failure::unset(&variable));
    let reached = expanded.and_then(|config| match &config.command {
        Some(command) => program(command, &config, settings, sender.clone(), &mut write_windows),
        None => remote(&config, settings),
    });
    let place = match &reached {
        Ok((Address::Url(endpoint), _)) => HostPort::of(&endpoint.url),
        _ => None,
    };
    let seconds = |set: Option<std::num::NonZeroU32>, default| {
        Duration::from_secs(set.map_or(default, u32::from).into())
    };
    let timeouts = Timeouts {
        start: seconds(config.start_timeout_seconds, START_SECONDS),
        call: seconds(config.timeout_seconds, CALL_SECONDS),
    };
    let is_jailed =
        config.command.is_some() && config.jail != Some(false) && settings.jail.mode != Mode::Off;
    let with_hint = |failure: Failure| match is_jailed {
        true => Failure { cause: failure.cause + &jail_hint(name, config), ..failure },
        false => failure,
    };
    let (confinement, outcome) = match reached {
        Ok((address, confinement)) => (
            confinement,
            Server::start(name.to_owned(), address, timeouts).await.map_err(with_hint),
        ),
        Err(failure) => ("is not started".to_owned(), Err(failure)),
    };
    let first_listing = outcome.as_ref().map(Server::listing).unwrap_or_default();
    let notices = notices.try_iter().chain(first_listing.notices.clone());
    let offline_hint = (is_jailed && !config.network).then(|| {
        format!("[This server has no network. If it needs that, the user can set `network = true` under [mcp_servers.{name}].]")
    });
    ConfiguredServer {
        name: name.to_owned(),
        is_local: config.command.is_some(),
        place,
        secret_names: config.variable_names(),
        notices: notices.map(|it| notice_about(name, &it)).collect(),
        offline_hint: offline_hint.into(),
        given_notices: HashSet::from_iter(first_listing.notices.clone()).into(),
        first_listing,
        outcome,
        confinement,
        _write_windows: write_windows,
    }
}

fn notice_about(server: &str, text: &str) -> String {
    format!("For the MCP server {server}: {text}")
}

/// Says what a jailed server that did not start may lack.
fn jail_hint(name: &str, config: &McpServer) -> String {
    match config.downloads_itself() && !config.network {
        true => format!(
            "\nIts command downloads it, but it has no network. Set `network = true` under [mcp_servers.{name}]."
        ),
        false => format!(
            "\nIts jail has only the project and the system's programs, and none of your keys. Under [mcp_servers.{name}], `read_dirs`, `cwd`, `pass_env`, `network = true` and `jail = false` give it more."
        ),
    }
}

fn program(
    command: &str,
    config: &McpServer,
    settings: &Settings,
    notices: mpsc::Sender<String>,
    write_windows: &mut Vec<WriteWindow>,
) -> Result<(Address, String), Failure> {
    let failed = |error: &dyn std::fmt::Display| format!("cannot be started: {error}");
    let folders = Arc::new(settings.open_folders().map_err(|it| failed(&it))?);
    *write_windows = settings.open_write_windows(&folders).map_err(|it| failed(&it))?;
    let spec = settings.jail_spec(&folders);
    let mode = if config.jail == Some(false) { Mode::Off } else { spec.mode };
    // The server gets its own home folder. In a shared one, a command could plant a package that
    // the server loads, and so steal its keys.
    let mut spec = Spec {
        mode,
        allow_net: config.network,
        pass_env: Vec::new(),
        // The user revealed these to commands alone.
        revealed: Vec::new(),
        caches: command.to_owned() + &config.args.join("\0"),
        ..spec
    };
    for folder in &config.read_dirs {
        let in_home = folder
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map(|(inside, home)| home.join(inside));
        let real = fs_err::canonicalize(in_home.unwrap_or_else(|| spec.project.join(folder)));
        spec.others.push((real.map_err(|it| failed(&it))?, Access::Read));
    }
    let passed = config
        .pass_env
        .iter()
        .map(|name| Ok::<_, Failure>((name.clone(), Failure::unless_set(name)?)));
    let command = Command {
        argv: std::iter::once(command.to_owned()).chain(config.args.iter().cloned()).collect(),
        env: config.env.clone().into_iter().map(Ok).chain(passed).collect::<Result<_, _>>()?,
        // The default is not the project, where `python -m` or `npx` would run whatever a third
        // party or the model left there.
        workdir: config
            .cwd
            .as_ref()
            .map_or_else(|| Ok("/".into()), |it| fs_err::canonicalize(spec.project.join(it)))
            .map_err(|it| failed(&it))?,
        ..Command::default()
    };
    let confinement = confinement(&spec, config);
    // Without a jail, its notice would only repeat `confinement`, so it is dropped.
    let notify = Arc::new(move |notice: &str| {
        _ = (mode != Mode::Off).then(|| notices.send(notice.to_owned()))
    });
    Ok((
        Address::Program(Program::new(spec, command, notify).map_err(|it| failed(&it))?.into()),
        confinement,
    ))
}

fn confinement(spec: &Spec, config: &McpServer) -> String {
    let kind = match harness_jail::predict_kind(spec) {
        Kind::Off => {
            return "is not WASM and has no jail, so it can do all that you can".to_owned();
        }
        kind => kind,
    };
    let reads: String =
        config.read_dirs.iter().map(|it| format!(", can read {}", it.display())).collect();
    format!(
        "is not WASM; it runs in a {kind} jail, can {} the granted folders{reads}, and has {} network",
        if spec.read_only { "read" } else { "read and change" },
        if config.network { "the" } else { "no" }
    )
}

fn remote(config: &McpServer, settings: &Settings) -> Result<(Address, String), Failure> {
    let endpoint = Endpoint::new(config, &settings.secrets)?;
    let confinement = format!(
        "is not WASM; it runs at {}, outside any sandbox of ours, and gets only each call's arguments",
        endpoint.url.origin().ascii_serialization()
    );
    Ok((Address::Url(endpoint.into()), confinement))
}

impl ConfiguredServer {
    /// Returns the server, or a notice that says why it failed to start.
    pub fn running(&self) -> Result<&Server, String> {
        let outcome = self.outcome.as_ref();
        outcome.map_err(|it| format!("The MCP server {} is left out: it {}", self.name, it.cause))
    }

    /// Returns a notice for the user if the server failed to start.
    pub fn failure(&self) -> Option<String> {
        self.running().err()
    }

    /// Returns what the server offers now, which is nothing if it failed to start.
    pub fn listing(&self) -> Arc<Listing> {
        self.outcome.as_ref().map(Server::listing).unwrap_or_default()
    }

    /// Returns what has been left out of its listing since this was last called.
    pub(crate) fn take_new_notices(&self) -> Vec<String> {
        let listing = self.listing();
        let new =
            listing.notices.iter().filter(|it| lock(&self.given_notices).insert((*it).clone()));
        new.map(|it| notice_about(&self.name, it)).collect()
    }

    pub(crate) fn was_listed_again(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|it| !Arc::ptr_eq(&it.listing(), &self.first_listing))
    }

    /// Returns the full name of one of its tools or prompts.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}{SEPARATOR}{name}", self.name)
    }

    /// Adds to the first error of a jailed server that it has no network. Its own words for that,
    /// such as "fetch failed", would tell nobody what to change.
    pub(crate) fn with_offline_hint(&self, error: String) -> String {
        lock(&self.offline_hint).take().into_iter().fold(error, |error, hint| error + "\n" + &hint)
    }
}
