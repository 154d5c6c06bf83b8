//! From a page to its text: glyphs are collected as they are drawn, joined into pieces of lines,
//! put in reading order, and written out.

mod collect;
mod columns;
mod hyphens;
mod letters;
mod order;
mod pieces;
mod right_to_left;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, RenderContent,
    TransformExt, interpret, interpret_page,
};
use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::content::TypedIter;
use hayro::hayro_syntax::object::Dict;
use hayro::kurbo::Rect;
pub use hyphens::Vocabulary;

use self::collect::Collector;
use self::pieces::Piece;
use crate::figures::Figures;
use crate::guard::{Checked, Fault, Guard};

/// In ems, from one baseline to the next.
const PARAGRAPH_GAP: f64 = 1.75;

pub struct PageText {
    /// Whole lines, with the figures' marks among them.
    pub text: String,
    pub legibility: Legibility,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy)]
pub enum Legibility {
    Legible,
    NoText,
    /// Many glyphs stand for no known character.
    Garbled,
}

pub struct Extractor<'a> {
    pdf: &'a Pdf,
    guard: Guard<'a>,
    cache: InterpreterCache<'a>,
}

impl<'a> Extractor<'a> {
    pub fn new(pdf: &'a Pdf) -> Self {
        Self { pdf, guard: Guard::for_text(pdf.xref()), cache: InterpreterCache::new() }
    }

    /// `number` is one of the document's pages, from 1.
    pub fn page(&mut self, number: usize, figures: &mut Figures) -> PageText {
        // Nothing survives a panic here, but the host passes on these last words.
        std::panic::set_hook(Box::new(move |cause| {
            eprintln!("{cause}");
            eprintln!("Page {number} cannot be read. Call again with `pages` that leave it out.");
        }));
        let page = &self.pdf.pages()[number - 1];
        let Checked { content, mut resources, with_annotations, fault } = self.guard.check(page);
        // They only colour things, and are slow to load.
        (resources.patterns, resources.shadings) = (Dict::empty(), Dict::empty());

        let lost_font = Arc::new(AtomicBool::new(false));
        let warned = lost_font.clone();
        let settings = InterpreterSettings {
            render_content: RenderContent::ANNOTATIONS,
            warning_sink: Arc::new(move |warning| {
                warned.fetch_or(
                    matches!(warning, InterpreterWarning::UnsupportedFont),
                    Ordering::Relaxed,
                );
            }),
            ..InterpreterSettings::default()
        };
        let (width, height) = page.render_dimensions();
        let mut context = Context::new(
            page.initial_transform(true).to_kurbo(),
            Rect::new(0.0, 0.0, width.into(), height.into()),
            &self.cache,
            self.pdf.xref(),
            settings,
        );
        let mut collector = Collector::new(number, figures);
        interpret(TypedIter::new(&content), &resources, &mut context, &mut collector);
        if with_annotations {
            interpret_page(page, &mut context, &mut collector);
        }
        let drawn = collector.drawn;
        let text = write(&order::arrange(pieces::join(&drawn)));
        drop(std::panic::take_hook());
        let fault = fault.max(lost_font.load(Ordering::Relaxed).then_some(Fault::Damaged));
        let fault = fault.max(drawn.overflowed.then_some(Fault::TooLarge));
        PageText { text, legibility: drawn.legibility(), fault }
    }
}

fn write(pieces: &[Piece]) -> String {
    let mut text = String::new();
    for (at, piece) in pieces.iter().enumerate() {
        text += &piece.text;
        text += match pieces.get(at + 1) {
            Some(next) if piece.is_figure || next.is_figure => "\n",
            Some(next) if next.direction != piece.direction => "\n\n",
            Some(next) if piece.is_level_with(next) => " ",
            Some(next) if next.baseline - piece.baseline > PARAGRAPH_GAP * piece.size => {
                // Widely spaced lines are no paragraphs.
                let goes_on = next.text.starts_with(char::is_lowercase) && piece.is_prose();
                if goes_on { "\n" } else { "\n\n" }
            }
            _ => "\n",
        };
    }
    text
}
