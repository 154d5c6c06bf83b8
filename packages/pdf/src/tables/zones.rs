//! Parts what stands side by side on a page, such as columns of running text or two tables, so
//! that the lines of one are not taken for cells of the other.

use std::collections::BTreeMap;

use super::phrases::{self, Phrase};
use super::ruling::{Rule, Ruling, SLACK};
use super::span::Span;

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
    let is_inside = |it: &Phrase| height.contains(it.height()) && width.contains(it.span.middle());
    let level = phrases.iter().copied().filter(|phrase| height.contains(phrase.height()));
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
