//! Sub-agents. They run beside the main agent and within its turn, on its budget, with some or all
//! of its tools. They cannot start others, or ask the user.

mod desk;
mod narrowed;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use harness_models::Content;
use jiff::Timestamp;
use tokio::sync::watch;

pub(crate) use self::desk::Desk;
pub use self::desk::{ASK_USER, Question, Questions, own_tools};
use self::narrowed::Narrowed;
use crate::turn::{Stop, Turn};
use crate::worker::Worker;
use crate::{
    Conversation, Event, Instructions, Recorder, SessionError, Status, Toolbox, TurnResult, fill,
    lock,
};

const SUB_AGENT: &str = include_str!("../../prompts/sub-agent.md");
const KILLED: &str = "the harness was stopped, but a message has it go on";

#[derive(Debug)]
pub(crate) struct Crew {
    main: Recorder,
    members: Mutex<BTreeMap<String, Member>>,
    /// Sent to whenever one ends.
    ended: watch::Sender<()>,
}

#[derive(Debug)]
struct Member {
    /// `None` while it works.
    worker: Option<Worker>,
    mail: Mail,
    /// Whether it works, or waits for its turn to.
    is_busy: bool,
}

/// All of a sub-agent but its conversation.
#[derive(Debug, Default)]
pub(crate) struct Mail {
    tools: Vec<String>,
    /// Messages that it has yet to read.
    inbox: VecDeque<Vec<Content>>,
    /// How its turns ended, until the main agent is told.
    reports: Vec<TurnResult>,
    last_report: Option<TurnResult>,
}

/// The sub-agents as a log tells of them, by id.
#[derive(Debug, Default)]
pub(crate) struct Roster(BTreeMap<String, (Mail, Conversation)>);

impl Roster {
    /// For each event of the main agent.
    pub(crate) fn overhear(&mut self, event: &Event) {
        match event {
            Event::AgentSpawned { id, task, tools } => {
                let mail =
                    Mail { tools: tools.clone(), inbox: [task.clone()].into(), ..Mail::default() };
                self.0.insert(id.clone(), (mail, Conversation::default()));
            }
            // Before each step, and before it is done, the main agent has had every report.
            Event::StepStarted { .. }
            | Event::TurnResult(TurnResult { status: Status::Done, .. }) => {
                self.0.values_mut().for_each(|(mail, _)| mail.reports.clear());
            }
            _ => {}
        }
    }

    pub(crate) fn apply(&mut self, id: String, event: Event, time: Timestamp) {
        let (mail, conversation) = self.0.entry(id).or_default();
        match &event {
            Event::TurnStarted { .. } => mail.inbox.clear(),
            Event::TurnResult(result) => mail.report(result.clone()),
            _ => {}
        }
        conversation.apply(event, time);
    }
}

impl Mail {
    fn report(&mut self, result: TurnResult) {
        self.last_report = Some(result.clone());
        self.reports.push(result);
    }
}

impl Crew {
    /// One that a kill stopped, at work or before it, now ends its turn.
    pub(crate) fn new(main: &Recorder, Roster(past): Roster) -> Self {
        let member = |(id, (mut mail, conversation)): (String, (Mail, Conversation))| {
            let mut worker = Worker::new(main.of_sub_agent(&id), conversation);
            if worker.conversation.is_in_turn() || mail.last_report.is_none() {
                mail.report(worker.finish(Err(Stop::Failed(KILLED.to_owned()))));
            }
            (id, Member { worker: Some(worker), mail, is_busy: false })
        };
        let members = Mutex::new(past.into_iter().map(member).collect());
        Self { main: main.clone(), members, ended: watch::Sender::default() }
    }

    /// Returns its id.
    fn hire(&self, task: Vec<Content>, tools: Vec<String>) -> Result<String, SessionError> {
        let mut members = lock(&self.members);
        let id = format!("a{}", members.len() + 1);
        self.main.emit(&Event::AgentSpawned { id: id.clone(), task, tools: tools.clone() })?;
        let worker = Some(Worker::new(self.main.of_sub_agent(&id), Conversation::default()));
        members.insert(
            id.clone(),
            Member { worker, mail: Mail { tools, ..Mail::default() }, is_busy: false },
        );
        Ok(id)
    }

    /// Fails with a message for the model.
    fn with_member<T>(&self, id: &str, visit: impl FnOnce(&mut Member) -> T) -> Result<T, String> {
        let mut members = lock(&self.members);
        match (members.len(), members.get_mut(id)) {
            (_, Some(member)) => Ok(visit(member)),
            (0, None) => Err(format!("There is no sub-agent {id:?}. Start one with spawn_agent.")),
            (count, None) => Err(format!("There is no sub-agent {id:?}, only a1 to a{count}.")),
        }
    }

    fn is_busy(&self) -> bool {
        lock(&self.members).values().any(|member| member.is_busy)
    }

    fn has_reports(&self) -> bool {
        lock(&self.members).values().any(|member| !member.mail.reports.is_empty())
    }

    fn take_reports(&self) -> Vec<(String, TurnResult)> {
        let mut members = lock(&self.members);
        let of = |(id, member): (&String, &mut Member)| {
            member.mail.reports.drain(..).map(|report| (id.clone(), report)).collect::<Vec<_>>()
        };
        members.iter_mut().flat_map(of).collect()
    }

    async fn wait_until(&self, is_due: impl Fn() -> bool) {
        // The sender is ours, and so cannot be gone.
        let _ = self.ended.subscribe().wait_for(|()| is_due()).await;
    }

    /// Has one sub-agent take turns until it has read all its messages.
    async fn work(&self, id: &str, turn: &Turn<'_>, toolbox: &dyn Toolbox, leads: &Instructions) {
        let taken =
            self.with_member(id, |member| (member.worker.take(), member.mail.tools.clone()));
        let Ok((Some(mut worker), names)) = taken else { return };
        // After a resume the main agent may have fewer tools than it once gave.
        let tools = leads.tools.iter().filter(|tool| names.contains(&tool.name)).cloned().collect();
        let system_prompt = format!("{}\n\n{}", leads.system_prompt, fill(SUB_AGENT, &[]));
        let instructions = Instructions { system_prompt, tools };
        let narrowed = Narrowed { toolbox, tools: &instructions.tools, crew: self, id };
        while let Ok(Some(message)) = self.with_member(id, |it| it.mail.inbox.pop_front()) {
            let outcome = match worker.begin(turn, &instructions, message) {
                Ok(()) => worker.take_steps(turn, &narrowed).await,
                Err(error) => Err(Stop::from(error)),
            };
            let report = worker.finish(outcome);
            let _ = self.with_member(id, |member| member.mail.report(report));
        }
        toolbox.hand_over(&worker.recorder);
        let _ = self.with_member(id, |it| (it.worker, it.is_busy) = (Some(worker), false));
        self.ended.send_replace(());
    }
}
