//! Takes a call to its component: find the tool, check the arguments, load the program, and run it
//! with just the rights that this call should have.

mod arguments;
mod background;
mod check;
mod commands;
mod context;
mod journal;
mod others;
mod programs;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use harness_agent::{Caller, Outcome, Part, Recorder, Session};
use harness_jail::Processes;
use harness_models::ToolCall;
use harness_sandbox::{Call, CallError, Folders};
use serde_json::Value;
use tokio::sync::{RwLock, mpsc};

pub(crate) use self::arguments::ArgumentCheck;
use self::background::Background;
use self::commands::CallCommands;
use self::context::CallContext;
use self::journal::Journal;
use self::others::Grant;
use self::programs::Programs;
use crate::project::WriteWindow;
use crate::tool::Origin;
use crate::{CallId, Catalog, Nobody, Permissions, Settings, lock};

/// A stranger's schema can be made to take for ever.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Toolbox {
    catalog: Arc<Catalog>,
    /// For each tool, made on its first call.
    checks: Arc<[OnceLock<Result<ArgumentCheck, String>>]>,
    programs: Programs,
    folders: Arc<Folders>,
    processes: Arc<Processes>,
    permissions: Mutex<Arc<dyn Permissions>>,
    background: Arc<Background>,
    check: Mutex<Option<String>>,
    pub(crate) journal: Journal,
    settings: Settings,
    /// Opened before the first call that can write, and closed once no process is left.
    write_windows: Mutex<Option<Vec<WriteWindow>>>,
    /// Several agents' calls on files take this in the order of the log, and so can be replayed.
    files: RwLock<()>,
}

impl Toolbox {
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        settings: &Settings,
        folders: Arc<Folders>,
        session: Arc<Session>,
    ) -> std::io::Result<Self> {
        let listener = Arc::clone(&session);
        let processes = Processes::open(
            settings.jail_spec(&folders),
            settings.jail.limits,
            session.processes(),
            Arc::new(move |message| listener.notify(message)),
        )?;
        Ok(Self {
            checks: catalog.tools.iter().map(|_| OnceLock::new()).collect(),
            programs: Programs::new(&settings.home, catalog.packages.len(), Arc::clone(&session)),
            processes: Arc::new(processes),
            permissions: Mutex::new(Arc::new(Nobody)),
            background: Arc::default(),
            check: Mutex::default(),
            journal: Journal::new(settings, Arc::clone(&folders), session),
            settings: settings.clone(),
            write_windows: Mutex::default(),
            files: RwLock::default(),
            folders,
            catalog,
        })
    }

    pub(crate) fn set_permissions(&self, permissions: Arc<dyn Permissions>) {
        *lock(&self.permissions) = permissions;
    }

    /// For the model: the processes that ended with an earlier run of the session.
    pub(crate) fn take_losses(&self) -> std::io::Result<Option<String>> {
        Ok(background::losses(&self.processes.take_lost()?))
    }

    pub(crate) fn close(&self) -> Vec<String> {
        let notices = [self.processes.close(), self.catalog.close()].concat();
        *lock(&self.write_windows) = None;
        notices
    }

    /// If this fails, nothing that can write may run.
    fn open_write_windows(&self) -> Result<(), String> {
        let mut windows = lock(&self.write_windows);
        if windows.is_none() {
            let opened = self.settings.open_write_windows(&self.folders);
            *windows = Some(opened.map_err(|error| {
                format!("the harness cannot record that tools write here: {error}")
            })?);
        }
        Ok(())
    }

    /// The arguments as the tool gets them.
    async fn checked_arguments(&self, tool: usize, call: &ToolCall) -> Result<String, String> {
        let (catalog, checks, arguments) =
            (Arc::clone(&self.catalog), Arc::clone(&self.checks), call.arguments.clone());
        let checking = tokio::task::spawn_blocking(move || {
            let (name, schema) = (&catalog.tools[tool].name, &catalog.tools[tool].parameters);
            let check = checks[tool].get_or_init(|| ArgumentCheck::new(schema)).as_ref();
            let check = check.map_err(|cause| {
                format!("{name} cannot be used, as its schema is invalid: {cause}")
            })?;
            check.apply(arguments).map_err(|problems| {
                format!(
                    "Invalid arguments for {name}: {problems}\n{}",
                    arguments::usage(name, schema)
                )
            })
        });
        match tokio::time::timeout(CHECK_TIMEOUT, checking).await {
            Ok(Ok(checked)) => checked,
            _ => Err(format!(
                "{} cannot be used, as its schema could not be checked in time.",
                call.name
            )),
        }
    }

    async fn run(&self, call: &ToolCall, tool: usize, caller: Caller<'_>) -> Outcome {
        let arguments = async {
            serde_json::from_str::<Value>(&self.checked_arguments(tool, call).await?)
                .map_err(|it| it.to_string())
        };
        let result = match &self.catalog.tools[tool].origin {
            Origin::Package(package) => {
                return self.run_component(call, (tool, *package), caller).await;
            }
            Origin::Own => return Err(for_models_only(&call.name)).into(),
            Origin::Function(function) => {
                let running =
                    async { Ok(vec![Part::text(function.call(arguments.await?).await?)]) };
                caller.cancel.run_until_cancelled(running).await
            }
            Origin::Mcp(server, name) => {
                let running = async {
                    let (server, _) = self.catalog.servers[*server].outcome.as_ref()?;
                    server
                        .call(name, arguments.await?.as_object().cloned().unwrap_or_default())
                        .await
                };
                caller.cancel.run_until_cancelled(running).await
            }
        };
        result.map_or_else(cancelled, Outcome::from)
    }

    async fn run_component(
        &self,
        call: &ToolCall,
        (index, package): (usize, usize),
        caller: Caller<'_>,
    ) -> Outcome {
        let (tool, provider) = (&self.catalog.tools[index], &self.catalog.packages[package]);
        let prepare = async {
            let arguments = self.checked_arguments(index, call).await?;
            Ok((self.programs.get(package, &provider.package).await?, arguments))
        };
        let (program, arguments) = match caller.cancel.run_until_cancelled(prepare).await {
            Some(Ok(prepared)) => prepared,
            Some(Err(message)) => return Err(message).into(),
            None => return cancelled(),
        };
        let commands = provider.capabilities.process.then(|| {
            Arc::new(CallCommands {
                processes: Arc::clone(&self.processes),
                package: tool.package.clone(),
                permissions: Arc::clone(&lock(&self.permissions)),
                background: Arc::clone(&self.background),
                call: CallId {
                    agent: caller.agent.sub_agent().map(str::to_owned),
                    id: call.id.clone(),
                },
                foreground: Mutex::default(),
            })
        });
        let (requests, requested) = mpsc::unbounded_channel();
        let names = &provider.capabilities.tools;
        let others = Grant { catalog: &self.catalog, names, is_read_only: tool.read_only };
        let rights = Call {
            tools: Some(requests).filter(|_| !names.is_empty()),
            capabilities: if tool.read_only {
                provider.capabilities.read_only()
            } else {
                provider.capabilities.clone()
            },
            limits: provider.package.manifest.limits,
            folders: Some(Arc::clone(&self.folders)),
            commands: commands.clone().map(|commands| commands as _),
            permit: provider.permit.clone(),
            data: provider.data.clone(),
            context: Arc::new(CallContext::new(caller.agent.clone(), provider, &call.id)),
            cancel: caller.cancel.clone(),
        };
        let running = program.call(call.name.clone(), arguments, rights);
        let result = match tokio::join!(running, others.serve(call, caller, requested)).0 {
            Ok(parts) => Ok(parts
                .into_iter()
                .map(|it| Part { media_type: it.media_type, data: it.data })
                .collect()),
            Err(error) => Err(error.to_string()),
        };
        Outcome {
            has_failed: result.is_err() || commands.is_some_and(|it| it.has_failed()),
            result,
        }
    }
}

#[async_trait::async_trait]
impl harness_agent::Toolbox for Toolbox {
    fn offers(&self, tool: &str) -> bool {
        let mut tools = self.catalog.tools.iter();
        tools.any(|known| known.offered && known.name == tool && !known.is_about_conversation())
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.catalog
            .tools
            .iter()
            .any(|known| known.offered && known.name == tool && known.read_only)
    }

    fn uses_network(&self, tool: &str) -> bool {
        self.catalog.provider_of(tool).is_some_and(|provider| provider.permit.is_some())
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        let tool = match self.catalog.find(&call.name, true) {
            Ok(found) => found,
            Err(message) => return Err(message).into(),
        };
        let (is_on_files, can_write) = match &self.catalog.tools[tool].origin {
            Origin::Package(at) => (
                !self.catalog.packages[*at].reaches_outside(),
                self.catalog.packages[*at].can_write(),
            ),
            Origin::Mcp(server, _) => (false, self.catalog.servers[*server].is_local),
            Origin::Function(_) | Origin::Own => (false, true),
        };
        if self.catalog.tools[tool].read_only || !can_write {
            let _reading = if is_on_files { Some(self.files.read().await) } else { None };
            return self.run(call, tool, caller).await;
        }

        let writing = if is_on_files { Some(self.files.write().await) } else { None };
        if let Err(error) = self.open_write_windows() {
            return Err(format!("Not run: {error}")).into();
        }
        self.journal.before_write(caller.cancel).await;
        if caller.cancel.is_cancelled() {
            return cancelled();
        }
        let outcome = self.run(call, tool, caller).await;
        let _writing = match writing {
            Some(held) => held,
            None => self.files.write().await,
        };
        self.journal.record(Some((caller.agent, &call.id))).await;
        outcome
    }

    fn take_news(&self, agent: &Recorder) -> Vec<String> {
        self.background.take_news(agent.sub_agent())
    }

    fn hand_over(&self, agent: &Recorder) {
        self.background.hand_over(agent.sub_agent());
    }

    fn next_news(&self, agent: &Recorder) -> Option<BoxFuture<'_, ()>> {
        self.background.next_end(agent.sub_agent())
    }

    async fn objection(&self, caller: Caller<'_>) -> Result<Option<String>, String> {
        self.run_check(caller).await
    }

    async fn end_turn(&self) {
        self.journal.end_turn().await;
    }
}

pub(crate) fn for_models_only(tool: &str) -> String {
    format!("{tool} is for a model to call, in a turn.")
}

fn cancelled() -> Outcome {
    Err(CallError::Cancelled.to_string()).into()
}

impl std::fmt::Debug for Toolbox {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Toolbox").finish_non_exhaustive()
    }
}
