//! Finds a page's tables. The surest evidence is used first: the document's structure tags, then
//! rules that cross, then the alignment of the text.

mod aligned;
mod body;
mod columns;
mod frames;
mod grid;
mod header;
mod lattice;
mod phrases;
mod regions;
mod rows;
mod ruling;
mod span;
mod tagged;
#[cfg(test)]
mod tests;
mod verdict;
mod zones;

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use hayro::kurbo::Rect;

use self::grid::Cell;
use self::lattice::Reading;
use self::phrases::Phrase;
use self::ruling::Ruling;
use self::verdict::Verdict;
use crate::drawing::{Drawn, Glyph, main_direction};
use crate::tags::PageTags;
use crate::text::{self, Kind, Piece};

/// A page with more is a map or a plot, and some of the searches are quadratic.
const MAX_PHRASES: usize = 8000;
const MAX_FRAMES: usize = 200;

enum Found {
    Table(Vec<Cell>),
    /// Stretches of [`Drawn::glyphs`].
    Doubtful(Vec<Range<usize>>),
}

/// The page, turned so that the text of one direction is upright.
struct View {
    direction: i16,
    phrases: Vec<Phrase>,
    ruling: Ruling,
}

/// The tables of a page. They refer to its glyphs, whose text may still change.
pub struct Tables {
    found: Vec<Found>,
    /// Whether each glyph belongs to one of them.
    is_taken: Vec<bool>,
}

impl Tables {
    pub fn find(drawn: &Drawn, tags: &PageTags, ragged: &HashSet<usize>) -> Self {
        let mut tables = Self { found: Vec::new(), is_taken: vec![false; drawn.glyphs.len()] };
        tagged::find(drawn, tags, ragged).into_iter().for_each(|it| tables.add(Found::Table(it)));
        let directions: BTreeSet<_> = drawn.glyphs.iter().map(|glyph| glyph.direction).collect();
        let views =
            directions.into_iter().filter(|direction| direction % 90 == 0).map(|direction| {
                let mut ruling = Ruling::of(&drawn.graphics, direction);
                let is_free =
                    |at: usize| !tables.is_taken[at] && drawn.glyphs[at].direction == direction;
                let phrases = phrases::of(drawn, is_free, &mut ruling);
                View { direction, phrases, ruling }
            });
        let views: Vec<_> = views.filter(|view| view.phrases.len() <= MAX_PHRASES).collect();
        for view in &views {
            let others = views.iter().filter(|other| other.direction != view.direction);
            let turned = others.flat_map(|other| {
                other.phrases.iter().map(|phrase| phrase.turned(view.direction - other.direction))
            });
            tables.add_framed(view, &turned.collect::<Vec<_>>());
        }
        for View { phrases, ruling, .. } in &views {
            for zone in zones::split(tables.free(phrases), ruling) {
                tables.add_aligned(zone, ruling);
            }
        }
        tables
    }

    /// Returns the page's pieces in the order of drawing, with each table as one.
    pub fn into_pieces(self, drawn: &Drawn) -> Vec<Piece> {
        let free = drawn.glyphs.iter().zip(&self.is_taken).filter(|(_, is_taken)| !**is_taken);
        let free: Vec<_> = free.map(|(glyph, _)| glyph.clone()).collect();
        let mut pieces = text::join(drawn, &free);
        pieces.extend(self.found.iter().filter_map(|found| found.to_piece(drawn)));
        pieces.sort_by_key(|piece| piece.order);
        pieces
    }

    /// `turned` is the text of other directions, since a narrow column may have its heading on end.
    fn add_framed(&mut self, View { phrases, ruling, .. }: &View, turned: &[Phrase]) {
        for mut frame in frames::find(ruling).into_iter().take(MAX_FRAMES) {
            let free = self.free(phrases);
            let on_end: Vec<_> =
                self.free(turned).into_iter().filter(|it| frame.holds(it)).collect();
            if free.iter().filter(|phrase| frame.holds(phrase)).count() <= on_end.len().max(1) {
                continue;
            }
            frame.take_in_neighbours(&free);
            let inside: Vec<_> = free.into_iter().filter(|phrase| frame.holds(phrase)).collect();
            match lattice::read(&frame, &inside, &on_end, ruling) {
                Reading::Cells(cells) => self.add(Found::Table(cells)),
                Reading::Irregular => self.add(Found::doubtful(inside)),
                Reading::Incomplete if frame.vertical.len() > 2 => self.add_aligned(inside, ruling),
                Reading::Incomplete | Reading::NoTable => {}
            }
        }
    }

    fn add_aligned(&mut self, phrases: Vec<&Phrase>, ruling: &Ruling) {
        regions::find(&phrases::lines(phrases), ruling, |lines| {
            let Some(table) = aligned::Table::read(lines, ruling) else { return false };
            self.add(match verdict::of(&table, ruling) {
                Verdict::Table => Found::Table(table.cells(ruling)),
                Verdict::Doubtful => {
                    Found::doubtful(lines.iter().flat_map(|it| it.phrases.clone()))
                }
                Verdict::NoTable => return false,
            });
            true
        });
    }

    fn free<'p>(&self, phrases: &'p [Phrase]) -> Vec<&'p Phrase> {
        phrases.iter().filter(|phrase| !self.is_taken[phrase.glyphs.start]).collect()
    }

    fn add(&mut self, found: Found) {
        found.glyphs().into_iter().for_each(|glyphs| self.is_taken[glyphs].fill(true));
        self.found.push(found);
    }
}

impl Found {
    fn doubtful<'p>(phrases: impl IntoIterator<Item = &'p Phrase>) -> Self {
        Self::Doubtful(phrases.into_iter().map(|phrase| phrase.glyphs.clone()).collect())
    }

    fn glyphs(&self) -> Vec<Range<usize>> {
        match self {
            Self::Table(cells) => cells.iter().flat_map(|cell| cell.glyphs.clone()).collect(),
            Self::Doubtful(glyphs) => glyphs.clone(),
        }
    }

    fn to_piece(&self, drawn: &Drawn) -> Option<Piece> {
        let stretches = self.glyphs();
        let glyphs = || stretches.iter().flat_map(|stretch| &drawn.glyphs[stretch.clone()]);
        let first = glyphs().min_by_key(|glyph| glyph.order)?;
        let bounds = |it: &Glyph| Rect::new(it.left, it.baseline - it.size, it.right, it.baseline);
        let direction = main_direction(glyphs().map(|glyph| (glyph.direction, 1)));
        let upright = glyphs().filter(|glyph| glyph.direction == direction);
        let area = upright.map(bounds).reduce(|all, next| all.union(next))?;
        let kind = match self {
            Self::Table(cells) => Kind::Table(grid::rows(cells, drawn)),
            Self::Doubtful(_) => {
                let pieces =
                    stretches.iter().flat_map(|it| text::join(drawn, &drawn.glyphs[it.clone()]));
                Kind::DoubtfulTable(pieces.collect())
            }
        };
        Some(Piece {
            content_id: first.content_id,
            ..Piece::inset(kind, area, direction, first.order)
        })
    }
}
