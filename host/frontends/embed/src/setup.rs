//! Turns the client's description of an agent into settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use harness_base::Result;
use harness_config::model::ModelTable;
use harness_config::{Entry, KEYS, Level, Options, Settings};
use harness_history::Traces;
use harness_models::Model;
use harness_prompt::read_role_prompts;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::callbacks::{ClientModel, FunctionSpec};
use crate::client::Client;
use crate::wire::Failure;

/// An agent as the client describes it. A field has the meaning of its namesake in [`Options`].
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AgentSpec {
    folder: Option<PathBuf>,
    read_only: bool,
    scratch: bool,
    trust: bool,
    offline: bool,
    own_dotenv_folder: Option<PathBuf>,
    role_prompts: Vec<String>,
    role_prompt_files: Vec<PathBuf>,
    tools: Option<Vec<String>>,
    extra_tools: Vec<String>,
    opt_in_to_all: bool,
    first_party_packages: Vec<String>,
    package_settings: BTreeMap<String, Map<String, Value>>,
    settings: Vec<Setting>,
    functions: Vec<FunctionSpec>,
    /// The name of the client's own model, if it has one.
    own_model: Option<String>,
    trace_dir: Option<PathBuf>,
    session: Option<String>,
}

/// A value for a key of `config.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Setting {
    key: String,
    value: Value,
    /// What the client's user calls it, for messages.
    name: String,
}

/// An [`AgentSpec`] that has been checked.
pub(crate) struct AgentSetup {
    pub(crate) settings: Settings,
    pub(crate) own_model: Option<Arc<dyn Model>>,
    pub(crate) traces: Option<Traces>,
    /// The stored session to go on with.
    pub(crate) session: Option<String>,
}

impl AgentSpec {
    /// Fails on an unknown or wrong setting, and on a file or folder that cannot be used.
    pub(crate) fn load(self, client: &Arc<Client>) -> Result<AgentSetup, Failure> {
        let mut options = Options::default();
        for Setting { key, value, name } in self.settings {
            let set = options.set(&key, value, &name);
            set.map_err(|error| Failure::new(Failure::INVALID_PARAMS, error))?;
        }
        options.folder = self.folder;
        options.read_only = self.read_only;
        options.scratch = self.scratch;
        options.trust = self.trust;
        options.offline = self.offline;
        options.own_dotenv_folder = self.own_dotenv_folder;
        options.role_prompts = self.role_prompts;
        options.role_prompt_files = self.role_prompt_files;
        options.tools = self.tools;
        options.extra_tools = self.extra_tools;
        options.opt_in_to_all = self.opt_in_to_all;
        options.first_party_packages = self.first_party_packages;
        options.package_settings = self.package_settings;
        options.functions = self.functions.into_iter().map(|it| it.connect(client)).collect();

        let mut settings = read_role_prompts(Settings::load(options)?)?;
        give_key_to_provider(&mut settings)?;
        name_arguments(&mut settings);
        settings.open_folders()?;
        let own_model = |name| Arc::new(ClientModel { client: Arc::clone(client), name }) as _;
        Ok(AgentSetup {
            own_model: self.own_model.map(own_model),
            traces: self.trace_dir.map(|folder| Traces::new(&settings, &folder)).transpose()?,
            session: self.session,
            settings,
        })
    }
}

/// Has messages about the lists of tools name the client's arguments, and not the command's flags.
fn name_arguments(settings: &mut Settings) {
    let extra = settings.extra_tools.iter_mut().filter(|it| it.origin.level == Level::Flag);
    extra.for_each(|list| list.origin.name = "the argument extra_tools".to_owned());
    settings.tools.iter_mut().for_each(|list| list.origin.name = "the argument tools".to_owned());
}

/// In a file, `api_key` is the key for `base_url` alone. A client that passes it along with a model
/// means the key for that model, so it goes to the model's provider if the model does.
fn give_key_to_provider(settings: &mut Settings) -> Result<()> {
    let layers = &mut settings.layers;
    let key = layers.get(&KEYS.api_key)?.filter(|key| key.origin.level == Level::Flag);
    let Some((key, model)) = key.zip(layers.get(&KEYS.model)?) else { return Ok(()) };
    let table = ModelTable::new(layers);
    if layers.get(&KEYS.base_url)?.is_none_or(|url| table.overrides_endpoint(&model, &url)) {
        let provider = table.resolve(&model)?.value.provider;
        let rows = json!({provider: {KEYS.api_key.name: key.value}});
        layers.add(Entry::flag(&KEYS.providers, &key.origin.name, Some(rows)));
    }
    Ok(())
}
