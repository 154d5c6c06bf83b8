//! One open conversation.

use std::io::Write;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ContentBlock, SessionUpdate, StopReason,
};
use harness::event::StopCause;
use harness::model::Model;
use harness::{
    Agent, CancellationToken, Catalog, Error, Event, PromptCommand, Result, Reversal, Sessions,
    Settings, Status, TurnResult,
};

use crate::permissions::EditorPermissions;
use crate::updates::Updates;
use crate::{Editor, lock, prompt};

/// The editor has its own ways to do what the chat's other commands do.
const COMMANDS: [(&str, &str); 4] = [
    ("compact", "Shorten the conversation now"),
    ("undo", "Take back the last turn's changes to files"),
    ("redo", "Reverse the last undo"),
    ("research", "Research a question, in parts at once"),
];

pub(crate) struct Session {
    pub(crate) id: String,
    settings: Settings,
    model: Box<dyn Model>,
    /// `None` once it is closed. A prompt waits here for the one before it.
    agent: tokio::sync::Mutex<Option<Agent>>,
    updates: Arc<Mutex<Updates>>,
    /// Of the prompts that run or wait.
    cancel: Mutex<CancellationToken>,
}

impl Session {
    /// A stored one is shown to the editor before this returns.
    pub(crate) async fn open(
        editor: Editor,
        settings: Settings,
        stored: Option<&str>,
    ) -> Result<Self> {
        let (model, catalog) = (settings.model()?, Arc::new(Catalog::load(&settings).await?));
        let updates = Arc::new(Mutex::new(Updates::new(
            editor.clone(),
            &settings,
            catalog.tools(),
            model.context_tokens(),
        )));
        let read = |id| Sessions::new(&settings).records(id)?.collect::<Result<Vec<_>>>();
        let past = stored.map(read).transpose()?.unwrap_or_default();
        let listener = Arc::clone(&updates);
        let agent = Agent::open(&settings, catalog, stored, move |event: &Event| {
            lock(&listener).show(event)
        })?;
        let id = stored.unwrap_or(agent.session()).to_owned();
        lock(&updates).show_past(&id, past);
        let agent = agent.with_permissions(EditorPermissions::new(
            editor,
            id.clone(),
            Arc::clone(&updates),
        ));
        Ok(Self {
            id,
            settings,
            model,
            agent: Some(agent).into(),
            updates,
            cancel: Mutex::default(),
        })
    }

    /// Only once the editor knows the session can it be told of it.
    pub(crate) fn greet(&self) {
        let own = PromptCommand::all(&self.settings).unwrap_or_default().into_iter();
        let own = own
            .filter(|it| COMMANDS.iter().all(|(name, _)| *name != it.name))
            .map(|it| AvailableCommand::new(it.name, it.description));
        let commands = COMMANDS
            .iter()
            .map(|(name, about)| AvailableCommand::new(*name, *about))
            .chain(own)
            .collect();
        let mut updates = lock(&self.updates);
        updates
            .send(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands)));
        updates.go_live();
    }

    pub(crate) fn next_cancel(&self) -> CancellationToken {
        lock(&self.cancel).clone()
    }

    pub(crate) fn cancel(&self) {
        std::mem::take(&mut *lock(&self.cancel)).cancel();
    }

    pub(crate) async fn close(&self) {
        self.cancel();
        let Some(agent) = self.agent.lock().await.take() else { return };
        for remark in tokio::task::spawn_blocking(|| agent.close()).await.unwrap_or_default() {
            lock(&self.updates).remark(&remark);
            // The editor may have gone, and then this is in its log.
            let _ = writeln!(std::io::stderr(), "{}", harness_chat::words::plain(&remark));
        }
    }

    pub(crate) async fn prompt(
        &self,
        blocks: Vec<ContentBlock>,
        cancel: &CancellationToken,
    ) -> Result<StopReason> {
        let mut agent = self.agent.lock().await;
        let Some(agent) = agent.as_mut().filter(|_| !cancel.is_cancelled()) else {
            return Ok(StopReason::Cancelled);
        };
        let (text, attached) = prompt::read(blocks)?;
        let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let task = |text| prompt::task(&self.settings, text, attached);
        let said = match (word, rest.trim()) {
            ("/undo", flag @ ("" | "--partly")) => {
                in_words("Undid", &agent.undo(!flag.is_empty())?)
            }
            ("/redo", flag @ ("" | "--partly")) => {
                in_words("Redid", &agent.redo(!flag.is_empty())?)
            }
            ("/undo" | "/redo", _) => {
                return Err(Error::usage(format_args!("{word} takes only --partly")));
            }
            ("/compact", _) => match agent.compact(&*self.model, cancel).await {
                _ if cancel.is_cancelled() => return Ok(StopReason::Cancelled),
                Ok(true) => "The conversation is shorter now.".to_owned(),
                Ok(false) => "The conversation is as short as it gets.".to_owned(),
                Err(error) => return Err(error),
            },
            ("/research", question) => {
                return self.end_of(agent.research(&*self.model, task(question)?, cancel).await);
            }
            _ => return self.end_of(agent.run(&*self.model, task(&text)?, cancel).await),
        };
        lock(&self.updates).say(&said);
        Ok(StopReason::EndTurn)
    }

    fn end_of(&self, TurnResult { status, limit, reason, .. }: TurnResult) -> Result<StopReason> {
        let reason = reason.unwrap_or_default();
        match status {
            Status::Done => Ok(StopReason::EndTurn),
            Status::Cancelled => Ok(StopReason::Cancelled),
            Status::Failed => Err(Error::failed(reason)),
            Status::Limit => {
                lock(&self.updates).say(&format!("\n\nStopped: {reason}"));
                let is_of_tokens =
                    matches!(limit, Some(StopCause::OutputTokens | StopCause::Context { .. }));
                Ok(if is_of_tokens { StopReason::MaxTokens } else { StopReason::MaxTurnRequests })
            }
        }
    }
}

/// In a fence, so that a file's name stays text.
fn in_words(done: &str, Reversal { turn, changed, left, .. }: &Reversal) -> String {
    let changed = changed.iter().map(|it| format!("{} {}", it.note, it.path));
    let lines: Vec<_> =
        changed.chain(left.iter().map(|it| format!("left {} ({})", it.path, it.note))).collect();
    format!("{done} turn {turn}.\n\n{}", harness::fenced(&lines.join("\n")))
}
