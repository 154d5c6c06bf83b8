//! Finds columns of running text that were not drawn in the order in which they are read.

use super::pieces::Piece;
use super::right_to_left;

const LEAST_LINES: usize = 3;
const MAX_GUTTERS: usize = 8;
/// How far, in points, the lines of a column may start apart.
const EDGE_SLACK: f64 = 2.0;

/// A band of the page with a gutter down it.
pub struct Columns {
    gutter: f64,
    /// The first and the last baseline.
    top: f64,
    bottom: f64,
    starts_right: bool,
}

impl Columns {
    /// What stands above, the two sides in reading order, and what stands below.
    pub fn split(&self, pieces: Vec<Piece>) -> [Vec<Piece>; 4] {
        let mut parts = [const { Vec::new() }; 4];
        for piece in pieces {
            let part = match piece.baseline {
                baseline if baseline < self.top => 0,
                baseline if baseline > self.bottom => 3,
                _ => 1 + usize::from(self.is_second(&piece)),
            };
            parts[part].push(piece);
        }
        parts
    }

    fn is_second(&self, piece: &Piece) -> bool {
        (piece.left >= self.gutter) != self.starts_right
    }
}

pub fn find_disordered(pieces: &[Piece]) -> Option<Columns> {
    let prose: Vec<_> = pieces.iter().filter(|piece| piece.is_prose()).collect();
    let mut by_height: Vec<_> = pieces.iter().collect();
    by_height.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    gutters(&prose).into_iter().find_map(|gutter| {
        let bands = by_height.split(|piece| piece.left < gutter && piece.right > gutter);
        let mut found = bands.filter_map(|band| columns_in(without_margins(band), gutter));
        found.find(|columns| is_disordered(columns, &prose))
    })
}

/// Just left of where several lines start, with other lines ending before it.
fn gutters(prose: &[&Piece]) -> Vec<f64> {
    let first_end = prose.iter().map(|line| line.right).fold(f64::MAX, f64::min);
    let mut starts: Vec<_> =
        prose.iter().map(|line| line.left).filter(|x| *x > first_end).collect();
    starts.sort_by(f64::total_cmp);
    let edges = starts.chunk_by(|start, next| next - start < EDGE_SLACK);
    let edges = edges.filter(|edge| edge.len() + 1 >= LEAST_LINES);
    edges.map(|edge| edge[0] - EDGE_SLACK).take(MAX_GUTTERS).collect()
}

/// Drops a first or last row that stands apart, as a running head or a page number does.
fn without_margins<'b, 'p>(band: &'b [&'p Piece]) -> &'b [&'p Piece] {
    let rows: Vec<_> = band.chunk_by(|piece, next| piece.is_level_with(next)).collect();
    let is_apart = |upper: &Piece, lower: &Piece| {
        lower.top() - upper.baseline > 1.5 * upper.size && upper.is_text() && lower.is_text()
    };
    let [first, second, .., next_to_last, last] = rows[..] else { return band };
    let start = if is_apart(first[0], second[0]) { first.len() } else { 0 };
    let cut = if is_apart(next_to_last[0], last[0]) { last.len() } else { 0 };
    &band[start..band.len() - cut]
}

fn columns_in(band: &[&Piece], gutter: f64) -> Option<Columns> {
    let (left, right): (Vec<_>, Vec<_>) = band.iter().partition(|piece| piece.left < gutter);
    let (left_span, right_span) = (span_of_text(&left)?, span_of_text(&right)?);
    let leftward = band.iter().filter(|piece| right_to_left::is_in(&piece.text)).count();
    (left_span.0 < right_span.1 && right_span.0 < left_span.1).then_some(Columns {
        gutter,
        top: band.first()?.baseline,
        bottom: band.last()?.baseline,
        starts_right: leftward * 2 > band.len(),
    })
}

/// The first and last baseline of a side, if it is mostly full lines. Those of a table are uneven.
fn span_of_text(side: &[&Piece]) -> Option<(f64, f64)> {
    let prose: Vec<_> = side.iter().filter(|piece| piece.is_prose()).collect();
    let widest = prose.iter().map(|line| line.width()).fold(0.0, f64::max);
    let full: Vec<_> = prose.iter().filter(|line| line.width() > 0.75 * widest).collect();
    let in_full_lines: usize = full.iter().map(|line| line.text.len()).sum();
    let in_all: usize = side.iter().filter(|it| it.is_text()).map(|it| it.text.len()).sum();
    // A table's cells each begin anew, while a column's lines go on with a sentence.
    let fresh = full.iter().filter(|line| line.text.starts_with(char::is_uppercase)).count();
    (full.len() >= LEAST_LINES && in_full_lines * 2 > in_all && fresh < full.len())
        .then_some((prose.first()?.baseline, prose.last()?.baseline))
}

/// `prose` is in the order of drawing.
fn is_disordered(columns: &Columns, prose: &[&Piece]) -> bool {
    let within =
        prose.iter().filter(|line| (columns.top..=columns.bottom).contains(&line.baseline));
    let sides: Vec<_> = within.map(|line| columns.is_second(line)).collect();
    let turns: Vec<_> = sides.chunk_by(|side, next| side == next).collect();
    let single_lines = turns.iter().filter(|turn| turn.len() == 1).count();
    // Several lines at a time from each side, again and again, are a table drawn cell by cell.
    let is_table = turns.len() > 3 && single_lines * 4 < turns.len();
    !sides.is_sorted() && !is_table
}
