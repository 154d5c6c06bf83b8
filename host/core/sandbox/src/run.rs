//! Runs one call, from a fresh instance to its result.
//!
//! The guest runs on its own thread, so that neither its computation nor its file access blocks the
//! caller. Stopping it takes two things: a cancellation token ends whatever it is waiting for, and
//! wasmtime's epoch interruption stops its running code.

use std::time::Duration;

use harness_base::lock;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmtime::component::InstancePre;
use wasmtime::{Engine, Store, Trap, component};
use wasmtime_wasi::I32Exit;

use crate::call::{Call, CallError, DataFolder};
use crate::capability::{Console, Instance, Startup, Wasi};
use crate::clock::Clock;
use crate::limits::{self, Limit};

/// Instantiates a component and runs `enter` on it, within the call's limits.
pub(crate) async fn supervise_component<T: Send + 'static>(
    linked: &InstancePre<Instance>,
    call: Call,
    startup: Startup,
    enter: impl AsyncFnOnce(&mut Store<Instance>, component::Instance) -> wasmtime::Result<T>
    + Send
    + 'static,
) -> Result<T, CallError> {
    let linked = linked.clone();
    supervise(linked.engine().clone(), call, startup, async move |store: &mut Store<Instance>| {
        let instance = linked.instantiate_async(&mut *store).await?;
        enter(store, instance).await
    })
    .await
}

/// Runs `enter` on a fresh store, within the call's limits.
pub(crate) async fn supervise<W: Wasi, T: Send + 'static>(
    engine: Engine,
    call: Call,
    startup: Startup,
    enter: impl AsyncFnOnce(&mut Store<Instance<W>>) -> wasmtime::Result<T> + Send + 'static,
) -> Result<T, CallError> {
    let cancel = call.cancel.clone();
    let stop = call.cancel.child_token();
    let seconds = call.limits.timeout_seconds;
    let data = call.data.clone();
    let guest_engine = engine.clone();
    let runtime = Handle::current();
    let call = Call { cancel: stop.clone(), ..call };

    let clock = Clock::start();
    let guest_clock = clock.clone();
    let thread = tokio::task::spawn_blocking(move || {
        let stop = call.cancel.clone();
        let data = call.data.clone();
        let trace = call.trace.clone();
        let console = Console::default();
        let run = async {
            let mut store =
                Instance::store(&guest_engine, call, startup, console.clone(), guest_clock)?;
            enter(&mut store).await.map_err(|error| to_call_error(&error, &console))
        };
        let result = runtime.block_on(stop.run_until_cancelled(run));
        if let Some(mut trace) = trace.as_deref().map(lock) {
            (trace.stdout, trace.stderr) = console.printed();
        }
        match data.filter(DataFolder::trim) {
            Some(data) => Err(CallError::Limit(Limit::Data { mib: data.quota_mib })),
            None => result.unwrap_or(Err(CallError::Cancelled)),
        }
    });
    let mut guest = Guest { thread, stop, engine };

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
fn to_call_error(error: &wasmtime::Error, console: &Console) -> CallError {
    if let Some(limit) = limits::reached(error) {
        return CallError::Limit(limit);
    }
    let cause = match (error.downcast_ref::<Trap>(), error.downcast_ref::<I32Exit>()) {
        (Some(Trap::Interrupt), _) => return CallError::Cancelled,
        (_, Some(I32Exit(status))) => format!("it exited with status {status}"),
        _ => error.root_cause().to_string(),
    };
    // A panic's message is the last thing that a guest prints.
    match console.tail().as_str() {
        "" => CallError::Crashed(cause),
        printed => CallError::Crashed(format!("{cause}\nIt printed: {printed}")),
    }
}
