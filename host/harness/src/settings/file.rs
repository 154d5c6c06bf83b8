//! The user's `config.toml`, as it is written.

use std::path::Path;

use harness_packaging::Location;
use harness_packaging::document::{self, Format};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::project::{PackageSettings, Preferences};
use crate::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ConfigFile {
    #[serde(default, rename = "format")]
    _format: Format,
    pub(super) model: Option<String>,
    pub(super) base_url: Option<String>,
    pub(super) api_key: Option<String>,
    pub(super) context_tokens: Option<usize>,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) max_retries: Option<u32>,
    pub(super) model_timeout_seconds: Option<u32>,
    pub(super) max_steps: Option<u32>,
    pub(super) max_seconds: Option<u32>,
    pub(super) max_result_chars: Option<usize>,
    pub(super) hide: Option<Vec<String>>,
    pub(super) sandbox: Option<harness_jail::Mode>,
    pub(super) allow_net: Option<bool>,
    pub(super) pass_env: Option<Vec<String>>,
    pub(super) container_image: Option<String>,
    pub(super) container_engine: Option<String>,
    pub(super) container_args: Option<Vec<String>>,
    pub(super) max_processes: Option<usize>,
    pub(super) max_process_output_mib: Option<u32>,
    pub(super) max_session_output_mib: Option<u32>,
    pub(super) allow_hosts: Option<Vec<String>>,
    pub(super) max_response_mib: Option<u16>,
    pub(super) http_timeout_seconds: Option<u32>,
    pub(super) max_data_mib: Option<u32>,
    pub(super) extra_tools: Option<Vec<String>>,
    pub(super) extra_body: Option<Map<String, Value>>,
    pub(super) registries: Option<Vec<Location>>,
    pub(super) prefer: Option<Preferences>,
    pub(super) packages: Option<PackageSettings>,
}

impl ConfigFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        document::read_or_default(path, "Correct it; docs/settings.md describes each key.")
            .map_err(Error::usage)
    }
}
