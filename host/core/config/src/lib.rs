//! Settings and trust, as plain data. [`Settings::load`] reads every source once.
//!
//! Nothing here runs a command or talks to a model. A model is only a row of values, which the `models`
//! crate acts on. Internal to `harness`: this API may change in any release.

mod admission;
mod budget;
mod command_network;
mod granted_home;
mod granted_paths;
mod home;
mod jail;
mod known_secrets;
mod listing;
mod network;
mod options;
mod package_texts;
mod packages;
mod project;
mod repository;
mod saved_grants;
mod settings;
mod test_case;
mod values;
mod variants;

pub use budget::{Budget, CompactAt};
pub use command_network::CommandNetwork;
pub use granted_paths::parse_dir;
pub use home::{Home, HomePaths};
pub use listing::{Listing, Setting};
pub use options::Options;
pub use project::{
    Claim, Project, TOOLS_FOLDER, ToolFiles, WriteWindow, folders_error, may_be_tool_written,
    pin_of,
};
pub use saved_grants::{SavedGrant, SavedGrants};
pub use settings::Settings;
pub use test_case::TestSurroundings;
pub use values::mcp::{is_whole as is_whole_mcp_server, tool_prefix as mcp_tool_prefix};
pub use values::{
    Egress, Entry, KEYS, Layers, Level, LoginStore, McpLogin, McpOAuth, McpServer, McpTransport,
    Origin, Secrets, Sourced, check, typed,
};

/// The settings that describe providers and models.
pub mod model {
    pub use crate::values::known_models::{KnownModel, TableMatch};
    pub use crate::values::model_row::{
        ENDPOINT_KEYS, Row, URL_BOUND_KEYS, Values, find_value, origin_of, parse_headers, row_of,
    };
    pub use crate::values::model_table::{CUSTOM, ModelName, ModelTable};
    pub use crate::values::{
        Cache, CacheMarks, DialectName, Effort, Price, ReasoningStyle, ServerType,
        StructuredOutput, TokenCounts, ToolCalls,
    };
}
