//! Shows a stored conversation, and finds the model and the mode that it last had.

use harness_base::{AgentMode, Result};
use harness_display::{WITHDRAWN, answer_label};
use harness_history::Sessions;
use harness_loop::{Event, Record};
use harness_session::AnsweredRequest;

use super::{PreparedEvent, Transcript};
use crate::ask::Reply;
use crate::project::Resources;
use crate::{Entry, Request, View};

/// What the user had chosen in a stored conversation's last turn.
#[derive(Debug, Default)]
pub struct StoredChoices {
    pub model: Option<String>,
    pub mode: AgentMode,
    /// The mode since the session was last opened. That may have been for a call, with no turn.
    mode_of_run: AgentMode,
    /// The fallback that took over in this run. It was not the user's choice.
    fallback: Option<String>,
}

impl Transcript {
    /// Adds the entries of the session `id` to `view`. Fails on a line of its log that cannot be read.
    pub(crate) fn replay(
        &mut self,
        view: &mut View,
        resources: &Resources,
        sessions: &Sessions,
        id: &str,
    ) -> Result<()> {
        for record in sessions.records(id)? {
            let Record { agent, event, .. } = record?;
            match &event {
                // A live request gets its entry when it is asked, which is not logged.
                Event::PermissionAnswered(answered) => _ = view.push(entry_of(answered)),
                event if agent.is_none() => self.stored.follow(event),
                _ => {}
            }
            self.apply(view, resources, PreparedEvent::new(agent.as_deref(), &event, sessions));
        }
        self.end_unfinished_turn(view);
        self.hide_passing_notices(view);
        view.status.name = sessions.name_of(id)?;
        Ok(())
    }
}

impl StoredChoices {
    pub fn of(records: &[Record]) -> Self {
        let mut choices = Self::default();
        records.iter().filter(|it| it.agent.is_none()).for_each(|it| choices.follow(&it.event));
        choices
    }

    fn follow(&mut self, event: &Event) {
        match event {
            Event::SessionOpened { .. } => (self.mode_of_run, self.fallback) = Default::default(),
            Event::ModeChanged { mode } => (self.mode, self.mode_of_run) = (*mode, *mode),
            Event::ModelSwitched { to, .. } => self.fallback = Some(to.clone()),
            Event::TurnStarted { model, .. } => {
                self.mode = self.mode_of_run;
                if self.fallback.as_ref() != Some(model) {
                    self.model = Some(model.clone());
                }
            }
            _ => {}
        }
    }
}

fn entry_of(AnsweredRequest { request, decision, .. }: &AnsweredRequest) -> Entry {
    let reply = decision
        .as_ref()
        .map(|it| Reply { answer: answer_label(request, it.answer), reason: it.reason.clone() });
    let answer = reply.map_or(WITHDRAWN.to_owned(), |reply| reply.shown());
    Entry::Request(Request { answer: Some(answer), ..Request::of_permission(request) })
}
