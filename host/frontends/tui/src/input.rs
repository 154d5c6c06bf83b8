//! The input box. A long paste appears in it as a short label, so that typing stays fast.

use crossterm::event::{KeyCode, KeyEvent};
use harness_base::{Error, Result};
use harness_chat::{Message, commands};
use harness_display as display;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

use crate::theme::PLAIN;

const LABEL_START: &str = "[Paste ";
const PASTED_LINES: usize = 12;
const PASTED_BYTES: usize = 2000;
/// A recalled message longer than this appears as a label instead of editable text.
const RECALLED_BYTES: usize = 20_000;

#[derive(Debug)]
pub(crate) struct Input {
    area: TextArea<'static>,
    /// Each paste's label, and the text that it stands for.
    pastes: Vec<(String, String)>,
}

impl Input {
    pub(crate) fn new() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        // Hide the widget's cursor and use the terminal's, since an input method (IME) writes
        // there.
        area.set_cursor_style(PLAIN);
        area.set_cursor_line_style(PLAIN);
        Self { area, pastes: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// Whether the text is a shell command or a built-in one, in which a path is only an argument.
    pub(crate) fn is_command(&self) -> bool {
        let first = &self.area.lines()[0];
        commands::shell_command(first).is_some() || commands::find(first).is_some()
    }

    /// Returns the text, with each label expanded to its paste.
    pub(crate) fn text(&self) -> String {
        let shown = self.area.lines().join("\n");
        let mut text = String::new();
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
        let DataCursor(row, column) = self.area.cursor();
        let lines = self.area.lines();
        let above = lines[..row].iter().flat_map(|line| line.chars().chain(['\n']));
        above.chain(lines[row].chars().take(column)).collect()
    }

    pub(crate) fn is_cursor_at_end(&self) -> bool {
        let DataCursor(row, column) = self.area.cursor();
        let lines = self.area.lines();
        row + 1 == lines.len() && column == lines[row].chars().count()
    }

    pub(crate) fn set(&mut self, text: &str) {
        *self = Self::new();
        self.insert(text, text.len() > RECALLED_BYTES);
    }

    /// Inserts pasted text. Fails, and changes nothing, if the message would be too long.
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

    /// Applies an editing key. If the edit damages a paste's label, it still takes effect, and the
    /// error warns the user.
    pub(crate) fn edit(&mut self, key: KeyEvent) -> Result<()> {
        let before = self.before_cursor();
        let labels = self.whole_labels();
        let erased =
            self.pastes.iter().map(|(label, _)| label).find(|label| before.ends_with(*label));
        if let Some(label) = erased.filter(|_| key.code == KeyCode::Backspace).cloned() {
            self.replace_before_cursor(&label, "");
        } else if self.area.input(key) && self.whole_labels() < labels {
            return Err(Error::usage(
                "a paste is no longer in the message, as its label was changed",
            )
            .with_hint("Ctrl+_ brings it back."));
        }
        Ok(())
    }

    fn whole_labels(&self) -> usize {
        let is_whole = |(label, _): &&(String, String)| {
            self.area.lines().iter().any(|line| line.contains(label))
        };
        self.pastes.iter().filter(is_whole).count()
    }

    /// Returns the text before the cursor, or an empty string if the cursor is inside a word.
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

    /// Moves the cursor, and returns whether its position changed.
    pub(crate) fn move_cursor(&mut self, direction: CursorMove) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(direction);
        self.area.cursor() != before
    }

    /// Returns how many rows the text needs at this width.
    pub(crate) fn height(&self, width: u16) -> u16 {
        // The widget learns its width only when it is rendered, so render a copy.
        let mut trial = self.area.clone();
        let place = Rect::new(0, 0, width, 1);
        trial.render(place, &mut Buffer::empty(place));
        trial.move_cursor(CursorMove::Jump(u16::MAX, u16::MAX));
        u16::try_from(trial.screen_cursor().row + 1).unwrap_or(u16::MAX)
    }

    /// Draws the input and places the cursor. `is_whole` says whether `place` has room for every
    /// row.
    pub(crate) fn draw(&mut self, frame: &mut Frame<'_>, place: Rect, is_whole: bool) {
        frame.render_widget(&self.area, place);
        if let (true, (hidden @ 1.., _)) = (is_whole, self.area.scroll_offset()) {
            self.area.scroll((-(hidden as i16), 0));
            frame.render_widget(ratatui::widgets::Clear, place);
            frame.render_widget(&self.area, place);
        }
        let cursor = self.area.screen_cursor();
        let (top, _) = self.area.scroll_offset();
        let column = cursor.col as u16;
        let row = (cursor.row as u16).saturating_sub(top);
        frame.set_cursor_position((place.x.saturating_add(column), place.y.saturating_add(row)));
    }

    /// Inserts `text`, or a label for it if it is long. Text with control characters also gets a
    /// label, so that it is sent unchanged but never drawn.
    fn insert(&mut self, text: &str, is_long: bool) {
        if is_long || display::escape_controls(text) != text {
            let lines = display::pluralize(text.lines().count() as u64, "line");
            let label = format!("{LABEL_START}{}: {lines}]", self.pastes.len() + 1);
            self.area.insert_str(&label);
            self.pastes.push((label, text.to_owned()));
        } else {
            self.area.insert_str(text);
        }
    }
}
