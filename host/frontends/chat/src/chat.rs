//! [`Chat`], the handle through which a front end reads and controls the conversation.

use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_display as display;
use harness_prompt::Task;
use harness_providers::ProviderChoice;
use tokio::sync::watch;

use crate::commands::{self, Action, Timing};
use crate::completion::Completer;
use crate::project::Project;
use crate::shared::Shared;
use crate::worker::{self, CloseWarnings};
use crate::{Ask, ChatOptions, Completions, Entry, Image, Message, View};

const SESSIONS_IN_HISTORY: usize = 10;

/// A handle to a running chat. Clones refer to the same chat.
#[derive(Clone)]
pub struct Chat {
    shared: Arc<Shared>,
    completer: Arc<Completer>,
    close_warnings: CloseWarnings,
}

/// What [`Chat::send`] did with a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sent {
    Accepted,
    /// The command needs an argument. The front end puts this text in the input, where completion
    /// offers the possible values.
    NeedsArgument(String),
}

impl Chat {
    /// Starts the chat and returns at once, while the session loads in the background. Fails if no
    /// model is configured or the folder cannot be opened.
    pub fn start(start: ChatOptions) -> Result<Self> {
        let shared = Arc::new(Shared::new(Project::new(start.settings.clone())?));
        let close_warnings = worker::spawn(Arc::clone(&shared), start)?;
        Ok(Self {
            completer: Arc::new(Completer::new(Arc::clone(&shared))),
            shared,
            close_warnings,
        })
    }

    /// Calls `read` with the view locked. The lock blocks the agent, so `read` should only copy
    /// what it needs.
    pub fn view<T>(&self, read: impl FnOnce(&View) -> T) -> T {
        read(&self.shared.lock().view)
    }

    /// Returns a receiver that is notified whenever the view changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.changed.subscribe()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.shared.project().settings
    }

    /// Queues a message or command, or answers the open question with it. On failure nothing has
    /// been done, and the front end should keep the text.
    pub fn send(&self, message: Message) -> Result<Sent> {
        message.check_size()?;
        let command = commands::find(&message.text);
        let is_text = command.is_none() && message.pictures.is_empty();
        let (ask, is_idle) = self.view(|view| (view.ask.clone(), view.work.is_none()));
        if let Some(ask) = ask.filter(|it| is_text && Some(it.id) == message.ask)
            && let Some(answer) = ask.parse_answer(message.text.trim(), is_idle)?
            && self.answer(ask.id, |_| Some(answer)).is_some()
        {
            return Ok(Sent::Accepted);
        }
        match command {
            Some((command, "")) if command.needs_argument() => {
                self.completer.require_choices(command)?;
                return Ok(Sent::NeedsArgument(format!("/{} ", command.name)));
            }
            // These commands cancel the running turn, so catch a typo in the argument first.
            Some((command, path)) if command.action == Action::Folder => {
                _ = self.find_folder(path)?
            }
            Some((command, id)) if command.action == Action::Resume => {
                _ = self.shared.sessions().find(Some(id))?
            }
            Some((command, argument)) => command.check(argument)?,
            None if message.text.trim().is_empty() => {
                return Err(Error::usage("the message has no text")
                    .with_hint("Say what to do with the picture."));
            }
            None => {
                self.shared.project().was_replaced()?;
                self.completer.require_known(&message.text)?;
            }
        }
        let command = command.map(|(command, _)| command);
        if !message.is_turn() && !message.pictures.is_empty() {
            return Err(Error::usage("this command takes no pictures")
                .with_hint("Remove them, or send them with a message."));
        }
        self.shared.change(|state| {
            if command.is_some_and(|it| it.timing == Timing::Interrupts) {
                state.interrupt();
            }
            match command.map(|it| it.action) {
                Some(Action::Exit) => state.view.is_closed = true,
                Some(Action::Cancel) if state.view.work.is_some() => {}
                Some(Action::Cancel) => _ = state.view.push(Entry::info("Nothing is running.")),
                _ => state.view.queue.push_back(message),
            }
        });
        self.shared.wake.notify_one();
        Ok(Sent::Accepted)
    }

    /// Cancels the running work, and moves queued messages to [`View::unsent`].
    pub fn cancel(&self) {
        self.shared.change(|state| state.interrupt());
    }

    /// Answers the question with id `ask` by the index of a choice. Fails if that question is no
    /// longer open.
    pub fn choose(&self, ask: u64, choice: usize) -> Result<()> {
        self.answer(ask, |ask| ask.choices.get(choice).cloned())
            .ok_or_else(|| Error::usage("that question is no longer open"))
    }

    fn answer(&self, id: u64, answer: impl FnOnce(&Ask) -> Option<String>) -> Option<()> {
        self.shared.change(|state| {
            let answer = answer(state.view.ask.as_ref().filter(|ask| ask.id == id)?)?;
            if let Some(Entry::Request(request)) =
                state.view.ask.take().and_then(|it| state.view.edit(it.item))
            {
                request.answer = Some(answer.clone());
            }
            state.answer.take()?.send(answer).ok()
        })
    }

    /// Removes and returns the unsent messages of `sender`, or all of them if it is `None`. The
    /// front end puts them back in the input, so that nothing typed is lost.
    pub fn take_unsent(&self, sender: Option<&str>) -> Vec<Message> {
        let is_wanted = |message: &mut Message| sender.is_none_or(|it| it == message.sender);
        self.shared.change(|state| state.view.unsent.extract_if(.., is_wanted).collect())
    }

    /// Returns completions for the text before the cursor. This may block on disk reads.
    pub fn complete(&self, typed: &str) -> Completions {
        self.completer.complete(typed)
    }

    /// Resolves `typed` to a canonical path, as `/folder` does. Fails if the folder cannot be
    /// opened.
    pub fn find_folder(&self, typed: &str) -> Result<std::path::PathBuf> {
        self.shared.project().find_folder(typed)
    }

    /// Switches to a model that has just been set up and saved, from the next message on.
    pub fn use_saved_choice(&self, choice: &ProviderChoice) -> Result<()> {
        let project = self.shared.project().with_saved_choice(choice)?;
        self.shared.change(|state| state.set_project(project));
        Ok(())
    }

    /// Converts an image file to the form that the model receives. Fails if it is not an image.
    pub fn picture(&self, name: &str, bytes: &[u8]) -> Result<Image> {
        let task =
            Task::from("").with_picture(&self.settings(), &display::excerpt(name, 100), bytes)?;
        Image::all_in(task.content()).pop().ok_or_else(|| Error::failed("the picture was lost"))
    }

    /// Reads the user's messages from the logs of this folder's latest sessions, oldest first.
    pub fn history(&self) -> Vec<String> {
        let sessions = self.shared.sessions();
        let latest = sessions.list().into_iter().flatten().take_while(|it| it.is_here);
        let latest: Vec<_> = latest.take(SESSIONS_IN_HISTORY).collect();
        latest.iter().rev().flat_map(|it| sessions.messages(&it.id).unwrap_or_default()).collect()
    }

    /// Cancels the running work, ends the session's processes, and returns any warnings about that
    /// for the user.
    pub async fn close(mut self) -> Result<Vec<String>> {
        self.shared.change(|state| {
            state.interrupt();
            state.view.is_closed = true;
        });
        self.shared.wake.notify_one();
        let warnings = self.close_warnings.wait_for(Option::is_some).await;
        let crash = || {
            Error::failed("the agent has crashed").with_hint(
                "The conversation is stored up to that point, so --continue goes on with it.",
            )
        };
        warnings.ok().and_then(|warnings| warnings.clone()).ok_or_else(crash)
    }
}

impl std::fmt::Debug for Chat {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Chat").finish_non_exhaustive()
    }
}
