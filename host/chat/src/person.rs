//! Puts questions and requests for permission to the user, one at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use harness::{PermissionRequest, Permissions, Question, Questions};
use tokio::sync::{Mutex, oneshot};

use crate::shared::Shared;
use crate::{Ask, Entry, Request};

const ONCE: &str = "Allow once";
const ALLOW: &str = "Allow";
const DENY: &str = "Deny";

#[derive(Clone)]
pub(crate) struct Person {
    shared: Arc<Shared>,
    /// Sub-agents may ask at the same time.
    attention: Arc<Mutex<()>>,
}

/// Takes the ask down, also when its turn is cancelled.
struct Asking<'a>(&'a Shared);

impl Person {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, attention: Arc::default() }
    }

    async fn ask(&self, item: usize, choices: Vec<String>, takes_text: bool) -> Option<String> {
        static IDS: AtomicU64 = AtomicU64::new(1);

        let ((sender, answer), _asking) = (oneshot::channel(), Asking(&self.shared));
        self.shared.change(|state| {
            state.view.ask = Some(Ask { id: IDS.fetch_add(1, Relaxed), item, choices, takes_text });
            state.answer = Some(sender);
        });
        answer.await.ok()
    }
}

#[async_trait::async_trait]
impl Questions for Person {
    async fn answer(&self, question: &Question) -> Option<String> {
        let _attention = self.attention.lock().await;
        let item = self.shared.read().transcript.last_question;
        self.ask(item, question.options.clone(), true).await.filter(|answer| !answer.is_empty())
    }
}

#[async_trait::async_trait]
impl Permissions for Person {
    async fn allows(
        &self,
        PermissionRequest { question, details, kind, .. }: &PermissionRequest,
    ) -> bool {
        let _attention = self.attention.lock().await;
        if kind.as_ref().is_some_and(|kind| self.shared.read().allowed.contains(kind)) {
            return true;
        }
        let request =
            Request { question: question.clone(), details: details.clone(), answer: None };
        let item = self.shared.change(|state| state.view.push(Entry::Request(request)));
        let lasting = kind.as_ref().map(|kind| format!("Allow for this conversation: {kind}"));
        let choices = match &lasting {
            Some(lasting) => [ONCE, lasting, DENY].map(str::to_owned).into(),
            None => [ALLOW, DENY].map(str::to_owned).into(),
        };
        let answer = self.ask(item, choices, false).await;
        if answer == lasting {
            self.shared.change(|state| state.allowed.extend(kind.clone()));
        }
        answer.is_some_and(|answer| answer != DENY)
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.change(|state| (state.view.ask, state.answer) = (None, None));
    }
}
