//! Routes a call to its tool: finds the tool, checks the arguments, and passes it to its component,
//! MCP server or function.

mod background;
mod commands;
mod component;
mod context;
mod git_config;
mod guarding;
mod nested;
mod path_grants;
mod programs;
mod scripts;
mod sources;
mod turn_cache;
mod used_paths;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use harness_base::{AgentMode, Asker, CallId, Permissions, Result};
use harness_config::Settings;
use harness_egress::{Provenance, strings_in};
use harness_fs::{Access, Folders};
use harness_jail::Processes;
use harness_sandbox::CallError;
use harness_session::{Activity, Caller, CheckedArguments, Outcome, Session, ToolChanges, Tools};
use harness_tool::{Part, ToolCall, call_function};
use serde_json::Value;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use self::background::Background;
pub use self::component::TracedCall;
use self::component::Tracer;
use self::git_config::GitConfigGate;
use self::path_grants::PathGrants;
use self::programs::Programs;
pub use self::scripts::USER_CALL_ID;
pub use self::sources::SOURCES_MEDIA_TYPE;
use self::turn_cache::TurnCache;
use self::used_paths::UsedPaths;
use crate::approvals::{Approvals, Requester};
use crate::catalog::Origin;
use crate::egress::SessionGuard;
use crate::modes::{CallMode, ModeSwitch, Modes};
use crate::network::SessionNetwork;
use crate::{Catalog, Tool, WriteObserver};

/// Limits argument validation, because a third party's schema can be crafted to take forever.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs the calls of one session, and owns the processes that they start.
pub struct Router {
    session: Arc<Session>,
    catalog: Arc<Catalog>,
    programs: Programs,
    folders: Arc<Folders>,
    processes: Arc<Processes>,
    approvals: Arc<Approvals>,
    modes: Arc<Modes>,
    /// Whether a front end shows the output of commands while they run.
    reports_output: AtomicBool,
    pub(crate) tracer: OnceLock<Tracer>,
    network: Arc<SessionNetwork>,
    guard: Arc<SessionGuard>,
    git_config: Arc<GitConfigGate>,
    background: Arc<Background>,
    used_paths: Arc<UsedPaths>,
    turn_cache: TurnCache,
    observer: Option<Arc<dyn WriteObserver>>,
    settings: Settings,
    path_grants: Arc<PathGrants>,
    /// Calls that only touch files take this lock, so that the calls of several agents run in the
    /// order of the log and can be replayed.
    files: RwLock<()>,
}

impl Router {
    pub fn new(
        catalog: Arc<Catalog>,
        settings: &Settings,
        folders: Arc<Folders>,
        session: Arc<Session>,
        observer: Option<Arc<dyn WriteObserver>>,
    ) -> Result<Self> {
        let listener = Arc::downgrade(&session);
        let notify =
            move |message: &str| listener.upgrade().iter().for_each(|it| it.notify(message));
        folders
            .granted_home()
            .into_iter()
            .for_each(|home| session.notify(settings.home_notice(home)));
        let spec = settings.jail_spec(&folders);
        let limits = settings.jail.limits;
        let processes =
            Arc::new(Processes::open(spec.clone(), limits, session.processes(), Arc::new(notify))?);
        session.watch_writer(processes.storage_failure());
        let approvals = Arc::new(Approvals::new(settings, &session, observer.clone()));
        let network = Arc::new(SessionNetwork::new(
            settings,
            &spec,
            Arc::clone(&processes),
            Arc::clone(&approvals),
            &session,
        )?);
        let guard = SessionGuard {
            mode: settings.network.egress,
            provenance: Provenance::open(&session),
            network: Arc::clone(&network),
            approvals: Arc::clone(&approvals),
        };
        let git_grants = settings.jail.git_config.clone();
        let git_config =
            GitConfigGate::new(Arc::clone(&processes), Arc::clone(&approvals), git_grants);
        Ok(Self {
            path_grants: PathGrants::new(settings, &folders, &processes, &approvals).into(),
            programs: Programs::new(&settings.home, catalog.packages.len(), Arc::clone(&session)),
            modes: Modes::new(Arc::clone(&approvals), Arc::clone(&folders)).into(),
            reports_output: AtomicBool::default(),
            tracer: OnceLock::new(),
            processes,
            approvals,
            network,
            guard: Arc::new(guard),
            git_config: Arc::new(git_config),
            background: Arc::default(),
            settings: settings.clone(),
            used_paths: Arc::default(),
            turn_cache: TurnCache::default(),
            files: RwLock::default(),
            folders,
            catalog,
            session,
            observer,
        })
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// From now until [`Self::end_turn`], a tool that allows it answers a repeated call from a cache.
    pub fn begin_turn(&self) {
        self.turn_cache.open();
    }

    pub fn end_turn(&self) {
        self.turn_cache.close();
    }

    /// Returns the switch of the session's mode, which starts at `auto`.
    pub fn mode_switch(&self) -> &ModeSwitch {
        &self.modes.switch
    }

    /// Returns the mode for a step that starts now, after logging it if it has changed.
    pub fn mode_for_step(&self) -> AgentMode {
        self.modes.take_effect(&self.session)
    }

    /// From now on, a call reports its command's output while that runs.
    pub fn report_live_output(&self) {
        self.reports_output.store(true, Relaxed);
    }

    /// Returns a message about each background process of this agent's that has ended since the last call.
    pub fn take_process_exits(&self, sub_agent: Option<&str>) -> Vec<String> {
        self.background.take_exits(sub_agent)
    }

    /// Returns the paths that this agent's calls have used since the last call, as they wrote them.
    pub fn take_used_paths(&self, sub_agent: Option<&str>) -> BTreeSet<String> {
        self.used_paths.take(sub_agent)
    }

    /// Completes when one of this agent's background processes ends. Returns `None` if it has none.
    pub fn next_process_exit(&self, sub_agent: Option<&str>) -> Option<BoxFuture<'static, ()>> {
        self.background.next_exit(sub_agent)
    }

    /// Transfers the background processes of a finished sub-agent to the main agent.
    pub fn hand_over_processes(&self, sub_agent: &str) {
        self.background.hand_over(Some(sub_agent));
    }

    /// Grants a folder, given by its real path. File tools see it at once, and so do the commands
    /// that start from now on.
    pub async fn add_folder(&self, real: &std::path::Path, access: Access) -> Result<()> {
        self.path_grants.add_folder(real, access).await
    }

    pub fn set_permissions(&self, permissions: Arc<dyn Permissions>) {
        self.approvals.set_permissions(permissions);
    }

    pub fn approvals(&self) -> &Approvals {
        &self.approvals
    }

    /// Returns a message for the model about processes that ended with an earlier run of the
    /// session.
    pub fn take_lost_processes(&self) -> std::io::Result<Option<String>> {
        Ok(background::describe_lost(&self.processes.take_lost()?))
    }

    /// Stops every process and MCP server, and returns any notices for the user.
    pub fn close(&self) -> Vec<String> {
        // A switch after the last turn must also hold when the conversation is reopened.
        self.modes.log_change(&self.session);
        self.network.close();
        let git_notes = self.git_config.settle_without_asking();
        let notices = [git_notes, self.processes.close(), self.catalog.close()].concat();
        self.path_grants.close_write_windows();
        notices
    }

    /// Opens the write windows and notifies the observer. If this fails, nothing that can write may
    /// run.
    async fn before_write(&self, call: Option<CallId>, cancel: &CancellationToken) -> Result<()> {
        self.path_grants
            .open_write_windows()
            .map_err(|error| error.context("the harness cannot record that tools write here"))?;
        if let Some(observer) = &self.observer {
            observer.before_write(call, cancel).await?;
        }
        Ok(())
    }

    async fn after_write(&self, call: Option<CallId>) {
        if let Some(observer) = &self.observer {
            observer.after_write(call).await;
        }
    }

    async fn find(&self, call: &ToolCall, caller: Caller<'_>) -> Result<Cow<'_, Tool>, String> {
        match caller.is_wrapper() {
            true => self.catalog.find_for_wrapper(&call.name, &self.settings).await,
            false => self.catalog.find_current(&call.name, &self.settings).await,
        }
    }

    /// Applies the mode to a call whose writes the host does not see one by one.
    async fn approve_call(
        &self,
        call: &ToolCall,
        tool: &Tool,
        mode: &CallMode,
        caller: Caller<'_>,
    ) -> Result<(), String> {
        let is_unseen = match tool.origin {
            // In plan mode the mount is read-only.
            Origin::Package(at) => {
                self.catalog.packages[at].capabilities.mount == Some(Access::Write)
                    && !mode.began_in_plan_mode()
            }
            Origin::Mcp(..) | Origin::Function(_) => true,
            Origin::Agent => false,
        };
        if tool.read_only || !is_unseen || matches!(caller.checked_arguments(), Some(Err(_))) {
            return Ok(());
        }
        let approved = caller.cancel.run_until_cancelled(mode.approve_call(call)).await;
        approved.unwrap_or_else(|| Err(CallError::Cancelled.to_string()))
    }

    async fn run(
        &self,
        call: &ToolCall,
        tool: &Tool,
        mode: CallMode,
        caller: Caller<'_>,
    ) -> Outcome {
        let requester = mode.requester().clone();
        let arguments = checked_arguments(tool, call, caller);
        let Tool { name, origin, .. } = tool;
        requester.record(Activity::Called, name);
        let result = match origin {
            Origin::Package(package) => {
                let running = self.run_component(call, tool, *package, mode, caller);
                // A cached result may come from outside the caller's paths.
                return match tool.rules.cache && caller.paths.is_none() {
                    true => self.turn_cache.get_or_run(call, Box::pin(running)).await,
                    false => running.await,
                };
            }
            Origin::Agent => return Err(for_models_only(&call.name)).into(),
            Origin::Function(function) => {
                self.provenance().see_private(&format!("the result of {name}"));
                let running = async {
                    Ok(vec![Part::text(call_function(function, arguments.await?).await?)])
                };
                caller.cancel.run_until_cancelled(running).await
            }
            Origin::Mcp(server, name) => {
                let running = async {
                    let server = &self.catalog.servers[*server];
                    self.call_server(server, name, call, arguments.await?, requester).await
                };
                caller.cancel.run_until_cancelled(running).await
            }
        };
        result.map_or_else(cancelled, Outcome::from)
    }
}

#[async_trait::async_trait]
impl Tools for Router {
    fn offers(&self, tool: &str) -> bool {
        let is_it = |known: &Tool| {
            known.takes_calls() && known.name == tool && !known.is_about_conversation()
        };
        // Whether a server has a tool can be known only as it is called.
        self.catalog.tools.iter().any(is_it) || self.catalog.server_of(tool).is_some()
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.catalog
            .tools
            .iter()
            .any(|known| known.offered && known.name == tool && known.read_only)
    }

    async fn changes(&self) -> ToolChanges {
        let changes = self.catalog.changes(&self.settings).await;
        let notices = self.catalog.servers.iter().flat_map(|server| server.take_new_notices());
        notices.for_each(|notice| self.session.notify(notice));
        changes
    }

    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments> {
        let tool = self.find(call, caller).await.ok()?;
        Some(check_in_time(&tool, call).await)
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        let tool = match caller.cancel.run_until_cancelled(self.find(call, caller)).await {
            Some(Ok(tool)) => tool,
            Some(Err(message)) => return Err(message).into(),
            None => return cancelled(),
        };
        let tool = &*tool;
        let (only_touches_files, can_write) = match &tool.origin {
            Origin::Package(at) => (
                !self.catalog.packages[*at].reaches_outside(),
                self.catalog.packages[*at].can_write(),
            ),
            Origin::Mcp(server, _) => (false, self.catalog.servers[*server].is_local),
            Origin::Function(_) | Origin::Agent => (false, true),
        };
        let requester = Requester {
            asker: Asker::new(&tool.package, &tool.name),
            call: id_of(call, caller),
            audit: Arc::clone(self.session.audit()),
        };
        let mode = self.modes.for_call(&self.session, requester);
        if let Err(refusal) = self.approve_call(call, tool, &mode, caller).await {
            return Err(refusal).into();
        }
        let is_held = mode.began_in_plan_mode() && matches!(tool.origin, Origin::Package(_));
        if tool.read_only || !can_write || is_held {
            let _reading = if only_touches_files { Some(self.files.read().await) } else { None };
            return self.run(call, tool, mode, caller).await;
        }

        self.provenance().note_write(call.arguments.values().flat_map(strings_in));
        let writing = if only_touches_files { Some(self.files.write().await) } else { None };
        if let Err(error) = self.before_write(Some(id_of(call, caller)), caller.cancel).await {
            return Err(format!("Not run: {error}")).into();
        }
        let outcome = match caller.cancel.is_cancelled() {
            true => cancelled(),
            false => self.run(call, tool, mode, caller).await,
        };
        let _writing = match writing {
            Some(held) => held,
            None => self.files.write().await,
        };
        self.after_write(Some(id_of(call, caller))).await;
        outcome
    }
}

/// Returns the arguments that the tool gets. They are checked here unless they already were.
async fn checked_arguments(
    tool: &Tool,
    call: &ToolCall,
    caller: Caller<'_>,
) -> Result<Value, String> {
    match caller.checked_arguments() {
        Some(checked) => checked.clone(),
        None => check_in_time(tool, call).await,
    }
    .map(Value::Object)
}

async fn check_in_time(tool: &Tool, call: &ToolCall) -> CheckedArguments {
    let (tool, arguments) = (tool.clone(), call.arguments.clone());
    let checking = tokio::task::spawn_blocking(move || tool.check_arguments(arguments));
    match tokio::time::timeout(CHECK_TIMEOUT, checking).await {
        Ok(Ok(checked)) => checked,
        _ => Err(format!(
            "{} cannot be used, as its schema could not be checked in time.",
            call.name
        )),
    }
}

pub(crate) fn for_models_only(tool: &str) -> String {
    format!("{tool} is for a model to call, in a turn.")
}

fn id_of(call: &ToolCall, caller: Caller<'_>) -> CallId {
    CallId { agent: caller.sub_agent.map(str::to_owned), id: call.id.clone() }
}

fn cancelled() -> Outcome {
    Err(CallError::Cancelled.to_string()).into()
}

impl std::fmt::Debug for Router {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Router").finish_non_exhaustive()
    }
}
