//! The folder that a chat works in, with its settings, model, tools and skills.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_models::Model;
use harness_prompt::{Prompt, PromptCommand, Skill, load_catalog};
use harness_providers::{
    ProviderChoice, SavedAt, changed_destination, configured_model, list_settings,
    with_saved_choice, with_saved_keys, with_saved_providers,
};
use harness_runtime::{Catalog, Tool};

use crate::Entry;

#[derive(Clone)]
pub(crate) struct Project {
    pub(crate) settings: Arc<Settings>,
    /// The canonical path of the project folder.
    pub(crate) folder: PathBuf,
    /// The folder's device and inode numbers, which show whether it has been replaced.
    identity: Option<(u64, u64)>,
    pub(crate) model: Arc<dyn Model>,
    /// Whether `model` is the caller's own, and so does not come from the settings.
    has_own_model: bool,
    /// The settings that `model` was built from. They differ from `settings` after a command such
    /// as `/model`.
    pub(crate) model_settings: Arc<Settings>,
    /// Shows whether `harness setup` has run since the last turn.
    saved_at: SavedAt,
    /// Whether it has moved the model's provider to another server, which is not used yet.
    has_moved: bool,
}

/// The tools and skills available to the model, and the warnings from loading them. They are loaded
/// without opening a session.
#[derive(Debug, Default)]
pub(crate) struct Resources {
    pub(crate) tools: Vec<Tool>,
    pub(crate) skills: Vec<Skill>,
    /// The prompts of the MCP servers.
    pub(crate) server_commands: Vec<PromptCommand>,
    pub(crate) notices: Vec<String>,
}

impl Project {
    pub(crate) fn new(settings: Settings, own_model: Option<Arc<dyn Model>>) -> Result<Self> {
        let folder = canonical_folder(settings.folder())?;
        let saved_at = SavedAt::read(&settings);
        let has_own_model = own_model.is_some();
        let model = own_model.map_or_else(|| configured_model(&settings).map(Arc::from), Ok)?;
        let settings = Arc::new(settings);
        let identity = identity(&folder);
        let model_settings = Arc::clone(&settings);
        Ok(Self {
            model_settings,
            settings,
            folder,
            identity,
            model,
            has_own_model,
            saved_at,
            has_moved: false,
        })
    }

    /// Loads a project from other options, and keeps a model that is the caller's own.
    pub(crate) fn reload(&self, options: Options) -> Result<Self> {
        Self::new(Settings::load(options)?, self.has_own_model.then(|| Arc::clone(&self.model)))
    }

    /// Returns the user's current options, adapted for a chat in `folder`. Trust that was granted
    /// for this run does not carry over to another folder.
    pub(crate) fn options_for(&self, folder: PathBuf) -> Options {
        let mut options = self.model_settings.options().clone();
        options.trust &= folder == self.folder;
        (options.folder, options.scratch) = (Some(folder), false);
        options.folder_is_start = self.settings.folder_is_start;
        options
    }

    /// Applies a command such as `/model`, which can name a provider that was set up meanwhile.
    pub(crate) fn with_model(&self, change: impl FnOnce(&mut Options)) -> Result<Self> {
        let mut options = self.model_settings.options().clone();
        let old_model = options.model.take();
        change(&mut options);
        if self.has_own_model && options.model.is_none() {
            return Err(Error::usage(
                "the model is the calling program's own, and has no settings",
            )
            .with_hint("Choose another with /model first."));
        }
        let is_outdated = self.has_moved || SavedAt::read(&self.settings) != self.saved_at;
        let rereads = is_outdated && options.model.is_some();
        let settings = match rereads {
            true => &with_saved_providers(&self.model_settings)?,
            false => &*self.model_settings,
        };
        options.model = options.model.or(old_model);
        let project = self.with_model_of(settings.with_choice(|it| *it = options)?)?;
        Ok(Self { has_moved: self.has_moved && !rereads, ..project })
    }

    /// Switches to a model that the user has just set up in this chat.
    pub(crate) fn with_saved_choice(&self, choice: &ProviderChoice) -> Result<Self> {
        let saved_at = SavedAt::read(&self.settings);
        let project = self.with_model_of(with_saved_choice(&self.model_settings, choice)?)?;
        Ok(Self { saved_at, has_moved: false, ..project })
    }

    /// Takes up a key that `harness setup` has saved meanwhile. Returns `None` if nothing was saved,
    /// and otherwise also what the user should know.
    pub(crate) fn with_saved_key(&self) -> Option<(Self, Option<Entry>)> {
        let saved_at = Some(SavedAt::read(&self.settings))
            .filter(|it| *it != self.saved_at && !self.has_own_model)?;
        let (project, notice) = self.reload_model().unwrap_or_else(|error| {
            let error = error.context("your changed settings are not used");
            (self.clone(), Some(Entry::warning(error)))
        });
        Some((Self { saved_at, ..project }, notice))
    }

    fn reload_model(&self) -> Result<(Self, Option<Entry>)> {
        let notice = changed_destination(&self.model_settings)?.map(|(model, server)| {
            Entry::info(format_args!(
                "Your settings now name {model}, at {server}. To use it here: /model {model}"
            ))
        });
        let project = match with_saved_keys(&self.model_settings)? {
            Some(renewed) => Self { has_moved: false, ..self.with_model_of(renewed)? },
            None => Self { has_moved: true, ..self.clone() },
        };
        Ok((project, notice))
    }

    fn with_model_of(&self, settings: Settings) -> Result<Self> {
        Ok(Self {
            model: configured_model(&settings)?.into(),
            has_own_model: false,
            model_settings: settings.into(),
            ..self.clone()
        })
    }

    /// Resolves a typed path, which may be quoted, start with `~`, or be relative to the project.
    pub(crate) fn find_folder(&self, typed: &str) -> Result<PathBuf> {
        let path =
            Path::new(typed.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(typed));
        canonical_folder(&match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(inside), Some(home)) => home.join(inside),
            // Resolve `..` without going through the project folder, which may be gone.
            _ => match (path.strip_prefix(".."), self.folder.parent()) {
                (Ok(beside), Some(parent)) => parent.join(beside),
                _ => self.folder.join(path),
            },
        })
    }

    /// Returns the value of one of the model's settings, if it is set.
    pub(crate) fn model_setting(&self, key: &str) -> Option<String> {
        let listing = list_settings(&self.model_settings);
        let mut all = listing.model.iter().chain(&listing.settings);
        Some(all.find(|setting| setting.key == key)?.value.as_str()?.to_owned())
    }

    /// Returns whether a different folder has replaced the project's at the same path. Fails if
    /// there is no folder there.
    pub(crate) fn was_replaced(&self) -> Result<bool> {
        // A new folder can reuse the inode number of a removed one, unless that is still open.
        let is_reachable = self.settings.folder().canonicalize().is_ok();
        match identity(&self.folder) {
            None => {
                Err(Error::failed(format_args!("the folder {} is gone", self.folder.display()))
                    .with_hint("Put it back, or choose another with /folder."))
            }
            now => Ok(now != self.identity || !is_reachable),
        }
    }
}

impl Resources {
    /// Loads the resources. Also returns the catalog for the agent to reuse, so that no MCP server
    /// is started twice.
    pub(crate) async fn load(settings: &Settings) -> Result<(Self, Arc<Catalog>)> {
        let catalog = load_catalog(settings).await?;
        let Prompt { skills, notices, .. } = Prompt::from_catalog(&catalog, settings)?;
        let server_commands = PromptCommand::of_servers(&catalog);
        Ok((
            Self { tools: catalog.tools().to_vec(), skills, server_commands, notices },
            catalog.into(),
        ))
    }
}

pub(crate) fn canonical_folder(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().and_then(|real| real.read_dir().map(|_| real));
    real.map_err(|error| {
        Error::usage(format_args!("the folder {} cannot be opened: {error}", path.display()))
            .with_hint("Name a folder that exists.")
            .with_source(error)
    })
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().filter(|it| it.is_dir()).map(|it| (it.dev(), it.ino()))
}
