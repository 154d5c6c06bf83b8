//! A tool, wherever it comes from, and whether the settings offer it.

use std::sync::{Arc, OnceLock};

use harness_config::Settings;
use harness_packaging::{ToolInfo, ToolRules};
use harness_session::CheckedArguments;
use harness_tool::{ArgumentCheck, Function, ToolSpec, describe_function, invalid_arguments};
use serde::Serialize;
use serde_json::{Map, Value};

use super::LoadedPackage;
use super::mcp_server::ConfiguredServer;

pub(super) const FORBIDS_WEB: &str = "needs the web, which this task forbids";
pub(super) const ONLY_WRITES: &str = "changes files, which --read-only forbids";
const NOT_CHOSEN: &str = "is not among --tools";

/// A tool of a package or of an MCP server, a [`Function`], or one of the agent's own three tools
/// (see [`Self::is_about_conversation`]).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// The name that the tool is called by.
    pub name: String,
    /// The name of its package; or `harness`, `program` or `mcp:SERVER`.
    pub package: String,
    /// The description that the model gets.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Arc<Value>,
    /// Whether it runs with no right to change anything.
    pub read_only: bool,
    /// Whether the tool is offered to the model.
    pub offered: bool,
    /// Whether the model gets only a line about it, and its definition when it asks for that.
    pub on_demand: bool,
    /// If it is not offered, how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// How the tool is confined if it is not in the WASM sandbox, as a phrase that follows "it".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confinement: Option<String>,
    /// What the tool mostly does, for choosing an icon.
    #[serde(skip)]
    pub effect: Effect,
    #[serde(skip)]
    pub(crate) origin: Origin,
    /// False while a setting or secret that it requires is missing.
    #[serde(skip)]
    pub(crate) usable: bool,
    /// Why not even a wrapper can call it, as a phrase that follows "it".
    #[serde(skip)]
    pub(super) obstacle: Option<String>,
    /// Whether `--read-only` leaves it nothing to do.
    #[serde(skip)]
    pub(super) only_writes: bool,
    /// Whether an offered wrapper uses it.
    #[serde(skip)]
    pub(super) is_wrapped: bool,
    /// The schema that arguments are checked against. It also has the unlisted parameters.
    #[serde(skip)]
    pub(crate) accepted_parameters: Arc<Value>,
    #[serde(skip)]
    pub(crate) rules: ToolRules,
    /// The validator of its arguments, compiled on its first call.
    #[serde(skip)]
    check: Arc<OnceLock<Result<ArgumentCheck, String>>>,
}

/// What a tool is mostly for, judged by its package's capabilities.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It reads.
    Read,
    /// It changes files.
    Edit,
    /// It runs commands.
    Run,
    /// It uses the web.
    Fetch,
    /// None of these, or it is not known.
    Other,
}

/// A tool about the conversation, such as one that starts a sub-agent. The agent answers its calls.
#[derive(Debug, Clone)]
pub struct AgentTool {
    pub spec: ToolSpec,
    /// Whether the model always gets its definition.
    pub is_core: bool,
    /// If the tool is not offered, what it needs, as a phrase that follows "it".
    pub note: Option<String>,
}

/// What implements a tool.
#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Agent,
    /// Holds the package's index in the catalog.
    Package(usize),
    Function(Function),
    /// Holds the server's index in the catalog, and the server's own name for the tool.
    Mcp(usize, String),
}

impl Tool {
    /// Whether it is `ask_user`, `spawn_agent` or `send_agent`, which only a model can call.
    pub fn is_about_conversation(&self) -> bool {
        matches!(self.origin, Origin::Agent)
    }

    /// Whether the model can use it, directly or through a wrapper.
    pub fn is_within_reach(&self) -> bool {
        self.offered || (self.is_wrapped && self.obstacle.is_none())
    }

    /// Whether a call reaches the tool. One that is not offered only because of `--read-only` does, so
    /// that the caller learns why it cannot write.
    pub(crate) fn takes_calls(&self) -> bool {
        self.offered || self.note.as_deref() == Some(ONLY_WRITES)
    }

    pub(crate) fn is_of_server(&self) -> bool {
        matches!(self.origin, Origin::Mcp(..))
    }

    /// Validates and corrects a call's arguments. A third party's schema can make this take forever.
    pub(crate) fn check_arguments(&self, arguments: Map<String, Value>) -> CheckedArguments {
        let Self { name, parameters, accepted_parameters, rules, .. } = self;
        let compile = || Ok(ArgumentCheck::new(accepted_parameters)?.with_aliases(&rules.aliases));
        match self.check.get_or_init(compile) {
            Ok(check) => check
                .apply(arguments)
                .map_err(|problems| invalid_arguments(name, parameters, &problems)),
            // The user cannot repair a server's schema, and the server checks its arguments anyway.
            Err(_) if self.is_of_server() => Ok(arguments),
            Err(cause) => Err(format!("{name} cannot be used, as its schema is invalid: {cause}")),
        }
    }

    pub(crate) fn of_agent(tool: &AgentTool, settings: &Settings) -> Self {
        let AgentTool { spec, is_core, note } = tool;
        let note = not_chosen(&spec.name, settings).or_else(|| note.clone());
        Self {
            on_demand: !is_core && may_be_on_demand(&spec.name, settings),
            ..Self::new(spec.clone(), "harness".to_owned(), Origin::Agent, note)
        }
    }

    pub(crate) fn of_package(
        info: &ToolInfo,
        (index, loaded): (usize, &LoadedPackage),
        agent_tools: &[AgentTool],
        settings: &Settings,
    ) -> Self {
        let is_taken = agent_tools.iter().any(|tool| tool.spec.name == info.name);
        let missing_requirement = loaded.missing_requirement(info).or_else(|| {
            is_taken.then(|| "has the name of one of the harness's own tools".to_owned())
        });
        let usable = missing_requirement.is_none();
        let read_only = info.is_read_only();
        let is_held_back =
            info.is_opt_in() && !settings.opt_in_to_all && !is_named(&info.name, settings);
        let is_forbidden = settings.forbids_web && loaded.permit.is_some();
        // A tool that the user opted in to, or calls directly, gets its refusal when it writes.
        let is_wanted = info.is_opt_in() || settings.opt_in_to_all;
        let is_useless = settings.read_only && !is_wanted && loaded.is_for_writing(info);
        let unavailable =
            missing_requirement.or_else(|| is_forbidden.then(|| FORBIDS_WEB.to_owned()));
        let needs_opt_in = is_held_back.then(|| format!("needs --extra-tool {}", info.name));
        let obstacle = unavailable.clone().or_else(|| needs_opt_in.clone());
        let note = unavailable.or_else(|| not_chosen(&info.name, settings)).or(needs_opt_in);
        let note = note.or_else(|| is_useless.then(|| ONLY_WRITES.to_owned()));
        let effect = match (loaded.permit.is_some(), read_only, loaded.capabilities.process) {
            (true, ..) => Effect::Fetch,
            (_, true, _) => Effect::Read,
            (.., true) => Effect::Run,
            _ if loaded.calls_tools() => Effect::Run,
            _ if loaded.can_write() => Effect::Edit,
            _ => Effect::Other,
        };
        let rules = loaded.package.manifest.tools.get(&info.name).cloned().unwrap_or_default();
        let on_demand = rules.on_demand.unwrap_or(!loaded.is_for_files_or_commands());
        let limit = loaded.paths.as_ref().map(|it| format!("\nIt is limited to {}.", it.paths));
        let spec = ToolSpec {
            name: info.name.clone(),
            description: info.description.clone() + &limit.unwrap_or_default(),
            parameters: without_parameters(&info.parameters, &rules.unlisted),
        };
        let package = loaded.package.manifest.package.name.to_string();
        Self {
            usable,
            obstacle,
            only_writes: is_useless,
            read_only,
            effect,
            on_demand: on_demand && may_be_on_demand(&info.name, settings),
            accepted_parameters: Arc::clone(&info.parameters),
            rules,
            ..Self::new(spec, package, Origin::Package(index), note)
        }
    }

    pub(crate) fn of_function(function: &Function) -> Self {
        let (spec, read_only) = describe_function(function);
        let tool = Self::new(spec, "program".to_owned(), Origin::Function(function.clone()), None);
        Self {
            read_only,
            confinement: Some("is not WASM; it runs in this program".to_owned()),
            ..tool
        }
    }

    /// Returns the server's tools. Its hint that a tool is read-only cannot be enforced, so it is
    /// ignored.
    pub(crate) fn all_of_server(
        (index, server): (usize, &ConfiguredServer),
        settings: &Settings,
    ) -> Vec<Self> {
        let tool = |it: &harness_mcp_client::Tool| {
            let name = server.qualified(&it.name);
            let origin = Origin::Mcp(index, it.name.clone());
            let note = not_chosen(&name, settings);
            let spec = ToolSpec {
                name,
                description: it.description.clone(),
                parameters: Arc::clone(&it.parameters),
            };
            Self {
                confinement: Some(server.confinement.clone()),
                on_demand: may_be_on_demand(&spec.name, settings),
                ..Self::new(spec, format!("mcp:{}", server.name), origin, note)
            }
        };
        server.listing().tools.iter().map(tool).collect()
    }

    fn new(
        ToolSpec { name, description, parameters }: ToolSpec,
        package: String,
        origin: Origin,
        note: Option<String>,
    ) -> Self {
        Self {
            name,
            package,
            description,
            accepted_parameters: Arc::clone(&parameters),
            parameters,
            rules: ToolRules::default(),
            check: Arc::default(),
            read_only: false,
            on_demand: false,
            offered: note.is_none(),
            note,
            confinement: None,
            effect: Effect::Other,
            origin,
            usable: true,
            obstacle: None,
            only_writes: false,
            is_wrapped: false,
        }
    }
}

/// Returns the name of each source of tools that are not WASM, and how that source is confined.
pub fn confinements(tools: &[Tool]) -> Vec<[String; 2]> {
    let row = |tool: &Tool| Some([tool.package.clone(), tool.confinement.clone()? + "."]);
    let mut rows: Vec<_> = tools.iter().filter_map(row).collect();
    rows.dedup();
    rows
}

fn is_named(name: &str, settings: &Settings) -> bool {
    settings
        .tools
        .iter()
        .chain(&settings.extra_tools)
        .any(|names| names.value.iter().any(|it| it == name))
}

/// A tool that the user named is loaded from the start.
fn may_be_on_demand(name: &str, settings: &Settings) -> bool {
    settings.tools_on_demand && !is_named(name, settings)
}

fn without_parameters(schema: &Arc<Value>, names: &[String]) -> Arc<Value> {
    let mut schema = Arc::clone(schema);
    if !names.is_empty()
        && let Some(Value::Object(properties)) = Arc::make_mut(&mut schema).get_mut("properties")
    {
        properties.retain(|name, _| !names.contains(name));
    }
    schema
}

fn not_chosen(name: &str, settings: &Settings) -> Option<String> {
    (settings.tools.is_some() && !is_named(name, settings)).then(|| NOT_CHOSEN.to_owned())
}
