//! Runs one call, from a fresh instance to its result.
//!
//! The guest runs on its own thread, so that neither its computation nor its file access blocks the
//! caller. Stopping it takes two things: a cancellation token ends whatever it is waiting for, and
//! wasmtime's epoch interruption stops its running code.

use std::time::Duration;

use semver::Version;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmtime::{Engine, Store, Trap, component};
use wasmtime_wasi::I32Exit;

use crate::bare;
use crate::bindings::{DeclaredTool, Part};
use crate::call::{Call, CallError, DataFolder};
use crate::capability::Instance;
use crate::clock::Clock;
use crate::engine::{Entry, Program};
use crate::limits::{self, Limit};

/// What a component says about itself.
#[derive(Debug)]
pub struct Description {
    pub interface: Version,
    pub tools: Vec<DeclaredTool>,
    /// The exports of a bare component that cannot be tools, each with the reason.
    pub left_out: Vec<String>,
}

impl Program {
    /// Lists the component's tools by running `list-tools` with no capabilities. A bare component
    /// is not run: its tools come from its type signatures.
    pub async fn describe(&self) -> Result<Description, CallError> {
        let (tools, left_out) = match self.entry.clone() {
            Entry::Bare(exports) => (
                exports.functions.iter().map(|it| it.declared()).collect(),
                exports.left_out.clone(),
            ),
            Entry::Provider(indices) => {
                let tools =
                    supervise(self, Call::without_capabilities(), async move |store, instance| {
                        indices
                            .load(&mut *store, &instance)?
                            .harness_tools_provider()
                            .call_list_tools(store)
                            .await
                    });
                (tools.await?, Vec::new())
            }
        };
        Ok(Description { interface: self.interface.clone(), tools, left_out })
    }

    /// Calls a tool. If the call is cancelled, this returns once the guest has stopped. Dropping
    /// the future also stops the guest.
    pub async fn call(
        &self,
        tool: String,
        arguments: String,
        call: Call,
    ) -> Result<Vec<Part>, CallError> {
        let result = match self.entry.clone() {
            Entry::Provider(indices) => {
                supervise(self, call, async move |store, instance| {
                    let package = indices.load(&mut *store, &instance)?;
                    package.harness_tools_provider().call_call(store, &tool, &arguments).await
                })
                .await?
            }
            Entry::Bare(exports) => {
                let function = exports.functions.iter().find(|function| function.tool == tool);
                let function = function
                    .ok_or_else(|| CallError::Refused(format!("it has no function {tool}")))?;
                let arguments = function.arguments(&arguments).map_err(CallError::Tool)?;
                let index = function.index;
                let mut results = function.results();
                supervise(self, call, async move |store, instance| {
                    let function = instance.get_func(&mut *store, index);
                    let function =
                        function.ok_or_else(|| wasmtime::Error::msg("its export is gone"))?;
                    function.call_async(store, &arguments, &mut results).await?;
                    Ok(bare::output(results.pop()).map(|part| vec![part]))
                })
                .await?
            }
        };
        result.map_err(CallError::Tool)
    }
}

/// Instantiates `program` and runs `enter` on it, within the call's limits.
async fn supervise<T: Send + 'static>(
    program: &Program,
    call: Call,
    enter: impl AsyncFnOnce(&mut Store<Instance>, component::Instance) -> wasmtime::Result<T>
    + Send
    + 'static,
) -> Result<T, CallError> {
    let cancel = call.cancel.clone();
    let stop = call.cancel.child_token();
    let seconds = call.limits.timeout_seconds;
    let data = call.data.clone();
    let linked = program.linked.clone();
    let runtime = Handle::current();
    let call = Call { cancel: stop.clone(), ..call };

    let clock = Clock::start();
    let guest_clock = clock.clone();
    let thread = tokio::task::spawn_blocking(move || {
        let stop = call.cancel.clone();
        let data = call.data.clone();
        let run = async {
            let mut store = Instance::store(linked.engine(), call, guest_clock)?;
            let result = match linked.instantiate_async(&mut store).await {
                Ok(instance) => enter(&mut store, instance).await,
                Err(error) => Err(error),
            };
            result.map_err(|error| to_call_error(&error, store.data()))
        };
        let result = runtime.block_on(stop.run_until_cancelled(run));
        match data.filter(DataFolder::trim) {
            Some(data) => Err(CallError::Limit(Limit::Data { mib: data.quota_mib })),
            None => result.unwrap_or(Err(CallError::Cancelled)),
        }
    });
    let mut guest = Guest { thread, stop, engine: program.linked.engine().clone() };

    let over_quota = async {
        match &data {
            Some(data) => data.wait_until_over_quota().await,
            None => std::future::pending().await,
        }
        Limit::Data { mib: data.as_ref().map_or(0, |data| data.quota_mib) }
    };
    let reason = tokio::select! {
        biased;
        finished = &mut guest.thread => return finished.map_err(crashed)?,
        () = cancel.cancelled() => CallError::Cancelled,
        () = clock.reaches(Duration::from_secs(seconds.into())) => CallError::Limit(Limit::Time { seconds }),
        limit = over_quota => CallError::Limit(limit),
    };
    // The guest may still finish before it stops. Its result is then returned, because it may have
    // changed files.
    guest.interrupt();
    match (&mut guest.thread).await.map_err(crashed)? {
        Err(CallError::Cancelled) if !cancel.is_cancelled() => Err(reason),
        result => result,
    }
}

fn crashed(panic: tokio::task::JoinError) -> CallError {
    CallError::Crashed(panic.to_string())
}

/// A running guest, which is interrupted when this is dropped.
struct Guest<T> {
    thread: JoinHandle<T>,
    stop: CancellationToken,
    engine: Engine,
}

impl<T> Guest<T> {
    /// Cancels the guest's token, and advances the epoch until its thread has finished.
    ///
    /// The epoch advances only here, so an idle harness runs no timer. Other guests notice the new
    /// epoch, see that their own token is not cancelled, and continue. The increment is repeated
    /// because a guest can miss a single one.
    fn interrupt(&self) {
        self.stop.cancel();
        let engine = self.engine.clone();
        let thread = self.thread.abort_handle();
        std::thread::spawn(move || {
            while !thread.is_finished() {
                engine.increment_epoch();
                std::thread::sleep(Duration::from_millis(5));
            }
        });
    }
}

impl<T> Drop for Guest<T> {
    fn drop(&mut self) {
        if !self.thread.is_finished() {
            self.interrupt();
        }
    }
}

/// Converts the error that ended a guest into a message for the model.
fn to_call_error(error: &wasmtime::Error, instance: &Instance) -> CallError {
    if let Some(limit) = limits::reached(error) {
        return CallError::Limit(limit);
    }
    let cause = match (error.downcast_ref::<Trap>(), error.downcast_ref::<I32Exit>()) {
        (Some(Trap::Interrupt), _) => return CallError::Cancelled,
        (_, Some(I32Exit(status))) => format!("it exited with status {status}"),
        _ => error.root_cause().to_string(),
    };
    // A panic's message is the last thing that a guest prints.
    match instance.console.tail().as_str() {
        "" => CallError::Crashed(cause),
        printed => CallError::Crashed(format!("{cause}\nIt printed: {printed}")),
    }
}
