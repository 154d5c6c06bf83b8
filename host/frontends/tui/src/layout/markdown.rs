//! Lays out a reply's Markdown as rows. HTML is shown as text, and a link shows its URL.

use harness_chat::{Highlighter, Markdown};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::table::Table;
use super::{Rows, margin};
use crate::theme::{self, ACCENT, BOLD, DIM, PLAIN};

/// Deeper lists and quotes are not indented further.
const MAX_DEPTH: usize = 12;

struct Writer<'a> {
    rows: &'a mut Rows,
    highlighter: &'a mut Highlighter,
    /// The text of the current block.
    spans: Vec<Span<'a>>,
    styles: Vec<Style>,
    /// For each enclosing quote or list item, the prefix of its next row and that of later rows.
    margins: Vec<(Span<'static>, Span<'static>)>,
    /// For each enclosing list, the number of its next item, or `None` if it has bullets.
    lists: Vec<Option<u64>>,
    /// For each open link, its URL and the index in `spans` where its text starts.
    links: Vec<(String, usize)>,
    /// The language of the code block that is being read.
    language: String,
    table: Table<'a>,
    wants_gap: bool,
}

pub(super) fn lay_out(rows: &mut Rows, text: &str, highlighter: &mut Highlighter) {
    let markdown = Markdown::new(text);
    let [margin] = margin();
    let mut writer = Writer {
        rows,
        highlighter,
        spans: Vec::new(),
        styles: Vec::new(),
        margins: vec![(margin.clone(), margin)],
        lists: Vec::new(),
        links: Vec::new(),
        language: String::new(),
        table: Table::default(),
        wants_gap: false,
    };
    markdown.events().for_each(|event| writer.read(event));
}

impl<'a> Writer<'a> {
    fn read(&mut self, event: Event<'a>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(text, PLAIN)
            }
            Event::Code(code) => self.write(code, ACCENT),
            // A terminal cannot typeset math, so show its source.
            Event::InlineMath(math) => self.write(format!("${math}$"), PLAIN),
            Event::DisplayMath(math) => self.write(format!("$${math}$$"), PLAIN),
            Event::SoftBreak | Event::HardBreak => self.write("\n", PLAIN),
            Event::TaskListMarker(is_done) => {
                self.write(if is_done { "[x] " } else { "[ ] " }, PLAIN)
            }
            Event::FootnoteReference(name) => self.write(format!("[^{name}]"), DIM),
            Event::Rule => {
                self.flush();
                self.write("─".repeat(self.room().min(40)), DIM);
                self.end_block();
            }
        }
    }

    fn start(&mut self, tag: Tag<'a>) {
        match tag {
            Tag::Emphasis => self.style(PLAIN.italic()),
            Tag::Strong => self.style(BOLD),
            Tag::Strikethrough => self.style(PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()))
            }
            Tag::TableHead | Tag::TableRow | Tag::TableCell => {}
            block => {
                self.flush();
                self.start_block(block);
            }
        }
    }

    fn start_block(&mut self, tag: Tag<'a>) {
        match tag {
            Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => {
                self.style(BOLD.underlined())
            }
            Tag::Heading { .. } => self.style(BOLD),
            Tag::BlockQuote(_) => self.nest(Span::styled("┃ ", DIM), Span::styled("┃ ", DIM)),
            Tag::CodeBlock(kind) => {
                self.language = if let CodeBlockKind::Fenced(info) = kind {
                    info.into_string()
                } else {
                    String::new()
                };
                self.nest(Span::styled("  ", DIM), Span::styled("  ", DIM));
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let mark = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".to_owned(),
                };
                let indent = " ".repeat(mark.chars().count());
                self.nest(Span::styled(mark, DIM), indent.into());
            }
            Tag::Table(alignments) => self.table = Table::new(alignments),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => _ = self.styles.pop(),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::CodeBlock => self.end_code(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.wants_gap |= self.lists.is_empty();
            }
            TagEnd::TableCell => self.table.add_cell(std::mem::take(&mut self.spans)),
            TagEnd::TableHead | TagEnd::TableRow => self.table.end_row(),
            TagEnd::Table => {
                for line in std::mem::take(&mut self.table).lines(self.room()) {
                    self.spans = line.spans;
                    self.flush();
                }
                self.wants_gap = true;
            }
            _ => self.end_block(),
        }
    }

    fn end_link(&mut self) {
        let Some((address, start)) = self.links.pop() else { return };
        let words: String = self.spans.iter().skip(start).map(|span| &*span.content).collect();
        if words != address {
            self.write(format!(" ({address})"), DIM);
        }
    }

    fn end_code(&mut self) {
        let code: String = self.spans.drain(..).map(|span| span.content).collect();
        let pieces = self.highlighter.pieces(&self.language, &code).into_iter();
        self.spans
            .extend(pieces.map(|(token, text)| Span::styled(text.to_owned(), theme::of(token))));
        self.end_block();
        self.margins.pop();
    }

    fn end_block(&mut self) {
        if let Some(last) = self.spans.last_mut().filter(|it| it.content.ends_with('\n')) {
            last.content.to_mut().pop();
        }
        self.flush();
        self.wants_gap = true;
    }

    fn write(&mut self, text: impl Into<std::borrow::Cow<'a, str>>, style: Style) {
        self.spans.push(Span::styled(text, self.styles.last().unwrap_or(&PLAIN).patch(style)));
    }

    fn style(&mut self, style: Style) {
        self.styles.push(self.styles.last().unwrap_or(&PLAIN).patch(style));
    }

    fn nest(&mut self, first: Span<'static>, later: Span<'static>) {
        self.gap();
        self.margins.push((first, later));
    }

    fn room(&self) -> usize {
        self.rows.width.saturating_sub(self.later_margin().iter().map(Span::width).sum())
    }

    fn later_margin(&self) -> Vec<Span<'static>> {
        self.margins.iter().take(MAX_DEPTH).map(|(_, later)| later.clone()).collect()
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.wants_gap) {
            self.rows.clipped(&self.later_margin(), &[]);
        }
    }

    fn flush(&mut self) {
        if self.spans.is_empty() {
            return;
        }
        self.gap();
        let margins = self.margins.iter_mut().take(MAX_DEPTH);
        let first: Vec<_> =
            margins.map(|(next, later)| std::mem::replace(next, later.clone())).collect();
        self.rows.hanging(&first, &self.later_margin(), &std::mem::take(&mut self.spans));
    }
}
