//! Settings, resolved once: flags, then the environment, then the project's `harness.toml`, then
//! `config.toml`, then the defaults.

mod file;
mod jail;
mod model;
mod network;
mod packages;
mod source;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_agent::Budget;
use harness_packaging::Access;
use harness_sandbox::{Folders, FoldersSpec};
use tempfile::TempDir;

use self::file::ConfigFile;
use self::jail::JailSettings;
use self::model::ModelSettings;
use self::network::NetworkSettings;
use self::packages::PackagingSettings;
pub(crate) use self::source::Sourced;
use crate::project::Project;
use crate::{Error, Home, Result};

const MIN_RESULT_CHARS: usize = 1000;

/// What the caller chose, which wins over every other source.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// In place of [`Home::locate`].
    pub home: Option<Home>,
    /// The project; by default the current folder.
    pub folder: Option<PathBuf>,
    /// More folders that tools may read and change.
    pub dirs: Vec<PathBuf>,
    /// More folders that tools may only read.
    pub read_only_dirs: Vec<PathBuf>,
    /// No tool or command may change a file.
    pub read_only: bool,
    /// Work in an empty folder, in place of `folder`, that is removed with these settings.
    pub scratch: bool,
    /// Which jail commands run in.
    pub sandbox: Option<crate::SandboxMode>,
    /// The image for a container, which is then the jail.
    pub container_image: Option<String>,
    /// Every command has the network.
    pub allow_net: bool,
    /// Private places, each a `HOST:PORT`, that packages' web requests may reach.
    pub allow_hosts: Vec<String>,
    /// The model's name.
    pub model: Option<String>,
    /// An OpenAI-compatible endpoint.
    pub base_url: Option<String>,
    /// The most model calls in a turn.
    pub max_steps: Option<u32>,
    /// The longest that a turn may take.
    pub max_seconds: Option<u32>,
    /// Offer exactly these tools.
    pub tools: Option<Vec<String>>,
    /// Offer these opt-in tools too.
    pub extra_tools: Vec<String>,
    /// Offer every opt-in tool, as when the user is the one who calls.
    pub opt_in_to_all: bool,
    /// Trust all that the project's files say, for these settings only.
    pub trust: bool,
    /// Registries to look in first, each a folder or a URL.
    pub registries: Vec<String>,
    /// Download nothing from a registry.
    pub offline: bool,
}

/// Every setting in force, checked, each with where it came from.
#[derive(Debug, Clone)]
pub struct Settings {
    pub(crate) home: Home,
    pub(crate) folder: PathBuf,
    pub(crate) dirs: Vec<(PathBuf, Access)>,
    pub(crate) read_only: bool,
    pub(crate) hide: Sourced<Vec<String>>,
    pub(crate) tools: Option<Sourced<Vec<String>>>,
    pub(crate) extra_tools: Vec<Sourced<Vec<String>>>,
    pub(crate) opt_in_to_all: bool,
    pub(crate) project: Project,
    pub(crate) packages: PackagingSettings,
    pub(crate) jail: JailSettings,
    pub(crate) network: NetworkSettings,
    pub(crate) max_data_mib: Sourced<u32>,
    /// The project, if it is to be thrown away.
    pub(crate) scratch: Option<Arc<TempDir>>,
    model: ModelSettings,
    context_tokens: Sourced<usize>,
    max_steps: Sourced<u32>,
    max_seconds: Option<Sourced<u32>>,
    max_result_chars: Sourced<usize>,
}

impl Settings {
    /// Fails on a bad value, and says where that was set.
    pub fn load(options: Options) -> Result<Self> {
        let home = options.home.clone().map_or_else(Home::locate, Ok)?;
        let path = home.config_file();
        let file = ConfigFile::read(&path)?;
        let model = ModelSettings::resolve(&options, &file, &path)?;
        let jail = JailSettings::resolve(&options, &file, &path)?;
        let network = NetworkSettings::resolve(&options, &file, &path)?;
        let scratch = match (options.scratch, &options.folder) {
            (true, Some(_)) => {
                return Err(Error::usage(
                    "--scratch and --folder both choose the project\nLeave out one; --dir grants a folder beside the scratch one.",
                ));
            }
            (true, None) => Some(Arc::new(TempDir::with_prefix("harness-scratch-")?)),
            (false, _) => None,
        };
        let folder = scratch.as_ref().map(|it| it.path().to_owned()).or(options.folder.clone());
        let folder = folder.unwrap_or_else(|| ".".into());
        let project = Project::open(&folder, &home.inventory(), options.trust)?;
        let packages = PackagingSettings::resolve(&options, &file, &path, &project)?;

        let max_steps = Sourced::flag("--max-steps", options.max_steps).or(Sourced::file(
            &path,
            "max_steps",
            file.max_steps,
        ));
        let max_seconds = Sourced::flag("--max-seconds", options.max_seconds).or(Sourced::file(
            &path,
            "max_seconds",
            file.max_seconds,
        ));
        let context_tokens = Sourced::file(&path, "context_tokens", file.context_tokens);
        let max_result_chars = Sourced::file(&path, "max_result_chars", file.max_result_chars);
        let extra_tools = [
            Sourced::flag("--extra-tool", Some(options.extra_tools)),
            Sourced::file(&path, "extra_tools", file.extra_tools),
        ];
        let writable = options.dirs.into_iter().map(|dir| (dir, Access::Write));
        Ok(Self {
            dirs: writable
                .chain(options.read_only_dirs.into_iter().map(|dir| (dir, Access::Read)))
                .collect(),
            read_only: options.read_only,
            hide: Sourced::or_default(Sourced::file(&path, "hide", file.hide), Vec::new()),
            tools: Sourced::flag("--tools", options.tools),
            extra_tools: extra_tools.into_iter().flatten().collect(),
            opt_in_to_all: options.opt_in_to_all,
            context_tokens: Sourced::or_default(context_tokens, 128_000)
                .at_least(MIN_RESULT_CHARS)?,
            max_steps: Sourced::or_default(max_steps, 200).at_least(1)?,
            max_seconds: max_seconds.map(|seconds| seconds.at_least(1)).transpose()?,
            max_result_chars: Sourced::or_default(max_result_chars, 30_000)
                .at_least(MIN_RESULT_CHARS)?,
            folder,
            project,
            packages,
            max_data_mib: Sourced::or_default(
                Sourced::file(&path, "max_data_mib", file.max_data_mib),
                256,
            )
            .at_least(1)?,
            jail,
            network,
            scratch,
            model,
            home,
        })
    }

    /// The configured model, with retries. With none, it fails and says how to set one.
    pub fn model(&self) -> Result<Box<dyn harness_models::Model>> {
        self.model.connect(&self.home)
    }

    /// The project, as it was given.
    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    pub(crate) fn open_folders(&self) -> Result<Folders> {
        let spec = FoldersSpec {
            project: self.folder.clone(),
            others: self.dirs.clone(),
            private: self.home.private_paths(),
            hide: self.hide.value.clone(),
        };
        Folders::open(&spec).map_err(Error::usage)
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget {
            max_steps: self.max_steps.value,
            max_time: self
                .max_seconds
                .as_ref()
                .map(|seconds| Duration::from_secs(seconds.value.into())),
            // At 4 characters a token, a quarter of the context is as many characters as it has tokens.
            max_result_chars: self.max_result_chars.value.min(self.context_tokens.value),
        }
    }
}
