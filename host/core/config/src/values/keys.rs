//! Declares every setting: its type and range, whether a project may set it, and the environment
//! variables that set it. The defaults are in `defaults.toml`.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use harness_base::AgentMode;
use harness_jail::CommandLimits;
use harness_packaging::document::{self, Format};
use harness_packaging::{Location, PackageName, PinTable, SignersTable};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::InProject::{Free, FreeIf, Never, Trusted};
use super::model_row::Row;
use super::{Cache, DialectName, Effort, Egress, Level, Sampling, Sourced, ToolCalls};

/// The values of each package's settings, by package name.
pub(crate) type PackageSettings = BTreeMap<String, Map<String, Value>>;

/// Maps a tool's name to the package that provides it when several packages have such a tool.
pub(crate) type Preferences = BTreeMap<String, PackageName>;

/// The name of a setting whose value has the type `T`.
#[derive(Debug)]
pub struct Key<T> {
    pub name: &'static str,
    kind: PhantomData<fn() -> T>,
}

/// Describes a key, without its Rust type.
#[derive(Debug)]
pub(crate) struct KeyInfo {
    pub(crate) name: &'static str,
    pub(crate) in_project: InProject,
    /// Other environment variables that set the key, besides `HARNESS_` and the name in capitals.
    /// They are names that users already have.
    pub(crate) variables: &'static [&'static str],
    /// Checks a value's type and range.
    pub(crate) check: fn(&Value) -> Result<(), String>,
}

/// When a value in a project's files takes effect.
#[derive(Debug, Clone, Copy)]
pub(crate) enum InProject {
    Free,
    /// The value needs trust unless this function accepts it, given the user's own value.
    FreeIf(fn(&Value, Option<&Sourced<Value>>) -> bool),
    Trusted,
    Never,
}

macro_rules! keys {
    ($($name:ident: $type:ty $(where $range:expr)?, $in_project:expr $(, $variable:literal)*;)*) => {
        #[derive(Debug)]
        pub struct Keys {
            $(pub $name: Key<$type>,)*
        }

        pub const KEYS: Keys = Keys { $($name: Key { name: stringify!($name), kind: PhantomData },)* };

        pub(crate) const ALL: &[KeyInfo] = &[$(KeyInfo {
            name: stringify!($name),
            in_project: $in_project,
            variables: &[$($variable),*],
            check: |value| check::<$type>(value)$(.and_then(|()| within(value, $range)))?,
        },)*];

        /// A file is parsed into this type first, so that an error can name its line.
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[allow(dead_code, reason = "the values are then read by key")]
        pub(crate) struct SettingsFile {
            $($name: Option<$type>,)*
            format: Option<Format>,
            pub(crate) pins: Option<PinTable>,
            pub(crate) registries: Option<Vec<Location>>,
            pub(crate) signers: Option<SignersTable>,
            pub(crate) packages: Option<PackageSettings>,
            pub(crate) prefer: Option<Preferences>,
        }
    };
}

keys! {
    model: String, Free, "MODEL_NAME";
    fallback: Vec<String>, Trusted;
    base_url: String, Trusted, "API_BASE", "MODEL_ENDPOINT";
    api_key: String, Trusted;
    auth_header: String, Trusted;
    token_command: String, Never;
    dialect: DialectName, Trusted;
    tool_calls: ToolCalls, Free;
    reasoning: Effort, Free;
    cache: Cache, Free;
    context_tokens: usize where 1000.0.., Free, "MAX_INPUT_TOKENS";
    max_output_tokens: u64 where 1.0.., Free, "LLM_MAX_OUTPUT_TOKENS";
    temperature: f64 where 0.0..=2.0, Free, "TEMPERATURE";
    top_p: f64 where 0.0..=1.0, Free, "TOP_P";
    presence_penalty: f64 where -2.0..=2.0, Free, "PRESENCE_PENALTY";
    omit_generate_params: Vec<Sampling>, Free, "OMIT_GENERATE_PARAMS";
    extra_body: Map<String, Value>, Trusted;
    providers: BTreeMap<String, Row>, Trusted;
    models: BTreeMap<String, Row>, Trusted;
    aliases: BTreeMap<String, String>, Trusted;
    max_retries: u32, Free, "LLM_MAX_RETRIES";
    max_wait_seconds: u32, Free;
    model_timeout_seconds: u32 where 1.0.., Free, "LLM_TIMEOUT_SECONDS";

    max_steps: u32 where 1.0.., FreeIf(keeps_users_limit), "MAX_AGENT_ROUNDS", "MAX_ITERATIONS";
    max_model_calls: u32 where 1.0.., FreeIf(keeps_users_limit), "MAX_LLM_CALL_PER_RUN";
    max_seconds: u32 where 1.0.., FreeIf(keeps_users_limit), "MAX_AGENT_RUNTIME_SECONDS";
    max_cost: f64 where 0.0001.., FreeIf(is_no_more);
    max_result_chars: usize where 1000.0.., Free, "MAX_TOOL_OUTPUT_LENGTH";
    compact_at_percent: u8 where 10.0..=90.0, Free;
    compact_at_tokens: usize where 1000.0.., Free, "AUTO_COMPACT_TRIGGER_TOKENS";
    compact_recent_tokens: usize where 1.0.., Free, "RECENT_HISTORY_BUDGET_TOKENS";
    compact_summary_tokens: usize where 100.0.., Free, "COMPACT_SUMMARY_MAX_TOKENS";
    workers: usize where 0.0..=64.0, FreeIf(is_no_more);
    max_snapshot_mib: u32 where 1.0.., Trusted;
    max_snapshot_file_mib: u32 where 1.0..=1024.0, Trusted;
    output_schema: String, Trusted;
    output: String, Never;

    mode: AgentMode, FreeIf(is_no_looser::<AgentMode>);
    bell: bool, Free;

    folder: String, Trusted, "WORKSPACE_ROOT";
    dir: Vec<String>, Trusted;
    hide: Vec<String>, FreeIf(reveals_nothing);
    extra_tools: Vec<String>, Trusted;
    tools_on_demand: bool, Free;
    mcp_servers: BTreeMap<String, super::McpServer>, Trusted;
    sandbox: harness_jail::Mode, Trusted;
    allow_net: bool, FreeIf(|allowed, _| allowed == false);
    net: Vec<String>, Trusted;
    expose: Vec<u16>, Trusted;
    reveal: Vec<String>, Trusted;
    git_config: Vec<String>, Trusted;
    pass_env: Vec<String>, Trusted;
    container_image: String, Trusted;
    container_engine: String, Never;
    container_args: Vec<String>, Never;
    command_timeout_seconds: u32 where 1.0.., Free, "CODE_EXECUTION_TIMEOUT";
    max_processes: usize where 1.0.., FreeIf(is_no_more);
    max_command_memory_mib: u32 where 16.0.., FreeIf(is_no_more_memory);
    max_command_processes: u64 where 1.0.., FreeIf(is_no_more);
    max_process_output_mib: u32 where 1.0.., FreeIf(is_no_more);
    max_session_output_mib: u32 where 1.0.., FreeIf(is_no_more);

    min_release_age_days: u16, FreeIf(is_no_less);

    egress: Egress, FreeIf(is_no_looser::<Egress>);
    allow_hosts: Vec<String>, Trusted;
    secret_hosts: Vec<String>, Trusted;
    http_timeout_seconds: u32 where 1.0.., Free, "WEBFETCH_TIMEOUT_SECONDS", "WEB_REQUEST_TIMEOUT";
    max_response_mib: u16 where 1.0.., FreeIf(is_no_more);
    max_data_mib: u32 where 1.0.., FreeIf(is_no_more);
    fetch_max_chars: u32 where 1.0.., Free, "WEBFETCH_MAX_CHARS";
    image_max_edge: u32 where 1.0.., Free, "LLM_IMAGE_MAX_EDGE";
    image_max_bytes: u32 where 1.0.., Free, "LLM_IMAGE_MAX_BYTES";
}

impl KeyInfo {
    pub(crate) fn of(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|info| info.name == name)
    }
}

fn check<T: DeserializeOwned>(value: &Value) -> Result<(), String> {
    T::deserialize(value).map(drop).map_err(|error| document::without_value(&error.to_string()))
}

fn within(value: &Value, range: impl RangeBounds<f64>) -> Result<(), String> {
    match (range.start_bound(), range.end_bound()) {
        _ if value.as_f64().is_some_and(|number| range.contains(&number)) => Ok(()),
        (Bound::Included(least), Bound::Included(most)) => {
            Err(format!("{value} is not from {least} to {most}"))
        }
        (Bound::Included(least), _) => Err(format!("{value} is less than {least}")),
        _ => Err(format!("{value} is out of range")),
    }
}

fn is_no_more(value: &Value, users: Option<&Sourced<Value>>) -> bool {
    users.is_none_or(|users| value.as_f64() <= users.value.as_f64())
}

fn is_no_less(value: &Value, users: Option<&Sourced<Value>>) -> bool {
    users.is_none_or(|users| value.as_f64() >= users.value.as_f64())
}

/// Like `is_no_more`, for the memory of a command, whose default is looked up only when it is needed.
fn is_no_more_memory(value: &Value, users: Option<&Sourced<Value>>) -> bool {
    match users {
        Some(_) => is_no_more(value, users),
        None => value.as_u64().is_some_and(|mib| mib <= CommandLimits::default().memory_mib()),
    }
}

/// Like `is_no_more`, but ignores a default, which is not a limit that the user chose.
fn keeps_users_limit(value: &Value, users: Option<&Sourced<Value>>) -> bool {
    is_no_more(value, users.filter(|it| it.origin.level != Level::Default))
}

/// Compares two values of `Mode`, whose variants are in order of strictness.
fn is_no_looser<Mode: DeserializeOwned + Ord>(
    mode: &Value,
    users: Option<&Sourced<Value>>,
) -> bool {
    let parsed = |mode| Mode::deserialize(mode).ok();
    users.is_none_or(|users| parsed(mode) >= parsed(&users.value))
}

/// Whether no pattern can unhide a file, as one that starts with `!` does.
fn reveals_nothing(patterns: &Value, _: Option<&Sourced<Value>>) -> bool {
    !patterns.to_string().contains('!')
}
