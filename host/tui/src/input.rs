//! The text that is being typed. A long paste stands in it as a label, so that typing stays quick.

use crossterm::event::{KeyCode, KeyEvent};
use harness::{Error, Result};
use harness_chat::{Message, words};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

use crate::theme::PLAIN;

const LABEL_START: &str = "[Paste ";
const PASTED_LINES: usize = 12;
const PASTED_BYTES: usize = 2000;
/// The most of a recalled message that is put there to edit.
const RECALLED_BYTES: usize = 20_000;

#[derive(Debug)]
pub(crate) struct Input {
    area: TextArea<'static>,
    /// Each label with its text.
    pastes: Vec<(String, String)>,
}

impl Input {
    pub(crate) fn new() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        // The terminal's own cursor is used, which is where an input method writes.
        area.set_cursor_style(PLAIN);
        area.set_cursor_line_style(PLAIN);
        Self { area, pastes: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// With each paste in the place of its label.
    pub(crate) fn text(&self) -> String {
        let (shown, mut text) = (self.area.lines().join("\n"), String::new());
        let mut rest = shown.as_str();
        while let Some(at) = rest.find(LABEL_START) {
            let paste = self.pastes.iter().find(|(label, _)| rest[at..].starts_with(label));
            let (label, pasted) = paste.map_or((LABEL_START, LABEL_START), |it| (&it.0, &it.1));
            text.extend([&rest[..at], pasted]);
            rest = &rest[at + label.len()..];
        }
        text + rest
    }

    fn before_cursor(&self) -> String {
        let (DataCursor(row, column), lines) = (self.area.cursor(), self.area.lines());
        let above = lines[..row].iter().flat_map(|line| line.chars().chain(['\n']));
        above.chain(lines[row].chars().take(column)).collect()
    }

    pub(crate) fn is_cursor_at_end(&self) -> bool {
        let (DataCursor(row, column), lines) = (self.area.cursor(), self.area.lines());
        row + 1 == lines.len() && column == lines[row].chars().count()
    }

    pub(crate) fn set(&mut self, text: &str) {
        *self = Self::new();
        self.insert(text, text.len() > RECALLED_BYTES);
    }

    /// Fails, and changes nothing, if the message would be too long.
    pub(crate) fn paste(&mut self, text: &str) -> Result<()> {
        Message::check_length(self.text().len() + text.len())?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.insert(&text, text.len() > PASTED_BYTES || text.lines().count() > PASTED_LINES);
        Ok(())
    }

    pub(crate) fn replace_before_cursor(&mut self, old: &str, new: &str) {
        old.chars().for_each(|_| _ = self.area.delete_char());
        self.insert(new, false);
    }

    /// Fails with a warning if that spoils a label.
    pub(crate) fn edit(&mut self, key: KeyEvent) -> Result<()> {
        let (before, labels) = (self.before_cursor(), self.whole_labels());
        let erased =
            self.pastes.iter().map(|(label, _)| label).find(|label| before.ends_with(*label));
        if let Some(label) = erased.filter(|_| key.code == KeyCode::Backspace).cloned() {
            self.replace_before_cursor(&label, "");
        } else if self.area.input(key) && self.whole_labels() < labels {
            return Err(Error::usage(
                "a paste is no longer in the message, as its label was changed\nCtrl+_ brings it back.",
            ));
        }
        Ok(())
    }

    fn whole_labels(&self) -> usize {
        let is_whole = |(label, _): &&(String, String)| {
            self.area.lines().iter().any(|line| line.contains(label))
        };
        self.pastes.iter().filter(is_whole).count()
    }

    /// The text before the cursor, or none if the cursor is within a word.
    pub(crate) fn to_complete(&self) -> String {
        let DataCursor(row, column) = self.area.cursor();
        let is_at_word_end =
            self.area.lines()[row].chars().nth(column).is_none_or(char::is_whitespace);
        if is_at_word_end { self.before_cursor() } else { String::new() }
    }

    pub(crate) fn delete_to_line_start(&mut self) {
        self.area.delete_line_by_head();
    }

    pub(crate) fn undo(&mut self) {
        self.area.undo();
    }

    /// Returns whether there was room to move.
    pub(crate) fn move_cursor(&mut self, way: CursorMove) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(way);
        self.area.cursor() != before
    }

    /// How many rows it has at this width.
    pub(crate) fn height(&self, width: u16) -> u16 {
        // Only by drawing does it learn of a width.
        let (mut trial, place) = (self.area.clone(), Rect::new(0, 0, width, 1));
        trial.render(place, &mut Buffer::empty(place));
        trial.move_cursor(CursorMove::Jump(u16::MAX, u16::MAX));
        u16::try_from(trial.screen_cursor().row + 1).unwrap_or(u16::MAX)
    }

    /// `is_whole` if `place` has room for every row.
    pub(crate) fn draw(&mut self, frame: &mut Frame<'_>, place: Rect, is_whole: bool) {
        frame.render_widget(&self.area, place);
        if let (true, (hidden @ 1.., _)) = (is_whole, self.area.scroll_offset()) {
            self.area.scroll((-(hidden as i16), 0));
            frame.render_widget(ratatui::widgets::Clear, place);
            frame.render_widget(&self.area, place);
        }
        let (cursor, (top, _)) = (self.area.screen_cursor(), self.area.scroll_offset());
        let (column, row) = (cursor.col as u16, (cursor.row as u16).saturating_sub(top));
        frame.set_cursor_position((place.x.saturating_add(column), place.y.saturating_add(row)));
    }

    /// Text with commands for a terminal in it gets a label too, and so is sent as it came.
    fn insert(&mut self, text: &str, is_long: bool) {
        if is_long || words::plain(text) != text {
            let lines = words::counted(text.lines().count() as u64, "line");
            let label = format!("{LABEL_START}{}: {lines}]", self.pastes.len() + 1);
            self.area.insert_str(&label);
            self.pastes.push((label, text.to_owned()));
        } else {
            self.area.insert_str(text);
        }
    }
}
