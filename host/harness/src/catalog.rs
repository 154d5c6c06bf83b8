//! Which tools there are, and which of them the model is offered. Nothing is compiled for this.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use futures_util::future::BoxFuture;
use harness_agent::{PackageUsed, own_tools};
use harness_models::ToolSpec;
use harness_packaging::document;

use crate::mcp::{self, Attempt};
use crate::packages::InUse;
use crate::provider::Provider;
use crate::settings::Sourced;
use crate::tool::{NOBODY_TO_ASK, Origin};
use crate::{Error, Function, Packages, Report, Result, Settings, Tool};

/// The tools of the packages and MCP servers in use, as the settings select them. Those servers run for
/// as long as it is held.
pub struct Catalog {
    pub(crate) packages: Vec<Provider>,
    pub(crate) servers: Vec<Attempt>,
    pub(crate) tools: Vec<Tool>,
    notices: Vec<String>,
}

/// Short, as an MCP server's variables may be keys.
impl std::fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Catalog").field("tools", &self.tools).finish_non_exhaustive()
    }
}

impl Catalog {
    /// Reads the project's pinned packages, or with none the installed ones. First it fetches those
    /// that are locked, or are defaults that the user never had. Fails if one is damaged, the lock does
    /// not match the pins, two offer the same name, or the settings name a tool that is not there.
    ///
    /// It starts the MCP servers too. One that fails is left out, with a notice.
    pub async fn load(settings: &Settings) -> Result<Self> {
        let (in_use, notices) = Self::prepare(settings).await?;
        Self::with_servers(in_use, mcp::start_all(settings).await, settings, notices)
    }

    /// The same with no MCP server.
    pub async fn of_packages(settings: &Settings) -> Result<Self> {
        let (in_use, notices) = Self::prepare(settings).await?;
        Self::of(in_use, settings, notices)
    }

    /// Boxed, or each front end would get its own copy of all that installs packages.
    fn prepare(settings: &Settings) -> BoxFuture<'_, Result<(Vec<InUse>, Vec<String>)>> {
        let (sender, notices) = mpsc::channel();
        let packages = Packages::new(settings, move |report| {
            if let Report::Note(notice) | Report::Warning(notice) = report {
                let _ = sender.send(notice.to_owned());
            }
        });
        Box::pin(async move { Ok((packages.prepare().await?, notices.try_iter().collect())) })
    }

    pub(crate) fn of(
        in_use: Vec<InUse>,
        settings: &Settings,
        notices: Vec<String>,
    ) -> Result<Self> {
        Self::with_servers(in_use, Vec::new(), settings, notices)
    }

    fn with_servers(
        in_use: Vec<InUse>,
        servers: Vec<Attempt>,
        settings: &Settings,
        notices: Vec<String>,
    ) -> Result<Self> {
        let mut catalog = Self { packages: Vec::new(), tools: Vec::new(), servers, notices };
        catalog.notices.extend_from_slice(&settings.notices);
        let names: Vec<_> = in_use.iter().map(|package| package.name().as_str()).collect();
        catalog.notices.extend(settings.packages.misspelt_names(&names));
        let network = Arc::new(settings.network.network());
        for package in in_use {
            let provider = Provider::new(package, settings, &network, &mut catalog.notices)?;
            let tools = provider.package.contents.tools.iter();
            catalog.tools.extend(
                tools.map(|info| {
                    Tool::of_package(info, (catalog.packages.len(), &provider), settings)
                }),
            );
            catalog.packages.push(provider);
        }
        for (index, attempt) in catalog.servers.iter().enumerate() {
            for tool in Tool::all_of_server((index, attempt), settings) {
                match catalog.tools.iter().any(|it| it.name == tool.name) {
                    true => catalog.notices.push(format!(
                        "The MCP tool {} is left out, as another has its name.",
                        tool.name
                    )),
                    false => catalog.tools.push(tool),
                }
            }
            catalog.notices.extend(attempt.notices.iter().cloned().chain(attempt.failure()));
        }
        catalog.tools.extend(own_tools().iter().map(|spec| Tool::own(spec, settings)));
        for function in &settings.options.functions {
            catalog.add(function)?;
        }
        for names in settings.tools.iter().chain(&settings.extra_tools) {
            catalog.check_chosen(names)?;
        }
        catalog.settle_clashes(settings)?;
        Ok(catalog)
    }

    /// Every tool, offered or not, by package.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// What the user should hear of: packages that were just installed, or that are left out.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Its packages, as a session's log names them.
    pub fn packages(&self) -> Vec<PackageUsed> {
        self.packages.iter().map(Provider::for_the_log).collect()
    }

    /// Each package that ships benchmark suites, and their folder. Fails if one was changed there.
    #[doc(hidden)]
    pub fn suites(&self, settings: &Settings) -> Result<Vec<(String, PathBuf)>> {
        let (inventory, mut found) = (settings.home.inventory(), Vec::new());
        for Provider { package, .. } in &self.packages {
            let folder = inventory.store().suites(package.digest);
            if folder.exists() {
                inventory.store().verify(package.digest)?;
                found.push((package.manifest.package.name.to_string(), folder));
            }
        }
        Ok(found)
    }

    /// As the model is told of them. `ask_user` is among them only if someone can answer.
    pub(crate) fn specs(&self, can_ask: bool) -> Vec<ToolSpec> {
        let is_offered =
            |tool: &&Tool| tool.offered || (can_ask && tool.note.as_deref() == Some(NOBODY_TO_ASK));
        let spec = |tool: &Tool| ToolSpec {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters: Arc::clone(&tool.parameters),
        };
        self.tools.iter().filter(is_offered).map(spec).collect()
    }

    /// The package of the offered tool of this name, if it has one.
    pub(crate) fn provider_of(&self, name: &str) -> Option<&Provider> {
        match self.tools[self.find(name, true).ok()?].origin {
            Origin::Package(at) => self.packages.get(at),
            _ => None,
        }
    }

    /// Ends the MCP servers, and returns what the user should hear of that.
    pub(crate) fn close(&self) -> Vec<String> {
        self.servers
            .iter()
            .flat_map(|it| &it.outcome)
            .flat_map(|(server, _)| server.close())
            .collect()
    }

    fn add(&mut self, function: &Function) -> Result<()> {
        function.check()?;
        let is_rival = |tool: &&Tool| {
            tool.name == function.name && (tool.offered || tool.is_about_conversation())
        };
        if let Some(Tool { name, package, .. }) = self.tools.iter().find(is_rival) {
            return Err(Error::usage(format_args!(
                "the function {name} has the name of a tool of {package}\nRename it, or name the other tools that are wanted."
            )));
        }
        self.tools.push(Tool::of_function(function));
        Ok(())
    }

    /// The tool's place in [`Self::tools`]; an offered one wins. Fails with a message that names
    /// the tools there are, or with `offered_only`, those that the model has.
    pub(crate) fn find(&self, name: &str, offered_only: bool) -> Result<usize, String> {
        let candidates =
            || self.tools.iter().enumerate().filter(|(_, tool)| tool.offered || !offered_only);
        if let Some((index, _)) =
            candidates().filter(|(_, tool)| tool.name == name).min_by_key(|(_, tool)| !tool.offered)
        {
            return Ok(index);
        }
        let names: Vec<_> = candidates().map(|(_, tool)| tool.name.as_str()).collect();
        let guess = document::closest(name, names.iter().copied())
            .map(|meant| format!(" Did you mean {meant}?"));
        let known = if names.is_empty() {
            "There are no tools.".to_owned()
        } else {
            format!("The tools are: {}.", names.join(", "))
        };
        let is_its = |it: &&Attempt| name.starts_with(&format!("{}{}", it.name, mcp::SEPARATOR));
        let why = self.servers.iter().filter(is_its).find_map(Attempt::failure).unwrap_or(known);
        Err(format!("There is no tool named {name:?}.{}\n{why}", guess.unwrap_or_default()))
    }

    fn check_chosen(&self, names: &Sourced<Vec<String>>) -> Result<()> {
        for name in &names.value {
            let tool = &self.tools[self
                .find(name, false)
                .map_err(|problem| names.refuse(format_args!("is wrong. {problem}")))?];
            if let (false, Some(note)) = (tool.usable, &tool.note) {
                return Err(names.refuse(format_args!("names {name}, which {note}")));
            }
        }
        Ok(())
    }

    fn settle_clashes(&mut self, settings: &Settings) -> Result<()> {
        for (name, chosen) in &settings.packages.prefer {
            let is_rival = |tool: &Tool| tool.offered && tool.name == *name;
            if self.tools.iter().any(|tool| is_rival(tool) && tool.package == chosen.as_str()) {
                for tool in
                    self.tools.iter_mut().filter(|it| is_rival(it) && it.package != chosen.as_str())
                {
                    tool.offered = false;
                    tool.note = Some(format!("gives way to that of {chosen}, by [prefer]"));
                }
            }
        }
        let (mut packages, mut clashes) = (HashMap::new(), Vec::new());
        for Tool { name, package, .. } in self.tools.iter().filter(|tool| tool.offered) {
            clashes.extend(packages.insert(name, package).map(|other| clash(name, other, package)));
        }
        if clashes.is_empty() { Ok(()) } else { Err(Error::usage(clashes.join("\n"))) }
    }
}

pub(crate) fn clash(tool: &str, one: &str, other: &str) -> String {
    format!(
        "both {one} and {other} have a tool named {tool}\n\
         Remove one of them, or choose under [prefer] in config.toml: {tool:?} = \"{other}\""
    )
}
