//! Connects a running turn to the user. It shows the model's questions and permission requests, one
//! at a time, and passes on the messages that steer the turn.

use std::sync::Arc;

use harness_agent::Inbox;
use harness_base::{Answer, Decision, PermissionRequest, Permissions, blocking};
use harness_display::answer_label;
use harness_loop::{Question, Questions};
use harness_prompt::Task;
use tokio::sync::{Mutex, oneshot};

use crate::ask::Reply;
use crate::asking::Responder;
use crate::shared::Shared;
use crate::{Diff, Entry, Request, Words};

#[derive(Clone)]
pub(crate) struct UserPrompter {
    shared: Arc<Shared>,
    /// Held while a prompt is open, because several sub-agents may ask at the same time.
    prompt_lock: Arc<Mutex<()>>,
}

/// Withdraws a prompt when dropped, as happens when its turn is cancelled or its process ends.
struct AskGuard<'a> {
    shared: &'a Shared,
    id: u64,
}

impl UserPrompter {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, prompt_lock: Arc::default() }
    }

    async fn ask(&self, item: usize, choices: Vec<String>, words: Words) -> Option<Reply> {
        let (sender, reply) = oneshot::channel();
        let responder = Responder::Agent(sender);
        let id = self.shared.change(|state| state.open_ask(item, choices, words, responder));
        let _guard = AskGuard { shared: &self.shared, id };
        reply.await.ok()
    }
}

#[async_trait::async_trait]
impl Questions for UserPrompter {
    async fn answer(&self, question: &Question) -> Option<String> {
        let _prompt_lock = self.prompt_lock.lock().await;
        let item = self.shared.lock().transcript.last_question;
        let reply = self.ask(item, question.options.clone(), Words::Answer).await?;
        Some(reply.answer).filter(|answer| !answer.is_empty())
    }
}

#[async_trait::async_trait]
impl Permissions for UserPrompter {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.answer.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> Decision {
        let _prompt_lock = self.prompt_lock.lock().await;
        let changes = request.changes.clone();
        let Ok(diff) = blocking(move || Diff::proposed(&changes)).await else {
            return Answer::No.into();
        };
        let entry = Entry::Request(Request { diff, ..Request::of_permission(request) });
        let item = self.shared.change(|state| {
            state.transcript.begin_request(&mut state.view, request);
            state.view.push(entry)
        });
        let label = |answer: &Answer| answer_label(request, *answer);
        // Only a tool's request has a model behind it that could be given a reason.
        let words = if request.call.is_some() { Words::Refusal } else { Words::Message };
        let reply = self.ask(item, request.answers.iter().map(label).collect(), words).await;
        let Some(Reply { answer, reason }) = reply else { return Answer::No.into() };
        let answer = request.answers.iter().find(|it| label(it) == answer);
        let answer = answer.copied().unwrap_or(Answer::No);
        if !matches!(answer, Answer::Once | Answer::No) {
            let privileges = request.privileges.iter().map(ToString::to_string);
            self.shared.lock().allowed.extend(privileges.chain(request.kind.clone()));
        }
        reason.map_or(answer.into(), Decision::refusal)
    }
}

impl Inbox for UserPrompter {
    fn take(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        loop {
            // The lock must be released here, as composing a task reads its attachments.
            let next = self.shared.lock().view.take_steering_message();
            let Some(message) = next else { return tasks };
            match message.to_task(&message.text, &self.shared.project().settings) {
                Ok(task) => tasks.push(task),
                Err(error) => self.shared.change(|state| {
                    state.view.push(Entry::error(error));
                    state.view.unsent.push(message);
                }),
            }
        }
    }
}

impl Drop for AskGuard<'_> {
    fn drop(&mut self) {
        self.shared.change(|state| state.withdraw(self.id));
    }
}

impl std::fmt::Debug for UserPrompter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("UserPrompter").finish_non_exhaustive()
    }
}
