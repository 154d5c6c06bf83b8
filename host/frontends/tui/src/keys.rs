//! Handles key presses, pastes and the mouse wheel.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};
use ratatui_textarea::CursorMove;

use crate::app::{App, InputNotice};
use crate::search::{Outcome, Search};

const WHEEL_ROWS: isize = 3;

/// The key bindings that `/help` lists.
pub const KEYS: &[[&str; 2]] = &[
    ["Enter", "Send. During a turn, the model gets it with its next step"],
    ["Tab", "Complete a /command, a model or an @path. During a turn, queue for after it"],
    ["Shift+Tab", "Switch the mode: auto, ask, plan"],
    ["Shift+Enter, Alt+Enter, Ctrl+J", "A new line"],
    ["Up, Down", "A queued or an earlier message, or the choices of a menu"],
    ["Ctrl+R", "Search the earlier messages"],
    ["Ctrl+G", "Write the message in $EDITOR"],
    ["Ctrl+V", "Attach the picture on the clipboard. A dropped file works too"],
    ["Esc, Ctrl+C", "Cancel the turn"],
    ["PgUp, PgDn, the wheel", "Scroll. Hold Shift to select text"],
    ["Ctrl+O", "Unfold or fold long output"],
    ["Ctrl+D", "Leave"],
];

/// What the main loop must do after an event.
pub(crate) enum Flow {
    Continue,
    Redraw,
    Suspend,
    Copy(String),
    Edit,
    Exit,
}

impl App {
    pub(crate) fn handle(&mut self, event: Event) -> Flow {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return self.press(key),
            Event::Paste(text) => self.paste(&text),
            Event::FocusGained | Event::FocusLost => self.is_focused = event == Event::FocusGained,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => {
                self.viewport.scroll(-WHEEL_ROWS)
            }
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => {
                self.viewport.scroll(WHEEL_ROWS)
            }
            _ => {}
        }
        Flow::Continue
    }

    fn paste(&mut self, text: &str) {
        if let Some(search) = &mut self.search {
            return search.add(text, &self.history);
        }
        self.choices.selected = None;
        self.notice = None;
        // The path of a dropped picture stays as text too, since the message may be about that file.
        match self.input.paste(text) {
            Ok(()) if self.input.is_command() => {}
            Ok(()) => self.attach(self.chat.dropped_pictures(text)),
            Err(error) => self.show_error(&error.context("nothing was pasted")),
        }
    }

    fn press_in_search(&mut self, mut search: Search, key: KeyEvent) {
        match search.press(key, &self.history) {
            Outcome::Open => self.search = Some(search),
            Outcome::Cancelled => {}
            Outcome::Chosen(text) => {
                // The draft that this replaces can be found again in the history.
                self.history.add(self.input.text());
                self.replace_input(&text);
            }
        }
    }

    fn press(&mut self, key: KeyEvent) -> Flow {
        if let Some(search) = self.search.take() {
            self.press_in_search(search, key);
            return Flow::Continue;
        }
        let was_confirming_exit = self.notice.take() == Some(InputNotice::ConfirmExit);
        let is_working = self.chat.view(|view| view.work.is_some() || !view.queue.is_empty());
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Esc, _) if !self.completion.menu.is_empty() => self.close_menu(),
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) if is_working => self.chat.cancel(),
            (KeyCode::Esc, _) if self.snapshot.ask.is_some() => self.deny(),
            (KeyCode::Esc, _) => self.viewport.follow(),
            (KeyCode::Char('c'), true) if !self.input.is_empty() || !self.pictures.is_empty() => {
                self.clear()
            }
            (KeyCode::Char('c'), true) if was_confirming_exit => return Flow::Exit,
            (KeyCode::Char('c'), true) => self.notice = Some(InputNotice::ConfirmExit),
            (KeyCode::Char('d'), true) if self.input.is_empty() => return Flow::Exit,
            (KeyCode::Char('l'), true) => return Flow::Redraw,
            (KeyCode::Char('z'), true) => return Flow::Suspend,
            (KeyCode::Char('g'), true) => return Flow::Edit,
            (KeyCode::Char('r'), true) => self.search = Some(Search::new(&self.history)),
            (KeyCode::Char('v'), true) => self.paste_picture(),
            (KeyCode::Backspace, _) if self.input.is_empty() => _ = self.pictures.pop(),
            (KeyCode::BackTab, _) => self.chat.cycle_mode(),
            (KeyCode::Char('o'), true) => self.viewport.toggle_folds(),
            (KeyCode::Char('u'), true) => self.input.delete_to_line_start(),
            (KeyCode::Char('7' | '_' | '/'), true) => self.input.undo(),
            (KeyCode::Char('j'), true) => self.input.replace_before_cursor("", "\n"),
            (KeyCode::Enter, _) if !key.modifiers.is_empty() => {
                self.input.replace_before_cursor("", "\n")
            }
            (KeyCode::Enter, _) => return self.enter(),
            (KeyCode::Tab, _) => return self.tab(is_working),
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.step(false),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => self.step(true),
            (KeyCode::PageUp, _) => self.viewport.turn_page(-1),
            (KeyCode::PageDown, _) => self.viewport.turn_page(1),
            (KeyCode::Home, true) => self.viewport.go_to_start(),
            (KeyCode::End, true) => self.viewport.follow(),
            _ => {
                self.notice =
                    self.input.edit(key).err().map(|error| InputNotice::Error(error.to_string()));
                self.choices.selected = None;
            }
        }
        Flow::Continue
    }

    fn enter(&mut self) -> Flow {
        self.refresh_menu();
        match (self.completion.menu.selected, &self.snapshot.ask, self.choices.selected) {
            (Some(at), ..) => {
                if self.accept(at) {
                    return self.send(false);
                }
            }
            (None, Some(ask), Some(at)) => {
                let answered = self.chat.choose(ask.id, at);
                self.notice = answered.err().map(|error| InputNotice::Error(error.to_string()));
            }
            _ => return self.send(false),
        }
        Flow::Continue
    }

    fn tab(&mut self, is_working: bool) -> Flow {
        self.refresh_menu();
        // A command or a path with no completion is more likely a slip than a finished message.
        if is_working && self.completion.menu.is_empty() && !self.completion.is_in_word() {
            return self.send(true);
        }
        self.accept(self.completion.menu.selected.unwrap_or(0));
        Flow::Continue
    }

    /// Handles Up or Down. It moves in an open menu, or else in the input, and past the input's
    /// first or last row it moves through the history.
    fn step(&mut self, is_down: bool) {
        self.refresh_menu();
        if !self.completion.menu.is_empty() {
            return self.completion.menu.step(is_down);
        } else if !self.choices.is_empty() && self.input.is_empty() {
            return self.choices.step(is_down);
        } else if !is_down
            && self.input.is_empty()
            && let Some(last) = self.chat.take_back_queued()
        {
            return self.take_back(vec![last]);
        } else if self.input.move_cursor(if is_down { CursorMove::Down } else { CursorMove::Up }) {
            return;
        }
        let recalled = self.history.step(if is_down { -1 } else { 1 }, self.input.text());
        if let Some(text) = recalled {
            self.replace_input(&text);
        }
    }
}
