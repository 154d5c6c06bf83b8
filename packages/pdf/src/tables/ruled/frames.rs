//! Finds the sets of rules that touch one another, and the area that each set frames.

use crate::tables::phrases::{self, Line, Phrase};
use crate::tables::ruling::{Rule, Ruling, SLACK};
use crate::tables::span::Span;

/// Every horizontal rule is compared with every vertical one.
const MAX_PAIRS: usize = 4_000_000;

pub struct Frame {
    pub horizontal: Vec<Rule>,
    pub vertical: Vec<Rule>,
    pub width: Span,
    pub height: Span,
}

impl Frame {
    /// Returns the largest frames first, so that a box inside a table's cell stays part of that table.
    pub fn all_in(ruling: &Ruling) -> Vec<Self> {
        if ruling.horizontal.len() * ruling.vertical.len() > MAX_PAIRS {
            return Vec::new();
        }
        let meet = |one: &Rule, other: &Rule| {
            one.span.widened(SLACK).contains(other.at) && other.span.widened(SLACK).contains(one.at)
        };
        let mut unused = [ruling.horizontal.clone(), ruling.vertical.clone()];
        let mut frames = Vec::new();
        while let Some(first) = unused[1].pop() {
            let (mut found, mut waiting) = ([Vec::new(), Vec::new()], vec![(1, first)]);
            while let Some((axis, rule)) = waiting.pop() {
                let crossing = unused[1 - axis].extract_if(.., |other| meet(&rule, other));
                waiting.extend(crossing.map(|other| (1 - axis, other)));
                found[axis].push(rule);
            }
            let [horizontal, vertical] = found;
            let width = Span::around(horizontal.iter().map(|rule| rule.span));
            let height = Span::around(vertical.iter().map(|rule| rule.span));
            if !horizontal.is_empty() {
                frames.push(Self { horizontal, vertical, width, height });
            }
        }
        let area = |frame: &Self| frame.width.length() * frame.height.length();
        frames.sort_by(|one, other| area(other).total_cmp(&area(one)));
        frames
    }

    pub fn holds(&self, phrase: &Phrase) -> bool {
        self.width.contains(phrase.span.middle()) && self.height.contains(phrase.center_y())
    }

    /// Takes in the labels of rows and columns that stand outside the rules, and rows that go on
    /// beneath them.
    pub fn take_in_neighbours(&mut self, phrases: &[&Phrase]) {
        let level =
            |it: &&&Phrase| self.height.contains(it.center_y()) && it.span.end < self.width.start;
        let beside = phrases::lines(phrases.iter().filter(level).copied().collect());
        if let Some(labels) = self.row_labels(&beside) {
            self.vertical.push(Rule { at: self.width.start, span: self.height });
            self.width = self.width.union(labels.widened(1.0));
        }
        let in_line = |it: &&&Phrase| self.width.contains(it.span.middle()) && !self.holds(it);
        let lines = phrases::lines(phrases.iter().filter(in_line).copied().collect());
        let (above, below) =
            lines.split_at(lines.partition_point(|it| it.center_y() < self.height.start));
        let edges = [(self.height.start, -1.0), (self.height.end, 1.0)];
        let neighbours = [above.iter().rev().take(3).collect::<Vec<_>>(), below.iter().collect()];
        for ((edge, outward), lines) in edges.into_iter().zip(neighbours) {
            let mut reached = edge;
            for line in lines {
                if (line.center_y() - reached).abs() > 1.3 * line.size || !self.fits(line) {
                    break;
                }
                reached = line.center_y() + outward * 0.6 * line.size;
            }
            self.horizontal.push(Rule { at: edge, span: self.width });
            self.height = self.height.union(Span::new(edge, reached));
        }
    }

    /// Returns the stretch of the phrases to the left, if there is about one for each row.
    fn row_labels(&self, beside: &[Line]) -> Option<Span> {
        let labels: Vec<_> = beside.iter().filter_map(|line| line.phrases.last()).collect();
        let span = Span::around(labels.iter().map(|label| label.span));
        let rows = self.horizontal.len().saturating_sub(1);
        let is_fresh = |label: &&&&Phrase| !label.goes_on() && !label.is_value();
        let is_one_each = labels.windows(2).filter(|pair| {
            let between = Span::new(pair[0].center_y(), pair[1].center_y());
            self.horizontal.iter().filter(|rule| between.contains(rule.at)).count() == 1
        });
        (rows >= 3
            && (is_one_each.count() + 1) * 4 >= rows.max(labels.len()) * 3
            && labels.iter().filter(is_fresh).count() * 4 >= labels.len() * 3
            && self.width.start - span.end < 3.0 * labels.first()?.size
            && beside.iter().filter(|line| line.phrases.len() > 1).count() * 4 < beside.len())
        .then_some(span)
    }

    /// Returns whether most columns have a phrase of the line, and no phrase crosses a rule.
    fn fits(&self, line: &Line) -> bool {
        let mut walls: Vec<_> = self.vertical.iter().map(|rule| rule.at).collect();
        walls.retain(|wall| self.width.widened(-2.0 * SLACK).contains(*wall));
        walls.sort_by(f64::total_cmp);
        walls.dedup_by(|next, wall| *next - *wall < 2.0 * SLACK);
        let column_at = |position: f64| walls.partition_point(|wall| *wall < position);
        let mut columns: Vec<_> =
            line.phrases.iter().map(|it| column_at(it.span.start + 1.0)).collect();
        let is_inside =
            line.phrases.iter().zip(&columns).all(|(it, at)| column_at(it.span.end - 1.0) == *at);
        columns.dedup();
        is_inside && columns.len() >= 2 && columns.len() * 2 > walls.len() + 1
    }
}
