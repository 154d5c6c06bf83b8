//! Parts a page's columns of running text, so that the lines of one are not taken for cells of
//! those beside it.

use super::phrases::Phrase;
use super::ruling::Ruling;
use super::span::Span;

const LEAST_LINES: usize = 4;
const MAX_GUTTERS: usize = 6;
const MAX_SPLITS: usize = 6;

pub fn split<'p>(phrases: Vec<&'p Phrase>, ruling: &Ruling) -> Vec<Vec<&'p Phrase>> {
    let (mut zones, mut waiting) = (Vec::new(), vec![(phrases, 0)]);
    while let Some((mut phrases, splits)) = waiting.pop() {
        phrases.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
        let gutters = if splits < MAX_SPLITS { gutters(&phrases) } else { Vec::new() };
        match gutters.into_iter().find_map(|gutter| split_at(&phrases, gutter, ruling)) {
            Some(parts) => waiting.extend(parts.map(|part| (part, splits + 1))),
            None => zones.push(phrases),
        }
    }
    zones
}

/// Returns positions just outside the edges at which many lines of running text start or end.
fn gutters(phrases: &[&Phrase]) -> Vec<f64> {
    let whole = Span::around(phrases.iter().map(|phrase| phrase.span));
    let prose = || phrases.iter().filter(|phrase| phrase.is_prose());
    let mut edges = Vec::new();
    for (mut positions, slack, side) in [
        (prose().map(|it| it.span.start).collect::<Vec<_>>(), 2.0, -1.0),
        (prose().map(|it| it.span.end).collect(), 6.0, 1.0),
    ] {
        positions.sort_by(f64::total_cmp);
        let runs = positions.chunk_by(|one, next| next - one < slack);
        let outer = |run: &[f64]| if side < 0.0 { run[0] } else { run[run.len() - 1] };
        edges.extend(runs.filter(|run| run.len() >= 3).map(|run| (run.len(), outer(run) + side)));
    }
    edges.retain(|(_, position)| whole.widened(-20.0).contains(*position));
    edges.sort_by_key(|(lines, _)| std::cmp::Reverse(*lines));
    edges.into_iter().take(MAX_GUTTERS).map(|(_, position)| position).collect()
}

/// Returns what stands above, left, right and below, for the first band that nothing crosses at
/// the gutter and that has running text on one side.
fn split_at<'p>(
    phrases: &[&'p Phrase],
    gutter: f64,
    ruling: &Ruling,
) -> Option<[Vec<&'p Phrase>; 4]> {
    let across = Span::new(gutter, gutter).widened(8.0);
    let is_ruled = |one: &Phrase, next: &Phrase| {
        ruling.across(Span::new(one.height(), next.height()), across).next().is_some()
    };
    let is_open = |one: &&Phrase, next: &&Phrase| {
        !one.span.contains(gutter) && !next.span.contains(gutter) && !is_ruled(one, next)
    };
    let mut start = 0;
    for band in phrases.chunk_by(is_open) {
        let end = start + band.len();
        let (left, right): (Vec<_>, Vec<_>) = band.iter().partition(|it| it.span.end < gutter);
        // A paragraph between two rules is more likely a cell.
        let is_boxed = start > 0
            && is_ruled(phrases[start - 1], band[0])
            && phrases.get(end).is_some_and(|next| is_ruled(phrases[end - 1], next));
        let least = if is_boxed { 4 * LEAST_LINES } else { LEAST_LINES };
        if !left.is_empty()
            && !right.is_empty()
            && [&left, &right].iter().any(|it| is_running(it, least))
        {
            return Some([phrases[..start].to_vec(), left, right, phrases[end..].to_vec()]);
        }
        start = end;
    }
    None
}

/// The labels of a table may be long too, but each begins anew.
fn is_running(side: &[&Phrase], least: usize) -> bool {
    let prose: Vec<_> = side.iter().filter(|phrase| phrase.is_prose()).collect();
    let widest = prose.iter().map(|line| line.span.length()).fold(0.0, f64::max);
    let is_wrapped = |pair: &&[&&Phrase]| {
        pair[0].span.length() > 0.8 * widest
            && pair[1].baseline - pair[0].baseline < 2.2 * pair[0].size
            && !pair[1].text.starts_with(|first: char| first.is_uppercase() || first.is_numeric())
    };
    let wrapped = prose.windows(2).filter(is_wrapped).count();
    wrapped + 1 >= least && wrapped * 5 >= prose.len() * 2
}
