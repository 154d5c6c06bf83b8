//! Implements `harness doctor`, which exercises each part of the setup and reports what works.

mod endpoints;
mod services;

use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::{HomePaths, KEYS, Settings};
use harness_jail::{LimitsReport, ProcessError, Trial};
use harness_manager::{Packages, ProgramLoader, Stored, StoredPackage, this_host};
use harness_prompt::{Prompt, load_catalog};
use harness_providers::{Targets, has_model};
use harness_runtime::ConfiguredServer;
use harness_sandbox::Docs;
use serde::Serialize;

pub use self::endpoints::EndpointCheck;
pub use self::services::{ServiceCheck, check_services};

/// What [`Checkup::run`] found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// Whether every model and package works, and the jail enforces all that it promises.
    pub ok: bool,
    /// The configured model's name.
    pub model: Option<String>,
    /// The checks of that model and of each fallback.
    pub endpoints: Vec<EndpointCheck>,
    /// Each package in use.
    pub packages: Vec<PackageCheck>,
    /// Each key or server of a package's that was tried.
    pub services: Vec<ServiceCheck>,
    /// Each MCP server that the settings name.
    pub mcp_servers: Vec<McpCheck>,
    /// The check of the jail that commands would run in.
    pub jail: JailCheck,
    /// The problems that keep a task from starting, each with its fix.
    pub problems: Vec<String>,
    /// What else the user should know, such as how to get a tool that is not offered.
    pub notes: Vec<String>,
}

/// The result of verifying a package's sha256, compiling it, and asking it for its tools.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PackageCheck {
    /// The package's name.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The names of the tools that the package reported.
    pub tools: Vec<String>,
    /// What went wrong, and the fix.
    pub problem: Option<String>,
}

/// The result of starting an MCP server and asking it for its tools.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct McpCheck {
    /// The server's name.
    pub name: String,
    /// How the server is confined, as a phrase that follows "it".
    pub confinement: String,
    /// The names of the tools that the server reported.
    pub tools: Vec<String>,
    /// What went wrong, and the fix.
    pub problem: Option<String>,
}

/// The result of running commands that try to escape the jail, in a temporary project.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct JailCheck {
    /// One of `namespaces`, `landlock`, `seatbelt`, `container` and `off`, or `None` if there is a
    /// problem.
    pub mode: Option<String>,
    /// Each attempt and its outcome.
    pub checks: Vec<Trial>,
    /// The limits on commands, or `None` if there is a problem.
    pub limits: Option<LimitsReport>,
    /// What this mode cannot enforce, and why it was chosen.
    pub notes: Vec<String>,
    /// Why no command can run, and the fix.
    pub problem: Option<String>,
}

impl Checkup {
    /// Fails only if the granted folders or the list of installed packages cannot be opened.
    pub async fn run(settings: &Settings) -> Result<Self> {
        let folders = Arc::new(settings.open_folders()?);
        let mut problems = Vec::new();
        let mut notes = Vec::new();
        let mut mcp_servers = Vec::new();
        let mut services = Vec::new();
        let mut prompt = None;
        match load_catalog(settings).await {
            Ok(catalog) => {
                mcp_servers.extend(catalog.servers().iter().map(McpCheck::of));
                let failures: Vec<_> =
                    catalog.servers().iter().filter_map(ConfiguredServer::failure).collect();
                notes.extend(catalog.notices().iter().filter(|it| !failures.contains(it)).cloned());
                let unusable = catalog.unusable_tools();
                notes.extend(
                    unusable.filter_map(|it| Some(format!("{} {}.", it.name, it.note.as_ref()?))),
                );
                notes.extend(catalog.loaded_packages().iter().flat_map(|it| it.secrets.missing()));
                match Prompt::from_catalog(&catalog, settings) {
                    Ok(built) => prompt = Some(built.instructions),
                    Err(error) => problems.push(error.to_string()),
                }
                if catalog.loaded_packages().iter().any(|it| it.checks().next().is_some()) {
                    match check_services(settings, None).await {
                        Ok(checks) => services = checks,
                        Err(error) => problems.push(error.to_string()),
                    }
                }
            }
            Err(error) => problems.push(error.to_string()),
        }
        let mut endpoints = Vec::new();
        match Targets::resolve(settings)
            .and_then(|targets| targets.connect(settings).and(Ok(targets)))
        {
            Ok(targets) => {
                notes.extend(targets.notices);
                for target in [&targets.first].into_iter().chain(&targets.fallbacks) {
                    endpoints.push(EndpointCheck::of(target, prompt.as_ref(), &mut notes).await);
                }
            }
            Err(error) if has_model(settings) => problems.push(error.to_string()),
            Err(error) => notes.push(error.to_string()),
        }

        let named = settings.layers.get(&KEYS.model)?;

        let mut packages = Vec::new();
        let all = Packages::new(settings, |_| {}).stored_here()?;
        for stored in &all {
            let name = stored.name.to_string();
            let tried = try_package(&settings.home, stored, &all).await;
            packages.push(PackageCheck {
                version: stored.version.to_string(),
                problem: tried.as_ref().err().map(Error::to_string),
                tools: tried.unwrap_or_default(),
                name,
            });
        }
        let jail = match harness_jail::self_test(&settings.jail_spec(&folders)).await {
            Ok(report) => JailCheck {
                mode: Some(report.kind.to_string()),
                checks: report.trials,
                limits: Some(report.limits),
                notes: report.remarks,
                problem: None,
            },
            Err(ProcessError::Jail(error)) => JailCheck::failed(&harness_base::Error::from(error)),
            Err(error) => JailCheck::failed(&error),
        };
        let ok = problems.is_empty()
            && endpoints.iter().all(|endpoint| endpoint.problem.is_none())
            && packages.iter().all(|package| package.problem.is_none())
            && services.iter().all(|service| service.problem.is_none())
            && mcp_servers.iter().all(|server| server.problem.is_none())
            && jail.problem.is_none()
            && jail.checks.iter().all(|trial| trial.enforced || !trial.promised);
        Ok(Self {
            ok,
            model: endpoints.first().map(|first| first.model.clone()).or(named.map(|it| it.value)),
            endpoints,
            packages,
            services,
            mcp_servers,
            jail,
            problems,
            notes,
        })
    }
}

impl McpCheck {
    fn of(server: &ConfiguredServer) -> Self {
        let ConfiguredServer { name, confinement, outcome, .. } = server;
        Self {
            name: name.clone(),
            confinement: confinement.clone(),
            tools: server.listing().own_tools().map(|it| it.name.clone()).collect(),
            problem: outcome.as_ref().err().map(|failure| format!("it {}", failure.cause)),
        }
    }
}

impl JailCheck {
    fn failed(error: &impl ToString) -> Self {
        Self { problem: Some(error.to_string()), ..Self::default() }
    }
}

/// Verifies and compiles a package, and returns the names of its tools. `all` has its interpreter.
async fn try_package(
    home: &HomePaths,
    stored: &StoredPackage,
    all: &[StoredPackage],
) -> Result<Vec<String>> {
    let inventory = home.inventory();
    let package = inventory.store().package(stored.sha256)?;
    if let Some(incompatibility) = this_host().package_incompatibility(&package) {
        return Err(Error::failed(format_args!("it {incompatibility}"))
            .with_hint("Install a version that fits."));
    }
    inventory.store().verify(package.digest)?;
    let stored = |package| Stored { package, store: inventory.store().clone() };
    let find = |name: &str| {
        let other = all.iter().find(|it| it.name.as_str() == name)?;
        inventory.store().package(other.sha256).ok().map(stored)
    };
    let names = package.tool_names();
    let program = ProgramLoader::new(home, |_| {}).load(stored(package), find).await?;
    program.describe(&Docs::default()).await.map_err(Error::from_source)?;
    Ok(names)
}
