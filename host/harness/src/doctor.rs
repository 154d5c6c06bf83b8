//! Tries each part for real, and says what works.

use std::sync::Arc;

use harness_jail::{ProcessError, Trial};
use harness_sandbox::Sandbox;
use serde::Serialize;

use crate::mcp::Attempt;
use crate::packages::{Stored, this_host};
use crate::settings::KEYS;
use crate::{Catalog, Home, Packages, Result, Settings};

/// What [`Checkup::run`] found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// Whether every model and package works, and the jail enforces all that it promises.
    pub ok: bool,
    /// The configured model's name.
    pub model: Option<String>,
    /// That model, and each fallback.
    pub endpoints: Vec<EndpointCheck>,
    /// Each package in use.
    pub packages: Vec<PackageCheck>,
    /// Each MCP server that the settings name.
    pub mcp_servers: Vec<McpCheck>,
    /// The jail that commands would get.
    pub jail: JailCheck,
    /// What keeps a task from starting, each with its fix.
    pub problems: Vec<String>,
    /// What else the user should know, such as how to get a tool that is not offered.
    pub notes: Vec<String>,
}

/// A model was asked for a few tokens.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct EndpointCheck {
    /// Its name.
    pub model: String,
    /// Its server.
    pub origin: String,
    /// What went wrong, and the fix.
    pub problem: Option<String>,
}

/// A package was checked against its sha256, compiled, and asked for its tools.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PackageCheck {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// What it answered with.
    pub tools: Vec<String>,
    /// What went wrong, and the fix.
    pub problem: Option<String>,
}

/// An MCP server was started, and asked for its tools.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct McpCheck {
    /// Its name.
    pub name: String,
    /// What holds it. It completes "it …".
    pub confinement: String,
    /// What it answered with.
    pub tools: Vec<String>,
    /// What went wrong, and the fix.
    pub problem: Option<String>,
}

/// Commands were run in a made-up project, and tried to get out.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct JailCheck {
    /// `namespaces`, `landlock`, `seatbelt`, `container` or `off`; `None` if there is a problem.
    pub mode: Option<String>,
    /// What was tried.
    pub checks: Vec<Trial>,
    /// What this mode cannot enforce, and why it was taken.
    pub notes: Vec<String>,
    /// Why no command can run, and the fix.
    pub problem: Option<String>,
}

impl Checkup {
    /// Fails only if the granted folders or the list of installed packages cannot be opened.
    pub async fn run(settings: &Settings) -> Result<Self> {
        let folders = Arc::new(settings.open_folders()?);
        let (mut problems, mut notes, mut mcp_servers) = (Vec::new(), Vec::new(), Vec::new());
        match Catalog::load(settings).await {
            Ok(catalog) => {
                mcp_servers.extend(catalog.servers.iter().map(McpCheck::of));
                let failures: Vec<_> =
                    catalog.servers.iter().filter_map(Attempt::failure).collect();
                notes.extend(catalog.notices().iter().filter(|it| !failures.contains(it)).cloned());
                let unusable = catalog.tools().iter().filter(|tool| !tool.usable);
                notes.extend(
                    unusable.filter_map(|it| Some(format!("{} {}.", it.name, it.note.as_ref()?))),
                );
            }
            Err(error) => problems.push(error.to_string()),
        }
        let mut endpoints = Vec::new();
        match settings.targets().and_then(|targets| settings.chain(&targets).and(Ok(targets))) {
            Ok(targets) => {
                notes.extend(targets.notices);
                for target in [&targets.first].into_iter().chain(&targets.fallbacks) {
                    let problem = target.try_out().await.err().map(|error| error.to_string());
                    endpoints.push(EndpointCheck {
                        model: target.name().to_owned(),
                        origin: target.origin(),
                        problem,
                    });
                }
            }
            Err(error) if settings.has_model() => problems.push(error.to_string()),
            Err(error) => notes.push(error.to_string()),
        }

        let named = settings.layers.get(&KEYS.model)?;

        let mut packages = Vec::new();
        for stored in Packages::new(settings, |_| {}).stored_here()? {
            let (name, tried) =
                (stored.name.to_string(), try_package(&settings.home, &stored).await);
            packages.push(PackageCheck {
                version: stored.version.to_string(),
                problem: tried.as_ref().err().cloned(),
                tools: tried.unwrap_or_default(),
                name,
            });
        }
        let jail = match harness_jail::try_out(&settings.jail_spec(&folders)).await {
            Ok(report) => JailCheck {
                mode: Some(report.kind.to_string()),
                checks: report.trials,
                notes: report.remarks,
                problem: None,
            },
            Err(ProcessError::Jail(error)) => JailCheck::failed(&error),
            Err(error) => JailCheck::failed(&error),
        };
        let ok = problems.is_empty()
            && endpoints.iter().all(|endpoint| endpoint.problem.is_none())
            && packages.iter().all(|package| package.problem.is_none())
            && mcp_servers.iter().all(|server| server.problem.is_none())
            && jail.problem.is_none()
            && jail.checks.iter().all(|trial| trial.enforced || !trial.promised);
        Ok(Self {
            ok,
            model: endpoints.first().map(|first| first.model.clone()).or(named.map(|it| it.value)),
            endpoints,
            packages,
            mcp_servers,
            jail,
            problems,
            notes,
        })
    }
}

impl McpCheck {
    fn of(Attempt { name, confinement, outcome, .. }: &Attempt) -> Self {
        Self {
            name: name.clone(),
            confinement: confinement.clone(),
            tools: outcome.iter().flat_map(|(_, tools)| tools).map(|it| it.name.clone()).collect(),
            problem: outcome.as_ref().err().map(|cause| format!("it {cause}")),
        }
    }
}

impl JailCheck {
    fn failed(error: &impl ToString) -> Self {
        Self { problem: Some(error.to_string()), ..Self::default() }
    }
}

async fn try_package(home: &Home, stored: &Stored) -> Result<Vec<String>, String> {
    let inventory = home.inventory();
    let package = inventory.store().package(stored.sha256).map_err(|error| error.to_string())?;
    if let Some(objection) = this_host().objection_to_package(&package) {
        return Err(format!("it {objection}\nInstall a version that fits."));
    }
    inventory.store().verify(package.digest).map_err(|error| error.to_string())?;
    let component = inventory.store().component(&package).map_err(|error| error.to_string())?;
    let program = Sandbox::new(home.compiled()).and_then(|sandbox| sandbox.compile(&component));
    let described = program.map_err(|error| error.to_string())?.describe().await;
    Ok(described
        .map_err(|error| error.to_string())?
        .tools
        .into_iter()
        .map(|tool| tool.name)
        .collect())
}
