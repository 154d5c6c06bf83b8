//! From a page to its pieces in reading order: what it draws is collected, its tables are found,
//! and its annotations are written into its text.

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

use crate::annotations::{Annotations, Links};
use crate::drawing::{Collector, Drawn, Legibility, Weights, upright};
use crate::figures::Figures;
use crate::guard::{Checked, Fault, Guard};
use crate::tables::{LastColumns, Tables};
use crate::tags::{PageTags, Tags};
use crate::text::{self, Kind, Piece};

const LEAST_FIELDS_OF_FORM: usize = 3;

pub struct Page {
    /// It counts from 1.
    pub number: usize,
    pub pieces: Vec<Piece>,
    pub tags: PageTags,
    pub legibility: Legibility,
    /// Whether it has too much text to be searched for tables.
    pub is_crowded: bool,
    pub fault: Option<Fault>,
}

pub struct Extractor<'a> {
    pdf: &'a Pdf,
    guard: Guard<'a>,
    cache: InterpreterCache<'a>,
    weights: Weights,
    tags: Tags,
    links: Links<'a>,
    /// The number of the page that was read last, and the columns of its last table.
    last_columns: (usize, LastColumns),
}

impl<'a> Extractor<'a> {
    pub fn new(pdf: &'a Pdf, pages_read: usize) -> Self {
        Self {
            pdf,
            guard: Guard::for_text(pdf.xref()),
            cache: InterpreterCache::new(),
            weights: Weights::default(),
            tags: Tags::read(pdf),
            links: Links::new(pdf, pages_read),
            last_columns: Default::default(),
        }
    }

    /// Reads one of the document's pages, once. With no `figures` it is read for a search, so
    /// images are not saved, and no link or highlight breaks into the text.
    pub fn page(&mut self, number: usize, figures: Option<&mut Figures>) -> Page {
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
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let to_page = page.initial_transform(true).to_kurbo();
        let settings = settings(lost_font.clone());
        let mut context = Context::new(to_page, area, &self.cache, self.pdf.xref(), settings);
        let links = figures.is_some().then_some(&self.links);
        let mut collector = Collector::new(number, figures, &mut self.weights);
        interpret(TypedIter::new(&content), &resources, &mut context, &mut collector);
        let first_appearance = collector.end_content();
        if with_annotations {
            interpret_page(page, &mut context, &mut collector);
        }
        let mut drawn = collector.finish();
        let legibility = drawn.legibility(area);

        let tags =
            page.raw().obj_id().and_then(|id| self.tags.pages.remove(&id)).unwrap_or_default();
        let mut annotations = Annotations::of(page, to_page, drawn.glyphs.len());
        let fields = annotations.add_fields(&mut drawn, first_appearance);
        // A field has no tag that says which cell it is in.
        let cell_tags = if fields == 0 { &tags } else { &PageTags::new() };
        let (last_page, columns) = std::mem::take(&mut self.last_columns);
        let before = if last_page + 1 == number { columns } else { LastColumns::default() };
        let tables = Tables::find(&drawn, cell_tags, &self.tags.tables, before);
        self.last_columns = (number, tables.last_columns(&drawn));
        let is_crowded = tables.overflowed;
        annotations.add_marks(&mut drawn, number, links);
        let mut pieces = with_figures(tables.into_pieces(&drawn), &drawn);
        // A form is drawn in the order in which its parts were added.
        if fields >= LEAST_FIELDS_OF_FORM {
            text::sort_by_place(&mut pieces);
        }
        let pieces = in_tagged_order(text::arrange(pieces), &tags);
        drop(std::panic::take_hook());

        let fault = fault.max(lost_font.load(Ordering::Relaxed).then_some(Fault::Damaged));
        let fault =
            fault.max((drawn.overflowed || annotations.overflowed).then_some(Fault::TooLarge));
        Page { number, pieces, tags, legibility, is_crowded, fault }
    }
}

/// The page's own content is interpreted apart, after it was checked.
fn settings(lost_font: Arc<AtomicBool>) -> InterpreterSettings {
    InterpreterSettings {
        render_content: RenderContent::ANNOTATIONS,
        warning_sink: Arc::new(move |warning| {
            let is_font = matches!(warning, InterpreterWarning::UnsupportedFont);
            lost_font.fetch_or(is_font, Ordering::Relaxed);
        }),
        ..InterpreterSettings::default()
    }
}

/// Returns the pieces and the figures in the order of drawing.
fn with_figures(pieces: Vec<Piece>, drawn: &Drawn) -> Vec<Piece> {
    let direction = drawn.main_direction();
    let figures = drawn.figures.iter().map(|figure| {
        let area = upright(direction).transform_rect_bbox(figure.area);
        let inset = Piece::inset(Kind::Figure, area, direction, figure.order);
        Piece { text: figure.path.clone(), content_id: figure.content_id, ..inset }
    });
    let mut all: Vec<_> = figures.chain(pieces).collect();
    all.sort_by_key(|piece| piece.order);
    all
}

/// Follows the tags, if they cover most of the page. A piece with none stays after its neighbour.
fn in_tagged_order(pieces: Vec<Piece>, tags: &PageTags) -> Vec<Piece> {
    let order_of = |piece: &Piece| Some(tags.get(&piece.content_id?)?.order);
    if pieces.iter().filter_map(order_of).count() * 3 < pieces.len() * 2 {
        return pieces;
    }
    let mut order = 0;
    let mut ordered: Vec<_> = (pieces.into_iter())
        .map(|piece| {
            order = order_of(&piece).unwrap_or(order);
            (order, piece)
        })
        .collect();
    ordered.sort_by_key(|(order, _)| *order);
    ordered.into_iter().map(|(_, piece)| piece).collect()
}
