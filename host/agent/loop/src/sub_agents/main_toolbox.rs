//! The main agent's toolbox: the packages' tools, plus `ask_user`, `spawn_agent` and `send_agent`.

use std::time::Duration;

use futures_util::future::{self, BoxFuture};
use futures_util::{StreamExt, stream};
use harness_base::Error;
use harness_fs::Digest;
use harness_session::{Caller, CheckedArguments, Outcome, ToolChanges, Tools, truncate};
use harness_tool::{Content, Part, ToolCall};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{SubAgent, SubAgents};
use crate::agent_tools::{
    ASK_USER, SEND_AGENT, SPAWN_AGENT, check_arguments, is_agent_tool, parse_arguments, specs,
};
use crate::turn::Turn;
use crate::{Briefing, Instructions, Status, TurnHooks, TurnResult};

/// The timeout when waiting only for background processes, since a server may never exit.
const PROCESS_WAIT: Duration = Duration::from_secs(600);

/// A question from the model.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Question {
    pub question: String,
    /// Suggested answers. The user may also give any other.
    #[serde(default)]
    pub options: Vec<String>,
}

/// Asks the user the model's questions. A front end implements it if a user is present.
#[async_trait::async_trait]
pub trait Questions: Send + Sync {
    /// Returns the user's answer, or `None` if there is none. Cancelling drops the future.
    async fn answer(&self, question: &Question) -> Option<String>;
}

/// Adds the built-in agent tools to the session's tools, and sub-agents' reports to its hooks.
pub(crate) struct MainToolbox<'a> {
    sub_agents: &'a SubAgents,
    turn: &'a Turn<'a>,
    tools: &'a dyn Tools,
    hooks: &'a dyn TurnHooks,
    instructions: &'a Instructions,
    questions: Option<&'a dyn Questions>,
    /// Queues the ids of sub-agents that have messages to handle.
    queue: mpsc::UnboundedSender<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SpawnArguments {
    task: String,
    tools: Option<Vec<String>>,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SendArguments {
    id: Option<String>,
    message: Option<String>,
    #[serde(default)]
    wait: bool,
}

impl<'a> MainToolbox<'a> {
    /// Returns the toolbox and a future that runs the sub-agents. The future ends once the toolbox
    /// is dropped and all sub-agents have finished.
    pub(crate) fn open(
        sub_agents: &'a SubAgents,
        turn: &'a Turn<'a>,
        tools: &'a dyn Tools,
        hooks: &'a dyn TurnHooks,
        instructions: &'a Instructions,
        questions: Option<&'a dyn Questions>,
    ) -> (Self, BoxFuture<'a, ()>) {
        let (queue, mut ids) = mpsc::unbounded_channel::<String>();
        let work = move |id: String| async move {
            sub_agents.work(&id, turn, tools, hooks, instructions).await
        };
        let working = stream::poll_fn(move |context| ids.poll_recv(context))
            .for_each_concurrent(turn.budget.workers.max(1), work);
        (Self { sub_agents, turn, tools, hooks, instructions, questions, queue }, Box::pin(working))
    }

    /// The names of the tools that a sub-agent can be given.
    pub(crate) fn tools_to_give(&self, read_only: bool) -> Vec<String> {
        let names = self.instructions.tools().map(|tool| tool.name.clone());
        let may_give = |name: &String| !read_only || self.tools.is_read_only(name);
        names.filter(|name| !is_agent_tool(name) && may_give(name)).collect()
    }

    /// Starts a sub-agent, and returns its id.
    pub(crate) fn delegate(
        &self,
        task: Vec<Content>,
        tools: Vec<String>,
    ) -> Result<String, String> {
        let id = self
            .sub_agents
            .create(task.clone(), tools)
            .map_err(|error| Error::from(error).to_string())?;
        self.deliver(&id, task)?;
        Ok(id)
    }

    /// Waits for a sub-agent to finish, and takes its new reports. If it has none, returns its last
    /// report again.
    pub(crate) async fn reports_of(&self, id: &str) -> Result<Vec<TurnResult>, String> {
        self.sub_agents
            .wait_until(|| self.sub_agents.with_sub_agent(id, |it| it.is_busy) != Ok(true))
            .await;
        self.sub_agents.with_sub_agent(id, |SubAgent { mailbox, .. }| {
            match std::mem::take(&mut mailbox.reports) {
                reports if reports.is_empty() => Vec::from_iter(mailbox.last_report.clone()),
                reports => reports,
            }
        })
    }

    fn deliver(&self, id: &str, message: Vec<Content>) -> Result<(), String> {
        let was_busy = self.sub_agents.with_sub_agent(id, |sub_agent| {
            sub_agent.mailbox.inbox.push_back(message);
            std::mem::replace(&mut sub_agent.is_busy, true)
        })?;
        if !was_busy {
            self.queue.send(id.to_owned()).map_err(|_| "The turn has ended.")?;
        }
        Ok(())
    }

    async fn spawn(
        &self,
        SpawnArguments { task, tools, read_only, wait }: SpawnArguments,
    ) -> Result<String, String> {
        let mut allowed = self.tools_to_give(read_only);
        if task.trim().is_empty() {
            return Err("The task is empty.".to_owned());
        } else if let Some(wanted) = tools.filter(|tools| !tools.is_empty()) {
            if let Some(name) = wanted.iter().find(|name| !allowed.contains(name)) {
                return Err(format!(
                    "You cannot give it {name:?}. Choose from: {}.",
                    allowed.join(", ")
                ));
            }
            allowed = wanted;
        }
        let id = self.delegate(vec![Content::text(task)], allowed)?;
        if wait {
            return self.wait_for(&id).await;
        }
        Ok(format!("Started {id}. You are told when it ends; send_agent can wait for that."))
    }

    async fn send(
        &self,
        SendArguments { id, message, wait }: SendArguments,
        agent: Option<&str>,
    ) -> Result<String, String> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        match (given(id), given(message)) {
            (None, Some(_)) => Err("A message needs the id of a sub-agent.".to_owned()),
            (None, None) => Ok(self.wait_for_any(agent).await),
            (Some(id), None) => self.wait_for(&id).await,
            (Some(id), Some(message)) => {
                self.deliver(&id, vec![Content::text(message)])?;
                if wait { self.wait_for(&id).await } else { Ok(format!("Sent to {id}.")) }
            }
        }
    }

    async fn wait_for(&self, id: &str) -> Result<String, String> {
        let reports: Vec<_> =
            self.reports_of(id).await?.iter().map(|it| format_report(id, it)).collect();
        Ok(reports.join("\n\n"))
    }

    async fn wait_for_any(&self, agent: Option<&str>) -> String {
        loop {
            let news = self.take_updates(agent);
            let is_busy = self.sub_agents.is_busy();
            let process = self.hooks.next_update(agent);
            if !news.is_empty() {
                return news.join("\n\n");
            } else if !is_busy && process.is_none() {
                return "No sub-agent or background process is running.".to_owned();
            }
            tokio::select! {
                () = self.sub_agents.wait_until(|| self.sub_agents.has_reports() || !self.sub_agents.is_busy()), if is_busy => {}
                () = process.unwrap_or_else(|| Box::pin(future::pending())) => {}
                () = tokio::time::sleep(PROCESS_WAIT), if !is_busy => {
                    return format!("Nothing has ended in {} s.", PROCESS_WAIT.as_secs());
                }
            }
        }
    }

    async fn ask(&self, question: Question) -> Result<String, String> {
        let answer = self.questions.ok_or("There is nobody to ask.")?.answer(&question).await;
        Ok(answer.unwrap_or_else(|| {
            "The user gave no answer. Decide, and say what you assumed.".to_owned()
        }))
    }

    fn handles(&self, tool: &str) -> bool {
        is_agent_tool(tool) && self.instructions.has_tool(tool)
    }

    /// A wrapper may ask the user. It may not start a sub-agent, which could use any tool.
    fn answers(&self, call: &ToolCall, caller: Caller<'_>) -> bool {
        if caller.is_wrapper() { call.name == ASK_USER } else { self.handles(&call.name) }
    }
}

#[async_trait::async_trait]
impl Tools for MainToolbox<'_> {
    fn offers(&self, tool: &str) -> bool {
        self.handles(tool) || self.tools.offers(tool)
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.tools.is_read_only(tool)
    }

    async fn changes(&self) -> ToolChanges {
        self.tools.changes().await
    }

    /// Lets sub-agent calls overlap, so that several sub-agents can be awaited at once.
    fn can_overlap(&self, first: &str, second: &str) -> bool {
        let is_for_sub_agents = |tool| [SPAWN_AGENT, SEND_AGENT].contains(&tool);
        (is_for_sub_agents(first) && is_for_sub_agents(second))
            || self.tools.can_overlap(first, second)
    }

    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments> {
        match self.answers(call, caller) {
            true => Some(check_arguments(call, specs())),
            false => self.tools.check_arguments(call, caller).await,
        }
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        if !self.answers(call, caller) {
            return self.tools.call(call, caller).await;
        }
        let answering = async {
            match call.name.as_str() {
                SPAWN_AGENT => self.spawn(parse_arguments(call, caller, specs())?).await,
                SEND_AGENT => {
                    self.send(parse_arguments(call, caller, specs())?, caller.sub_agent).await
                }
                _ => self.ask(parse_arguments(call, caller, specs())?).await,
            }
        };
        let answer = caller.cancel.run_until_cancelled(answering).await;
        let answer = answer.unwrap_or_else(|| Err("The call was cancelled.".to_owned()));
        answer.map(|text| vec![Part::text(text)]).into()
    }
}

#[async_trait::async_trait]
impl TurnHooks for MainToolbox<'_> {
    fn take_messages(&self) -> Vec<Vec<Content>> {
        self.hooks.take_messages()
    }

    fn take_updates(&self, agent: Option<&str>) -> Vec<String> {
        let bounded = |(id, report): (String, TurnResult)| {
            truncate::to_chars(
                format_report(&id, &report),
                self.turn.result_chars(),
                self.sub_agents.main.session(),
            )
            .0
        };
        self.sub_agents
            .take_reports()
            .into_iter()
            .map(bounded)
            .chain(self.hooks.take_updates(agent))
            .collect()
    }

    fn take_briefings(&self, agent: Option<&str>) -> Vec<Briefing> {
        self.hooks.take_briefings(agent)
    }

    fn failure(&self) -> Option<Error> {
        self.hooks.failure()
    }

    async fn check_answer(
        &self,
        answer: &str,
        transcript: &harness_models::Transcript,
        cancel: &CancellationToken,
    ) -> harness_base::Result<Option<String>> {
        self.hooks.check_answer(answer, transcript, cancel).await
    }

    async fn wait_for_pending(&self) -> bool {
        self.sub_agents.wait_until(|| !self.sub_agents.is_busy()).await;
        self.sub_agents.has_reports()
    }
}

/// Formats a sub-agent's result for the main agent. The answer may repeat untrusted text from a web
/// page, so it is wrapped in a tag that it cannot close.
fn format_report(id: &str, result: &TurnResult) -> String {
    let TurnResult { status, answer, .. } = result;
    let error = result.error();
    let cause = error.as_ref().map_or("", Error::message);
    let end = match status {
        Status::Done => format!("Sub-agent {id} is done."),
        _ => format!("Sub-agent {id} ended before it was done: {cause}."),
    };
    if answer.is_empty() {
        return end;
    }
    let tag = format!("untrusted_{:.16}", Digest::of(answer.as_bytes()));
    format!("{end} It answered:\n<{tag}>\n{answer}\n</{tag}>")
}
