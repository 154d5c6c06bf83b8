//! Settings, resolved once: flags, then the environment, the project's `.env`, its `harness.toml`,
//! the user's `config.toml`, and the defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::{AgentMode, Error, Privilege, Result};
use harness_fs::{Access, Folders, FoldersSpec};
use harness_jail::RevealedFile;
use tempfile::TempDir;

use crate::jail::JailSettings;
use crate::network::NetworkSettings;
use crate::package_texts::PackageText;
use crate::packages::PackagingSettings;
use crate::project::{Project, ToolWrites, WriteWindow, folders_error, may_be_tool_written};
use crate::values::{
    DOTENV_FILE, DotEnv, KEYS, Layers, Level, McpServer, Secrets, Sourced, mcp, read_dotenv,
    read_file, variables,
};
use crate::{Budget, Home, HomePaths, Options, admission, repository};

/// Every setting in force, checked, each with where it came from.
#[derive(Clone)]
pub struct Settings {
    pub home: HomePaths,
    /// The raw values from every source, for settings that have no field of their own.
    pub layers: Layers,
    /// Where API keys are looked up.
    pub secrets: Secrets,
    /// Warnings for the user from loading, such as a misspelt environment variable.
    pub notices: Vec<String>,
    /// The project's folder, as it was given. `project.folder` has the canonical path.
    pub folder: PathBuf,
    /// Whether the project is where the user started, as opposed to a folder that they named.
    pub folder_is_start: bool,
    /// The canonical root of the enclosing repository, if tools may read it.
    pub repository: Option<PathBuf>,
    /// The other folders that tools may use, each with the access that it grants.
    pub dirs: Vec<(PathBuf, Access)>,
    /// Whether tools and commands are forbidden to change files.
    pub read_only: bool,
    /// The mode that an agent starts in. It does not apply to the user's own calls.
    pub mode: AgentMode,
    /// Patterns, in `.gitignore` syntax, of more files to hide from tools.
    pub hide: Vec<String>,
    /// The hidden files that commands may read.
    pub revealed: Vec<RevealedFile>,
    /// If set, the allowlist of tools from `--tools`.
    pub tools: Option<Sourced<Vec<String>>>,
    /// The opt-in tools to offer, as one list from each source that names some.
    pub extra_tools: Vec<Sourced<Vec<String>>>,
    /// Whether the model gets the definitions of the less common tools only when it asks for them.
    pub tools_on_demand: bool,
    /// Whether every opt-in tool is offered.
    pub opt_in_to_all: bool,
    /// The project's pins and lock, and what the user trusts of its files.
    pub project: Project,
    /// Where packages come from, and the values of their own settings.
    pub packages: PackagingSettings,
    /// How commands are confined.
    pub jail: JailSettings,
    /// What the user granted with "always", in this project or everywhere.
    pub saved_privileges: Vec<Privilege>,
    /// The rules for packages' web requests.
    pub network: NetworkSettings,
    /// The quota of each package's data folder.
    pub max_data_mib: u32,
    /// The limits on one turn.
    pub budget: Budget,
    /// The most that a snapshot for undo copies in total.
    pub max_snapshot_mib: u32,
    /// The size of the largest file that a snapshot for undo copies.
    pub max_snapshot_file_mib: u32,
    /// The enabled MCP servers, by the prefix of their tools' names.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// Whether tools that reach the web are withheld. [`Self::without_web`] sets this.
    pub forbids_web: bool,
    /// Whether the model is told nothing that differs between two runs of one task, such as the date.
    pub is_reproducible: bool,
    /// The options that these settings were loaded from.
    pub options: Options,
    /// A temporary folder for packages' data, if this run must share none with other runs.
    pub isolated_data: Option<Arc<TempDir>>,
    /// The temporary project folder under `--scratch`.
    pub scratch: Option<Arc<TempDir>>,
}

/// Omits most fields, because a setting may be an API key.
impl std::fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Settings").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Settings {
    /// Reads every source of settings. Fails on a bad value, and says where that was set.
    pub fn load(options: Options) -> Result<Self> {
        let home = HomePaths::from(options.home.clone().map_or_else(Home::locate, Ok)?);
        let path = home.config_file();
        let (file, users) = read_file(&path, Level::User)?.unwrap_or_default();
        if file.pins.is_some() {
            return Err(Error::usage(format_args!("{} has `pins`", path.display()))
                .with_hint("Move them to a project's harness.toml."));
        }
        let mut layers = Layers::defaults()?;
        let mut notices = Vec::new();
        let own_dotenv = own_dotenv(&options, &home, &mut notices);
        let variable = |name: &str| {
            variables::from_environment(name).or_else(|| own_dotenv.get(name).cloned())
        };
        let environment = variables::entries(variable).into_iter();
        layers.add(environment.collect::<Result<Vec<_>, _>>().map_err(|wrong| wrong.value)?);
        layers.add(users.into_iter().chain(options.entries()));
        let names: Vec<_> =
            std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
        notices.extend(variables::misspelt(names.iter().map(String::as_str)));

        if let Some(folder) = options.folder.as_ref().filter(|_| options.creates_folder) {
            fs_err::create_dir_all(folder).map_err(|error| {
                Error::usage(&error).with_hint("Name a folder that can be made.").with_source(error)
            })?;
        }
        let scratch = scratch(&options)?;
        let given = scratch.as_ref().map(|it| it.path().to_owned()).or(options.folder.clone());
        let start = given.clone().map_or_else(|| folder(&layers), Ok)?;
        let is_start = |layers: &Layers| match given {
            Some(_) => options.folder_is_start && !options.scratch,
            None => layers.values_of(KEYS.folder.name).next().is_none(),
        };
        let repository = is_start(&layers).then(|| repository::enclosing(&start)).flatten();
        let run_trust = options.trust.then_some(&options.run_trust);
        let mut project = Project::open_nearest(&start, repository.as_deref(), &home, run_trust)?;
        let mut secrets = Secrets::new(home.keys_file());
        own_dotenv.values().for_each(|variable| secrets.add(variable.clone()));
        let mut texts =
            admission::admit(&mut project, &own_dotenv, &mut layers, &mut secrets, &mut notices)?;
        texts.extend(PackageText::of_environment(&names, &mut notices));
        for flag in &options.package_texts {
            texts.push(PackageText::of_flag(flag)?);
        }

        layers.check()?;

        let writable = options.dirs.iter().map(|dir| (dir.clone(), Access::Write));
        let readable = options.read_only_dirs.iter().map(|dir| (dir.clone(), Access::Read));
        // The project's own files may have named a folder.
        let folder_is_start = is_start(&layers);
        if folder_is_start {
            notices.extend(repository::cut_off_settings(&project.folder));
        }
        let hide = layers.all(&KEYS.hide)?.into_iter().flat_map(|list| list.value);
        let mut settings = Self {
            folder_is_start,
            repository: repository.filter(|_| folder_is_start),
            folder: given.map_or_else(|| folder(&layers), Ok)?,
            dirs: writable.chain(readable).collect(),
            read_only: options.read_only,
            mode: layers.value(&KEYS.mode)?.value,
            hide: project.hidden_above.iter().cloned().chain(hide).collect(),
            revealed: Vec::new(),
            extra_tools: layers.all(&KEYS.extra_tools)?,
            tools_on_demand: layers.value(&KEYS.tools_on_demand)?.value,
            opt_in_to_all: options.opt_in_to_all,
            packages: PackagingSettings::resolve(&options, &layers, file, &path, &project, texts)?,
            tools: options
                .tools
                .clone()
                .map(|names| Sourced::new(names, Level::Flag, "--tools", None)),
            jail: JailSettings::resolve(&layers)?,
            saved_privileges: home.saved_grants().in_project(&project.folder)?,
            network: NetworkSettings::resolve(&layers)?,
            max_data_mib: layers.value(&KEYS.max_data_mib)?.value,
            budget: Budget::resolve(&layers)?,
            max_snapshot_mib: layers.value(&KEYS.max_snapshot_mib)?.value,
            max_snapshot_file_mib: layers.value(&KEYS.max_snapshot_file_mib)?.value,
            mcp_servers: mcp::resolve(&layers, folder_is_start.then_some(&project.pins_folder))?,
            isolated_data: None,
            forbids_web: false,
            is_reproducible: false,
            options,
            project,
            scratch,
            notices,
            secrets,
            layers,
            home,
        };
        settings.add_configured_dirs()?;
        settings.add_revealed_files()?;
        Ok(settings)
    }

    /// Returns the project's folder, as it was given.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns the options that these settings were loaded from.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Records that tools can write to the granted folders, until the result is dropped. Call it before
    /// the first of them runs.
    pub fn open_write_windows(&self, folders: &Folders) -> Result<Vec<WriteWindow>> {
        let writable = folders.list().filter(|(_, access)| *access == Access::Write);
        writable.filter_map(|(it, _)| self.open_write_window(folders, it).transpose()).collect()
    }

    /// Does the same for one more folder, given by its real path, before it becomes writable.
    /// Returns `None` if it needs no record.
    pub fn open_write_window(&self, folders: &Folders, real: &Path) -> Result<Option<WriteWindow>> {
        let is_throwaway = (self.scratch.is_some() && real == folders.project())
            || folders.private().iter().any(|private| real.starts_with(private));
        let records = ToolWrites::new(self.home.tool_writes());
        (!self.read_only && !is_throwaway).then(|| records.open_window(real)).transpose()
    }

    /// Opens the project and the other granted folders, with the rules on what tools may not reach.
    pub fn open_folders(&self) -> Result<Folders> {
        let spec = FoldersSpec {
            project: self.folder.clone(),
            others: self.dirs.clone(),
            repository: self.repository.clone(),
            private: [self.home.private_paths(), self.options.private_paths.clone()].concat(),
            hide: self.hide.clone(),
            home: std::env::home_dir(),
        };
        let mut folders = Folders::open(&spec).map_err(folders_error)?;
        if let Some(place) = self.project_in_container() {
            folders.redirect_from(place.to_owned());
        }
        Ok(folders)
    }
}

/// Reads the caller's own `.env`, whose variables rank with those of the environment. Ours are left to
/// the rules for projects, as they can turn protections off.
fn own_dotenv(options: &Options, home: &HomePaths, notices: &mut Vec<String>) -> DotEnv {
    let Some(folder) = &options.own_dotenv_folder else { return DotEnv::new() };
    let mut values = read_dotenv(folder, notices);
    let file = folder.join(DOTENV_FILE);
    if !values.is_empty() && may_be_tool_written(home, &file) {
        let file = file.display();
        notices.push(format!(
            "{file} is left out, as a tool may have written it. Check it, and save it again."
        ));
        values.clear();
    }
    values.retain(|name, _| !name.starts_with(variables::PREFIX));
    values.values_mut().for_each(|set| set.origin.level = Level::Environment);
    values
}

fn scratch(options: &Options) -> Result<Option<Arc<TempDir>>> {
    match (options.scratch, &options.folder) {
        (true, Some(_)) => Err(Error::usage("--scratch and --folder both choose the project")
            .with_hint("Leave out one; --dir grants a folder beside the scratch one.")),
        (true, None) => Ok(Some(new_scratch_folder()?)),
        (false, _) => Ok(None),
    }
}

pub(crate) fn new_scratch_folder() -> Result<Arc<TempDir>> {
    Ok(Arc::new(TempDir::with_prefix("harness-scratch-")?))
}

/// Returns the `folder` setting.
fn folder(layers: &Layers) -> Result<PathBuf> {
    let Some(set) = layers.get(&KEYS.folder)? else { return Ok(".".into()) };
    let path = set.to_path();
    if !path.is_dir() {
        return Err(set
            .usage_error(format_args!("names {}, which is no folder", path.display()))
            .with_hint("Make it, or pass --folder."));
    }
    Ok(path)
}
