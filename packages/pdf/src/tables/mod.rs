//! Finds a page's tables. The surest evidence is used first: the document's structure tags, then
//! rules that cross, then the alignment of the text.

mod aligned;
mod columns;
mod continued;
mod grid;
mod phrases;
mod rows;
mod ruled;
mod ruling;
mod span;
mod tagged;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeSet, HashMap};

use self::aligned::zones;
pub use self::continued::LastColumns;
use self::grid::Found;
use self::phrases::Phrase;
use self::ruled::{Frame, Reading};
use self::ruling::Ruling;
use crate::drawing::Drawn;
use crate::tags::{PageTags, TableShape};
use crate::text::{self, Piece};

/// A page with more is a map or a plot, and some of the searches are quadratic.
const MAX_PHRASES: usize = 20_000;
const MAX_FRAMES: usize = 200;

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
    /// The columns of the last table on the page before.
    before: LastColumns,
    /// Whether there was too much text to search it.
    pub overflowed: bool,
}

impl Tables {
    pub fn find(
        drawn: &Drawn,
        tags: &PageTags,
        shapes: &HashMap<usize, TableShape>,
        before: LastColumns,
    ) -> Self {
        let is_taken = vec![false; drawn.glyphs.len()];
        let mut tables = Self { found: Vec::new(), is_taken, before, overflowed: false };
        tagged::find(drawn, tags, shapes).into_iter().for_each(|it| tables.add(Found::Table(it)));
        let directions: BTreeSet<_> = drawn.glyphs.iter().map(|glyph| glyph.direction).collect();
        let views =
            directions.into_iter().filter(|direction| direction % 90 == 0).map(|direction| {
                let mut ruling = Ruling::of(&drawn.graphics, direction);
                let is_free =
                    |at: usize| !tables.is_taken[at] && drawn.glyphs[at].direction == direction;
                let phrases = words::phrases(drawn, is_free, &mut ruling);
                View { direction, phrases, ruling }
            });
        let (views, crowded): (Vec<_>, Vec<_>) =
            views.partition(|it| it.phrases.len() <= MAX_PHRASES);
        tables.overflowed = !crowded.is_empty();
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

    pub fn last_columns(&self, drawn: &Drawn) -> LastColumns {
        LastColumns::of(&self.found, drawn)
    }

    /// Returns the page's pieces in the order of drawing, with each table as one.
    pub fn into_pieces(self, drawn: &Drawn) -> Vec<Piece> {
        if self.found.is_empty() {
            return text::join(drawn, &drawn.glyphs);
        }
        // Glyphs may have been added since the tables were found.
        let is_free = |at: &usize| self.is_taken.get(*at) != Some(&true);
        let free: Vec<_> =
            (0..drawn.glyphs.len()).filter(is_free).map(|at| drawn.glyphs[at].clone()).collect();
        let mut pieces = text::join(drawn, &free);
        for (area, table) in self.found.iter().filter_map(|found| found.to_piece(drawn)) {
            pieces.retain(|piece| {
                let around = area.inflate(2.0 * piece.size, 2.0 * piece.size);
                !(around.contains((piece.left, piece.baseline))
                    && words::is_typed_rule(&piece.text))
            });
            pieces.push(table);
        }
        pieces.sort_by_key(|piece| piece.order);
        pieces
    }

    /// `turned` is the text of other directions, since a narrow column may have its heading on end.
    fn add_framed(&mut self, View { phrases, ruling, .. }: &View, turned: &[Phrase]) {
        for mut frame in Frame::all_in(ruling).into_iter().take(MAX_FRAMES) {
            let free = self.free(phrases);
            let on_end: Vec<_> =
                self.free(turned).into_iter().filter(|it| frame.holds(it)).collect();
            if free.iter().filter(|phrase| frame.holds(phrase)).count() <= on_end.len().max(1) {
                continue;
            }
            frame.take_in_neighbours(&free);
            let inside: Vec<_> = free.into_iter().filter(|phrase| frame.holds(phrase)).collect();
            match ruled::read(&frame, &inside, &on_end, ruling) {
                Reading::Cells(cells) => self.add(Found::Table(cells)),
                Reading::Irregular => self.add(Found::doubtful(inside)),
                Reading::Incomplete if frame.vertical.len() > 2 => self.add_aligned(inside, ruling),
                Reading::Incomplete | Reading::NoTable => {}
            }
        }
    }

    fn add_aligned(&mut self, phrases: Vec<&Phrase>, ruling: &Ruling) {
        aligned::find(phrases, ruling, &self.before).into_iter().for_each(|found| self.add(found));
    }

    fn free<'p>(&self, phrases: &'p [Phrase]) -> Vec<&'p Phrase> {
        phrases.iter().filter(|phrase| !self.is_taken[phrase.glyphs.start]).collect()
    }

    fn add(&mut self, found: Found) {
        found.glyphs().into_iter().for_each(|glyphs| self.is_taken[glyphs].fill(true));
        self.found.push(found);
    }
}
