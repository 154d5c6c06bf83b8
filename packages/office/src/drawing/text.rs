//! The paragraphs in a shape, with their bullets and numbers.

use crate::container::Part;
use crate::inline::{Inline, Look, Marks};
use crate::markdown::Blocks;
use crate::symbols::{self, Font};
use crate::xml::Element;
use crate::{math, numerals};

const LEVELS: usize = 9;

/// `inherited` holds the list styles that apply where the text has none of its own.
pub fn convert(part: &Part, body: &Element, inherited: &[&Element], blocks: &mut Blocks) {
    // Each level has the bullet that it is counting with, and its last number.
    let mut counters: [Option<((&str, u32), u32)>; LEVELS] = [None; LEVELS];
    for paragraph in body.children_named("p") {
        let own = paragraph.child("pPr");
        let level = own.number("lvl").unwrap_or(0).min(LEVELS - 1);
        let lists = [body.child("lstStyle")].into_iter().chain(inherited.iter().copied());
        let levels = lists.map(|list| list.child(&format!("lvl{}pPr", level + 1)));
        let settings = Vec::from_iter([own].into_iter().chain(levels).flat_map(|it| &it.children));
        let setting = |names: &[&str]| settings.iter().find(|it| names.contains(&it.name.as_str()));
        let defaults = Vec::from_iter(settings.iter().copied().filter(|it| it.name == "defRPr"));
        let text = inline(part, paragraph, &defaults).to_markdown(part.container);
        if text.is_empty() {
            continue;
        }
        let bullet = setting(&["buNone", "buChar", "buBlip", "buAutoNum"]);
        let previous = counters[level];
        counters[level..].fill(None);
        match bullet {
            Some(bullet) if bullet.name == "buAutoNum" => {
                let scheme = bullet.attribute("type").unwrap_or_default();
                let start = bullet.number("startAt").unwrap_or(1);
                let continued = previous.filter(|(series, _)| *series == (scheme, start));
                let number = continued.map_or(start, |(_, last)| last.saturating_add(1));
                counters[level] = Some(((scheme, start), number));
                blocks.item(level, &marker(scheme, number), &text);
            }
            Some(bullet) if bullet.name != "buNone" => {
                let font =
                    setting(&["buFont", "buFontTx"]).map(|it| font_of(it)).unwrap_or_default();
                let sign = bullet.attribute("char").unwrap_or_default();
                blocks.item(level, &symbols::bullet_marker(sign, font), &text);
            }
            _ if level > 0 => blocks.item(level, "-", &text),
            _ => blocks.paragraph(&text),
        }
    }
}

/// All text beneath an element, with no marks, and a line for each paragraph.
pub fn plain_text(element: &Element) -> String {
    let pieces =
        [element].into_iter().chain(element.descendants()).map(|it| match it.name.as_str() {
            "p" | "br" => "\n".to_owned(),
            "v" => it.text.clone(),
            _ => run_text(it, &[]),
        });
    String::from_iter(pieces).trim().to_owned()
}

/// What a run shows. `defaults` are the properties that it inherits, nearest first.
fn run_text(run: &Element, defaults: &[&Element]) -> String {
    let font = |kind| {
        let properties = [run.child("rPr")].into_iter().chain(defaults.iter().copied());
        properties.map(|it| it.child(kind)).find(|it| it.exists()).map(font_of).unwrap_or_default()
    };
    let latin = font("latin");
    // The font for symbols applies only to the private area, and is often set on ordinary text.
    let private = Some(font("sym")).filter(|it| it.is_symbolic()).unwrap_or(latin);
    let text = &run.child("t").text;
    if !private.is_symbolic() {
        return text.clone();
    }
    let shown = |character: char| {
        let font = if symbols::is_private(character) { private } else { latin };
        symbols::in_font(character.encode_utf8(&mut [0; 4]), font)
    };
    text.chars().map(shown).collect()
}

fn font_of(element: &Element) -> Font {
    Font::named(element.attribute("typeface").unwrap_or_default())
}

fn inline(part: &Part, paragraph: &Element, defaults: &[&Element]) -> Inline {
    let mut inline = Inline::default();
    for run in &paragraph.children {
        match run.name.as_str() {
            "r" | "fld" => inline.push(&look(part, run.child("rPr")), &run_text(run, defaults)),
            "br" => inline.push(&Look::default(), "\n"),
            "m" => inline.push(&Look::default(), &math::to_latex(run)),
            _ => {}
        }
    }
    inline
}

fn look(part: &Part, properties: &Element) -> Look {
    // Strict files write a percentage.
    let baseline = properties.attribute("baseline").unwrap_or_default().trim_end_matches('%');
    let baseline = baseline.parse().unwrap_or(0.0);
    let marks = Marks {
        bold: properties.is("b"),
        italic: properties.is("i"),
        struck: properties.attribute("strike").is_some_and(|it| it != "noStrike"),
        raised: baseline > 0.0,
        lowered: baseline < 0.0,
    };
    let url = part.target(properties.child("hlinkClick").reference("id"));
    Look { label: None, link: url.map(|url| part.container.admit(url).into()), marks }
}

/// A scheme names a style and its punctuation, as in "romanLcParenR".
fn marker(scheme: &str, number: u32) -> String {
    let styles = [
        ("alphaLc", "lowerLetter"),
        ("alphaUc", "upperLetter"),
        ("romanLc", "lowerRoman"),
        ("romanUc", "upperRoman"),
        ("circleNum", "decimalEnclosedCircle"),
        ("ea1", "chineseCounting"),
    ];
    let style = styles.iter().find(|(prefix, _)| scheme.starts_with(prefix));
    let numeral = style.and_then(|(_, style)| numerals::write(number, style));
    let numeral = numeral.unwrap_or_else(|| number.to_string());
    match scheme {
        _ if scheme.ends_with("ParenBoth") => format!("({numeral})"),
        _ if scheme.ends_with("ParenR") => format!("{numeral})"),
        _ if scheme.ends_with("Plain") => numeral,
        _ => format!("{numeral}."),
    }
}
