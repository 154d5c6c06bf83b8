//! The terminal's own state: the input, the menus, and the scroll position.

use std::time::{Duration, Instant};

use harness_chat::{Ask, Chat, Completions, Image, Message, Sent, Status};
use harness_display as display;
use tokio::sync::mpsc;

use crate::history::History;
use crate::input::Input;
use crate::menu::Menu;
use crate::viewport::Viewport;

/// How long a request that pops up between turns is shown before it takes any key. Until then, the
/// user may still be typing what they had in mind before.
const READING_TIME: Duration = Duration::from_millis(700);

pub(crate) struct App {
    pub(crate) chat: Chat,
    pub(crate) snapshot: ViewSnapshot,
    pub(crate) input: Input,
    /// The images of messages that came back unsent.
    pub(crate) pictures: Vec<Image>,
    pub(crate) history: History,
    pub(crate) viewport: Viewport,
    /// The choices of the open question.
    pub(crate) choices: Menu,
    pub(crate) completion: CompletionState,
    /// A notice above the input, shown until the next key press.
    pub(crate) notice: Option<InputNotice>,
    /// The id of the question that was open when the user began typing. Text that was begun earlier
    /// does not answer it.
    draft_ask: Option<u64>,
    /// The id of the latest request that popped up between turns, and when it was first drawn.
    popped_up: Option<(u64, Instant)>,
    results: mpsc::UnboundedSender<BackgroundResult>,
}

/// A copy of the view as of the last frame, without its items.
#[derive(Default)]
pub(crate) struct ViewSnapshot {
    pub(crate) status: Status,
    pub(crate) work: Option<(Instant, String)>,
    pub(crate) queue: Vec<String>,
    pub(crate) ask: Option<Ask>,
    pub(crate) buried_question: Option<String>,
    /// Whether a request is on the screen that is too new to be answered.
    is_reading: bool,
    pub(crate) is_closed: bool,
    completions_revision: u64,
    has_unsent: bool,
}

#[derive(Default)]
pub(crate) struct CompletionState {
    pub(crate) menu: Menu,
    completions: Completions,
    /// The input text that `completions` was computed for.
    typed: String,
    /// Whether a search for completions is running. Only one runs at a time.
    is_searching: bool,
    is_outdated: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) enum InputNotice {
    Error(String),
    /// Ctrl+C was pressed with nothing to cancel or clear.
    ConfirmExit,
}

/// The result of work that reads the disk, and so runs on another thread.
pub(crate) enum BackgroundResult {
    History(Vec<String>),
    Completions(String, Completions),
}

impl App {
    pub(crate) fn new(
        chat: Chat,
        typed: &str,
    ) -> (Self, mpsc::UnboundedReceiver<BackgroundResult>) {
        let (results, receiver) = mpsc::unbounded_channel();
        let mut app = Self {
            snapshot: ViewSnapshot::default(),
            input: Input::new(),
            pictures: Vec::new(),
            history: History::default(),
            viewport: Viewport::default(),
            choices: Menu::default(),
            completion: CompletionState::default(),
            notice: None,
            draft_ask: None,
            popped_up: None,
            results,
            chat,
        };
        app.input.set(typed);
        app.run_in_background(|chat| BackgroundResult::History(chat.history()));
        (app, receiver)
    }

    /// Whether the screen changes as time passes.
    pub(crate) fn is_animated(&self) -> bool {
        self.snapshot.is_reading || (self.snapshot.work.is_some() && self.snapshot.ask.is_none())
    }

    /// Updates the app from the chat's view. Call it before each frame.
    pub(crate) fn sync_with_chat(&mut self) -> &ViewSnapshot {
        let mut now = self.chat.view(|view| ViewSnapshot {
            status: view.status.clone(),
            work: view.work.clone(),
            queue: view.queue.iter().map(|it| display::excerpt(&it.text, 200)).collect(),
            ask: view.ask.clone(),
            buried_question: view.buried_question().map(|it| display::excerpt(it, 200)),
            is_reading: false,
            is_closed: view.is_closed,
            completions_revision: view.completions_revision,
            has_unsent: !view.unsent.is_empty(),
        });
        now.is_reading = now.ask.take_if(|ask| self.is_too_new(ask)).is_some();
        if now.ask.as_ref().map(|it| it.id) != self.snapshot.ask.as_ref().map(|it| it.id) {
            // Select nothing, so that a stray Enter cannot grant a permission.
            let choices = (1..).zip(now.ask.iter().flat_map(|ask| &ask.choices));
            self.choices = Menu::new(
                choices.map(|(number, it)| [format!("{number}. {it}"), String::new()]),
                None,
            );
            self.viewport.follow();
        }
        if now.has_unsent {
            self.take_unsent();
        }
        let has_more = now.completions_revision != self.snapshot.completions_revision;
        self.completion.is_outdated |= has_more && !self.completion.menu.is_empty();
        if self.input.is_empty() {
            self.draft_ask = now.ask.as_ref().map(|it| it.id);
        }
        self.snapshot = now;
        self.search_completions();
        &self.snapshot
    }

    fn is_too_new(&mut self, ask: &Ask) -> bool {
        self.popped_up.take_if(|(id, _)| *id != ask.id);
        let (_, since) = self.popped_up.get_or_insert_with(|| (ask.id, Instant::now()));
        ask.is_unprompted && since.elapsed() < READING_TIME
    }

    /// Gives the last answer to the open request, which denies it.
    pub(crate) fn deny(&self) {
        if let Some(ask) = &self.snapshot.ask {
            // It may have been withdrawn since the last frame, and then nothing is left to do.
            let _ = self.chat.choose(ask.id, ask.choices.len().saturating_sub(1));
        }
    }

    pub(crate) fn apply_result(&mut self, result: BackgroundResult) {
        match result {
            BackgroundResult::History(older) => self.history.add_older(older),
            BackgroundResult::Completions(typed, completions) => {
                self.completion.is_searching = false;
                // The user may have closed the menu, or accepted a suggestion, during the search.
                let is_wanted = self.completion.typed != typed || !self.completion.menu.is_empty();
                if typed == self.input.to_complete() && is_wanted {
                    self.completion.show(typed, completions);
                }
            }
        }
    }

    /// Hides the completion menu until the text changes.
    pub(crate) fn close_menu(&mut self) {
        self.completion.show(self.input.to_complete(), Completions::default());
    }

    /// Brings the completion menu up to date synchronously. However fast the user types, a key that
    /// acts on the menu must see the suggestions for the text before it.
    pub(crate) fn refresh_menu(&mut self) {
        let typed = self.input.to_complete();
        if typed != self.completion.typed {
            let completions = self.chat.complete(&typed);
            self.completion.show(typed, completions);
        }
    }

    /// Inserts the suggestion at index `at`, and returns whether it finishes a command.
    pub(crate) fn accept(&mut self, at: usize) -> bool {
        let Completions { replaces, suggestions, .. } = &self.completion.completions;
        let Some(suggestion) = suggestions.get(at) else { return false };
        self.input.replace_before_cursor(replaces, &suggestion.text);
        suggestion.is_final && self.input.is_cursor_at_end()
    }

    pub(crate) fn send(&mut self) {
        let text = self.input.text();
        let ask = self.draft_ask;
        if text.trim().is_empty() {
            return;
        }
        match self.chat.send(Message {
            text: text.clone(),
            pictures: self.pictures.clone(),
            ask,
            ..Message::default()
        }) {
            Ok(Sent::Accepted) => {
                self.clear();
                self.viewport.follow();
            }
            Ok(Sent::NeedsArgument(start)) => self.input.set(&start),
            Err(error) => self.notice = Some(InputNotice::Error(error.to_string())),
        }
    }

    /// Clears the input, and saves its text in the history.
    pub(crate) fn clear(&mut self) {
        self.history.add(self.input.text().trim_end().to_owned());
        self.input.set("");
        self.draft_ask = self.snapshot.ask.as_ref().map(|it| it.id);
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
        let typed = self.input.to_complete();
        let completion = &mut self.completion;
        if !typed.starts_with('/') && !typed.contains('@') {
            completion.show(typed, Completions::default());
        } else if !completion.is_searching && (typed != completion.typed || completion.is_outdated)
        {
            (completion.is_searching, completion.is_outdated) = (true, false);
            self.run_in_background(move |chat| {
                let completions = chat.complete(&typed);
                BackgroundResult::Completions(typed, completions)
            });
        }
    }

    fn run_in_background(&self, work: impl FnOnce(&Chat) -> BackgroundResult + Send + 'static) {
        let chat = self.chat.clone();
        let results = self.results.clone();
        tokio::task::spawn_blocking(move || _ = results.send(work(&chat)));
    }
}

impl CompletionState {
    /// Replaces the menu's suggestions. Keeps the selection if the input text has not changed.
    fn show(&mut self, typed: String, completions: Completions) {
        let chosen = self.menu.selected.and_then(|at| self.completions.suggestions.get(at));
        let chosen = chosen.filter(|_| typed == self.typed).map(|it| &it.text);
        let kept = completions.suggestions.iter().position(|it| Some(&it.text) == chosen);
        let rows = completions.suggestions.iter().map(|it| [it.label.clone(), it.detail.clone()]);
        self.menu = Menu::new(rows, kept.or(completions.preferred));
        (self.typed, self.completions) = (typed, completions);
    }
}
