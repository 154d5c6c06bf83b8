//! The interface through which undo learns when tools can change the project.

use std::sync::Arc;

use harness_base::{CallId, Result};
use harness_jail::Process;
use tokio_util::sync::CancellationToken;

/// An observer that is told when anything that can change the project starts and stops. In its
/// methods, a `call` of `None` stands for a script of the user's.
#[async_trait::async_trait]
pub trait WriteObserver: Send + Sync {
    /// Runs before a call that can write. If this fails, the call is not run.
    async fn before_write(&self, call: Option<CallId>, cancel: &CancellationToken) -> Result<()>;

    async fn after_write(&self, call: Option<CallId>);

    fn process_started(&self, started: StartedProcess);

    /// Runs before a call starts to wait for the user to answer a permission request.
    async fn before_question(&self, call: CallId);

    async fn after_question(&self, call: CallId);
}

/// A process that a call or a script has started, and that may outlive it.
#[derive(Debug)]
pub struct StartedProcess {
    pub call: Option<CallId>,
    pub process: Arc<Process>,
    pub is_background: bool,
}

/// A question that an observer was told of. If it is withdrawn, the observer learns that too.
pub(crate) struct OpenQuestion(Option<(Arc<dyn WriteObserver>, CallId)>);

impl OpenQuestion {
    pub(crate) async fn open(
        observer: Option<Arc<dyn WriteObserver>>,
        call: Option<CallId>,
    ) -> Self {
        let question = Self(observer.zip(call));
        if let Some((observer, call)) = question.0.clone() {
            // A task runs to its end, even if the question is withdrawn meanwhile.
            let _ = tokio::spawn(async move { observer.before_question(call).await }).await;
        }
        question
    }

    pub(crate) async fn close(mut self) {
        if let Some(closing) = self.start_closing() {
            let _ = closing.await;
        }
    }

    fn start_closing(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let (observer, call) = self.0.take()?;
        let runtime = tokio::runtime::Handle::try_current().ok()?;
        Some(runtime.spawn(async move { observer.after_question(call).await }))
    }
}

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        self.start_closing();
    }
}
