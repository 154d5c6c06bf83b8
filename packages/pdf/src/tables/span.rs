//! A stretch along one axis of the page.

use crate::compare::{greater, lesser};

/// The ends are in points, and `start` is the lesser.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub fn new(start: f64, end: f64) -> Self {
        Self { start: lesser(start, end), end: greater(start, end) }
    }

    /// Returns the least span that holds all of these, which is empty if there are none.
    pub fn around(spans: impl IntoIterator<Item = Self>) -> Self {
        spans.into_iter().reduce(Self::union).unwrap_or(Self::new(0.0, 0.0))
    }

    pub fn length(self) -> f64 {
        self.end - self.start
    }

    pub fn middle(self) -> f64 {
        self.start.midpoint(self.end)
    }

    pub fn contains(self, position: f64) -> bool {
        self.start <= position && position <= self.end
    }

    /// Returns the length that the two share, which is negative if there is a gap between them.
    pub fn overlap(self, other: Self) -> f64 {
        lesser(self.end, other.end) - greater(self.start, other.start)
    }

    /// Returns whether the two share their start, their end or their middle.
    pub fn is_in_line_with(self, other: Self, slack: f64) -> bool {
        let offsets =
            [self.start - other.start, self.end - other.end, self.middle() - other.middle()];
        offsets.iter().any(|offset| offset.abs() < slack)
    }

    pub fn union(self, other: Self) -> Self {
        Self { start: lesser(self.start, other.start), end: greater(self.end, other.end) }
    }

    pub fn widened(self, margin: f64) -> Self {
        Self { start: self.start - margin, end: self.end + margin }
    }
}
