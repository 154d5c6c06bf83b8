//! Converts a workbook: each sheet becomes a table with Excel's row numbers and column letters.

mod address;
mod cells;
mod comments;
mod grid;
mod sheet;
mod strings;

use harness_sdk::untrusted;
use serde::Deserialize;

use self::address::Range;
use self::cells::Cells;
use self::comments::People;
use crate::container::Part;
use crate::markdown::{Blocks, counted, one_line};
use crate::xml::Element;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum SheetChoice {
    Number(usize),
    Name(String),
}

/// What the model asked for.
pub struct Request {
    sheet: Option<SheetChoice>,
    range: Option<Range>,
    shows_formulas: bool,
}

/// What all sheets share.
struct Workbook<'a> {
    cells: Cells<'a>,
    people: People,
    range: Option<Range>,
}

impl Request {
    /// A blank argument counts as none. Fails if `range` is malformed.
    pub fn new(
        sheet: Option<SheetChoice>,
        range: Option<&str>,
        shows_formulas: bool,
    ) -> Result<Self, String> {
        let parse = |text| {
            Range::parse(text).ok_or_else(|| {
                format!(
                    "{text:?} is no range. Write `range` like \"A1:F50\", \"B:D\" or \"200:300\", \
                     and name the sheet in `sheet`."
                )
            })
        };
        let range = range.filter(|text| !text.trim().is_empty()).map(parse).transpose()?;
        let sheet = sheet.filter(|it| !matches!(it, SheetChoice::Name(name) if name.is_empty()));
        Ok(Self { sheet, range, shows_formulas })
    }

    pub fn selects_cells(&self) -> bool {
        self.sheet.is_some() || self.range.is_some()
    }
}

/// Returns a summary and the text. Fails if the chosen sheet does not exist.
pub fn convert(part: &Part, root: &Element, request: &Request) -> Result<(String, String), String> {
    let container = part.container;
    let sheets = Vec::from_iter(root.child("sheets").children_named("sheet"));
    let title = |index: usize| {
        let is_hidden = matches!(sheets[index].attribute("state"), Some("hidden" | "veryHidden"));
        let hidden = if is_hidden { " (hidden)" } else { "" };
        format!("Sheet {}: {}{hidden}", index + 1, one_line(&name_of(sheets[index])))
    };
    let contents = || Vec::from_iter((0..sheets.len()).map(title)).join("\n");
    let chosen = match &request.sheet {
        None => 0..sheets.len(),
        Some(choice) => find(&sheets, choice).map(|index| index..index + 1).ok_or_else(|| {
            format!(
                "has no such sheet. Give a name or a number of these:\n{}",
                untrusted(container.admit(&contents()))
            )
        })?,
    };

    let workbook = Workbook {
        cells: Cells::new(part, root, request.shows_formulas),
        people: People::of(part),
        range: request.range,
    };
    let mut blocks = Blocks::default();
    if chosen.len() > 1 {
        // The model may see only the start of a long result.
        blocks.push(container.admit(&contents()));
    }
    if request.shows_formulas {
        blocks.labelled("Defined names", container.admit(&defined_names(root)));
    }
    for index in chosen {
        let number = index + 1;
        if container.is_exhausted() {
            container.remark_partial(&format!(
                "sheet {number} and any after it were not read. Ask for each by `sheet`"
            ));
            break;
        }
        blocks.heading(2, &title(index));
        sheet::convert(
            &workbook,
            &part.related(sheets[index].reference("id")),
            number,
            &mut blocks,
        );
    }
    Ok((format!("an Excel workbook with {}", counted(sheets.len(), "sheet")), blocks.finish()))
}

fn name_of(sheet: &Element) -> String {
    strings::unescape(sheet.attribute("name").unwrap_or_default())
}

/// Text is a name if a sheet has it, and else a number. So is a number that no sheet has, like 2024.
fn find(sheets: &[&Element], choice: &SheetChoice) -> Option<usize> {
    let by_number = |number: usize| number.checked_sub(1).filter(|index| *index < sheets.len());
    let by_name = |name: &str| {
        let fold = |name: &str| name.trim().to_lowercase();
        let exact = sheets.iter().position(|sheet| name_of(sheet) == name);
        exact.or_else(|| sheets.iter().position(|sheet| fold(&name_of(sheet)) == fold(name)))
    };
    match choice {
        SheetChoice::Number(number) => by_number(*number).or_else(|| by_name(&number.to_string())),
        SheetChoice::Name(name) => by_name(name).or_else(|| by_number(name.trim().parse().ok()?)),
    }
}

fn defined_names(root: &Element) -> String {
    let line = |name: &Element| Some(format!("{} = {}", name.attribute("name")?, name.text));
    Vec::from_iter(root.child("definedNames").children.iter().filter_map(line)).join("\n")
}
