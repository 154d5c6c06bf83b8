//! Runs one call of a package's component, with only the rights that this call should have.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use harness_fs::{Access, PathLimit};
use harness_packaging::Capabilities;
use harness_sandbox::{Call, CallError, Trace};
use harness_session::{Caller, Outcome};
use harness_tool::{Part, ToolCall};
use tokio::sync::mpsc;

use super::commands::CallCommands;
use super::context::CallContext;
use super::nested::ToolAllowlist;
use super::path_grants::CallGrants;
use super::{Router, cancelled, checked_arguments, id_of, sources};
use crate::catalog::Origin;
use crate::modes::CallMode;
use crate::{LoadedPackage, Tool, live_output};

/// A part of this type is a shorter wording of a result's first part. Only a model gets it, so
/// programs can go on parsing the full one.
const BRIEF_MEDIA_TYPE: &str = "application/vnd.harness.brief";

const SINGLE_FILES: &str = " A mount cannot change a single file among the paths.";

/// A call of a package's tool that has ended, as its author wants to see it.
#[derive(Debug)]
pub struct TracedCall<'a> {
    pub tool: &'a str,
    pub package: &'a LoadedPackage,
    /// What this call got of the package's capabilities.
    pub capabilities: Capabilities,
    pub trace: Trace,
    pub has_failed: bool,
}

pub(crate) type Tracer = Box<dyn Fn(TracedCall<'_>) + Send + Sync>;

impl Router {
    pub(super) async fn run_component(
        &self,
        call: &ToolCall,
        tool: &Tool,
        package: usize,
        mode: CallMode,
        caller: Caller<'_>,
    ) -> Outcome {
        let requester = mode.requester().clone();
        let loaded = &self.catalog.packages[package];
        let mut capabilities = if tool.read_only {
            loaded.capabilities.read_only()
        } else {
            loaded.capabilities.clone()
        };
        // Commits and commands are checked one by one, which gives the model a clearer refusal.
        if mode.began_in_plan_mode() {
            capabilities.mount = capabilities.read_only().mount;
        }
        let paths = PathLimit::both(loaded.paths.as_ref(), caller.paths);
        capabilities.paths = paths.as_ref().map(|limit| limit.paths.clone());
        let mount_limit = paths.as_ref().zip(capabilities.mount);
        let guard =
            Arc::new(self.guard_package_call(call, requester.clone(), loaded, &capabilities));
        let prepare = async {
            let arguments = checked_arguments(tool, call, caller).await?.to_string();
            Ok((self.programs.get(package, &self.catalog.packages).await?, arguments))
        };
        let (program, arguments) = match caller.cancel.run_until_cancelled(prepare).await {
            Some(Ok(prepared)) => prepared,
            Some(Err(message)) => return Err(message).into(),
            None => return cancelled(),
        };
        let commands = loaded.capabilities.process.then(|| {
            Arc::new(CallCommands {
                owner: match caller.paths.and(paths.as_ref()) {
                    Some(limit) => format!("{} within {}", loaded.name(), limit.paths),
                    None => loaded.name().to_owned(),
                },
                paths: paths.clone(),
                processes: Arc::clone(&self.processes),
                approvals: Arc::clone(&self.approvals),
                background: Arc::clone(&self.background),
                network: Arc::clone(&self.network),
                path_grants: Arc::clone(&self.path_grants),
                guard: Arc::clone(&guard),
                serving: Mutex::default(),
                requester: requester.clone(),
                mode: mode.clone(),
                foreground: Mutex::default(),
                latest: Mutex::default(),
                observer: self.observer.clone(),
            })
        });
        let grants = Arc::new(CallGrants {
            session: Arc::clone(&self.path_grants),
            requester: requester.clone(),
            reads_jail: self.reads_jail(loaded),
            mode,
        });
        let (requests, requested) = mpsc::unbounded_channel();
        let others = ToolAllowlist::new(tool, &loaded.capabilities, &self.catalog, &self.settings);
        let context = Arc::new(CallContext::new(
            Arc::clone(&self.session),
            loaded,
            id_of(call, caller),
            Arc::clone(&self.used_paths),
            Arc::clone(&guard),
        ));
        let traced = self
            .tracer
            .get()
            .map(|tracer| (tracer, Arc::<Mutex<Trace>>::default(), capabilities.clone()));
        let rights = Call {
            trace: traced.as_ref().map(|(_, trace, _)| Arc::clone(trace)),
            tools: Some(requests).filter(|_| !loaded.capabilities.tools.is_empty()),
            capabilities,
            limits: loaded.package.manifest.limits,
            folders: Some(Arc::clone(&self.folders)),
            paths: paths.clone(),
            file_grants: Some(Arc::clone(&grants) as _),
            commands: commands.clone().map(|commands| commands as _),
            permit: loaded.permit.clone(),
            gate: Some(Arc::clone(&guard) as _),
            data: loaded.data.clone(),
            context: Arc::clone(&context) as _,
            cancel: caller.cancel.clone(),
        };
        let running = program.call(call.name.clone(), arguments, rights);
        let serving = others.serve(call, caller, paths.as_ref(), requested);
        let running = async { tokio::join!(running, serving) };
        let (ended, wrapped) = match commands.as_ref().filter(|_| self.reports_output.load(Relaxed))
        {
            Some(commands) => tokio::select! {
                ended = running => ended,
                never = live_output::report(&self.session, &requester.call, || commands.latest()) => match never {},
            },
            None => running.await,
        };
        if let Some((tracer, trace, capabilities)) = traced {
            let trace = std::mem::take(&mut *harness_base::lock(&trace));
            tracer(TracedCall {
                tool: &tool.name,
                package: loaded,
                capabilities,
                trace,
                has_failed: ended.is_err(),
            });
        }
        let mut result: Result<Vec<_>, _> = match ended {
            Ok(parts) => Ok(parts
                .into_iter()
                .map(|it| Part { media_type: it.media_type, data: it.data })
                .collect()),
            Err(error @ CallError::Cancelled) => {
                let printed = commands.as_ref().and_then(|it| it.describe_output_so_far());
                let own = error.to_string() + &printed.unwrap_or_default();
                // A wrapper is stopped before it can pass on what its call had printed.
                Err(wrapped.error.filter(|it| it.starts_with(&own)).unwrap_or(own))
            }
            Err(error) => Err(error.to_string()),
        };
        // WASI reports what is not mounted as missing, which would mislead the model.
        if let Some((limit, access)) = mount_limit.filter(|_| result.is_err()) {
            let files = if access == Access::Write { SINGLE_FILES } else { "" };
            add_note(&mut result, &(limit.explanation() + files));
        }
        if let Some(commands) = &commands {
            caller.cancel.run_until_cancelled(commands.finish_serving()).await;
            for note in self.git_config.settle(&commands.requester, caller.cancel).await {
                self.session.notify(&note);
                add_note(&mut result, &note);
            }
            let answers = caller.cancel.run_until_cancelled(grants.offer_needs()).await;
            for answer in answers.unwrap_or_default() {
                add_note(&mut result, &answer);
            }
        }
        let sources =
            result.as_mut().ok().map(|parts| sources::take(parts, context.take_fetched()));
        // A package that cannot reach the web cannot vouch for what is there.
        let sources = sources.filter(|_| loaded.permit.is_some());
        if let (Ok(parts), Some(sources)) = (&result, &sources) {
            guard.add_links_of_result(call, parts, sources);
        }
        for note in guard.secrets.finish(result.is_err(), |notice| self.session.notify(notice)) {
            add_note(&mut result, &note);
        }
        Outcome {
            brief: result.as_mut().ok().and_then(take_brief),
            has_failed: result.is_err()
                || wrapped.has_failed
                || commands.is_some_and(|it| it.has_failed()),
            sources,
            result,
        }
    }

    /// Whether a package's file tools may read what commands can. One that could send it elsewhere
    /// may not, since the user agreed to that for the granted folders alone.
    fn reads_jail(&self, loaded: &LoadedPackage) -> bool {
        let runs_commands = |tool: &Tool| match tool.origin {
            Origin::Package(at) => {
                tool.is_within_reach()
                    && !tool.read_only
                    && self.catalog.packages[at].capabilities.process
            }
            _ => false,
        };
        (!loaded.reaches_outside() || loaded.capabilities.process)
            && self.settings.isolated_data.is_none()
            && self.catalog.tools.iter().any(runs_commands)
    }
}

fn take_brief(parts: &mut Vec<Part>) -> Option<Vec<u8>> {
    let at = parts.iter().position(|part| part.media_type == BRIEF_MEDIA_TYPE)?;
    (parts[0].is_text()).then(|| parts.remove(at).data)
}

/// Appends a message of the host's to a call's result.
fn add_note(result: &mut Result<Vec<Part>, String>, note: &str) {
    match result {
        Ok(parts) => parts.push(Part::text(format!("[{note}]"))),
        Err(message) => *message += &format!("\n[{note}]"),
    }
}
