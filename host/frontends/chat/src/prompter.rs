//! Shows the model's questions and permission requests to the user, one at a time.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use harness_base::{Answer, PermissionRequest, Permissions};
use harness_display::{WITHDRAWN, answer_label, describe_asker};
use harness_loop::{Question, Questions};
use tokio::sync::{Mutex, oneshot};

use crate::shared::Shared;
use crate::{Ask, Entry, Request};

#[derive(Clone)]
pub(crate) struct UserPrompter {
    shared: Arc<Shared>,
    /// Held while a prompt is open, because several sub-agents may ask at the same time.
    prompt_lock: Arc<Mutex<()>>,
}

/// Withdraws the open prompt when dropped, as happens when its turn is cancelled or its process ends.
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
            let id = IDS.fetch_add(1, Relaxed);
            let is_unprompted = state.view.work.is_none();
            state.view.ask = Some(Ask { id, item, choices, takes_text, is_unprompted });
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
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> Answer {
        let _prompt_lock = self.prompt_lock.lock().await;
        let entry = Entry::Request(Request {
            question: request.question.clone(),
            asker: describe_asker(request),
            details: request.details.clone(),
            answer: None,
        });
        let item = self.shared.change(|state| state.view.push(entry));
        let label = |answer: &Answer| answer_label(request, *answer);
        let chosen = self.ask(item, request.answers.iter().map(label).collect(), false).await;
        let answer = request.answers.iter().find(|answer| Some(label(answer)) == chosen);
        let answer = answer.copied().unwrap_or(Answer::No);
        if !matches!(answer, Answer::Once | Answer::No) {
            let privileges = request.privileges.iter().map(ToString::to_string);
            self.shared.lock().allowed.extend(privileges.chain(request.kind.clone()));
        }
        answer
    }
}

impl Drop for AskGuard<'_> {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.answer = None;
            let unanswered = state.view.ask.take().filter(|ask| !ask.takes_text);
            if let Some(Entry::Request(request)) =
                unanswered.and_then(|it| state.view.edit(it.item))
            {
                request.answer = Some(WITHDRAWN.to_owned());
            }
        });
    }
}
