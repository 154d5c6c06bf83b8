//! What the terminal has beside the chat: the input, its menu, and the place in the conversation.

use std::time::Instant;

use harness_chat::{Ask, Chat, Completions, Message, Picture, Sent, Status, words};
use tokio::sync::mpsc;

use crate::history::History;
use crate::input::Input;
use crate::menu::Menu;
use crate::window::Window;

pub(crate) struct App {
    pub(crate) chat: Chat,
    pub(crate) seen: Seen,
    pub(crate) input: Input,
    /// Those of a message that came back unsent.
    pub(crate) pictures: Vec<Picture>,
    pub(crate) history: History,
    pub(crate) window: Window,
    /// The choices of the open ask.
    pub(crate) choices: Menu,
    pub(crate) completing: Completing,
    /// Shown until the next key.
    pub(crate) remark: Option<Remark>,
    /// The ask that was on the screen when the input was begun. An older text is no answer to it.
    draft_ask: Option<u64>,
    findings: mpsc::UnboundedSender<Finding>,
}

/// The view as it was at the last frame, less its items.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) status: Status,
    pub(crate) work: Option<(Instant, String)>,
    pub(crate) queue: Vec<String>,
    pub(crate) ask: Option<Ask>,
    pub(crate) is_closed: bool,
    completions_revision: u64,
    has_unsent: bool,
}

#[derive(Default)]
pub(crate) struct Completing {
    pub(crate) menu: Menu,
    completions: Completions,
    /// The text that they are for.
    typed: String,
    /// Whether others are being looked for. One search runs at a time.
    is_searching: bool,
    is_outdated: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Remark {
    Error(String),
    /// Ctrl+C was pressed with nothing to cancel or clear.
    AboutToLeave,
}

/// What took the disk, and so was done off this thread.
pub(crate) enum Finding {
    History(Vec<String>),
    Completions(String, Completions),
}

impl App {
    pub(crate) fn new(chat: Chat, typed: &str) -> (Self, mpsc::UnboundedReceiver<Finding>) {
        let (findings, receiver) = mpsc::unbounded_channel();
        let mut app = Self {
            seen: Seen::default(),
            input: Input::new(),
            pictures: Vec::new(),
            history: History::default(),
            window: Window::default(),
            choices: Menu::default(),
            completing: Completing::default(),
            remark: None,
            draft_ask: None,
            findings,
            chat,
        };
        app.input.set(typed);
        app.find(|chat| Finding::History(chat.history()));
        (app, receiver)
    }

    pub(crate) fn is_spinning(&self) -> bool {
        self.seen.work.is_some() && self.seen.ask.is_none()
    }

    /// Before each frame.
    pub(crate) fn catch_up(&mut self) -> &Seen {
        let now = self.chat.view(|view| Seen {
            status: view.status.clone(),
            work: view.work.clone(),
            queue: view.queue.iter().map(|it| words::excerpt(&it.text, 200)).collect(),
            ask: view.ask.clone(),
            is_closed: view.is_closed,
            completions_revision: view.completions_revision,
            has_unsent: !view.unsent.is_empty(),
        });
        if now.ask.as_ref().map(|it| it.id) != self.seen.ask.as_ref().map(|it| it.id) {
            // None is selected, so that an Enter which was meant for something else allows nothing.
            let choices = (1..).zip(now.ask.iter().flat_map(|ask| &ask.choices));
            self.choices = Menu::new(
                choices.map(|(number, it)| [format!("{number}. {it}"), String::new()]),
                None,
            );
            self.window.follow();
        }
        if now.has_unsent {
            self.take_unsent();
        }
        let has_more = now.completions_revision != self.seen.completions_revision;
        self.completing.is_outdated |= has_more && !self.completing.menu.is_empty();
        if self.input.is_empty() {
            self.draft_ask = now.ask.as_ref().map(|it| it.id);
        }
        self.seen = now;
        self.search_completions();
        &self.seen
    }

    pub(crate) fn take(&mut self, finding: Finding) {
        match finding {
            Finding::History(older) => self.history.add_older(older),
            Finding::Completions(typed, completions) => {
                self.completing.is_searching = false;
                // The user may have closed the menu meanwhile, or chosen in it.
                let is_wanted = self.completing.typed != typed || !self.completing.menu.is_empty();
                if typed == self.input.to_complete() && is_wanted {
                    self.completing.show(typed, completions);
                }
            }
        }
    }

    /// Shows no menu until the text changes.
    pub(crate) fn close_menu(&mut self) {
        self.completing.show(self.input.to_complete(), Completions::default());
    }

    /// A key that acts on the menu must find the one for what was typed before it, however fast.
    pub(crate) fn settle_menu(&mut self) {
        let typed = self.input.to_complete();
        if typed != self.completing.typed {
            let completions = self.chat.complete(&typed);
            self.completing.show(typed, completions);
        }
    }

    /// Returns whether that completes a command.
    pub(crate) fn accept(&mut self, at: usize) -> bool {
        let Completions { replaces, suggestions, .. } = &self.completing.completions;
        let Some(suggestion) = suggestions.get(at) else { return false };
        self.input.replace_before_cursor(replaces, &suggestion.text);
        suggestion.is_final && self.input.is_cursor_at_end()
    }

    pub(crate) fn send(&mut self) {
        let (text, ask) = (self.input.text(), self.draft_ask);
        if text.trim().is_empty() {
            return;
        }
        match self.chat.send(Message {
            text: text.clone(),
            pictures: self.pictures.clone(),
            ask,
            ..Message::default()
        }) {
            Ok(Sent::Taken) => {
                self.clear();
                self.window.follow();
            }
            Ok(Sent::Unfinished(start)) => self.input.set(&start),
            Err(error) => self.remark = Some(Remark::Error(error.to_string())),
        }
    }

    /// The text stays in the history.
    pub(crate) fn clear(&mut self) {
        self.history.add(self.input.text().trim_end().to_owned());
        self.input.set("");
        self.draft_ask = self.seen.ask.as_ref().map(|it| it.id);
        self.pictures.clear();
    }

    fn take_unsent(&mut self) {
        let mut texts = Vec::new();
        for Message { text, pictures, .. } in self.chat.take_unsent(None) {
            texts.push(text);
            self.pictures.extend(pictures);
        }
        texts.extend((!self.input.is_empty()).then(|| self.input.text()));
        self.input.set(&texts.join("\n"));
        self.close_menu();
    }

    fn search_completions(&mut self) {
        let (typed, completing) = (self.input.to_complete(), &mut self.completing);
        if !typed.starts_with('/') && !typed.contains('@') {
            completing.show(typed, Completions::default());
        } else if !completing.is_searching && (typed != completing.typed || completing.is_outdated)
        {
            (completing.is_searching, completing.is_outdated) = (true, false);
            self.find(move |chat| {
                let completions = chat.complete(&typed);
                Finding::Completions(typed, completions)
            });
        }
    }

    fn find(&self, find: impl FnOnce(&Chat) -> Finding + Send + 'static) {
        let (chat, findings) = (self.chat.clone(), self.findings.clone());
        tokio::task::spawn_blocking(move || _ = findings.send(find(&chat)));
    }
}

impl Completing {
    /// For the same text, the selection stays.
    fn show(&mut self, typed: String, completions: Completions) {
        let chosen = self.menu.selected.and_then(|at| self.completions.suggestions.get(at));
        let chosen = chosen.filter(|_| typed == self.typed).map(|it| &it.text);
        let kept = completions.suggestions.iter().position(|it| Some(&it.text) == chosen);
        let rows = completions.suggestions.iter().map(|it| [it.label.clone(), it.detail.clone()]);
        self.menu = Menu::new(rows, kept.or(completions.preferred));
        (self.typed, self.completions) = (typed, completions);
    }
}
