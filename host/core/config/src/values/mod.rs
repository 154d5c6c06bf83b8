//! Single settings: which keys there are, the types of their values, and where each value was set.

pub(crate) mod dotenv;
mod egress;
pub(crate) mod keys;
pub(crate) mod known_models;
mod layers;
pub(crate) mod mask;
pub(crate) mod mcp;
mod mcp_launch;
mod mcp_login;
pub(crate) mod mcp_variables;
mod model_choices;
pub(crate) mod model_row;
pub(crate) mod model_table;
mod price;
mod secrets;
pub(crate) mod source;
pub(crate) mod variables;

pub(crate) use self::dotenv::{DotEnv, FILE as DOTENV_FILE, read_dotenv};
pub use self::egress::Egress;
pub use self::keys::KEYS;
pub(crate) use self::keys::{PackageSettings, Preferences};
pub(crate) use self::layers::read_file;
pub use self::layers::{Entry, Layers, check, typed};
pub(crate) use self::mask::masked;
pub use self::mcp::{McpOAuth, McpServer, McpTransport};
pub use self::mcp_login::{LoginStore, McpLogin};
pub use self::model_choices::{
    Cache, CacheMarks, DialectName, Effort, ReasoningStyle, Sampling, ServerType, StructuredOutput,
    ToolCalls,
};
pub use self::price::{Price, TokenCounts};
pub use self::secrets::Secrets;
pub use self::source::{Level, Origin, Sourced};
