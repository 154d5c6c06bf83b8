use harness_fuzz::{Rng, pick};
use hayro::kurbo::Rect;

use super::*;
use crate::drawing::Glyph;
use crate::text::Kind;

const WORDS: [&str; 14] = [
    "Total",
    "net income",
    "12.5",
    "1,204",
    "(3)",
    "2020",
    "$",
    "•",
    "-----",
    "....",
    " ",
    "a",
    "=",
    "名前",
];

/// Words near the places of a grid, some of them out of place, and rules along part of it.
fn random_page(random: &mut Rng) -> Drawn {
    let mut drawn = Drawn::default();
    let (rows, columns) = (random.u8(1..12), random.u8(1..7));
    let (height, width) = (f64::from(random.u8(4..30)), f64::from(random.u8(10..90)));
    let disorder = random.f64().powi(3);
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let (left, top) = (f64::from(column) * width, f64::from(row) * height);
        for rule in
            [Rect::new(left, top, left + width, top), Rect::new(left, top, left, top + height)]
        {
            if random.f64() > 2.0 * disorder {
                drawn.graphics.add_image(rule);
            }
        }
        let shift = if random.f64() < disorder { random.f64() * width } else { 2.0 };
        let size = *pick(random, &[8.0, 8.0, 8.0, 5.0, 14.0, 0.0]);
        let direction = *pick(random, &[0, 0, 0, 0, 0, 0, 0, 270]);
        for (letter, at) in pick(random, &WORDS).chars().zip(0..) {
            let left = left + shift + 0.5 * size * f64::from(at);
            let glyph = Glyph {
                direction,
                left,
                right: left + 0.5 * size,
                baseline: top + 0.8 * height + 0.2 * shift,
                size,
                weight: 0.0,
                order: drawn.glyphs.len(),
                content_id: None,
                text: drawn.store(&letter.to_string()),
            };
            drawn.glyphs.push(glyph);
        }
    }
    drawn
}

#[test]
fn property_each_glyph_is_in_at_most_one_cell_and_no_cell_is_lost() {
    let mut tables_found = 0;
    harness_fuzz::seeds(1500, |random| {
        let drawn = random_page(random);
        let tables =
            Tables::find(&drawn, &PageTags::new(), &HashMap::new(), LastColumns::default());
        let mut uses = vec![0; drawn.glyphs.len()];
        tables.found.iter().flat_map(Found::glyphs).flatten().for_each(|at| uses[at] += 1);
        assert!(uses.iter().zip(&tables.is_taken).all(|(uses, it)| *uses == usize::from(*it)));
        tables_found += tables.found.len();

        let text: String = tables.into_pieces(&drawn).iter().map(text_of).collect();
        for letter in drawn.text.chars().filter(|letter| letter.is_alphanumeric()) {
            assert!(text.matches(letter).count() >= drawn.text.matches(letter).count(), "{letter}");
        }
    });
    assert!(tables_found > 300, "only {tables_found} tables were tried");
}

fn text_of(piece: &Piece) -> String {
    match &piece.kind {
        Kind::Table(rows) => rows.concat().concat(),
        Kind::DoubtfulTable(pieces) => pieces.iter().map(text_of).collect(),
        Kind::Text | Kind::Figure => piece.text.clone(),
    }
}
