//! Reading order. Most writers draw a page in the order in which it is read, and know best where
//! formulas, tables and labels go. So that order is kept, except where running text shows it wrong.

use super::pieces::Piece;
use super::{columns, right_to_left};
use crate::drawing::main_direction;

/// A page with more is a map or a plot, and the searches here are quadratic.
const MAX_PIECES: usize = 5000;
const MAX_SPLITS: usize = 12;

pub fn arrange(pieces: Vec<Piece>) -> Vec<Piece> {
    if pieces.len() > MAX_PIECES {
        return pieces;
    }
    let lengths = pieces.iter().filter(|piece| piece.is_text());
    let direction = main_direction(lengths.map(|piece| (piece.direction, piece.text.len())));
    // A stamp in the margin or the label of an axis must not break into a sentence.
    let (main, turned): (Vec<_>, _) =
        pieces.into_iter().partition(|piece| piece.direction == direction);
    let mut arranged = in_order(main, MAX_SPLITS);
    defer_footnotes(&mut arranged);
    arranged.chunk_by_mut(Piece::is_level_with).for_each(start_at_the_right);
    arranged.extend::<Vec<_>>(turned);
    arranged
}

/// Sorts the pieces into lines from the top down, and each line from left to right, unless they
/// have columns of running text.
pub fn sort_by_place(pieces: &mut [Piece]) {
    let mut prose: Vec<_> =
        pieces.iter().filter(|it| it.is_prose() && it.width() > 14.0 * it.size).collect();
    prose.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    let is_beside = |pair: &&[&Piece]| {
        pair[1].baseline - pair[0].baseline < pair[0].size
            && (pair[0].right < pair[1].left || pair[1].right < pair[0].left)
    };
    if prose.windows(2).filter(is_beside).count() >= 3 {
        return;
    }
    pieces.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    for line in pieces.chunk_by_mut(Piece::is_level_with) {
        line.sort_by(|one, other| one.left.total_cmp(&other.left));
    }
}

fn in_order(pieces: Vec<Piece>, splits_left: usize) -> Vec<Piece> {
    match (splits_left > 0).then(|| columns::find_disordered(&pieces)).flatten() {
        Some(columns) => {
            let parts = columns.split(pieces).into_iter();
            parts.flat_map(|part| in_order(part, splits_left - 1)).collect()
        }
        None => top_down(pieces),
    }
}

/// Orders a row from right to left, if it is mostly in a script that runs that way.
pub fn start_at_the_right(row: &mut [Piece]) {
    let leftward = row.iter().filter(|piece| right_to_left::is_in(&piece.text));
    let leftward: usize = leftward.map(|piece| piece.text.len()).sum();
    if leftward * 2 > row.iter().map(|piece| piece.text.len()).sum() {
        row.sort_by(|one, other| other.right.total_cmp(&one.right));
    }
}

/// Pieces that were drawn one after the other, down the page.
struct Block {
    pieces: Vec<Piece>,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    has_prose: bool,
}

impl Block {
    fn new(pieces: Vec<Piece>) -> Self {
        let least =
            |measure: fn(&Piece) -> f64| pieces.iter().map(measure).fold(f64::MAX, f64::min);
        Self {
            left: least(|piece| piece.left),
            right: -least(|piece| -piece.right),
            top: least(Piece::top),
            bottom: -least(|piece| -piece.baseline),
            has_prose: pieces.iter().any(Piece::is_prose),
            pieces,
        }
    }

    fn belongs_before(&self, other: &Self) -> bool {
        self.bottom <= other.top
            && self.left < other.right
            && other.left < self.right
            && (self.has_prose || other.has_prose)
    }
}

/// Moves each block of running text before those that stand wholly beneath it.
fn top_down(pieces: Vec<Piece>) -> Vec<Piece> {
    let (mut blocks, mut pieces) = (Vec::<Block>::new(), pieces.into_iter().peekable());
    while let Some(first) = pieces.next() {
        let (mut baseline, mut run) = (first.baseline, vec![first]);
        while let Some(next) = pieces.next_if(|next| next.baseline > baseline - next.size) {
            baseline = next.baseline;
            run.push(next);
        }
        let block = Block::new(run);
        let beneath = blocks.iter().rev().take_while(|other| block.belongs_before(other)).count();
        blocks.insert(blocks.len() - beneath, block);
    }
    blocks.into_iter().flat_map(|block| block.pieces).collect()
}

/// Moves small print at the foot of a column to the page's end, if it stands within a sentence.
fn defer_footnotes(pieces: &mut [Piece]) {
    for at in 1..pieces.len() {
        let (foot, head) = (&pieces[at - 1], &pieces[at]);
        if head.left < foot.right || head.baseline > foot.top() || !head.is_prose() {
            continue;
        }
        let is_small = |piece: &&Piece| piece.size < 0.93 * head.size;
        let notes = pieces[..at].iter().rev().take_while(is_small).count();
        let is_unfinished = |line: &Piece| {
            line.is_prose() && line.right < head.left && !line.text.ends_with(['.', '!', '?'])
        };
        if pieces[..at - notes].last().is_some_and(is_unfinished) {
            pieces[at - notes..].rotate_left(notes);
        }
    }
}
