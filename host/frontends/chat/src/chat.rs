//! [`Chat`], the handle through which a front end reads and controls the conversation.

use std::sync::Arc;

use harness_base::{AgentMode, Error, Result};
use harness_config::Settings;
use harness_history::Typed;
use harness_jail_plan::Host;
use harness_providers::ProviderChoice;
use serde::Serialize;
use tokio::sync::watch;

use crate::ask::Reply;
use crate::commands::{self, Action, Command, Timing};
use crate::completion::Completer;
use crate::project::Project;
use crate::rewind_request::RewindRequest;
use crate::shared::Shared;
use crate::worker::{self, CloseWarnings};
use crate::{ChatOptions, Completions, Entry, Image, Message, View, message};

const SESSIONS_IN_HISTORY: usize = 10;

/// A handle to a running chat. Clones refer to the same chat.
#[derive(Clone)]
pub struct Chat {
    shared: Arc<Shared>,
    completer: Arc<Completer>,
    close_warnings: CloseWarnings,
}

/// What [`Chat::send`] did with a message.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub enum Sent {
    /// It is in the queue.
    Accepted,
    /// It has had its effect already.
    Done,
    /// The command needs an argument. The front end puts this text in the input, where completion
    /// offers the possible values.
    NeedsArgument(String),
    /// The front end puts this text on the clipboard.
    Copy(String),
    /// The front end attaches this picture to the next message.
    Attach(Image),
}

impl Chat {
    /// Starts the chat and returns at once, while the session loads in the background. Fails if no
    /// model is configured or the folder cannot be opened.
    pub fn start(start: ChatOptions) -> Result<Self> {
        let shared =
            Arc::new(Shared::new(Project::new(start.settings.clone(), start.own_model.clone())?));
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

    /// Steers the running turn with a message, queues it, or answers the open question with it. On
    /// failure nothing has been done, and the front end should keep the text.
    pub fn send(&self, mut message: Message) -> Result<Sent> {
        message.check_size()?;
        message.is_custom = !message.is_from_control
            && message.command().is_some_and(|(it, _)| it.is_replaced(&self.settings()));
        if self.answer_with(&message)? {
            return Ok(Sent::Done);
        }
        let Some((command, argument)) = message.command() else {
            self.check_message(&message)?;
            return Ok(self.enqueue(message));
        };
        if argument.is_empty() && command.needs_argument() {
            self.completer.require_choices(command)?;
            return Ok(Sent::NeedsArgument(format!("/{} ", command.name)));
        }
        self.check_command(&message, command, argument)?;
        match command.action {
            Action::Image => return self.typed_picture(argument).map(Sent::Attach),
            Action::Copy => {
                let reply = self.view(|view| view.last_reply().map(str::to_owned));
                return reply.map(Sent::Copy).ok_or_else(|| Error::usage("there is no reply yet"));
            }
            Action::Mode => AgentMode::named(argument).into_iter().for_each(|it| self.set_mode(it)),
            Action::Plan if argument.is_empty() => self.set_mode(AgentMode::Plan),
            Action::Plan => {
                let task = Message { text: message::escaped(argument), ..message.clone() };
                self.check_message(&task)?;
                self.set_mode(AgentMode::Plan);
                return Ok(self.enqueue(task));
            }
            Action::Rename => self.shared.rename(argument)?,
            _ => return Ok(self.enqueue(message)),
        }
        Ok(Sent::Done)
    }

    /// Returns whether the message answered the open question.
    fn answer_with(&self, message: &Message) -> Result<bool> {
        let (ask, is_idle) = self.view(|view| (view.ask.clone(), view.work.is_none()));
        let is_text = message.command().is_none() && message.pictures.is_empty() && !message.waits;
        let Some(ask) = ask.filter(|it| is_text && Some(it.id) == message.ask) else {
            return Ok(false);
        };
        let reply = ask.parse(message.text.trim(), is_idle)?;
        let is_meant = |it: &Reply| it.reason.is_none() || message.is_turn();
        Ok(reply.filter(is_meant).and_then(|reply| self.answer(ask.id, reply)).is_some())
    }

    fn check_message(&self, message: &Message) -> Result<()> {
        self.shared.project().was_replaced()?;
        match commands::shell_command(&message.text) {
            Some("") => Err(Error::usage("there is no command after the !")
                .with_hint("Type one, such as: !git status")),
            Some(_) if !message.pictures.is_empty() => Err(takes_no_pictures()),
            Some(_) => Ok(()),
            None if message.text.trim().is_empty() => Err(Error::usage("the message has no text")
                .with_hint("Say what to do with the picture.")),
            None => self.completer.require_known(&message.text),
        }
    }

    fn check_command(&self, message: &Message, command: &Command, argument: &str) -> Result<()> {
        // The first three cancel the running turn, so a typo in the argument must be caught before.
        match command.action {
            Action::Folder => _ = self.find_folder(argument)?,
            Action::Resume => _ = self.shared.sessions().find(Some(argument))?,
            Action::Rewind => {
                _ = RewindRequest::parse(argument, self.shared.lock().transcript.turns)?
            }
            _ => command.check(argument)?,
        }
        let takes_pictures = match command.action {
            Action::Plan => !argument.is_empty(),
            action => matches!(action, Action::Image | Action::Research | Action::Skill),
        };
        if takes_pictures || message.pictures.is_empty() {
            Ok(())
        } else {
            Err(takes_no_pictures())
        }
    }

    fn enqueue(&self, message: Message) -> Sent {
        self.shared.change(|state| {
            if message.timing() == Timing::Interrupts {
                state.interrupt();
            }
            match message.command().map(|(it, _)| it.action) {
                Some(Action::Exit) => state.view.is_closed = true,
                Some(Action::Cancel) if state.view.work.is_some() => {}
                Some(Action::Cancel) => _ = state.view.push(Entry::info("Nothing is running.")),
                _ => {
                    if message.timing() != Timing::AtOnce {
                        state.withdraw_offer();
                    }
                    state.view.enqueue(message);
                }
            }
        });
        self.shared.wake.notify_one();
        Sent::Accepted
    }

    /// Cancels the running work, and moves queued messages to [`View::unsent`].
    pub fn cancel(&self) {
        self.shared.change(|state| state.interrupt());
    }

    /// Takes the last message out of the queue, so that the user can change it.
    pub fn take_back_queued(&self) -> Option<Message> {
        self.shared.change(|state| state.view.queue.pop_back())
    }

    /// Sets the mode, also for a turn that is running.
    pub fn set_mode(&self, mode: AgentMode) {
        self.shared.change(|state| state.set_mode(mode));
    }

    /// Switches to the next mode, as Shift+Tab does.
    pub fn cycle_mode(&self) {
        self.shared.change(|state| {
            let next = AgentMode::ALL.iter().find(|mode| **mode > state.view.status.mode);
            state.set_mode(next.copied().unwrap_or_default());
        });
    }

    /// Answers the question with id `ask` by the index of a choice. Fails if that question is no
    /// longer open.
    pub fn choose(&self, ask: u64, choice: usize) -> Result<()> {
        let answer = self.view(|view| view.ask.as_ref()?.choices.get(choice).cloned());
        answer
            .and_then(|answer| self.answer(ask, Reply { answer, reason: None }))
            .ok_or_else(|| Error::usage("that question is no longer open"))
    }

    fn answer(&self, ask: u64, reply: Reply) -> Option<()> {
        self.shared.change(|state| state.answer(ask, reply))?;
        // The answer to an offer may have queued a message.
        self.shared.wake.notify_one();
        Some(())
    }

    /// Adds a draft to [`View::unsent`], for a front end that is closing.
    pub fn keep_unsent(&self, draft: Message) {
        self.shared.change(|state| state.view.unsent.push(draft));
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

    /// Prepares one of the user's programs to run outside the jail. Returns `None` if it is not
    /// installed in a folder that is out of the commands' reach.
    pub fn users_program(&self, name: &str) -> Option<std::process::Command> {
        let settings = self.settings();
        Host::new(&settings.jail_spec(&settings.open_folders().ok()?.into())).command(name)
    }

    /// Switches to a model that has just been set up and saved, from the next message on.
    pub fn use_saved_choice(&self, choice: &ProviderChoice) -> Result<()> {
        let project = self.shared.project().with_saved_choice(choice)?;
        self.shared.change(|state| state.set_project(project));
        Ok(())
    }

    /// Reads what the user sent from the logs of this folder's latest sessions, oldest first.
    pub fn history(&self) -> Vec<String> {
        let sessions = self.shared.sessions();
        let latest = sessions.list().into_iter().flatten().take_while(|it| it.is_here);
        let latest: Vec<_> = latest.take(SESSIONS_IN_HISTORY).collect();
        let typed = latest.iter().rev().flat_map(|it| sessions.typed(&it.id).unwrap_or_default());
        let to_resend = |typed| match typed {
            Typed::Message(text) => message::escaped(&text),
            Typed::Command(command) => format!("!{command}"),
        };
        typed.map(to_resend).collect()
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

fn takes_no_pictures() -> Error {
    Error::usage("this command takes no pictures")
        .with_hint("Remove them, or send them with a message.")
}

impl std::fmt::Debug for Chat {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Chat").finish_non_exhaustive()
    }
}
