//! The rules of a page: its horizontal and vertical lines, joined where they continue one another.

use hayro::kurbo::Rect;

use super::span::Span;
use crate::drawing::{Graphics, upright};

/// Lines that miss each other by less than this, in points, are taken to meet.
pub const SLACK: f64 = 3.0;
/// Parallel lines that are closer than this are one.
const THICKNESS: f64 = 1.6;
const LEAST_LENGTH: f64 = 5.0;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// Its position across its direction.
    pub at: f64,
    pub span: Span,
}

/// Each list of rules is sorted by position.
#[derive(Default)]
pub struct Ruling {
    pub horizontal: Vec<Rule>,
    pub vertical: Vec<Rule>,
    curves: Vec<Rect>,
}

impl Ruling {
    /// Takes the lines of a page that is turned so that text in this direction is upright.
    pub fn of(graphics: &Graphics, direction: i16) -> Self {
        let turn = |area| upright(direction).transform_rect_bbox(area);
        let (mut horizontal, mut vertical) = (Vec::new(), Vec::new());
        for line in graphics.visible_lines().map(turn) {
            let (across, down) = (Span::new(line.x0, line.x1), Span::new(line.y0, line.y1));
            // A dot may belong to a dotted line of either direction.
            if 1.5 * across.length() >= down.length() {
                horizontal.push(Rule { at: down.middle(), span: across });
            }
            if 1.5 * down.length() >= across.length() {
                vertical.push(Rule { at: across.middle(), span: down });
            }
        }
        let curves = graphics.curves.iter().copied().map(turn).collect();
        Self { horizontal: joined(horizontal), vertical: joined(vertical), curves }
    }

    pub fn add_horizontal(&mut self, rules: Vec<Rule>) {
        self.horizontal.extend(rules);
        self.horizontal.sort_by(|one, other| one.at.total_cmp(&other.at));
    }

    /// Returns the horizontal rules at these heights that cover most of `width`.
    pub fn across(&self, heights: Span, width: Span) -> impl Iterator<Item = &Rule> {
        covering(&self.horizontal, heights, width)
    }

    /// Returns the vertical rules at these positions that cover most of `height`.
    pub fn down(&self, positions: Span, height: Span) -> impl Iterator<Item = &Rule> {
        covering(&self.vertical, positions, height)
    }

    /// Returns whether curves and slopes, such as those of a chart, fill the area.
    pub fn has_drawing(&self, width: Span, height: Span, em: f64) -> bool {
        let area = Rect::new(width.start, height.start, width.end, height.end);
        let bounds = area.inflate(2.0 * em, 2.0 * em);
        let inside = self
            .curves
            .iter()
            .filter(|curve| area.contains(curve.center()) && bounds.contains_rect(**curve));
        // Ticks, bullets and rounded corners are smaller than a letter, and seldom many.
        let lengths = inside.map(|curve| curve.size().max_side());
        let length: f64 = lengths.map(|it| if it > 1.5 * em { it } else { 0.1 * it }).sum();
        length > 0.6 * width.length()
    }
}

fn covering(rules: &[Rule], positions: Span, extent: Span) -> impl Iterator<Item = &Rule> {
    let first = rules.partition_point(|rule| rule.at < positions.start);
    let within = rules[first..].iter().take_while(move |rule| rule.at <= positions.end);
    within.filter(move |rule| rule.span.overlap(extent) >= 0.7 * extent.length())
}

fn joined(mut parts: Vec<Rule>) -> Vec<Rule> {
    parts.sort_by(|one, other| one.at.total_cmp(&other.at));
    let (mut rules, mut rest) = (Vec::<Rule>::new(), &mut parts[..]);
    while let Some(first) = rest.first().map(|part| part.at) {
        let level;
        (level, rest) = rest.split_at_mut(rest.partition_point(|it| it.at <= first + THICKNESS));
        level.sort_by(|one, other| one.span.start.total_cmp(&other.span.start));
        let level_start = rules.len();
        for part in level {
            match rules[level_start..].last_mut() {
                Some(rule) if part.span.start <= rule.span.end + SLACK => {
                    rule.span = rule.span.union(part.span);
                }
                _ => rules.push(*part),
            }
        }
    }
    rules.retain(|rule| rule.span.length() >= LEAST_LENGTH);
    rules.sort_by(|one, other| one.at.total_cmp(&other.at));
    rules
}
