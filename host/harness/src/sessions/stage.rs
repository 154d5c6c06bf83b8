//! Where a replay runs: a scratch copy of the project, with a session that is thrown away.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_agent::{
    Caller, Change, FilePath, PackageUsed, Part, Recorder, Session, Sha256, Stored, Toolbox as _,
    Unkept, Version, whole_result,
};
use harness_models::{Content, ToolCall, ToolResult};
use harness_packaging::Access;
use harness_sandbox::Folders;
use harness_snapshots::{Project, Store, Tracker};
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::toolbox::Toolbox;
use crate::{Catalog, Error, Packages, Prompt, Result, Settings};

pub(super) struct Stage {
    /// With the scratch copy as their project.
    settings: Settings,
    store: Store,
    copy: Arc<Folders>,
    /// `None` if it is gone.
    original: Option<Arc<Folders>>,
    recorded: Stored,
    recorded_project: PathBuf,
    tracker: Tracker,
    session: Arc<Session>,
    tools: Option<(Arc<Catalog>, Toolbox)>,
    _sessions: TempDir,
}

impl Stage {
    pub(super) fn new(settings: &Settings, recorded: Stored, project: PathBuf) -> Result<Self> {
        let (scratch, sessions) = (
            TempDir::with_prefix("harness-replay-")?,
            TempDir::with_prefix("harness-replay-session-")?,
        );
        let original = Settings { folder: project.clone(), ..settings.clone() }
            .open_folders()
            .ok()
            .map(Arc::new);
        let settings = Settings {
            folder: scratch.path().to_owned(),
            dirs: settings.dirs.iter().map(|(path, _)| (path.clone(), Access::Read)).collect(),
            scratch: Some(Arc::new(scratch)),
            tools: None,
            extra_tools: Vec::new(),
            opt_in_to_all: true,
            ..settings.clone()
        };
        let (copy, store) = (Arc::new(settings.open_folders()?), settings.home.snapshots());
        Ok(Self {
            tracker: Tracker::open(Arc::clone(&copy), store.clone(), settings.snapshots)?
                .in_passing(),
            session: Arc::new(Session::create(
                &sessions.path().canonicalize()?,
                copy.project(),
                Box::new(|_| {}),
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
        let (catalog, mut folders) = (
            Arc::new(Catalog::of(in_use, &self.settings, Vec::new())?),
            self.settings.open_folders()?,
        );
        Prompt::of(&catalog, &self.settings, &mut folders)?;
        let outputs = [self.recorded.outputs(), self.session.outputs()];
        // Git and some backups keep no empty folder.
        for outputs in outputs.iter().filter(|it| it.exists()) {
            folders.grant(outputs, Access::Read).map_err(Error::failed)?;
        }
        folders.stand_in_for(self.recorded_project.clone());
        let toolbox = Toolbox::new(
            Arc::clone(&catalog),
            &self.settings,
            Arc::new(folders),
            Arc::clone(&self.session),
        )?;
        self.tools = Some((catalog, toolbox));
        Ok(())
    }

    /// Whether the tool reaches outside the project. `None` if no package here offers it, or if it calls
    /// other tools: those calls are in the log, and are made again one by one.
    pub(super) fn reaches_outside(&self, tool: &str) -> Option<bool> {
        let (catalog, _) = self.tools.as_ref()?;
        Some(catalog.provider_of(tool).filter(|it| !it.calls_tools())?.reaches_outside())
    }

    /// Whether an argument names something of which there is no copy, such as a file in an ignored folder.
    pub(super) fn lacks_any(&self, arguments: &Map<String, Value>) -> bool {
        let mut paths = arguments.values().filter_map(Value::as_str).map(Path::new);
        paths.any(|path| {
            let inside =
                path.strip_prefix(&self.recorded_project).or_else(|_| path.strip_prefix("."));
            self.tracker.leaves_out(inside.unwrap_or(path))
        })
    }

    /// The project as it is today, for a session that has no snapshot. `None` if it is gone.
    pub(super) fn snapshot_of_original(
        &self,
        cancel: &CancellationToken,
    ) -> Result<Option<Sha256>> {
        let Some(original) = self.original.clone() else { return Ok(None) };
        Ok(Some(
            Tracker::open(original, self.store.clone(), self.settings.snapshots)?
                .snapshot(cancel)?,
        ))
    }

    pub(super) fn check_out(&mut self, tree: Sha256, cancel: &CancellationToken) -> Result<()> {
        let now = self.tracker.snapshot(cancel)?;
        self.apply(&self.store.difference(now, tree)?)?;
        Ok(self.tracker.snapshot(cancel).map(drop)?)
    }

    pub(super) fn apply(&mut self, changes: &[Change]) -> Result<()> {
        let inside: Vec<_> = changes.iter().filter(|it| it.path.0.is_relative()).cloned().collect();
        Project::open(&self.copy, &self.store)?.apply(&inside)?;
        self.imitate(&inside)?;
        Ok(self.tracker.changes().map(drop)?)
    }

    fn imitate(&self, changes: &[Change]) -> Result<()> {
        let Some(original) = &self.original else { return Ok(()) };
        let copy = Project::open(&self.copy, &self.store)?;
        let original = Project::open(original, &self.store)?;
        for Change { path, after, .. } in changes {
            match after {
                // A copy of a worktree's `.git` would lead live commands to the real repository.
                Some(Version::Unkept(why)) if path.0.ends_with(".git") => {
                    copy.imitate(&original, &FilePath(path.0.join("info/exclude")), *why)?;
                }
                Some(Version::Unkept(why)) if *why != Unkept::Unreadable => {
                    copy.imitate(&original, path, *why)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns the result, in the words that it would have had in the recorded session, and the changes.
    pub(super) async fn run(
        &mut self,
        mut call: ToolCall,
        cancel: &CancellationToken,
    ) -> Result<(ToolResult, Vec<Change>)> {
        let (catalog, toolbox) =
            self.tools.as_ref().ok_or_else(|| Error::failed("the log names no packages"))?;
        let name = |path: &Path| path.to_string_lossy().into_owned();
        let (copy, project) = (name(self.copy.project()), name(&self.recorded_project));
        if self.reaches_outside(&call.name) == Some(true) {
            // The guard maps the paths of a file tool, but knows nothing of what is in a command.
            call.arguments.values_mut().for_each(|value| relocate(value, &project, &copy));
        }
        let may_write = catalog.tools.iter().any(|it| it.name == call.name && !it.read_only);
        if may_write {
            self.tracker.changes()?;
        }
        let agent = Recorder::main(Arc::clone(&self.session));
        let caller = Caller::new(&agent, cancel);
        let result = toolbox.call(&call, caller).await.result;
        let changes = if may_write { self.tracker.changes()? } else { Vec::new() };

        let is_error = result.is_err();
        let mut content = whole_result(
            &result.unwrap_or_else(|message| vec![Part::text(message)]),
            &self.session,
        );
        if let Some(Content::Text { text }) = content.first_mut() {
            *text = text
                .replace(&name(&self.session.outputs()), &name(&self.recorded.outputs()))
                .replace(&copy, &project);
        }
        Ok((ToolResult { id: call.id, name: call.name, content, is_error }, changes))
    }
}

/// A longer name that only starts like `from` is another folder's.
fn relocate(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(text) => {
            let mut pieces = text.split(from);
            let start = pieces.next().unwrap_or_default().to_owned();
            let goes_on = |rest: &str| {
                rest.starts_with(|it: char| it.is_alphanumeric() || "-_.".contains(it))
            };
            *text = pieces
                .fold(start, |text, rest| text + if goes_on(rest) { from } else { to } + rest);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, from, to)),
        Value::Object(fields) => fields.values_mut().for_each(|field| relocate(field, from, to)),
        _ => {}
    }
}
