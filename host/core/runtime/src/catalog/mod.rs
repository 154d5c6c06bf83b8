//! Which tools there are, and which of them the model is offered. Nothing is compiled for this.

mod changes;
mod clashes;
mod loaded_package;
mod mcp_server;
mod tool;
mod wrappers;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use futures_util::future::BoxFuture;
use harness_base::{Error, Result};
use harness_config::{Settings, Sourced};
use harness_manager::{InUse, Packages, Report, is_compile_notice};
use harness_mcp_settings::import_notice;
use harness_net::Network;
use harness_packaging::document;
use harness_session::PackageUsed;
use harness_tool::{Function, check_function};

pub use self::loaded_package::LoadedPackage;
pub use self::mcp_server::{ConfiguredServer, is_of_server, start_servers};
pub(crate) use self::tool::Origin;
pub use self::tool::{AgentTool, Effect, Tool, confinements};

/// The tools of the packages and MCP servers in use, as the settings select them. The servers run
/// until the catalog is dropped.
pub struct Catalog {
    pub(crate) packages: Vec<LoadedPackage>,
    pub(crate) servers: Vec<ConfiguredServer>,
    pub(crate) tools: Vec<Tool>,
    notices: Vec<String>,
}

/// Omits most fields, because an MCP server's environment variables may hold API keys.
impl std::fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Catalog").field("tools", &self.tools).finish_non_exhaustive()
    }
}

impl Catalog {
    /// Loads the project's pinned packages or, if it has no pins, the installed ones. It first
    /// fetches any missing package that is locked, or is a default that was never installed. Fails
    /// if a package is damaged, the lock does not match the pins, two packages offer a tool of the
    /// same name, or the settings name an unknown tool.
    ///
    /// It also starts the MCP servers. One that fails is left out, with a notice. `agent_tools` are
    /// listed with the rest, though whoever runs the conversation answers their calls.
    pub async fn load(settings: &Settings, agent_tools: &[AgentTool]) -> Result<Self> {
        let (in_use, mut notices) = Self::prepare(settings).await?;
        notices.extend(import_notice(settings).filter(|_| !settings.forbids_web));
        Self::new(in_use, start_servers(settings).await, agent_tools, settings, notices)
    }

    /// Like [`Self::load`], but starts no MCP server.
    pub async fn of_packages(settings: &Settings, agent_tools: &[AgentTool]) -> Result<Self> {
        let (in_use, notices) = Self::prepare(settings).await?;
        Self::new(in_use, Vec::new(), agent_tools, settings, notices)
    }

    /// Lists the tools of exactly these packages.
    pub fn of(in_use: Vec<InUse>, agent_tools: &[AgentTool], settings: &Settings) -> Result<Self> {
        Self::new(in_use, Vec::new(), agent_tools, settings, Vec::new())
    }

    /// The future is boxed, or each front end would get its own copy of the code that installs packages.
    fn prepare(settings: &Settings) -> BoxFuture<'_, Result<(Vec<InUse>, Vec<String>)>> {
        let (sender, notices) = mpsc::channel();
        let on_delay = settings.options.on_delay;
        let packages = Packages::new(settings, move |report| match (report, on_delay) {
            (Report::Note(notice), Some(tell)) if is_compile_notice(notice) => tell(notice),
            (Report::Note(notice) | Report::Warning(notice), _) => {
                _ = sender.send(notice.to_owned())
            }
            _ => {}
        });
        Box::pin(async move { Ok((packages.prepare().await?, notices.try_iter().collect())) })
    }

    fn new(
        in_use: Vec<InUse>,
        servers: Vec<ConfiguredServer>,
        agent_tools: &[AgentTool],
        settings: &Settings,
        notices: Vec<String>,
    ) -> Result<Self> {
        settings.register_secrets();
        let digests = |it: &InUse| [it.package.digest, it.package.contents.component_sha256];
        settings.home.leases().add(in_use.iter().flat_map(digests));
        let mut catalog = Self { packages: Vec::new(), tools: Vec::new(), servers, notices };
        catalog.notices.extend_from_slice(&settings.notices);
        catalog.notices.extend(harness_package_secrets::misspelt_bindings(settings, &in_use));
        let names: Vec<_> = in_use.iter().map(|package| package.name().as_str()).collect();
        // A notice may say why a package is missing.
        let checked = settings.packages.check_names(&names, &mut catalog.notices);
        checked.map_err(|error| catalog.notices.iter().fold(error, Error::with_hint))?;
        let network = Network::new(settings.network.allowed_hosts.clone(), settings.network.limits);
        let network = Arc::new(network.with_stub(settings.network.stub.clone()));
        for package in in_use {
            let is_drop_in = package.is_drop_in();
            let loaded = match LoadedPackage::new(package, settings, &network, &mut catalog.notices)
            {
                Err(error) if is_drop_in => {
                    catalog.notices.push(format!("A tool file is left out: {error}"));
                    continue;
                }
                loaded => loaded?,
            };
            let tools = loaded.package.contents.tools.iter();
            catalog.tools.extend(tools.map(|info| {
                Tool::of_package(info, (catalog.packages.len(), &loaded), agent_tools, settings)
            }));
            catalog.packages.push(loaded);
        }
        for (index, server) in catalog.servers.iter().enumerate() {
            for tool in Tool::all_of_server((index, server), settings) {
                match catalog.tools.iter().any(|it| it.name == tool.name) {
                    true => catalog.notices.push(format!(
                        "The MCP tool {} is left out, as another has its name.",
                        tool.name
                    )),
                    false => catalog.tools.push(tool),
                }
            }
            catalog.notices.extend(server.notices.iter().cloned().chain(server.failure()));
        }
        catalog.tools.extend(agent_tools.iter().map(|tool| Tool::of_agent(tool, settings)));
        catalog.choose_among_namesakes(settings);
        catalog.connect_wrappers(settings);
        for function in &settings.options.functions {
            catalog.add(function)?;
        }
        for names in settings.tools.iter().chain(&settings.extra_tools) {
            // A notice may say why a tool is missing.
            catalog
                .check_chosen(names)
                .map_err(|error| catalog.notices.iter().fold(error, Error::with_hint))?;
        }
        catalog.check_names()?;
        Ok(catalog)
    }

    /// Returns every tool, offered or not, grouped by package.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The packages in use, with what each was granted.
    pub fn loaded_packages(&self) -> &[LoadedPackage] {
        &self.packages
    }

    /// The MCP servers that the settings name, whether or not they started.
    pub fn servers(&self) -> &[ConfiguredServer] {
        &self.servers
    }

    /// Returns the server to which the full name of a tool or a prompt points.
    pub fn server_of(&self, name: &str) -> Option<&ConfiguredServer> {
        self.servers.iter().rfind(|server| is_of_server(name, &server.name))
    }

    /// The tools that cannot be used until a setting or a secret is given.
    pub fn unusable_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| !tool.usable)
    }

    /// Returns notices for the user, such as packages that were just installed or are left out.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Returns the packages in use, as a session's log records them.
    pub fn packages(&self) -> Vec<PackageUsed> {
        self.packages.iter().map(LoadedPackage::to_package_used).collect()
    }

    /// Returns the name and the suites folder of each package that ships benchmark suites. Fails if
    /// such a package was modified in the store.
    pub fn suites(&self, settings: &Settings) -> Result<Vec<(String, PathBuf)>> {
        let inventory = settings.home.inventory();
        let mut found = Vec::new();
        for LoadedPackage { package, .. } in &self.packages {
            let folder = inventory.store().suites(package.digest);
            if folder.exists() {
                inventory.store().verify(package.digest)?;
                found.push((package.manifest.package.name.to_string(), folder));
            }
        }
        Ok(found)
    }

    /// Returns the package that provides the offered tool `name`, if a package does.
    pub fn package_of(&self, name: &str) -> Option<&LoadedPackage> {
        match self.tools[self.find(name, true).ok()?].origin {
            Origin::Package(at) => self.packages.get(at),
            _ => None,
        }
    }

    /// Stops the MCP servers, and returns any notices for the user.
    pub(crate) fn close(&self) -> Vec<String> {
        self.servers.iter().flat_map(|it| &it.outcome).flat_map(|server| server.close()).collect()
    }

    fn add(&mut self, function: &Function) -> Result<()> {
        check_function(function)?;
        let new = Tool::of_function(function);
        let has_same_name =
            |tool: &&Tool| tool.name == new.name && (tool.offered || tool.is_about_conversation());
        if let Some(Tool { name, package, .. }) = self.tools.iter().find(has_same_name) {
            return Err(Error::usage(format_args!(
                "the function {name} has the name of a tool of {package}"
            ))
            .with_hint("Rename it, or name the other tools that are wanted."));
        }
        self.tools.push(new);
        Ok(())
    }

    /// Returns the tool's index in [`Self::tools`], preferring an offered tool. The error lists all
    /// tools or, with `offered_only`, those that the model has.
    pub(crate) fn find(&self, name: &str, offered_only: bool) -> Result<usize> {
        let candidates = || {
            self.tools.iter().enumerate().filter(|(_, tool)| tool.takes_calls() || !offered_only)
        };
        if let Some((index, _)) =
            candidates().filter(|(_, tool)| tool.name == name).min_by_key(|(_, tool)| !tool.offered)
        {
            return Ok(index);
        }
        let names: Vec<_> = self
            .tools
            .iter()
            .filter(|it| it.offered || !offered_only)
            .map(|it| it.name.as_str())
            .collect();
        let guess = document::closest(name, names.iter().copied())
            .map(|meant| format!(" Did you mean {meant}?"));
        let known = if names.is_empty() {
            "There are no tools.".to_owned()
        } else {
            format!("The tools are: {}.", names.join(", "))
        };
        let why = self.server_of(name).and_then(ConfiguredServer::failure).unwrap_or(known);
        Err(Error::usage(format_args!(
            "There is no tool named {name:?}.{}",
            guess.unwrap_or_default()
        ))
        .with_hint(why))
    }

    fn check_chosen(&self, names: &Sourced<Vec<String>>) -> Result<()> {
        for name in &names.value {
            let tool = &self.tools[self.find(name, false).map_err(|error| {
                names
                    .usage_error(format_args!("is wrong. {}", error.message()))
                    .with_hint(error.hint().unwrap_or_default())
            })?];
            if let (false, Some(note)) = (tool.usable, &tool.note) {
                return Err(names.usage_error(format_args!("names {name}, which {note}")));
            }
        }
        Ok(())
    }
}
