//! Jupyter notebooks in nbformat 4.
//!
//! A notebook is shown as a text, its view. A change is found in the view and made in the JSON, as a
//! splice of the one value that it concerns, so that the rest of the file keeps its bytes.

mod change;
mod json;
mod outputs;
mod terminal;
mod validity;
mod view;

use self::json::{Json, Layout, Members};
pub use self::validity::check_change;
pub use self::view::View;

pub fn is_notebook(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

#[derive(Debug)]
pub struct Notebook<'a> {
    /// The text of the file.
    text: &'a str,
    layout: Layout<'a>,
    members: Members<'a>,
    cell_list: Json<'a>,
    pub cells: Vec<Cell<'a>>,
}

#[derive(Debug)]
pub struct Cell<'a> {
    json: Json<'a>,
    members: Members<'a>,
    /// "code", "markdown" or "raw", if the notebook is valid.
    pub kind: String,
    pub source: String,
}

impl<'a> Notebook<'a> {
    /// Fails with a clause that says why `text` cannot be shown as cells.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let root: Json =
            serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
        let members = root.members().ok_or("it is not a JSON object")?;
        match members.get("nbformat").and_then(|it| it.number()) {
            Some(4) => {}
            Some(other @ ..4) => {
                return Err(format!(
                    "it is in nbformat {other}, which `jupyter nbconvert --to notebook` converts to 4"
                ));
            }
            _ => return Err("its \"nbformat\" is not 4".to_owned()),
        }
        let (cell_list, cells) = members
            .get("cells")
            .and_then(|list| Some((*list, list.items()?)))
            .ok_or("it has no list of \"cells\"")?;
        let parse_cell = |(number, json)| {
            Cell::parse(json).ok_or_else(|| {
                format!("cell {number} lacks a \"cell_type\" or a \"source\" of text")
            })
        };
        let cells = (1..).zip(cells).map(parse_cell).collect::<Result<_, _>>()?;
        Ok(Self { text, layout: Layout::of(root), members, cell_list, cells })
    }

    /// Returns the notebook that a file holds, if it has the name and the content of one.
    pub fn of_file(path: &str, text: &'a str) -> Option<Self> {
        is_notebook(path).then(|| Self::parse(text).ok()).flatten()
    }

    /// The programming language of its code cells.
    pub fn language(&self) -> Option<String> {
        let metadata = self.members.get("metadata")?.members()?;
        let field = |group, name| metadata.get(group)?.members()?.get(name)?.string();
        field("language_info", "name").or_else(|| field("kernelspec", "language"))
    }

    /// Cells have ids from nbformat 4.5 on, and must have none before.
    fn has_cell_ids(&self) -> bool {
        self.members.get("nbformat_minor").and_then(|it| it.number()) >= Some(5)
    }
}

impl<'a> Cell<'a> {
    fn parse(json: Json<'a>) -> Option<Self> {
        let members = json.members()?;
        let kind = members.get("cell_type")?.string()?;
        let source = members.get("source")?.text()?;
        Some(Self { json, members, kind, source })
    }

    fn outputs(&self) -> Vec<Json<'a>> {
        self.members.get("outputs").and_then(|it| it.items()).unwrap_or_default()
    }

    pub fn has_outputs(&self) -> bool {
        !self.outputs().is_empty()
    }

    fn attachments(&self) -> Members<'a> {
        self.members.get("attachments").and_then(|it| it.members()).unwrap_or_default()
    }

    pub fn has_attachments(&self) -> bool {
        !self.attachments().is_empty()
    }

    fn id(&self) -> Option<String> {
        self.members.get("id")?.string()
    }
}
