//! Settings, resolved once: flags, then the environment, the project's `.env`, its `harness.toml`,
//! the user's `config.toml`, and the defaults.

mod dotenv;
mod jail;
mod keys;
mod layers;
mod listing;
mod mask;
mod mcp;
mod network;
mod of_project;
mod options;
mod packages;
mod runs;
mod secrets;
mod source;
mod variables;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_agent::{Budget, CompactAt};
use harness_packaging::Access;
use harness_sandbox::{Folders, FoldersSpec};
use tempfile::TempDir;

pub(crate) use self::dotenv::FILE as DOTENV_FILE;
use self::jail::JailSettings;
pub(crate) use self::keys::KEYS;
pub(crate) use self::layers::{Entry, Layers, check, read_file, typed};
pub use self::listing::{Listing, Setting};
pub(crate) use self::mask::masked;
pub(crate) use self::mcp::McpServer;
use self::network::NetworkSettings;
pub(crate) use self::of_project::{DotEnv, read_dotenv};
pub use self::options::Options;
use self::packages::PackagingSettings;
pub(crate) use self::secrets::Secrets;
pub(crate) use self::source::{Level, Origin, Sourced};
use crate::project::{Project, ToolWrites, WriteWindow};
use crate::{Error, Home, Result};

/// Every setting in force, checked, each with where it came from.
#[derive(Clone)]
pub struct Settings {
    pub(crate) home: Home,
    pub(crate) layers: Layers,
    pub(crate) secrets: Secrets,
    pub(crate) notices: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) dirs: Vec<(PathBuf, Access)>,
    pub(crate) read_only: bool,
    pub(crate) hide: Vec<String>,
    pub(crate) tools: Option<Sourced<Vec<String>>>,
    pub(crate) extra_tools: Vec<Sourced<Vec<String>>>,
    pub(crate) opt_in_to_all: bool,
    pub(crate) project: Project,
    pub(crate) packages: PackagingSettings,
    pub(crate) jail: JailSettings,
    pub(crate) network: NetworkSettings,
    pub(crate) max_data_mib: u32,
    pub(crate) budget: Budget,
    pub(crate) snapshots: harness_snapshots::Limits,
    pub(crate) mcp_servers: BTreeMap<String, McpServer>,
    pub(crate) forbids_web: bool,
    /// As they were given.
    pub(crate) options: Options,
    /// For packages' data, if none is to be shared with other runs.
    pub(crate) own_data: Option<Arc<TempDir>>,
    /// The project, if it is to be thrown away.
    pub(crate) scratch: Option<Arc<TempDir>>,
}

/// Short, as a setting may be a key.
impl std::fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Settings").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Settings {
    /// Fails on a bad value, and says where that was set.
    pub fn load(options: Options) -> Result<Self> {
        let home = options.home.clone().map_or_else(Home::locate, Ok)?;
        let path = home.config_file();
        let (file, users) = read_file(&path, Level::User)?.unwrap_or_default();
        if file.pins.is_some() {
            return Err(Error::usage(format_args!(
                "{} has `pins`\nMove them to a project's harness.toml.",
                path.display()
            )));
        }
        let mut layers = Layers::defaults()?;
        let environment = variables::entries(variables::from_environment).into_iter();
        layers.add(environment.collect::<Result<Vec<_>, _>>().map_err(|wrong| wrong.value)?);
        layers.add(users.into_iter().chain(options.entries()));
        let names: Vec<_> =
            std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
        let mut notices = variables::misspelt(names.iter().map(String::as_str));

        if let Some(folder) = options.folder.as_ref().filter(|_| options.creates_folder) {
            fs_err::create_dir_all(folder).map_err(|error| {
                Error::usage(format_args!("{error}\nName a folder that can be made."))
            })?;
        }
        let scratch = scratch(&options)?;
        let given = scratch.as_ref().map(|it| it.path().to_owned()).or(options.folder.clone());
        let start = given.clone().map_or_else(|| folder(&layers), Ok)?;
        let run_trust = options.trust.then_some(&options.run_trust);
        let mut project = Project::open(&start, &home, run_trust)?;
        let mut secrets = Secrets::new(home.keys_file());
        of_project::admit(&mut project, &mut layers, &mut secrets, &mut notices)?;

        layers.check()?;

        let writable = options.dirs.iter().map(|dir| (dir.clone(), Access::Write));
        let readable = options.read_only_dirs.iter().map(|dir| (dir.clone(), Access::Read));
        Ok(Self {
            folder: given.map_or_else(|| folder(&layers), Ok)?,
            dirs: writable.chain(readable).collect(),
            read_only: options.read_only,
            hide: layers.all(&KEYS.hide)?.into_iter().flat_map(|list| list.value).collect(),
            extra_tools: layers.all(&KEYS.extra_tools)?,
            opt_in_to_all: options.opt_in_to_all,
            packages: PackagingSettings::resolve(&options, &layers, file, &path, &project)?,
            tools: options
                .tools
                .clone()
                .map(|names| Sourced::new(names, Level::Flag, "--tools", None)),
            jail: JailSettings::resolve(&layers)?,
            network: NetworkSettings::resolve(&layers)?,
            max_data_mib: layers.value(&KEYS.max_data_mib)?.value,
            budget: budget(&layers)?,
            snapshots: harness_snapshots::Limits {
                bytes: u64::from(layers.value(&KEYS.max_snapshot_mib)?.value) << 20,
                file_bytes: u64::from(layers.value(&KEYS.max_snapshot_file_mib)?.value) << 20,
            },
            mcp_servers: mcp::resolve(&layers)?,
            own_data: None,
            forbids_web: false,
            options,
            project,
            scratch,
            notices,
            secrets,
            layers,
            home,
        })
    }

    /// The project, as it was given.
    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    /// Those that they were loaded from.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Records that tools can write to the granted folders, until the result is dropped. Call it before
    /// the first of them runs.
    pub(crate) fn open_write_windows(&self, folders: &Folders) -> Result<Vec<WriteWindow>> {
        let is_throwaway = |folder: &std::path::Path| {
            (self.scratch.is_some() && folder == folders.project())
                || folders.private().iter().any(|private| folder.starts_with(private))
        };
        let writable = folders.list().filter(|(folder, access)| {
            *access == Access::Write && !self.read_only && !is_throwaway(folder)
        });
        let records = ToolWrites::new(self.home.tool_writes());
        writable.map(|(folder, _)| records.open_window(folder)).collect()
    }

    pub(crate) fn open_folders(&self) -> Result<Folders> {
        let spec = FoldersSpec {
            project: self.folder.clone(),
            others: self.dirs.clone(),
            private: [self.home.private_paths(), self.options.private_paths.clone()].concat(),
            hide: self.hide.clone(),
        };
        let mut folders = Folders::open(&spec).map_err(Error::usage)?;
        if let Some(place) = self.project_in_container() {
            folders.stand_in_for(place.to_owned());
        }
        Ok(folders)
    }
}

fn scratch(options: &Options) -> Result<Option<Arc<TempDir>>> {
    match (options.scratch, &options.folder) {
        (true, Some(_)) => Err(Error::usage(
            "--scratch and --folder both choose the project\nLeave out one; --dir grants a folder beside the scratch one.",
        )),
        (true, None) => Ok(Some(Arc::new(TempDir::with_prefix("harness-scratch-")?))),
        (false, _) => Ok(None),
    }
}

/// In a file, a relative path starts at that file's folder.
fn folder(layers: &Layers) -> Result<PathBuf> {
    let Some(set) = layers.get(&KEYS.folder)? else { return Ok(".".into()) };
    let base = set.origin.file.as_deref().and_then(std::path::Path::parent);
    let path = base.map_or_else(|| set.value.as_str().into(), |base| base.join(&set.value));
    if !path.is_dir() {
        return Err(set.refuse(format_args!(
            "names {}, which is no folder\nMake it, or pass --folder.",
            path.display()
        )));
    }
    Ok(path)
}

fn budget(layers: &Layers) -> Result<Budget> {
    let limit = |key| Ok::<_, Error>(layers.get(key)?.map(|limit| limit.value));
    let percent = layers.value(&KEYS.compact_at_percent)?;
    let tokens = layers.get(&KEYS.compact_at_tokens)?;
    Ok(Budget {
        compact_at: match tokens.filter(|it| it.origin.level <= percent.origin.level) {
            Some(tokens) => CompactAt::Tokens(tokens.value),
            None => CompactAt::Percent(percent.value),
        },
        workers: layers.value(&KEYS.workers)?.value,
        max_steps: layers.value(&KEYS.max_steps)?.value,
        max_model_calls: limit(&KEYS.max_model_calls)?,
        max_time: limit(&KEYS.max_seconds)?.map(|seconds| Duration::from_secs(seconds.into())),
        max_cost: layers.get(&KEYS.max_cost)?.map(|cost| cost.value),
        max_result_chars: layers.value(&KEYS.max_result_chars)?.value,
        context_tokens: layers.value(&KEYS.context_tokens)?.value,
    })
}
