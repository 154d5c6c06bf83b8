//! Shows the model's questions and permission requests to the user, one at a time.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use harness_base::{PermissionRequest, Permissions};
use harness_loop::{Question, Questions};
use tokio::sync::{Mutex, oneshot};

use crate::shared::Shared;
use crate::{Ask, Entry, Request};

const ONCE: &str = "Allow once";
const ALLOW: &str = "Allow";
const DENY: &str = "Deny";

#[derive(Clone)]
pub(crate) struct UserPrompter {
    shared: Arc<Shared>,
    /// Held while a prompt is open, because several sub-agents may ask at the same time.
    prompt_lock: Arc<Mutex<()>>,
}

/// Removes the open prompt from the view when dropped, which also covers a cancelled turn.
struct AskGuard<'a>(&'a Shared);

impl UserPrompter {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, prompt_lock: Arc::default() }
    }

    async fn ask(&self, item: usize, choices: Vec<String>, takes_text: bool) -> Option<String> {
        static IDS: AtomicU64 = AtomicU64::new(1);

        let (sender, answer) = oneshot::channel();
        let _guard = AskGuard(&self.shared);
        self.shared.change(|state| {
            state.view.ask = Some(Ask { id: IDS.fetch_add(1, Relaxed), item, choices, takes_text });
            state.answer = Some(sender);
        });
        answer.await.ok()
    }
}

#[async_trait::async_trait]
impl Questions for UserPrompter {
    async fn answer(&self, question: &Question) -> Option<String> {
        let _prompt_lock = self.prompt_lock.lock().await;
        let item = self.shared.lock().transcript.last_question;
        self.ask(item, question.options.clone(), true).await.filter(|answer| !answer.is_empty())
    }
}

#[async_trait::async_trait]
impl Permissions for UserPrompter {
    async fn allows(
        &self,
        PermissionRequest { question, details, kind, .. }: &PermissionRequest,
    ) -> bool {
        let _prompt_lock = self.prompt_lock.lock().await;
        if kind.as_ref().is_some_and(|kind| self.shared.lock().allowed.contains(kind)) {
            return true;
        }
        let request =
            Request { question: question.clone(), details: details.clone(), answer: None };
        let item = self.shared.change(|state| state.view.push(Entry::Request(request)));
        let allow_always = kind.as_ref().map(|kind| format!("Allow for this conversation: {kind}"));
        let choices = match &allow_always {
            Some(allow_always) => [ONCE, allow_always, DENY].map(str::to_owned).into(),
            None => [ALLOW, DENY].map(str::to_owned).into(),
        };
        let answer = self.ask(item, choices, false).await;
        if answer == allow_always {
            self.shared.change(|state| state.allowed.extend(kind.clone()));
        }
        answer.is_some_and(|answer| answer != DENY)
    }
}

impl Drop for AskGuard<'_> {
    fn drop(&mut self) {
        self.0.change(|state| (state.view.ask, state.answer) = (None, None));
    }
}
