//! A session in which tools are called directly, with no model.

use std::sync::Arc;

use harness_base::{Error, Permissions, Result};
use harness_config::{Settings, folders_error};
use harness_fs::Access;
use harness_session::{
    Caller, FinishedCall, LastRun, PackageUsed, Runner, Session, SessionEvent, StoredSession,
    truncate,
};
use harness_tool::{Part, ToolCall};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::router::for_models_only;
use crate::{Catalog, Router, TracedCall, register_secrets_of};

/// Something that the user should see while calls run.
#[derive(Debug, Clone, Copy)]
pub enum UserMessage<'a> {
    Notice(&'a str),
    Progress(&'a str),
}

/// A session's tools and its log. Its processes end when it is dropped.
#[derive(Debug)]
pub struct ToolSession {
    router: Arc<Router>,
}

impl ToolSession {
    /// Starts a new session, or resumes the stored one that `session` names.
    pub fn open(
        settings: &Settings,
        catalog: Arc<Catalog>,
        session: Option<&str>,
        on_message: impl Fn(UserMessage<'_>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let listener = Box::new(move |_: Option<&str>, event| match event {
            SessionEvent::Notice { message } => on_message(UserMessage::Notice(&message)),
            SessionEvent::CallProgress { message, .. } => {
                on_message(UserMessage::Progress(&message))
            }
            _ => {}
        });
        let mut folders = settings.open_folders()?;
        let root = settings.home.sessions();
        let (session, last_run) = match session {
            Some(id) => {
                Session::resume(StoredSession::find(&root, id)?, folders.project(), listener)?
            }
            None => (Session::create(&root, folders.project(), listener)?, LastRun::default()),
        };
        for outputs in session.readable_outputs(&last_run) {
            folders.grant(&outputs, Access::Read).map_err(folders_error)?;
        }
        log_opened(&session, &last_run, &catalog, settings, catalog.notices())?;
        Ok(Self::new(Router::new(catalog, settings, folders.into(), session.into(), None)?.into()))
    }

    /// Starts a session that is not stored with the user's. Its log is kept with the package data
    /// of [`Settings::for_run`], and is removed with it.
    pub fn temporary(settings: &Settings, catalog: Arc<Catalog>) -> Result<Self> {
        let mut folders = settings.open_folders()?;
        let data = settings.isolated_data.as_ref();
        let root = data.map_or_else(|| settings.home.sessions(), |it| it.path().join(".sessions"));
        let session = Session::create(&root, folders.project(), Box::new(|_, _| {}))?;
        for outputs in session.readable_outputs(&LastRun::default()) {
            folders.grant(&outputs, Access::Read).map_err(folders_error)?;
        }
        Ok(Self::new(Router::new(catalog, settings, folders.into(), session.into(), None)?.into()))
    }

    pub fn new(router: Arc<Router>) -> Self {
        Self { router }
    }

    pub fn id(&self) -> &str {
        self.router.session().id()
    }

    pub fn catalog(&self) -> &Catalog {
        self.router.catalog()
    }

    /// Sets who is asked when a call wants more than was granted. By default the answer is no.
    pub fn set_permissions(&self, permissions: impl Permissions + 'static) {
        self.router.set_permissions(Arc::new(permissions));
    }

    /// From now on, `tracer` gets each call of a package's tool as it ends. Only the first one is kept.
    pub fn trace_calls(&self, tracer: impl Fn(TracedCall<'_>) + Send + Sync + 'static) {
        let _ = self.router.tracer.set(Box::new(tracer));
    }

    /// Calls one offered tool for the user, and returns its whole result. Fails if there is no such tool, or the
    /// call cannot be logged.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<FinishedCall> {
        Ok(self.call_for_parts(tool, arguments, cancel).await?.1)
    }

    /// Like [`Self::call`], but also returns the result as the tool gave it.
    pub async fn call_for_parts(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<(Vec<Part>, FinishedCall)> {
        let strings = arguments.values().flat_map(harness_egress::strings_in);
        strings.for_each(|text| self.router.provenance().add_users_words(text));
        let (parts, mut finished) = self.run(tool, arguments, cancel).await?;
        finished.result.content = truncate::whole_result(&parts, self.router.session());
        Ok((parts, finished))
    }

    /// Like [`Self::call`], for a caller that is a model: a long result is saved, and truncated.
    pub async fn call_as_model(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<FinishedCall> {
        Ok(self.run(tool, arguments, cancel).await?.1)
    }

    /// Stops the session's processes, and returns any notices for the user.
    pub fn close(self) -> Vec<String> {
        self.router.close()
    }

    async fn run(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<(Vec<Part>, FinishedCall)> {
        let catalog = self.router.catalog();
        let tool = &catalog.tools()[catalog.find(name, false)?];
        if let Some(note) = &tool.note {
            return Err(Error::usage(format_args!("{name} {note}")));
        } else if tool.is_about_conversation() {
            return Err(Error::usage(for_models_only(name)));
        }
        let caller = Caller::new(self.router.session(), None, cancel);
        let runner =
            Runner::new(&*self.router, caller, self.router.settings().budget.result_chars(None));
        Ok(runner.run_alone(&ToolCall::new("direct", name, arguments)).await?)
    }
}

impl Drop for ToolSession {
    fn drop(&mut self) {
        self.router.close();
    }
}

/// Logs that a session was opened, and shows the user `notices` and what has changed since its last
/// run. Returns a sentence for each package of that run that is missing or different.
pub fn log_opened(
    session: &Session,
    last_run: &LastRun,
    catalog: &Catalog,
    settings: &Settings,
    notices: &[String],
) -> Result<Vec<String>> {
    if !last_run.packages.is_empty() {
        register_secrets_of(session.stored(), settings)?;
    }
    let packages = catalog.packages();
    session.log_opened(packages.clone(), settings.read_only)?;
    notices.iter().for_each(|notice| session.notify(notice));
    let mut changes = Vec::new();
    for old @ PackageUsed { name, version, .. } in &last_run.packages {
        if let Some(change) = change_of(old, &packages) {
            session.notify(format!("{change} To have it back, install or pin {name}@={version}."));
            changes.push(change);
        }
    }
    if last_run.was_torn {
        session.notify("The log's last line was torn, and is dropped. All before it is kept.");
    }
    if settings.scratch.is_some() {
        session.notify(format!("Working in {}, which is removed at the end.", session.project()));
    }
    Ok(changes)
}

/// Says what became of a package, or returns `None` if the identical one is in `current`.
fn change_of(
    PackageUsed { name, version, sha256, .. }: &PackageUsed,
    current: &[PackageUsed],
) -> Option<String> {
    let now = match current.iter().find(|it| it.name == *name) {
        Some(same) if same.sha256 == *sha256 => return None,
        Some(other) if other.version == *version => "goes on with another build of it".to_owned(),
        Some(other) => format!("goes on with {}", other.version),
        None => "goes on without it and its tools".to_owned(),
    };
    Some(format!("This session had the package {name} {version}, and {now}."))
}
