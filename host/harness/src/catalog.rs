//! Which tools there are, and which of them the model is offered. Nothing is compiled for this.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use harness_agent::{ASK_USER, own_tools};
use harness_models::ToolSpec;
use harness_packaging::{ToolInfo, document};
use serde::Serialize;
use serde_json::Value;

use crate::packages::InUse;
use crate::provider::Provider;
use crate::settings::Sourced;
use crate::{Error, Packages, Report, Result, Settings};

/// The package of the tools that have none.
const OWN: &str = "harness";
const NOBODY_TO_ASK: &str = "needs someone to answer, as in the chat";
const NOT_CHOSEN: &str = "is not among --tools";

/// The tools of the packages in use, as the settings select them.
#[derive(Debug)]
pub struct Catalog {
    pub(crate) packages: Vec<Provider>,
    pub(crate) tools: Vec<Tool>,
    notices: Vec<String>,
}

/// A tool of a package, or one of the three about the conversation.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// What it is called by.
    pub name: String,
    /// The name of its package, or `harness`.
    pub package: String,
    /// What the model is told of it.
    pub description: String,
    /// A JSON Schema.
    pub parameters: Arc<Value>,
    /// Whether it runs with no right to change anything.
    pub read_only: bool,
    /// Whether the model gets it.
    pub offered: bool,
    /// If it is not offered, how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// `None` for one of the harness's own.
    #[serde(skip)]
    pub(crate) provider: Option<usize>,
    /// False while a setting or secret that it requires is missing.
    #[serde(skip)]
    pub(crate) usable: bool,
}

impl Catalog {
    /// Reads the project's pinned packages, or with none the installed ones. First it fetches those
    /// that are locked, or are defaults that the user never had. Fails if one is damaged, the lock does
    /// not match the pins, two offer the same name, or the settings name a tool that is not there.
    pub async fn load(settings: &Settings) -> Result<Self> {
        let (sender, notices) = mpsc::channel();
        let packages = Packages::new(settings, move |report| {
            if let Report::Note(notice) | Report::Warning(notice) = report {
                let _ = sender.send(notice.to_owned());
            }
        });
        let in_use = packages.prepare().await?;
        Self::of(in_use, settings, notices.try_iter().collect())
    }

    pub(crate) fn of(
        in_use: Vec<InUse>,
        settings: &Settings,
        notices: Vec<String>,
    ) -> Result<Self> {
        let mut catalog = Self { packages: Vec::new(), tools: Vec::new(), notices };
        catalog.notices.extend_from_slice(&settings.notices);
        let names: Vec<_> = in_use.iter().map(|package| package.name().as_str()).collect();
        catalog.notices.extend(settings.packages.misspelt_names(&names));
        let network = Arc::new(settings.network.network());
        for package in in_use {
            let provider = Provider::new(package, settings, &network, &mut catalog.notices)?;
            let tools = provider.package.contents.tools.iter();
            catalog
                .tools
                .extend(tools.map(|info| provider.tool(info, catalog.packages.len(), settings)));
            catalog.packages.push(provider);
        }
        catalog.tools.extend(own_tools().iter().map(|spec| own_tool(spec, settings)));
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

    /// The offered tool of this name, with its package. Fails with a message for the model.
    pub(crate) fn packaged(&self, name: &str) -> Result<(usize, usize), String> {
        let tool = self.find(name, true)?;
        let provider = self.tools[tool].provider;
        Ok((tool, provider.ok_or_else(|| format!("{name} is for a model to call, in a turn."))?))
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
        Err(format!("There is no tool named {name:?}.{}\n{known}", guess.unwrap_or_default()))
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
        let mut packages = HashMap::new();
        for Tool { name, package, .. } in self.tools.iter().filter(|tool| tool.offered) {
            if let Some(other) = packages.insert(name, package) {
                return Err(Error::usage(clash(name, other, package)));
            }
        }
        Ok(())
    }
}

fn own_tool(spec: &ToolSpec, settings: &Settings) -> Tool {
    let mut chosen = settings.tools.iter().chain(&settings.extra_tools);
    let note = if settings.tools.is_some() && !chosen.any(|names| names.value.contains(&spec.name))
    {
        Some(NOT_CHOSEN)
    } else if spec.name == ASK_USER {
        Some(NOBODY_TO_ASK)
    } else {
        (settings.budget.workers == 0).then_some("needs `workers` to be 1 or more")
    };
    Tool {
        name: spec.name.clone(),
        package: OWN.to_owned(),
        description: spec.description.clone(),
        parameters: Arc::clone(&spec.parameters),
        read_only: false,
        offered: note.is_none(),
        note: note.map(str::to_owned),
        provider: None,
        usable: true,
    }
}

pub(crate) fn clash(tool: &str, one: &str, other: &str) -> String {
    format!(
        "both {one} and {other} have a tool named {tool}\n\
         Remove one of them, or choose under [prefer] in config.toml: {tool:?} = \"{other}\""
    )
}

impl Provider {
    fn tool(&self, info: &ToolInfo, index: usize, settings: &Settings) -> Tool {
        let package = self.package.manifest.package.name.to_string();
        let is_taken = own_tools().iter().any(|own| own.name == info.name);
        let taken =
            || is_taken.then(|| "has the name of one of the harness's own tools".to_owned());
        let lack = self.lack(info).or_else(taken);
        let usable = lack.is_none();
        let is_named = |names: &Sourced<Vec<String>>| names.value.contains(&info.name);
        let note = if !usable {
            lack
        } else if settings.tools.iter().chain(&settings.extra_tools).any(is_named) {
            None
        } else if settings.tools.is_some() {
            Some(NOT_CHOSEN.to_owned())
        } else {
            (info.is_opt_in() && !settings.opt_in_to_all)
                .then(|| format!("needs --extra-tool {}", info.name))
        };
        Tool {
            name: info.name.clone(),
            description: info.description.clone(),
            parameters: Arc::clone(&info.parameters),
            read_only: info.is_read_only(),
            offered: note.is_none(),
            provider: Some(index),
            package,
            note,
            usable,
        }
    }
}
