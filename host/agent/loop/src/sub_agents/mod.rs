//! Sub-agents run concurrently with the main agent, within its turn and on its budget, with some or
//! all of its tools. They cannot start other sub-agents or ask the user.

mod main_toolbox;
mod toolbox;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use harness_base::{Error, lock};
use harness_session::{SessionError, Tools};
use harness_tool::{Content, ToolSpec};
use jiff::Timestamp;
use tokio::sync::watch;

pub(crate) use self::main_toolbox::MainToolbox;
pub use self::main_toolbox::{Question, Questions};
use self::toolbox::SubAgentToolbox;
use crate::agent_tools::is_agent_tool;
use crate::template::fill;
use crate::turn::{Stop, Turn};
use crate::worker::Worker;
use crate::{Conversation, Event, Instructions, Recorder, Status, TurnHooks, TurnResult};

const SUB_AGENT: &str = include_str!("../../prompts/sub-agent.md");
const KILLED: &str = "the harness was stopped, but a message has it go on";

/// All the sub-agents of a conversation.
#[derive(Debug)]
pub(crate) struct SubAgents {
    main: Recorder,
    all: Mutex<BTreeMap<String, SubAgent>>,
    /// Signalled whenever a sub-agent finishes.
    ended: watch::Sender<()>,
}

#[derive(Debug)]
struct SubAgent {
    /// This is `None` while the sub-agent runs, because [`SubAgents::work`] holds it.
    worker: Option<Worker>,
    mailbox: Mailbox,
    /// Whether the sub-agent is running or queued to run.
    is_busy: bool,
}

/// A sub-agent's state apart from its conversation.
#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    tools: Vec<String>,
    /// Messages that the sub-agent has yet to read.
    inbox: VecDeque<Vec<Content>>,
    /// The results of its turns that the main agent has not yet seen.
    reports: Vec<TurnResult>,
    last_report: Option<TurnResult>,
}

/// The sub-agents rebuilt from a log, by id.
#[derive(Debug, Default)]
pub(crate) struct RestoredSubAgents(BTreeMap<String, (Mailbox, Conversation)>);

impl RestoredSubAgents {
    /// Applies an event of the main agent.
    pub(crate) fn apply_main_event(&mut self, event: &Event) {
        match event {
            Event::AgentSpawned { id, task, tools } => {
                let mailbox = Mailbox {
                    tools: tools.clone(),
                    inbox: [task.clone()].into(),
                    ..Mailbox::default()
                };
                self.0.insert(id.clone(), (mailbox, Conversation::default()));
            }
            // The main agent receives every report before each step, and before it is done.
            Event::StepStarted { .. }
            | Event::TurnResult(TurnResult { status: Status::Done, .. }) => {
                self.0.values_mut().for_each(|(mailbox, _)| mailbox.reports.clear());
            }
            _ => {}
        }
    }

    pub(crate) fn apply(&mut self, id: String, event: Event, time: Timestamp) {
        let (mailbox, conversation) = self.0.entry(id).or_default();
        match &event {
            Event::TurnStarted { .. } => mailbox.inbox.clear(),
            Event::TurnResult(result) => mailbox.report(result.clone()),
            _ => {}
        }
        conversation.apply(event, time);
    }
}

impl Mailbox {
    fn report(&mut self, result: TurnResult) {
        self.last_report = Some(result.clone());
        self.reports.push(result);
    }
}

impl SubAgents {
    /// Restores the sub-agents. One that was running or queued when the process was killed ends its
    /// turn with a failure.
    pub(crate) fn new(main: &Recorder, RestoredSubAgents(restored): RestoredSubAgents) -> Self {
        let sub_agent = |(id, (mut mailbox, conversation)): (String, (Mailbox, Conversation))| {
            let mut worker = Worker::new(main.for_agent(Some(&id)), conversation);
            if worker.conversation.is_in_turn() || mailbox.last_report.is_none() {
                mailbox.report(worker.finish(Err(Stop::Failed(Error::failed(KILLED)))));
            }
            (id, SubAgent { worker: Some(worker), mailbox, is_busy: false })
        };
        let all = Mutex::new(restored.into_iter().map(sub_agent).collect());
        Self { main: main.clone(), all, ended: watch::Sender::default() }
    }

    /// Creates an idle sub-agent, and returns its id.
    fn create(&self, task: Vec<Content>, tools: Vec<String>) -> Result<String, SessionError> {
        let mut all = lock(&self.all);
        let id = format!("a{}", all.len() + 1);
        self.main.emit(&Event::AgentSpawned { id: id.clone(), task, tools: tools.clone() })?;
        let worker = Some(Worker::new(self.main.for_agent(Some(&id)), Conversation::default()));
        all.insert(
            id.clone(),
            SubAgent { worker, mailbox: Mailbox { tools, ..Mailbox::default() }, is_busy: false },
        );
        Ok(id)
    }

    /// Calls `visit` on a sub-agent. If the id is unknown, fails with a message for the model.
    fn with_sub_agent<T>(
        &self,
        id: &str,
        visit: impl FnOnce(&mut SubAgent) -> T,
    ) -> Result<T, String> {
        let mut all = lock(&self.all);
        match (all.len(), all.get_mut(id)) {
            (_, Some(sub_agent)) => Ok(visit(sub_agent)),
            (0, None) => Err(format!("There is no sub-agent {id:?}. Start one with spawn_agent.")),
            (count, None) => Err(format!("There is no sub-agent {id:?}, only a1 to a{count}.")),
        }
    }

    fn is_busy(&self) -> bool {
        lock(&self.all).values().any(|sub_agent| sub_agent.is_busy)
    }

    fn has_reports(&self) -> bool {
        lock(&self.all).values().any(|sub_agent| !sub_agent.mailbox.reports.is_empty())
    }

    fn take_reports(&self) -> Vec<(String, TurnResult)> {
        let mut all = lock(&self.all);
        let of = |(id, sub_agent): (&String, &mut SubAgent)| {
            sub_agent
                .mailbox
                .reports
                .drain(..)
                .map(|report| (id.clone(), report))
                .collect::<Vec<_>>()
        };
        all.iter_mut().flat_map(of).collect()
    }

    async fn wait_until(&self, is_due: impl Fn() -> bool) {
        // This cannot fail, because `self` owns the sender.
        let _ = self.ended.subscribe().wait_for(|()| is_due()).await;
    }

    /// Runs turns of one sub-agent until its inbox is empty.
    async fn work(
        &self,
        id: &str,
        turn: &Turn<'_>,
        tools: &dyn Tools,
        hooks: &dyn TurnHooks,
        main_instructions: &Instructions,
    ) {
        let taken = self.with_sub_agent(id, |sub_agent| {
            (sub_agent.worker.take(), sub_agent.mailbox.tools.clone())
        });
        let Ok((Some(mut worker), names)) = taken else { return };
        // After a resume, the main agent may have lost tools that it gave to the sub-agent. Tools
        // that were picked for its task are likely to be used, so they are all loaded.
        let is_withheld =
            |tool: &ToolSpec| !is_agent_tool(&tool.name) && !names.contains(&tool.name);
        let were_picked = main_instructions.tools().any(is_withheld);
        let instructions =
            main_instructions.for_sub_agent(&fill(SUB_AGENT, &[]), &names, were_picked);
        let toolbox = SubAgentToolbox { tools, hooks, given: &instructions, sub_agents: self, id };
        while let Ok(Some(message)) = self.with_sub_agent(id, |it| it.mailbox.inbox.pop_front()) {
            let outcome = match worker.begin(turn, &instructions, &toolbox, message) {
                Ok(()) => worker.take_steps(turn, &instructions, &toolbox, &toolbox).await,
                Err(error) => Err(Stop::from(error)),
            };
            let report = worker.finish(outcome);
            let _ = self.with_sub_agent(id, |sub_agent| sub_agent.mailbox.report(report));
        }
        hooks.sub_agent_ended(id);
        let _ = self.with_sub_agent(id, |it| (it.worker, it.is_busy) = (Some(worker), false));
        self.ended.send_replace(());
    }
}
