//! Implements the turn hooks: the user's messages during a turn, exits of background processes,
//! briefings, the checks on an answer, and the undo journal.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use harness_base::{Error, Result, fenced, lock};
use harness_fs::Folders;
use harness_history::Journal;
use harness_loop::{Briefing, Event, Recorder, TurnHooks};
use harness_models::Transcript;
use harness_prompt::Task;
use harness_runtime::Router;
use harness_tool::Content;
use tokio_util::sync::CancellationToken;

use crate::briefings::Briefings;

const NOT_ACCEPTED: &str = include_str!("../prompts/not-accepted.md");
const CHECK_TIMEOUT: Duration = Duration::from_secs(600);
/// How much of the end of a failed check's output the model gets.
const SHOWN_BYTES: usize = 4000;

/// Holds what the user sends while a turn is running.
pub trait Inbox: std::fmt::Debug + Send + Sync {
    /// Called before each step. Returns the messages that the model should get now.
    fn take(&self) -> Vec<Task>;
}

/// Decides whether the model's answer ends the turn.
#[async_trait::async_trait]
pub trait AnswerCheck: std::fmt::Debug + Send + Sync {
    /// Returns what to tell the model if the answer is refused. An error ends the turn.
    async fn objection(&self, answer: &str, transcript: &Transcript) -> Result<Option<String>>;
}

#[derive(Debug)]
pub(crate) struct Hooks {
    pub(crate) router: Arc<Router>,
    journal: Arc<Journal>,
    recorder: Recorder,
    pub(crate) briefings: Briefings,
    pub(crate) inbox: OnceLock<Box<dyn Inbox>>,
    /// The shell command that must pass before this turn's answer is accepted.
    check: Mutex<Option<String>>,
    pub(crate) answer_check: Mutex<Option<Arc<dyn AnswerCheck>>>,
}

impl Hooks {
    pub(crate) fn new(
        router: Arc<Router>,
        folders: Arc<Folders>,
        journal: Arc<Journal>,
        recorder: Recorder,
    ) -> Self {
        let briefings = Briefings::new(Arc::clone(&router), folders);
        Self {
            router,
            journal,
            recorder,
            briefings,
            inbox: OnceLock::new(),
            check: Mutex::default(),
            answer_check: Mutex::default(),
        }
    }

    /// Tells the egress guard where a message's parts came from, and returns them as the model gets them.
    pub(crate) fn admit(&self, task: Task) -> Vec<Content> {
        let Task { mut content, typed, notices, from_server, .. } = task;
        from_server.iter().for_each(|server| self.router.record_use_of(server));
        let provenance = self.router.provenance();
        provenance.add_users_words(&typed);
        for attachment in content.iter_mut().skip(usize::from(from_server.is_none())) {
            provenance.see_private("an attachment");
            if let Content::Text { text } = attachment {
                harness_secrets::known().mask_text(text);
            }
        }
        notices.into_iter().for_each(|notice| self.recorder.notify(notice));
        content
    }

    pub(crate) async fn begin_turn(&self, check: Option<String>) {
        *lock(&self.check) = check;
        self.router.begin_turn();
        tokio::join!(self.journal.begin_turn(), self.briefings.begin_turn());
    }
}

#[async_trait::async_trait]
impl TurnHooks for Hooks {
    fn take_messages(&self) -> Vec<Vec<Content>> {
        let tasks = self.inbox.get().map(|inbox| inbox.take()).unwrap_or_default();
        tasks.into_iter().map(|task| self.admit(task)).collect()
    }

    fn take_updates(&self, sub_agent: Option<&str>) -> Vec<String> {
        let reasons = self.router.approvals().take_reasons(sub_agent);
        [reasons, self.router.take_process_exits(sub_agent)].concat()
    }

    fn take_briefings(&self, sub_agent: Option<&str>) -> Vec<Briefing> {
        self.briefings.take(sub_agent)
    }

    fn next_update(&self, sub_agent: Option<&str>) -> Option<BoxFuture<'_, ()>> {
        self.router.next_process_exit(sub_agent)
    }

    fn sub_agent_ended(&self, sub_agent: &str) {
        self.router.hand_over_processes(sub_agent);
    }

    async fn check_answer(
        &self,
        answer: &str,
        transcript: &Transcript,
        cancel: &CancellationToken,
    ) -> Result<Option<String>> {
        let answer_check = lock(&self.answer_check).clone();
        if let Some(check) = answer_check {
            let checked = cancel.run_until_cancelled(check.objection(answer, transcript)).await;
            if let Some(objection) = checked.ok_or_else(|| Error::failed("cancelled"))?? {
                return Ok(Some(objection));
            }
        }
        let Some(script) = lock(&self.check).clone() else { return Ok(None) };
        self.recorder.emit_best_effort(&Event::Activity { message: format!("checking: {script}") });
        let ended = self.router.run_check(&script, CHECK_TIMEOUT, cancel).await;
        let ended = ended.map_err(|error| error.context("the check could not be run"))?;
        if ended.exit_code == Some(0) {
            self.recorder.notify("The check passes.");
            return Ok(None);
        }
        let start = ended.output.ceil_char_boundary(ended.output.len().saturating_sub(SHOWN_BYTES));
        let printed = match &ended.output[start..] {
            text if text.trim().is_empty() => " and printed nothing.".to_owned(),
            text => format!(". The end of its output:\n{}", fenced(text)),
        };
        Ok(Some(format!("{NOT_ACCEPTED}{}It {}{printed}", fenced(&script), ended.describe())))
    }

    fn failure(&self) -> Option<Error> {
        self.journal.failure()
    }

    async fn end_turn(&self) {
        self.router.end_turn();
        self.journal.end_turn().await;
    }
}
