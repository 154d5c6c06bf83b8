//! Runs a turn from start to end: the main agent, its sub-agents and the time limit, concurrently.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use harness_base::Error;
use harness_config::Budget;
use harness_models::Model;
use harness_schema::OutputSchema;
use harness_session::{SessionError, Tools};
use harness_tool::Content;
use tokio_util::sync::CancellationToken;

use crate::sources::Sources;
use crate::sub_agents::{MainToolbox, SubAgents};
use crate::turn::{Stop, Turn};
use crate::worker::Worker;
use crate::{
    Conversation, Event, Instructions, Questions, Recorder, RestoredConversations, TurnHooks,
    TurnResult, research, review,
};

/// Runs the turns of one conversation.
pub struct AgentLoop {
    main: Worker,
    sub_agents: SubAgents,
    tools: Arc<dyn Tools>,
    hooks: Arc<dyn TurnHooks>,
    questions: Option<Arc<dyn Questions>>,
    budget: Budget,
}

enum Job {
    Task,
    Research,
    Review { diff: String },
}

impl AgentLoop {
    pub fn new(
        recorder: Recorder,
        restored: RestoredConversations,
        tools: Arc<dyn Tools>,
        hooks: Arc<dyn TurnHooks>,
        budget: Budget,
    ) -> Self {
        let sub_agents = SubAgents::new(&recorder, restored.sub_agents);
        Self {
            main: Worker::new(recorder, restored.main),
            sub_agents,
            tools,
            hooks,
            questions: None,
            budget,
        }
    }

    /// Sets who answers the model's `ask_user` calls.
    pub fn set_questions(&mut self, questions: Arc<dyn Questions>) {
        self.questions = Some(questions);
    }

    /// Sets the schema that the answers of the next turns must match.
    pub fn set_output_schema(&mut self, schema: Option<OutputSchema>) {
        self.main.conversation.set_output_schema(schema);
    }

    pub fn conversation(&self) -> &Conversation {
        &self.main.conversation
    }

    /// Logs something that happened between turns.
    pub fn record(&mut self, event: Event) -> Result<(), SessionError> {
        self.main.record(event)
    }

    /// Runs one turn. However it ends, its last event is its result, and the conversation can go
    /// on.
    pub async fn run(
        &mut self,
        model: &dyn Model,
        instructions: &Instructions,
        message: Vec<Content>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        self.boxed_turn(Job::Task, model, instructions, message, cancel).await
    }

    /// Like [`Self::run`], but splits a question and has sub-agents research the parts.
    pub async fn research(
        &mut self,
        model: &dyn Model,
        instructions: &Instructions,
        question: Vec<Content>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        self.boxed_turn(Job::Research, model, instructions, question, cancel).await
    }

    /// Like [`Self::run`], but has a sub-agent with the read-only tools review `diff`.
    pub async fn review(
        &mut self,
        model: &dyn Model,
        instructions: &Instructions,
        request: Vec<Content>,
        diff: String,
        cancel: &CancellationToken,
    ) -> TurnResult {
        self.boxed_turn(Job::Review { diff }, model, instructions, request, cancel).await
    }

    /// Compacts the conversation immediately. Returns whether it got shorter.
    pub async fn compact(
        &mut self,
        model: &dyn Model,
        cancel: &CancellationToken,
    ) -> Result<bool, Error> {
        self.main.close_open_calls()?;
        let turn = Turn::new(model, self.budget, cancel);
        self.main.compact_on_request(&turn).await.map_err(Error::from)
    }

    /// Boxes the future, so that each crate that awaits a turn does not compile its own copy of the
    /// loop.
    fn boxed_turn<'a>(
        &'a mut self,
        job: Job,
        model: &'a dyn Model,
        instructions: &'a Instructions,
        message: Vec<Content>,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, TurnResult> {
        Box::pin(self.take_turn(job, model, instructions, message, cancel))
    }

    async fn take_turn(
        &mut self,
        job: Job,
        model: &dyn Model,
        instructions: &Instructions,
        message: Vec<Content>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        let Self { main, sub_agents, tools, hooks, questions, budget } = self;
        let turn = Turn::new(model, *budget, cancel);
        let sources = Sources::new(&**tools);
        let tools: &dyn Tools = match job {
            Job::Task | Job::Review { .. } => &**tools,
            Job::Research => &sources,
        };
        let (main_toolbox, sub_agents) = MainToolbox::open(
            sub_agents,
            &turn,
            tools,
            &**hooks,
            instructions,
            questions.as_deref(),
        );
        let main_agent = async {
            // Move the toolbox in, since the sub-agents' future ends only once it is dropped.
            let main_toolbox = main_toolbox;
            let _stop_sub_agents = turn.stop.clone().drop_guard();
            main.begin(&turn, instructions, &main_toolbox, message.clone())?;
            match job {
                Job::Task => {
                    main.take_steps(&turn, instructions, &main_toolbox, &main_toolbox).await
                }
                Job::Research => {
                    research::answer(main, &turn, &main_toolbox, &sources, &message).await
                }
                Job::Review { diff } => {
                    review::answer(main, &turn, &main_toolbox, &message, diff).await
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            never = cancel_after(budget.max_time, &turn.stop) => match never {},
            (outcome, ()) = futures_util::future::join(main_agent, sub_agents) => outcome,
        };
        hooks.end_turn().await;
        let stored = main.recorder.session().check_storage();
        let outcome = outcome.and_then(|()| Ok(stored?));

        let spent = turn.spent();
        (main.work.steps, main.work.usage) = (spent.steps, spent.usage);
        main.finish(match (outcome, budget.max_time) {
            (Err(Stop::Cancelled), Some(limit)) if !cancel.is_cancelled() => Err(Stop::Time(limit)),
            (outcome, _) => outcome,
        })
    }
}

/// Cancels `stop` at the time limit. It never completes, so that the turn can wind down by itself.
async fn cancel_after(limit: Option<Duration>, stop: &CancellationToken) -> Infallible {
    if let Some(limit) = limit {
        tokio::time::sleep(limit).await;
        stop.cancel();
    }
    std::future::pending().await
}

impl std::fmt::Debug for AgentLoop {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("AgentLoop")
            .field("main", &self.main.recorder)
            .finish_non_exhaustive()
    }
}
