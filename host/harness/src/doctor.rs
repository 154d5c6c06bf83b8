//! What `harness doctor` checks.

use serde::Serialize;

use crate::{EndpointCheck, JailCheck, McpCheck, PackageCheck, Result, ServiceCheck, Settings};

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
    /// Each key or server of a package's that was tried.
    pub services: Vec<ServiceCheck>,
    /// Each MCP server that the settings name.
    pub mcp_servers: Vec<McpCheck>,
    /// The jail that commands would get.
    pub jail: JailCheck,
    /// The problems that keep a task from starting, each with its fix.
    pub problems: Vec<String>,
    /// What else the user should know, such as how to get a tool that is not offered.
    pub notes: Vec<String>,
}

impl Checkup {
    /// Checks each part by actually using it. Fails only if the granted folders or the list of
    /// installed packages cannot be opened.
    pub async fn run(settings: &Settings) -> Result<Self> {
        let harness_agent::Checkup {
            ok,
            model,
            endpoints,
            packages,
            services,
            mcp_servers,
            jail,
            problems,
            notes,
            ..
        } = harness_agent::Checkup::run(&settings.0).await?;
        Ok(Self { ok, model, endpoints, packages, services, mcp_servers, jail, problems, notes })
    }
}
