//! Takes a call to its component: find the tool, check the arguments, load the program, and run it
//! with just the rights that this call should have.

mod arguments;
mod commands;
mod context;
mod programs;

use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::time::Duration;

use harness_agent::{Part, Session};
use harness_jail::Processes;
use harness_models::ToolCall;
use harness_sandbox::{Call, CallError, Folders};
use tokio_util::sync::CancellationToken;

pub(crate) use self::arguments::ArgumentCheck;
use self::commands::CallCommands;
use self::context::CallContext;
use self::programs::Programs;
use crate::{Catalog, Nobody, Permissions, Settings};

/// A stranger's schema can be made to take for ever.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Toolbox {
    catalog: Arc<Catalog>,
    /// For each tool, made on its first call.
    checks: Arc<[OnceLock<Result<ArgumentCheck, String>>]>,
    programs: Programs,
    folders: Arc<Folders>,
    processes: Arc<Processes>,
    permissions: RwLock<Arc<dyn Permissions>>,
    session: Arc<Session>,
}

impl Toolbox {
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        settings: &Settings,
        folders: Folders,
        session: Arc<Session>,
    ) -> std::io::Result<Self> {
        let (folders, listener) = (Arc::new(folders), Arc::clone(&session));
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
            permissions: RwLock::new(Arc::new(Nobody)),
            folders,
            catalog,
            session,
        })
    }

    pub(crate) fn set_permissions(&self, permissions: Arc<dyn Permissions>) {
        *self.permissions.write().unwrap_or_else(PoisonError::into_inner) = permissions;
    }

    pub(crate) fn close(&self) -> Vec<String> {
        self.processes.close()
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
}

#[async_trait::async_trait]
impl harness_agent::Toolbox for Toolbox {
    fn is_read_only(&self, tool: &str) -> bool {
        self.catalog
            .tools
            .iter()
            .any(|known| known.offered && known.name == tool && known.read_only)
    }

    async fn call(&self, call: &ToolCall, cancel: &CancellationToken) -> Result<Vec<Part>, String> {
        let index = self.catalog.find(&call.name, true)?;
        let tool = &self.catalog.tools[index];
        let provider = &self.catalog.packages[tool.provider];

        let prepare = async {
            let arguments = self.checked_arguments(index, call).await?;
            Ok::<_, String>((self.programs.get(tool.provider, &provider.package).await?, arguments))
        };
        let (program, arguments) = cancel
            .run_until_cancelled(prepare)
            .await
            .ok_or_else(|| CallError::Cancelled.to_string())??;
        let rights = Call {
            capabilities: if tool.read_only {
                provider.capabilities.read_only()
            } else {
                provider.capabilities.clone()
            },
            limits: provider.package.manifest.limits,
            folders: Some(Arc::clone(&self.folders)),
            commands: provider.capabilities.process.then(|| {
                Arc::new(CallCommands {
                    processes: Arc::clone(&self.processes),
                    package: tool.package.clone(),
                    permissions: Arc::clone(
                        &self.permissions.read().unwrap_or_else(PoisonError::into_inner),
                    ),
                }) as _
            }),
            permit: provider.permit.clone(),
            data: provider.data.clone(),
            context: Arc::new(CallContext::new(Arc::clone(&self.session), provider, &call.id)),
            cancel: cancel.clone(),
        };
        let parts = program
            .call(call.name.clone(), arguments, rights)
            .await
            .map_err(|error| error.to_string())?;
        Ok(parts
            .into_iter()
            .map(|part| Part { media_type: part.media_type, data: part.data })
            .collect())
    }
}

impl std::fmt::Debug for Toolbox {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Toolbox").finish_non_exhaustive()
    }
}
