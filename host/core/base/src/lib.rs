//! What nearly every other crate needs: the error type, permission requests and safe quoting.
//!
//! Internal to `harness`: this API may change in any release.

mod deferred;
mod error;
mod mode;
mod permission;
mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use deferred::DeferredError;
pub use error::{Error, ErrorKind, Result};
pub use mode::AgentMode;
pub use permission::{
    Answer, Asker, CallId, Decision, Nobody, PermissionRequest, Permissions, Privilege,
    ProposedChange,
};
pub use text::{fenced, pluralize, shell_word};

/// Locks a mutex even if it is poisoned. No lock of ours guards state that a panic can leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on a thread that may block, so that the async runtime goes on with its other tasks.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::from_source)?
}
