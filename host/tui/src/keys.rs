//! What each key does.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};
use ratatui_textarea::CursorMove;

use crate::app::{App, Remark};

const WHEEL_ROWS: isize = 3;

/// For `/help`.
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

pub(crate) enum Flow {
    Go,
    Redraw,
    Suspend,
    Leave,
}

impl App {
    pub(crate) fn handle(&mut self, event: Event) -> Flow {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return self.press(key),
            Event::Paste(text) => {
                let refusal = |error| Remark::Error(format!("nothing was pasted: {error}"));
                self.remark = self.input.paste(&text).err().map(refusal);
                self.choices.selected = None;
            }
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => {
                self.window.scroll(-WHEEL_ROWS)
            }
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => {
                self.window.scroll(WHEEL_ROWS)
            }
            _ => {}
        }
        Flow::Go
    }

    fn press(&mut self, key: KeyEvent) -> Flow {
        let was_about_to_leave = self.remark.take() == Some(Remark::AboutToLeave);
        let is_working = self.chat.view(|view| view.work.is_some() || !view.queue.is_empty());
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Esc, _) if !self.completing.menu.is_empty() => self.close_menu(),
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) if is_working => self.chat.cancel(),
            (KeyCode::Esc, _) => self.window.follow(),
            (KeyCode::Char('c'), true) if !self.input.is_empty() || !self.pictures.is_empty() => {
                self.clear()
            }
            (KeyCode::Char('c'), true) if was_about_to_leave => return Flow::Leave,
            (KeyCode::Char('c'), true) => self.remark = Some(Remark::AboutToLeave),
            (KeyCode::Char('d'), true) if self.input.is_empty() => return Flow::Leave,
            (KeyCode::Char('l'), true) => return Flow::Redraw,
            (KeyCode::Char('z'), true) => return Flow::Suspend,
            (KeyCode::Char('o'), true) => self.window.toggle_folds(),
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
            (KeyCode::PageUp, _) => self.window.turn_page(-1),
            (KeyCode::PageDown, _) => self.window.turn_page(1),
            (KeyCode::Home, true) => self.window.go_to_start(),
            (KeyCode::End, true) => self.window.follow(),
            _ => {
                self.remark =
                    self.input.edit(key).err().map(|error| Remark::Error(error.to_string()));
                self.choices.selected = None;
            }
        }
        Flow::Go
    }

    fn enter(&mut self) {
        self.settle_menu();
        match (self.completing.menu.selected, &self.seen.ask, self.choices.selected) {
            (Some(at), ..) => {
                if self.accept(at) {
                    self.send();
                }
            }
            (None, Some(ask), Some(at)) => {
                let answered = self.chat.choose(ask.id, at);
                self.remark = answered.err().map(|error| Remark::Error(error.to_string()));
            }
            _ => self.send(),
        }
    }

    fn complete(&mut self) {
        self.settle_menu();
        self.accept(self.completing.menu.selected.unwrap_or(0));
    }

    /// In a menu if there is one, and else in the text until its end, and then in the history.
    fn step(&mut self, is_down: bool) {
        self.settle_menu();
        if !self.completing.menu.is_empty() {
            return self.completing.menu.step(is_down);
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
