//! Draws one frame. From the top, it has the conversation, the queued messages, the input, a menu,
//! and the status line.

use harness_base::AgentMode;
use harness_chat::Work;
use harness_display as display;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span, Text};
use unicode_width::UnicodeWidthStr;

use crate::app::{App, InputNotice};
use crate::layout::Rows;
use crate::search::Search;
use crate::theme::{ACCENT, BAD, BOLD, DIM, PLAIN, WARNING};

const INPUT_ROWS: u16 = 10;
const QUEUED_SHOWN: usize = 3;
/// The least room that the status line keeps for the model's name.
const MODEL_COLUMNS: usize = 10;
const PROMPT: &str = "› ";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// The smallest terminal that the layout fits in.
const MIN_SIZE: Rect = Rect::new(0, 0, 16, 6);

impl App {
    pub(crate) fn draw(&mut self, frame: &mut Frame<'_>) {
        let whole = frame.area();
        if whole.width < MIN_SIZE.width || whole.height < MIN_SIZE.height {
            return frame.render_widget("Too small", whole);
        }
        // Leave one spare column for the cursor at the end of a full row.
        let input_width = whole.width - 3;
        let third = whole.height / 3;
        let input_rows = self.input.height(input_width);
        let menu = match &self.search {
            Some(search) => &search.menu,
            None if self.completion.menu.is_empty() => &self.choices,
            None => &self.completion.menu,
        };
        let menu = menu.lines(whole.width, usize::from(whole.height / 2));
        let above = self.above_input(whole.width);
        let [conversation, above_area, top_rule, input, bottom_rule, menu_area, status] =
            Layout::vertical([
                Constraint::Fill(1),
                Constraint::Length((above.len() as u16).min(third)),
                Constraint::Length(1),
                Constraint::Length(input_rows.min(INPUT_ROWS).min(third)),
                Constraint::Length(1),
                Constraint::Length((menu.len() as u16).min(whole.height / 2)),
                Constraint::Length(1),
            ])
            .areas(whole);

        let lines = self.viewport.lines(&self.chat, conversation.as_size());
        frame.render_widget(Text::from(lines), conversation);
        frame.render_widget(Text::from(above), above_area);
        frame.render_widget(rule(self.activity(), whole.width), top_rule);
        frame.render_widget(rule(Vec::new(), whole.width), bottom_rule);
        frame.render_widget(Text::from(menu), menu_area);
        frame.render_widget(self.status_line(whole.width), status);

        if let Some(search) = &self.search {
            return draw_search(frame, search, input);
        }
        frame.render_widget(Span::styled(PROMPT, ACCENT.patch(BOLD)), input);
        let text = Rect { x: input.x + 2, width: input_width, ..input };
        self.input.draw(frame, text, input_rows <= text.height);
        if self.input.is_empty() {
            frame.render_widget(Span::styled(self.placeholder(), DIM), text);
        }
    }

    fn above_input(&self, width: u16) -> Vec<Line<'static>> {
        let mut rows = Rows::new(width);
        match &self.notice {
            Some(InputNotice::Error(error)) => {
                rows.wrapped(&[Span::styled("✗ ", BAD)], &[Span::styled(error.as_str(), BAD)])
            }
            Some(InputNotice::Info(text)) => {
                rows.wrapped(&[Span::styled("· ", DIM)], &[Span::styled(text.as_str(), DIM)])
            }
            Some(InputNotice::ConfirmExit) => {
                rows.clipped(&[Span::styled("Press Ctrl+C again to leave.", WARNING)], &[])
            }
            None => {}
        }
        if let Some(question) = &self.snapshot.buried_question {
            let mark = Span::styled("? ", WARNING.patch(BOLD));
            rows.wrapped(&[mark], &[Span::styled(question.as_str(), BOLD)]);
        }
        let queue = &self.snapshot.queue;
        let pictures = self.pictures.len() as u64;
        let queued = queue.iter().take(QUEUED_SHOWN).map(|it| format!("{}: {}", it.label, it.text));
        let more = (queue.len() > QUEUED_SHOWN)
            .then(|| format!("and {} more", queue.len() - QUEUED_SHOWN));
        let pictures =
            (pictures > 0).then(|| format!("With {}", display::pluralize(pictures, "picture")));
        for line in queued.chain(more).chain(pictures) {
            rows.clipped(&["  ".into(), Span::styled(line, DIM)], &[]);
        }
        rows.into_lines()
    }

    fn activity(&self) -> Vec<Span<'static>> {
        let mut spans = match (&self.snapshot.ask, &self.snapshot.work) {
            (Some(ask), _) if self.viewport.hides_start_of(ask.item) => {
                vec![Span::styled("The request starts above: PgUp shows it", WARNING.patch(BOLD))]
            }
            (Some(_), work) => {
                let escape = if work.is_some() { " · Esc cancels" } else { " · Esc says no" };
                vec![Span::styled("Waiting for you", WARNING), Span::styled(escape, DIM)]
            }
            (None, Some(work @ Work { started, activity, .. })) => {
                let spinner = SPINNER[started.elapsed().as_millis() as usize / 100 % SPINNER.len()];
                let rest = format!(" · {} · Esc cancels", work.describe_time());
                vec![Span::styled(format!("{spinner} {activity}"), ACCENT), Span::styled(rest, DIM)]
            }
            (None, None) => Vec::new(),
        };
        if !self.viewport.is_following() {
            spans.push(Span::styled(
                if spans.is_empty() { "↓ More below" } else { " · ↓ More below" },
                WARNING,
            ));
        }
        spans
    }

    fn placeholder(&self) -> &'static str {
        match (&self.snapshot.ask, &self.snapshot.work) {
            (Some(ask), work) => ask.placeholder(work.is_none()),
            (None, Some(work)) if work.can_be_steered => {
                "Enter steers this turn, Tab queues for after it"
            }
            (None, Some(_)) => "Type to queue a message",
            (None, None) => "Message, /command or @file",
        }
    }

    /// Builds the status line. On a narrow screen, the model's name is truncated first.
    fn status_line(&self, width: u16) -> Text<'static> {
        let status = &self.snapshot.status;
        let mut rows = Rows::new(width);
        let figures: String =
            status.figures().iter().map(|figure| format!(" · {figure}")).collect();
        let style = if status.mode == AgentMode::Auto { PLAIN } else { ACCENT.patch(BOLD) };
        let mode = Span::styled(format!("  {} mode", status.mode.name()), style);
        let start = [mode, Span::styled(" · ", DIM), status.model.as_str().into()];
        // The mode matters most, so figures are dropped before it is cut.
        let has_room = figures.width() + start[0].width() + MODEL_COLUMNS <= usize::from(width);
        let figures = Span::styled(figures, DIM);
        match has_room {
            true => rows.clipped(&start, &[figures]),
            false => rows.clipped(&[&start[..], &[figures]].concat(), &[]),
        }
        rows.into_lines().into()
    }
}

fn draw_search(frame: &mut Frame<'_>, search: &Search, place: Rect) {
    let label = if search.menu.is_empty() { "No earlier message has: " } else { "Search: " };
    let mut rows = Rows::new(place.width.saturating_sub(1));
    rows.clipped(&[Span::styled(label, ACCENT), search.query.as_str().into()], &[]);
    let text = Text::from(rows.into_lines());
    frame.set_cursor_position((place.x + text.width() as u16, place.y));
    frame.render_widget(text, place);
}

fn rule(mut label: Vec<Span<'static>>, width: u16) -> Text<'static> {
    if !label.is_empty() {
        label.insert(0, Span::styled("─ ", DIM));
        label.push(" ".into());
    }
    let rest = usize::from(width).saturating_sub(label.iter().map(Span::width).sum());
    label.push(Span::styled("─".repeat(rest), DIM));
    let mut rows = Rows::new(width);
    rows.clipped(&label, &[]);
    rows.into_lines().into()
}
