//! The environment of a replay: a scratch copy of the project, and a temporary session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::{Settings, folders_error};
use harness_fs::{Access, Digest, Folders};
use harness_manager::Packages;
use harness_prompt::{Prompt, agent_tools};
use harness_runtime::{Catalog, Router};
use harness_session::truncate::whole_result;
use harness_session::{Caller, PackageUsed, Session, StoredSession, Tools as _};
use harness_snapshots::{Author, Change, FilePath, Project, Store, Tracker, Unkept, Version};
use harness_tool::{Content, Part, ToolCall, ToolResult};
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{open_tracker, snapshot_store};

pub(super) struct ReplayProject {
    /// The settings, with the scratch copy as the project.
    settings: Settings,
    store: Store,
    copy: Arc<Folders>,
    /// The original project, or `None` if it no longer exists.
    original: Option<Arc<Folders>>,
    recorded: StoredSession,
    recorded_project: PathBuf,
    tracker: Tracker,
    session: Arc<Session>,
    tools: Option<(Arc<Catalog>, Router)>,
    _sessions: TempDir,
}

impl ReplayProject {
    pub(super) fn new(
        settings: &Settings,
        recorded: StoredSession,
        project: PathBuf,
    ) -> Result<Self> {
        let scratch = TempDir::with_prefix("harness-replay-")?;
        let sessions = TempDir::with_prefix("harness-replay-session-")?;
        let original = Settings { folder: project.clone(), ..settings.clone() }
            .open_folders()
            .ok()
            .map(Arc::new);
        let settings = Settings {
            folder: scratch.path().to_owned(),
            dirs: settings.dirs.iter().map(|(path, _)| (path.clone(), Access::Read)).collect(),
            scratch: Some(Arc::new(scratch)),
            // A live command must not commit to the real repository.
            repository: None,
            tools: None,
            extra_tools: Vec::new(),
            opt_in_to_all: true,
            ..settings.clone()
        };
        let copy = Arc::new(settings.open_folders()?);
        let store = snapshot_store(&settings);
        Ok(Self {
            tracker: open_tracker(&settings, &copy)?.temporary(),
            session: Arc::new(Session::create(
                &sessions.path().canonicalize()?,
                copy.project(),
                Box::new(|_, _| {}),
            )?),
            recorded_project: project,
            tools: None,
            _sessions: sessions,
            settings,
            store,
            copy,
            original,
            recorded,
        })
    }

    pub(super) async fn use_packages(
        &mut self,
        packages: &[PackageUsed],
        read_only: bool,
    ) -> Result<()> {
        (self.tools, self.settings.read_only) = (None, read_only);
        let in_use = Packages::new(&self.settings, |_| {}).as_recorded(packages).await?;
        let catalog = Arc::new(Catalog::of(in_use, &agent_tools(&self.settings), &self.settings)?);
        let mut folders = self.settings.open_folders()?;
        Prompt::build_and_grant(&catalog, &self.settings, &mut folders)?;
        let inherited = self.recorded.ancestors()?;
        let inherited = inherited.iter().filter_map(|id| self.recorded.outputs_of_other(id));
        let outputs: Vec<_> =
            inherited.chain([self.recorded.outputs(), self.session.outputs()]).collect();
        // The folder may be missing, because git and some backup tools drop empty folders.
        for outputs in outputs.iter().filter(|it| it.exists()) {
            folders.grant(outputs, Access::Read).map_err(folders_error)?;
        }
        folders.redirect_from(self.recorded_project.clone());
        let router = Router::new(
            Arc::clone(&catalog),
            &self.settings,
            Arc::new(folders),
            Arc::clone(&self.session),
            None,
        )?;
        self.tools = Some((catalog, router));
        Ok(())
    }

    /// Returns whether the tool has effects outside the project. Returns `None` if no loaded
    /// package provides the tool, or if it calls other tools, whose calls are logged and replayed
    /// separately.
    pub(super) fn reaches_outside(&self, tool: &str) -> Option<bool> {
        let (catalog, _) = self.tools.as_ref()?;
        Some(catalog.package_of(tool).filter(|it| !it.calls_tools())?.reaches_outside())
    }

    /// Returns whether the tool's package is limited to some paths.
    pub(super) fn has_paths(&self, tool: &str) -> bool {
        let package = self.tools.as_ref().and_then(|(catalog, _)| catalog.package_of(tool));
        package.is_some_and(|it| it.capabilities.paths.is_some())
    }

    pub(super) fn may_write(&self, tool: &str) -> bool {
        let mut tools = self.tools.iter().flat_map(|(catalog, _)| catalog.tools());
        tools.any(|it| it.name == tool && !it.read_only)
    }

    /// Returns whether an argument names a path with no stored copy, such as a file in an ignored
    /// folder, in the enclosing repository, or in the jail's `/tmp`.
    pub(super) fn names_unkept_path(&self, arguments: &Map<String, Value>) -> bool {
        let mut paths = arguments.values().filter_map(Value::as_str).map(Path::new);
        paths.any(|path| {
            let inside =
                path.strip_prefix(&self.recorded_project).or_else(|_| path.strip_prefix("."));
            self.tracker.is_unkept(inside.unwrap_or(path)) || self.is_elsewhere(path)
        })
    }

    /// Whether `path` leads outside the project and the folders that this replay was granted.
    fn is_elsewhere(&self, path: &Path) -> bool {
        // An argument such as a pattern may start with a slash too.
        let top: PathBuf = path.iter().take(2).collect();
        let is_absolute = path.is_absolute() && top.iter().count() == 2 && top.is_dir();
        let is_known = path.starts_with(&self.recorded_project)
            || path.starts_with(self.recorded.outputs())
            || self.copy.folder_of(path).is_some();
        path.starts_with("..") || path.starts_with("~") || is_absolute && !is_known
    }

    /// Takes a snapshot of the original project as it is today, for a session that has none.
    /// Returns `None` if the project no longer exists.
    pub(super) fn snapshot_of_original(
        &self,
        cancel: &CancellationToken,
    ) -> Result<Option<Digest>> {
        let Some(original) = &self.original else { return Ok(None) };
        Ok(Some(open_tracker(&self.settings, original)?.snapshot(cancel)?))
    }

    pub(super) fn check_out(&mut self, tree: Digest, cancel: &CancellationToken) -> Result<()> {
        let now = self.tracker.snapshot(cancel)?;
        self.apply(&self.store.difference(now, tree)?)?;
        Ok(self.tracker.snapshot(cancel).map(drop)?)
    }

    pub(super) fn apply(&mut self, changes: &[Change]) -> Result<()> {
        let inside: Vec<_> = changes.iter().filter(|it| it.path.0.is_relative()).cloned().collect();
        Project::open(&self.copy, &self.store)?.apply(&inside)?;
        self.create_placeholders(&inside)?;
        Ok(self.tracker.changes(Author::Turn).map(drop)?)
    }

    fn create_placeholders(&self, changes: &[Change]) -> Result<()> {
        let Some(original) = &self.original else { return Ok(()) };
        let copy = Project::open(&self.copy, &self.store)?;
        let original = Project::open(original, &self.store)?;
        for Change { path, after, .. } in changes {
            match after {
                // A copy of a worktree's `.git` would lead live commands to the real repository.
                Some(Version::Unkept(why)) if path.0.ends_with(".git") => {
                    copy.create_placeholder(
                        &original,
                        &FilePath(path.0.join("info/exclude")),
                        *why,
                    )?;
                }
                Some(Version::Unkept(why)) if *why != Unkept::Unreadable => {
                    copy.create_placeholder(&original, path, *why)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs a call, and returns its result and its file changes. Paths in the result are rewritten
    /// to those of the recorded session.
    pub(super) async fn run(
        &mut self,
        mut call: ToolCall,
        cancel: &CancellationToken,
    ) -> Result<(ToolResult, Vec<Change>)> {
        let (_, router) =
            self.tools.as_ref().ok_or_else(|| Error::failed("the log names no packages"))?;
        let name = |path: &Path| path.to_string_lossy().into_owned();
        let copy = name(self.copy.project());
        let project = name(&self.recorded_project);
        if self.reaches_outside(&call.name) == Some(true) {
            // The guard remaps a file tool's paths, but not paths inside a command's text.
            call.arguments.values_mut().for_each(|value| relocate(value, &project, &copy));
        }
        let may_write = self.may_write(&call.name);
        if may_write {
            self.tracker.changes(Author::Turn)?;
        }
        let caller = Caller::new(&self.session, None, cancel);
        let result = router.call(&call, caller).await.result;
        let changes =
            if may_write { self.tracker.changes(Author::Turn)?.listed } else { Vec::new() };

        let is_error = result.is_err();
        let mut parts = result.unwrap_or_else(|message| vec![Part::text(message)]);
        harness_session::mask_result(&mut parts);
        let mut content = whole_result(&parts, &self.session);
        if let Some(Content::Text { text }) = content.first_mut() {
            *text = text
                .replace(&name(&self.session.outputs()), &name(&self.recorded.outputs()))
                .replace(&copy, &project);
        }
        Ok((ToolResult { id: call.id, name: call.name, content, is_error }, changes))
    }
}

/// Replaces the path `from` with `to` in every string in `value`. A longer name that merely starts
/// with `from` is a different folder, and is left alone.
fn relocate(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(text) => {
            let mut pieces = text.split(from);
            let start = pieces.next().unwrap_or_default().to_owned();
            let name_continues = |rest: &str| {
                rest.starts_with(|it: char| it.is_alphanumeric() || "-_.".contains(it))
            };
            *text = pieces.fold(start, |text, rest| {
                text + if name_continues(rest) { from } else { to } + rest
            });
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, from, to)),
        Value::Object(fields) => fields.values_mut().for_each(|field| relocate(field, from, to)),
        _ => {}
    }
}
