//! The terminal's own state: the input, the menus, and the scroll position.

use std::time::{Duration, Instant};

use harness_base::Result;
use harness_chat::{Ask, Chat, Completions, Image, Message, Queued, Sent, Status, Work};
use harness_display as display;
use tokio::sync::mpsc;

use crate::history::History;
use crate::input::Input;
use crate::keys::Flow;
use crate::menu::Menu;
use crate::search::Search;
use crate::viewport::Viewport;
use crate::{Start, clipboard};

/// How long a request that pops up between turns is shown before it takes any key. Until then, the
/// user may still be typing what they had in mind before.
const READING_TIME: Duration = Duration::from_millis(700);

pub(crate) struct App {
    pub(crate) chat: Chat,
    pub(crate) snapshot: ViewSnapshot,
    pub(crate) input: Input,
    /// The images that go with the next message.
    pub(crate) pictures: Vec<Image>,
    pub(crate) history: History,
    pub(crate) viewport: Viewport,
    /// The choices of the open question.
    pub(crate) choices: Menu,
    pub(crate) completion: CompletionState,
    /// The search through the history, while it is open.
    pub(crate) search: Option<Search>,
    /// Whether the terminal has said that its window has the focus. Not every terminal says so.
    pub(crate) is_focused: bool,
    has_bell: bool,
    /// How many of the chat's calls for attention have been handled.
    handled_calls: u64,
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
    pub(crate) title: String,
    pub(crate) work: Option<Work>,
    pub(crate) queue: Vec<Queued>,
    pub(crate) ask: Option<Ask>,
    pub(crate) buried_question: Option<String>,
    /// Whether a request is on the screen that is too new to be answered.
    is_reading: bool,
    pub(crate) is_closed: bool,
    completions_revision: u64,
    calls_for_attention: u64,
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
    Info(String),
    /// Ctrl+C was pressed with nothing to cancel or clear.
    ConfirmExit,
}

/// The result of work that reads the disk, and so runs on another thread.
pub(crate) enum BackgroundResult {
    History(Vec<String>),
    Completions(String, Completions),
    Picture(Result<Image>),
    Copied,
}

impl App {
    pub(crate) fn new(
        chat: Chat,
        Start { typed, has_bell }: Start<'_>,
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
            search: None,
            is_focused: false,
            has_bell,
            handled_calls: 0,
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
            title: view.title(),
            queue: view.queued(),
            calls_for_attention: view.calls_for_attention,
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
            self.take_back(self.chat.take_unsent(None));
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

    /// Returns whether to ring the bell, which is needless for a user who is known to be looking.
    pub(crate) fn take_bell(&mut self) -> bool {
        let calls = self.snapshot.calls_for_attention;
        std::mem::replace(&mut self.handled_calls, calls) != calls
            && self.has_bell
            && !self.is_focused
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
            BackgroundResult::History(older) => {
                self.history.add_older(older);
                self.search.iter_mut().for_each(|search| search.refresh(&self.history));
            }
            BackgroundResult::Picture(picture) => self.attach(picture.map(|it| vec![it])),
            BackgroundResult::Copied => {}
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

    /// Sends the input. With `waits`, a message during a turn is queued for after it.
    pub(crate) fn send(&mut self, waits: bool) -> Flow {
        let text = self.input.text();
        if text.trim().is_empty() {
            return Flow::Continue;
        }
        let pictures = self.pictures.clone();
        let message = Message { text, pictures, ask: self.draft_ask, waits, ..Message::default() };
        match self.chat.send(message) {
            Ok(Sent::Accepted | Sent::Done) => {
                self.clear();
                self.viewport.follow();
            }
            Ok(Sent::NeedsArgument(start)) => self.input.set(&start),
            Ok(Sent::Attach(picture)) => {
                let mut pictures = std::mem::take(&mut self.pictures);
                self.clear();
                pictures.push(picture);
                self.pictures = pictures;
            }
            Ok(Sent::Copy(text)) => {
                self.clear();
                return self.copy(text);
            }
            Err(error) => self.show_error(&error),
        }
        Flow::Continue
    }

    fn copy(&mut self, text: String) -> Flow {
        let lines = display::pluralize(text.lines().count() as u64, "line");
        self.notice = Some(InputNotice::Info(format!("Copied the last reply, {lines}.")));
        let copied = text.clone();
        self.run_in_background(move |chat| {
            clipboard::copy(chat, &copied);
            BackgroundResult::Copied
        });
        Flow::Copy(text)
    }

    pub(crate) fn paste_picture(&self) {
        self.run_in_background(|chat| BackgroundResult::Picture(clipboard::picture(chat)));
    }

    pub(crate) fn attach(&mut self, pictures: Result<Vec<Image>>) {
        match pictures {
            Ok(pictures) => self.pictures.extend(pictures),
            Err(error) => self.show_error(&error),
        }
    }

    /// Puts what the user saved in their editor in the input. After a failure the draft stays.
    pub(crate) fn take_edited(&mut self, edited: Result<String>) {
        match edited {
            Ok(text) => self.replace_input(&text),
            Err(error) => self.show_error(&error),
        }
    }

    pub(crate) fn replace_input(&mut self, text: &str) {
        self.input.set(text);
        self.close_menu();
    }

    pub(crate) fn show_error(&mut self, error: &harness_base::Error) {
        self.notice = Some(InputNotice::Error(error.to_string()));
    }

    /// Stops the chat, which is about to close, and adds the input to the messages that were queued.
    pub(crate) fn keep_draft(&self) {
        self.chat.cancel();
        let text = self.input.text();
        if !text.trim().is_empty() {
            self.chat.keep_unsent(text.as_str().into());
        }
    }

    /// Clears the input, and saves its text in the history.
    pub(crate) fn clear(&mut self) {
        self.history.add(self.input.text().trim_end().to_owned());
        self.input.set("");
        self.draft_ask = self.snapshot.ask.as_ref().map(|it| it.id);
        self.pictures.clear();
    }

    /// Puts messages in the input, before what is there.
    pub(crate) fn take_back(&mut self, messages: Vec<Message>) {
        let mut texts = Vec::new();
        for Message { text, pictures, .. } in messages {
            texts.push(text);
            self.pictures.extend(pictures);
        }
        texts.extend((!self.input.is_empty()).then(|| self.input.text()));
        self.replace_input(&texts.join("\n"));
        // The text was written before any question that is open now.
        self.draft_ask = None;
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
    /// Whether the cursor is in a word that could be completed.
    pub(crate) fn is_in_word(&self) -> bool {
        !self.completions.replaces.is_empty()
    }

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
