//! The search through earlier messages that Ctrl+R opens.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use harness_display::excerpt;

use crate::history::History;
use crate::menu::Menu;

const MAX_MATCHES: usize = 100;
const LABEL_CHARS: usize = 150;

#[derive(Debug, Default)]
pub(crate) struct Search {
    pub(crate) query: String,
    pub(crate) menu: Menu,
    /// The whole text of each row of the menu.
    matches: Vec<String>,
}

/// What a key did to the search.
pub(crate) enum Outcome {
    Open,
    Cancelled,
    Chosen(String),
}

impl Search {
    pub(crate) fn new(history: &History) -> Self {
        let mut search = Self::default();
        search.refresh(history);
        search
    }

    pub(crate) fn press(&mut self, key: KeyEvent, history: &History) -> Outcome {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => return Outcome::Cancelled,
            (KeyCode::Enter | KeyCode::Tab, _) => {
                let chosen = self.menu.selected.map(|at| self.matches.swap_remove(at));
                return chosen.map_or(Outcome::Cancelled, Outcome::Chosen);
            }
            (KeyCode::Down, _) | (KeyCode::Char('r' | 'n'), true) => self.menu.step(true),
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.menu.step(false),
            (KeyCode::Backspace, _) => {
                self.query.pop();
                self.refresh(history);
            }
            (KeyCode::Char(letter), false) => self.add(letter.encode_utf8(&mut [0; 4]), history),
            _ => {}
        }
        Outcome::Open
    }

    pub(crate) fn add(&mut self, text: &str, history: &History) {
        self.query += text;
        self.refresh(history);
    }

    /// Lists the messages that have every word of the query, the latest first.
    pub(crate) fn refresh(&mut self, history: &History) {
        let query = self.query.to_lowercase();
        self.matches.clear();
        for message in history.latest_first() {
            let lower = message.to_lowercase();
            if self.matches.len() == MAX_MATCHES {
                break;
            } else if query.split_whitespace().all(|word| lower.contains(word))
                && !self.matches.contains(message)
            {
                self.matches.push(message.clone());
            }
        }
        let rows = self.matches.iter().map(|it| [excerpt(it, LABEL_CHARS), String::new()]);
        self.menu = Menu::new(rows, (!self.matches.is_empty()).then_some(0));
    }
}
