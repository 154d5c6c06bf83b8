//! From glyphs to text: they are joined into pieces of lines, and those are put in reading order.

mod columns;
mod hyphens;
mod order;
mod pieces;
mod right_to_left;
mod spelling;

pub use hyphens::Vocabulary;
pub use order::{arrange, sort_by_place, start_at_the_right};
pub use pieces::{Kind, Piece, Style, join};
