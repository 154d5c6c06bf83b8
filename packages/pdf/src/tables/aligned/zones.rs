//! Parts what stands side by side on a page, such as columns of running text or two tables, so
//! that the lines of one are not taken for cells of the other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::tables::phrases::{self, Phrase};
use crate::tables::ruling::{Rule, Ruling, SLACK};
use crate::tables::span::Span;

const LEAST_LINES: usize = 4;
const MAX_GUTTERS: usize = 6;
const MAX_STACKS: usize = 40;
const MAX_SPLITS: usize = 6;

pub fn split<'p>(mut phrases: Vec<&'p Phrase>, ruling: &Ruling) -> Vec<Vec<&'p Phrase>> {
    let mut zones = Vec::new();
    for rules in stacks(ruling) {
        zones.extend(take_ruled(&mut phrases, &rules, ruling));
    }
    let mut waiting = vec![(phrases, 0)];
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

/// Returns the sets of three or more horizontal rules with the same ends, each from the top down.
fn stacks(ruling: &Ruling) -> Vec<Vec<Rule>> {
    let ends =
        |rule: &Rule| [rule.span.start, rule.span.end].map(|end| (end / SLACK).round() as i64);
    let mut stacks = BTreeMap::<_, Vec<_>>::new();
    ruling.horizontal.iter().for_each(|rule| stacks.entry(ends(rule)).or_default().push(*rule));
    stacks.into_values().filter(|rules| rules.len() >= 3).take(MAX_STACKS).collect()
}

/// Takes out what stands between the rules, if that has labels of its own, and something else
/// stands beside it. Rules may also run under only the numbers of a wider table.
fn take_ruled<'p>(
    phrases: &mut Vec<&'p Phrase>,
    rules: &[Rule],
    ruling: &Ruling,
) -> Option<Vec<&'p Phrase>> {
    let (width, height) = (rules[0].span.widened(SLACK), Span::new(rules[0].at, rules.last()?.at));
    let is_inside =
        |it: &Phrase| height.contains(it.center_y()) && width.contains(it.span.middle());
    let level = phrases.iter().copied().filter(|phrase| height.contains(phrase.center_y()));
    let (inside, beside): (Vec<_>, Vec<_>) = level.partition(|phrase| is_inside(phrase));
    let is_clear = |it: &&Phrase| it.span.overlap(width.widened(0.5 * it.size)) < 0.0;
    let has_labels = |phrases: Vec<&Phrase>| {
        let lines = phrases::lines(phrases);
        let rows = lines.iter().filter(|line| line.phrases[0].has_word());
        rows.count() * 2 > lines.len()
    };
    let (left, right): (Vec<_>, Vec<_>) = beside.iter().partition(|it| it.span.end < width.start);
    let split_lines =
        phrases::lines(inside.clone()).iter().filter(|it| it.phrases.len() > 1).count();
    let is_apart = !beside.is_empty()
        && beside.iter().all(is_clear)
        && ruling
            .across(height.widened(24.0), width)
            .all(|it| it.span.length() < width.length() + 12.0)
        && split_lines >= 2
        && has_labels(inside)
        && (!left.is_empty() || has_labels(right));
    is_apart.then(|| phrases.extract_if(.., |phrase| is_inside(phrase)).collect())
}

/// Returns positions just outside the edges at which many lines of running text start or end, and
/// then those at which other phrases start, to the right of running text.
fn gutters(phrases: &[&Phrase]) -> Vec<f64> {
    let (prose, others): (Vec<&Phrase>, Vec<_>) = phrases.iter().partition(|it| it.is_prose());
    let starts = |phrases: &[&Phrase]| edges(phrases.iter().map(|it| it.span.start), 2.0);
    let ends = edges(prose.iter().map(|it| it.span.end), 6.0);
    let mut beside_prose: Vec<_> =
        starts(&prose).into_iter().map(|(lines, edge)| (lines, edge.start - 1.0)).collect();
    beside_prose.extend(ends.into_iter().map(|(lines, edge)| (lines, edge.end + 1.0)));
    beside_prose.sort_by_key(|(lines, _)| Reverse(*lines));

    let first_end = prose.iter().map(|it| it.span.end).fold(f64::MAX, f64::min);
    let beyond_prose =
        starts(&others).into_iter().map(|(_, edge)| edge.start - 1.0).filter(|it| *it > first_end);
    let inner = Span::around(phrases.iter().map(|phrase| phrase.span)).widened(-20.0);
    let beside_prose =
        beside_prose.into_iter().map(|(_, position)| position).filter(|it| inner.contains(*it));
    beside_prose.take(MAX_GUTTERS).chain(beyond_prose.take(MAX_GUTTERS)).collect()
}

/// Returns, from left to right, each run of three or more close positions, and how many it has.
fn edges(positions: impl Iterator<Item = f64>, slack: f64) -> Vec<(usize, Span)> {
    let mut positions: Vec<_> = positions.collect();
    positions.sort_by(f64::total_cmp);
    let runs = positions.chunk_by(|one, next| next - one < slack).filter(|run| run.len() >= 3);
    runs.map(|run| (run.len(), Span::new(run[0], run[run.len() - 1]))).collect()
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
        ruling.across(Span::new(one.center_y(), next.center_y()), across).next().is_some()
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
