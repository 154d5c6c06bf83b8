//! Starts the MCP servers that the settings name, each with only the access that the user gave it.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use harness_config::{McpServer, Settings, WriteWindow};
use harness_fs::Access;
use harness_jail::{Command, Kind, Mode, Spec};
use harness_mcp_client::{Address, Program, Server, Timeouts, Tool};
use harness_net::HostPort;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

/// Separates the server's name from the tool's in an MCP tool's full name.
pub(crate) const SEPARATOR: &str = "__";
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
    /// The running server and its tools, or why it failed, as a phrase that follows "it".
    pub outcome: Result<(Server, Vec<Tool>), String>,
    pub(crate) notices: Vec<String>,
    /// A local server can write as soon as it starts. This field is last, so that it is dropped
    /// after the server.
    _write_windows: Vec<WriteWindow>,
}

/// Starts the servers concurrently, skipping any of which `--tools` names no tool.
pub(crate) async fn start_all(settings: &Settings) -> Vec<ConfiguredServer> {
    let is_wanted = |name: &str| {
        let prefix = format!("{name}{SEPARATOR}");
        settings
            .tools
            .as_ref()
            .is_none_or(|tools| tools.value.iter().any(|it| it.starts_with(&prefix)))
    };
    let wanted = settings.mcp_servers.iter().filter(|(name, _)| is_wanted(name));
    let starting: Vec<_> = wanted.map(|(name, config)| start(name, config, settings)).collect();
    futures_util::future::join_all(starting).await
}

async fn start(name: &str, config: &McpServer, settings: &Settings) -> ConfiguredServer {
    let (sender, notices) = mpsc::channel();
    let mut write_windows = Vec::new();
    let reached = match &config.command {
        Some(command) => program(command, config, settings, sender.clone(), &mut write_windows),
        None => remote(config.url.as_deref().unwrap_or_default(), config),
    };
    let seconds = |set: Option<std::num::NonZeroU32>, default| {
        Duration::from_secs(set.map_or(default, u32::from).into())
    };
    let timeouts = Timeouts {
        start: seconds(config.start_timeout_seconds, START_SECONDS),
        call: seconds(config.timeout_seconds, CALL_SECONDS),
    };
    let (confinement, outcome) = match reached {
        Ok((address, confinement)) => (
            confinement,
            Server::start(name.to_owned(), address, timeouts, &|it| _ = sender.send(it)).await,
        ),
        Err(cause) => ("is not started".to_owned(), Err(cause)),
    };
    let is_jailed =
        config.command.is_some() && config.jail != Some(false) && settings.jail.mode != Mode::Off;
    let hint = format!(
        "\nIts jail has only the project and the system's programs. Under [mcp_servers.{name}], `read_dirs`, `cwd`, `network = true` and `jail = false` give it more."
    );
    ConfiguredServer {
        name: name.to_owned(),
        is_local: config.command.is_some(),
        place: config.url.as_ref().and_then(|url| HostPort::of(&url.parse().ok()?)),
        secret_names: config.pass_env.iter().chain(&config.bearer_variable).cloned().collect(),
        outcome: outcome.map_err(|cause| if is_jailed { cause + &hint } else { cause }),
        notices: notices.try_iter().map(|it| format!("For the MCP server {name}: {it}")).collect(),
        confinement,
        _write_windows: write_windows,
    }
}

fn program(
    command: &str,
    config: &McpServer,
    settings: &Settings,
    notices: mpsc::Sender<String>,
    write_windows: &mut Vec<WriteWindow>,
) -> Result<(Address, String), String> {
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
    let passed =
        config.pass_env.iter().map(|name| Ok::<_, String>((name.clone(), variable(name)?)));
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

fn remote(url: &str, config: &McpServer) -> Result<(Address, String), String> {
    let url = Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    let url = url.ok_or("has a url that starts with neither http:// nor https://.")?;
    let bearer = config.bearer_variable.as_deref().map(variable).transpose()?;
    let bearer = bearer.map(|key| (AUTHORIZATION.to_string(), format!("Bearer {}", key.trim())));
    let header = |(name, value): (String, String)| {
        let parsed = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            parsed.ok_or_else(|| format!("has a header {name:?} that HTTP cannot carry."))?;
        value.set_sensitive(true);
        Ok::<_, String>((name, value))
    };
    let headers: HeaderMap =
        config.headers.clone().into_iter().chain(bearer).map(header).collect::<Result<_, _>>()?;
    let confinement = format!(
        "is not WASM; it runs at {}, outside any sandbox of ours, and gets only each call's arguments",
        url.origin().ascii_serialization()
    );
    Ok((Address::Url(url, headers), confinement))
}

fn variable(name: &str) -> Result<String, String> {
    std::env::var(name)
        .ok()
        .filter(|it| !it.is_empty())
        .ok_or_else(|| format!("needs the variable {name}, which is not set."))
}

impl ConfiguredServer {
    /// Returns a notice for the user if the server failed to start.
    pub fn failure(&self) -> Option<String> {
        Some(format!(
            "The MCP server {} is left out: it {}",
            self.name,
            self.outcome.as_ref().err()?
        ))
    }
}
