//! Word's styles, each with all that it inherits.

use std::collections::HashMap;

use crate::inline::Marks;
use crate::symbols::Font;
use crate::xml::Element;

/// Styles can be based on each other in a circle.
const MAX_INHERITANCE: usize = 32;
/// In half points. A smaller shift only aligns text, and makes no exponent or index.
const LEAST_SHIFT: f32 = 3.0;
/// Word stores the English name in every language, but other programs store the one that they show.
const HEADING_NAMES: [&str; 16] = [
    "heading",
    "überschrift",
    "titre",
    "título",
    "titolo",
    "kop",
    "rubrik",
    "overskrift",
    "otsikko",
    "nagłówek",
    "nadpis",
    "заголовок",
    "标题",
    "標題",
    "見出し",
    "제목",
];

/// What a style or a piece of text says of itself. `None` leaves a property to be inherited.
#[derive(Clone, Copy, Default)]
pub struct Properties {
    /// From 0 for a top heading. 9 is body text.
    pub outline_level: Option<usize>,
    /// 0 turns an inherited list off.
    pub list: Option<u32>,
    pub list_level: Option<usize>,
    /// Built-in styles such as "List Bullet 2" look nested, though each is the top of its own list.
    pub list_indent: Option<usize>,
    bold: Option<bool>,
    italic: Option<bool>,
    pub hidden: Option<bool>,
    struck: Option<bool>,
    raised: Option<bool>,
    lowered: Option<bool>,
    /// How far the text is moved up, in half points.
    pub shift: Option<f32>,
    pub font: Option<Font>,
}

pub struct Styles(HashMap<String, Properties>);

impl Properties {
    /// Reads the properties of a style, a paragraph or a run.
    pub fn of(element: &Element) -> Self {
        let paragraph = element.child("pPr");
        let run = element.child("rPr");
        let position = run.value("vertAlign");
        let fonts = run.child("rFonts");
        Self {
            outline_level: paragraph.child("outlineLvl").number("val"),
            list: paragraph.child("numPr").child("numId").number("val"),
            list_level: paragraph.child("numPr").child("ilvl").number("val"),
            list_indent: None,
            bold: run.switch("b"),
            italic: run.switch("i"),
            hidden: run.switch("vanish"),
            struck: run.switch("strike").max(run.switch("dstrike")),
            raised: position.map(|it| it == "superscript"),
            lowered: position.map(|it| it == "subscript"),
            shift: run.value("position").and_then(half_points),
            font: fonts.attribute("ascii").or(fonts.attribute("hAnsi")).map(Font::named),
        }
    }

    /// What a built-in style's name implies.
    fn of_name(name: &str) -> Self {
        let name = name.to_lowercase();
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let level = name[stem.len()..].parse::<usize>().ok().filter(|it| (1..=9).contains(it));
        let level = level.map(|number| number - 1);
        match stem.trim() {
            "title" if level.is_none() => Self { outline_level: Some(0), ..Self::default() },
            "list bullet" | "list number" => Self { list_indent: level, ..Self::default() },
            stem if HEADING_NAMES.contains(&stem) => {
                Self { outline_level: level, ..Self::default() }
            }
            _ => Self::default(),
        }
    }

    pub fn or(self, inherited: Self) -> Self {
        Self {
            outline_level: self.outline_level.or(inherited.outline_level),
            list: self.list.or(inherited.list),
            list_level: self.list_level.or(inherited.list_level),
            list_indent: self.list_indent.or(inherited.list_indent),
            bold: self.bold.or(inherited.bold),
            italic: self.italic.or(inherited.italic),
            hidden: self.hidden.or(inherited.hidden),
            struck: self.struck.or(inherited.struck),
            raised: self.raised.or(inherited.raised),
            lowered: self.lowered.or(inherited.lowered),
            shift: self.shift.or(inherited.shift),
            font: self.font.or(inherited.font),
        }
    }

    pub fn without_emphasis(self) -> Self {
        Self { bold: None, italic: None, ..self }
    }

    /// `baseline` is the shift of the ordinary text around it.
    pub fn marks(self, baseline: f32) -> Marks {
        let [bold, italic, struck, raised, lowered] =
            [self.bold, self.italic, self.struck, self.raised, self.lowered]
                .map(|it| it == Some(true));
        let shift = if raised || lowered { 0.0 } else { self.shift.unwrap_or(0.0) - baseline };
        let raised = raised || shift >= LEAST_SHIFT;
        let lowered = lowered || shift <= -LEAST_SHIFT;
        Marks { bold, italic, struck, raised, lowered }
    }
}

/// Strict files can write points, with their unit.
fn half_points(length: &str) -> Option<f32> {
    match length.strip_suffix("pt") {
        Some(points) => Some(points.parse::<f32>().ok()? * 2.0),
        None => length.parse().ok(),
    }
}

impl Styles {
    pub fn new(root: &Element) -> Self {
        let mut declared = HashMap::new();
        for style in root.children_named("style") {
            let id = style.attribute("styleId").unwrap_or_default();
            let own =
                Properties::of(style).or(Properties::of_name(style.value("name").unwrap_or(id)));
            declared.insert(id, (own, style.value("basedOn")));
        }
        let resolve = |id: &str| {
            let chain = std::iter::successors(declared.get(id), |(_, base)| declared.get((*base)?));
            chain.take(MAX_INHERITANCE).fold(Properties::default(), |all, (own, _)| all.or(*own))
        };
        Self(declared.keys().map(|id| ((*id).to_owned(), resolve(id))).collect())
    }

    /// Word knows its built-in styles even if a file does not declare them.
    pub fn get(&self, id: Option<&str>) -> Properties {
        let find = |id| self.0.get(id).copied().unwrap_or_else(|| Properties::of_name(id));
        id.map(find).unwrap_or_default()
    }
}
