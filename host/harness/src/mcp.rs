//! From settings to running MCP servers, each with just what the user gave it.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use harness_jail::{Command, Kind, Mode, Spec};
use harness_mcp_client::{Address, Patience, Program, Server, Tool};
use harness_packaging::Access;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::Settings;
use crate::project::WriteWindow;
use crate::settings::McpServer;

/// Between a server's name and its tool's.
pub(crate) const SEPARATOR: &str = "__";
const CALL_SECONDS: u32 = 60;
const START_SECONDS: u32 = 30;

/// A server that the settings name, whether or not it came up.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub(crate) name: String,
    /// Completes "it …".
    pub(crate) confinement: String,
    /// Whether it can change the project.
    pub(crate) is_local: bool,
    /// Or what completes "it …".
    pub(crate) outcome: Result<(Server, Vec<Tool>), String>,
    pub(crate) notices: Vec<String>,
    /// A local server can write as soon as it starts. This field is last, so that it is dropped
    /// after the server.
    _write_windows: Vec<WriteWindow>,
}

/// All at once, less those of which no tool is wanted.
pub(crate) async fn start_all(settings: &Settings) -> Vec<Attempt> {
    let is_wanted = |name: &str| {
        let prefix = format!("{name}{SEPARATOR}");
        settings
            .tools
            .as_ref()
            .is_none_or(|tools| tools.value.iter().any(|it| it.starts_with(&prefix)))
    };
    let wanted = settings.mcp_servers.iter().filter(|(name, _)| is_wanted(name));
    let starting: Vec<_> = wanted.map(|(name, row)| start(name, row, settings)).collect();
    futures_util::future::join_all(starting).await
}

async fn start(name: &str, row: &McpServer, settings: &Settings) -> Attempt {
    let (sender, notices) = mpsc::channel();
    let mut write_windows = Vec::new();
    let reached = match &row.command {
        Some(command) => program(command, row, settings, sender.clone(), &mut write_windows),
        None => remote(row.url.as_deref().unwrap_or_default(), row),
    };
    let seconds = |set: Option<std::num::NonZeroU32>, default| {
        Duration::from_secs(set.map_or(default, u32::from).into())
    };
    let patience = Patience {
        start: seconds(row.start_timeout_seconds, START_SECONDS),
        call: seconds(row.timeout_seconds, CALL_SECONDS),
    };
    let (confinement, outcome) = match reached {
        Ok((address, confinement)) => (
            confinement,
            Server::start(name.to_owned(), address, patience, &|it| _ = sender.send(it)).await,
        ),
        Err(cause) => ("is not started".to_owned(), Err(cause)),
    };
    let is_jailed =
        row.command.is_some() && row.jail != Some(false) && settings.jail.mode != Mode::Off;
    let hint = format!(
        "\nIts jail has only the project and the system's programs. Under [mcp_servers.{name}], `read_dirs`, `cwd`, `network = true` and `jail = false` give it more."
    );
    Attempt {
        name: name.to_owned(),
        is_local: row.command.is_some(),
        outcome: outcome.map_err(|cause| if is_jailed { cause + &hint } else { cause }),
        notices: notices.try_iter().map(|it| format!("For the MCP server {name}: {it}")).collect(),
        confinement,
        _write_windows: write_windows,
    }
}

fn program(
    command: &str,
    row: &McpServer,
    settings: &Settings,
    notices: mpsc::Sender<String>,
    write_windows: &mut Vec<WriteWindow>,
) -> Result<(Address, String), String> {
    let failed = |error: &dyn std::fmt::Display| format!("cannot be started: {error}");
    let folders = Arc::new(settings.open_folders().map_err(|it| failed(&it))?);
    *write_windows = settings.open_write_windows(&folders).map_err(|it| failed(&it))?;
    let spec = settings.jail_spec(&folders);
    let mode = if row.jail == Some(false) { Mode::Off } else { spec.mode };
    // Its own home, as a command could put a package where it would load one, and so get its keys.
    let mut spec = Spec {
        mode,
        allow_net: row.network,
        pass_env: Vec::new(),
        caches: command.to_owned() + &row.args.join("\0"),
        ..spec
    };
    for folder in &row.read_dirs {
        let in_home = folder
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map(|(inside, home)| home.join(inside));
        let real = fs_err::canonicalize(in_home.unwrap_or_else(|| spec.project.join(folder)));
        spec.others.push((real.map_err(|it| failed(&it))?, Access::Read));
    }
    let passed = row.pass_env.iter().map(|name| Ok::<_, String>((name.clone(), variable(name)?)));
    let command = Command {
        argv: std::iter::once(command.to_owned()).chain(row.args.iter().cloned()).collect(),
        env: row.env.clone().into_iter().map(Ok).chain(passed).collect::<Result<_, _>>()?,
        // In the project, `python -m` or `npx` would run what a stranger or the model left there.
        workdir: row
            .cwd
            .as_ref()
            .map_or_else(|| Ok("/".into()), |it| fs_err::canonicalize(spec.project.join(it)))
            .map_err(|it| failed(&it))?,
        ..Command::default()
    };
    let confinement = confinement(&spec, row);
    // The confinement says what the jail's own first notice would.
    let notify = Arc::new(move |notice: &str| {
        _ = (mode != Mode::Off).then(|| notices.send(notice.to_owned()))
    });
    Ok((
        Address::Program(Program::new(spec, command, notify).map_err(|it| failed(&it))?.into()),
        confinement,
    ))
}

fn confinement(spec: &Spec, row: &McpServer) -> String {
    let kind = match harness_jail::foresee(spec) {
        Kind::Off => {
            return "is not WASM and has no jail, so it can do all that you can".to_owned();
        }
        kind => kind,
    };
    let reads: String =
        row.read_dirs.iter().map(|it| format!(", can read {}", it.display())).collect();
    format!(
        "is not WASM; it runs in a {kind} jail, can {} the granted folders{reads}, and has {} network",
        if spec.read_only { "read" } else { "read and change" },
        if row.network { "the" } else { "no" }
    )
}

fn remote(url: &str, row: &McpServer) -> Result<(Address, String), String> {
    let url = Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    let url = url.ok_or("has a url that starts with neither http:// nor https://.")?;
    let bearer = row.bearer_variable.as_deref().map(variable).transpose()?;
    let bearer = bearer.map(|key| (AUTHORIZATION.to_string(), format!("Bearer {}", key.trim())));
    let header = |(name, value): (String, String)| {
        let parsed = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            parsed.ok_or_else(|| format!("has a header {name:?} that HTTP cannot carry."))?;
        value.set_sensitive(true);
        Ok::<_, String>((name, value))
    };
    let headers: HeaderMap =
        row.headers.clone().into_iter().chain(bearer).map(header).collect::<Result<_, _>>()?;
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

impl Attempt {
    pub(crate) fn failure(&self) -> Option<String> {
        Some(format!(
            "The MCP server {} is left out: it {}",
            self.name,
            self.outcome.as_ref().err()?
        ))
    }
}
