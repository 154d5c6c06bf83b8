//! Text whose layout matters, in a fenced block: listings, and tables whose cells are not clear.

use super::line::Line;
use crate::text::Piece;

/// Wider gaps are shortened, so that a stray position cannot fill the result with spaces.
const MAX_COLUMNS: usize = 240;

/// Returns false for a page that is all typewritten prose.
pub fn may_have_listings(lines: &[Line]) -> bool {
    let typed: Vec<_> = lines.iter().filter(|line| is_typed(line) == Some(true)).collect();
    let with_syntax =
        typed.iter().filter(|line| line.text.contains(['{', '}', '=', ';', '<', '_']));
    typed.len() * 3 < lines.len() * 2 || with_syntax.count() * 4 > typed.len()
}

/// Returns the number of lines and the Markdown of the listing that `lines` begin with.
pub fn listing_at_start(above: Option<&Line>, lines: &[Line]) -> Option<(usize, String)> {
    is_typed(&lines[0]).filter(|is_typed| *is_typed)?;
    let goes_on = |pair: &&[Line]| {
        is_typed(&pair[1]) != Some(false) && pair[1].first().baseline > pair[0].first().baseline
    };
    let run = &lines[..=lines.windows(2).take_while(goes_on).count()];
    let last = run.iter().rposition(|line| is_typed(line) == Some(true))?;
    let close = run[last..].windows(2).take_while(|pair| !pair[1].begins_paragraph(&pair[0]));
    let length = last + 1 + close.count();
    // One such line inside a paragraph is a name or an address that happens to fill it.
    let is_set_off = above.is_none_or(|above| lines[0].begins_paragraph(above))
        && lines.get(1).is_none_or(|below| below.begins_paragraph(&lines[0]));
    let pieces = lines[..length].iter().flat_map(|line| line.pieces);
    (length > 1 || is_set_off).then(|| (length, fenced(pieces.collect())))
}

/// Returns whether the line is in a typewriter font, if its letters tell.
fn is_typed(line: &Line) -> Option<bool> {
    let known = line
        .pieces
        .iter()
        .filter_map(|it| if it.is_text() { it.style.is_monospace } else { Some(false) });
    known.reduce(|all, next| all && next)
}

/// Sets the pieces out with spaces, as they stand on the page.
pub fn fenced(mut pieces: Vec<&Piece>) -> String {
    let margin = pieces.iter().map(|piece| piece.left).fold(f64::MAX, f64::min);
    let char_width = |piece: &&Piece| piece.width() / piece.text.chars().count() as f64;
    let mut widths: Vec<_> = pieces.iter().map(char_width).collect();
    widths.sort_by(f64::total_cmp);
    // A narrow column leaves room for most pieces to start where they should.
    let column_width = widths.get(widths.len() / 4).map_or(1.0, |width| width.max(1.0));
    pieces.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    let (mut text, mut above) = (String::new(), None::<f64>);
    for line in pieces.chunk_by_mut(|piece, next| piece.is_level_with(next)) {
        line.sort_by(|one, other| one.left.total_cmp(&other.left));
        let is_apart = above.is_some_and(|above| line[0].baseline - above > 2.0 * line[0].size);
        text.extend(is_apart.then_some('\n'));
        let mut written = 0;
        for piece in line.iter() {
            let column = (((piece.left - margin) / column_width).round() as usize).min(MAX_COLUMNS);
            let spaces = column.saturating_sub(written).max(usize::from(written > 0));
            text.extend([&" ".repeat(spaces), piece.text.as_str()]);
            written += spaces + piece.text.chars().count();
        }
        text.push('\n');
        above = Some(line[0].baseline);
    }
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}\n{text}{fence}")
}
