//! Handles key presses, pastes and the mouse wheel.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};
use ratatui_textarea::CursorMove;

use crate::app::{App, InputNotice};

const WHEEL_ROWS: isize = 3;

/// The key bindings that `/help` lists.
pub const KEYS: &[[&str; 2]] = &[
    ["Enter", "Send. During a turn, the message is queued"],
    ["Shift+Enter, Alt+Enter, Ctrl+J", "A new line"],
    ["Tab", "Complete a /command, a model or an @path"],
    ["Up, Down", "Earlier messages, or the choices of a menu"],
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
    Exit,
}

impl App {
    pub(crate) fn handle(&mut self, event: Event) -> Flow {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return self.press(key),
            Event::Paste(text) => {
                let refusal = |error| InputNotice::Error(format!("nothing was pasted: {error}"));
                self.notice = self.input.paste(&text).err().map(refusal);
                self.choices.selected = None;
            }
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

    fn press(&mut self, key: KeyEvent) -> Flow {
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
            (KeyCode::Char('o'), true) => self.viewport.toggle_folds(),
            (KeyCode::Char('u'), true) => self.input.delete_to_line_start(),
            (KeyCode::Char('7' | '_' | '/'), true) => self.input.undo(),
            (KeyCode::Char('j'), true) => self.input.replace_before_cursor("", "\n"),
            (KeyCode::Enter, _) if !key.modifiers.is_empty() => {
                self.input.replace_before_cursor("", "\n")
            }
            (KeyCode::Enter, _) => self.enter(),
            (KeyCode::Tab, _) => self.complete(),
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

    fn enter(&mut self) {
        self.refresh_menu();
        match (self.completion.menu.selected, &self.snapshot.ask, self.choices.selected) {
            (Some(at), ..) => {
                if self.accept(at) {
                    self.send();
                }
            }
            (None, Some(ask), Some(at)) => {
                let answered = self.chat.choose(ask.id, at);
                self.notice = answered.err().map(|error| InputNotice::Error(error.to_string()));
            }
            _ => self.send(),
        }
    }

    fn complete(&mut self) {
        self.refresh_menu();
        self.accept(self.completion.menu.selected.unwrap_or(0));
    }

    /// Handles Up or Down. It moves in an open menu, or else in the input, and past the input's
    /// first or last row it moves through the history.
    fn step(&mut self, is_down: bool) {
        self.refresh_menu();
        if !self.completion.menu.is_empty() {
            return self.completion.menu.step(is_down);
        } else if !self.choices.is_empty() && self.input.is_empty() {
            return self.choices.step(is_down);
        } else if self.input.move_cursor(if is_down { CursorMove::Down } else { CursorMove::Up }) {
            return;
        }
        let recalled = self.history.step(if is_down { -1 } else { 1 }, self.input.text());
        if let Some(text) = recalled {
            self.input.set(&text);
            self.close_menu();
        }
    }
}
