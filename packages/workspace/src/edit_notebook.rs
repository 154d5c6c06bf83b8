//! `edit_notebook`.

use harness_sdk::{Output, Result, bail, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::brief::with_short_hashes;
use crate::file::{self, TextFile};
use crate::notebook::{self, Cell, Notebook};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Insert,
    Replace,
    Delete,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CellType {
    Code,
    Markdown,
    Raw,
}

impl CellType {
    fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Markdown => "markdown",
            Self::Raw => "raw",
        }
    }
}

/// Add, replace or delete a cell. A replaced cell loses its outputs; edit_file keeps them.
#[tool]
pub fn edit_notebook(
    path: String,
    action: Action,
    /// Its number in read_file. For insert, the number that the new cell gets.
    #[schemars(range(min = 1))]
    cell: usize,
    /// Leave it out to change only the type.
    source: Option<String>,
    /// By default code, or the type of the replaced cell.
    cell_type: Option<CellType>,
    /// Edit only if the file has this sha256.
    expected_hash: Option<String>,
) -> Result<Output> {
    if !notebook::is_notebook(&path) {
        bail!("{path} is not an .ipynb file. To change it, use edit_file.");
    }
    let file = TextFile::load(&path)?;
    if let Some(expected) = file::given(expected_hash) {
        file::check_hash(&path, &file.hash, &expected)?;
    }
    let notebook = Notebook::parse(file.document.text()).map_err(|why| {
        format!("{path} cannot be edited as cells, since {why}. edit_file can change its text.")
    })?;
    let count = notebook.cells.len();
    let highest = count + usize::from(action == Action::Insert);
    if !(1..=highest).contains(&cell) {
        bail!(
            "{path} has {}, so it has no cell {cell}. To add one at the end, insert cell {}.",
            text::count(count, "cell"),
            count + 1
        );
    }
    let index = cell - 1;
    let source = source.as_deref().map(text::with_lf);
    let kind = cell_type.map(CellType::name);
    let (splice, report) = match action {
        Action::Insert => {
            let source = source.ok_or("insert needs source.")?;
            let kind = kind.unwrap_or("code");
            let moved = if index < count { " Later cells' numbers are one higher." } else { "" };
            (
                notebook.insert_cell(index, kind, &source, &file.hash)?,
                format!("Inserted {kind} cell {cell} in {path}.{moved}"),
            )
        }
        Action::Replace if source.is_none() && kind.is_none() => {
            bail!("replace needs source, cell_type or both.")
        }
        Action::Replace => {
            let old = &notebook.cells[index];
            let kind = kind.unwrap_or(&old.kind);
            (
                notebook.replace_cell(index, kind, source.as_deref().unwrap_or(&old.source))?,
                format!("Replaced cell {cell} of {path} with a {kind} cell.{}", losses(old, kind)),
            )
        }
        Action::Delete => {
            let moved = if cell < count { " Later cells' numbers are one lower." } else { "" };
            (notebook.delete_cell(index), format!("Deleted cell {cell} of {path}.{moved}"))
        }
    };
    let (hash, remarks) = file.spliced(&[splice])?.write(&file.path, Some(&file.hash))?;
    Ok(with_short_hashes(format!("{report}{remarks} sha256 {hash}"), [&hash]))
}

/// Says what a cell loses when it is replaced by one of this kind.
fn losses(old: &Cell, kind: &str) -> &'static str {
    if old.has_outputs() {
        " Its outputs were removed."
    } else if old.has_attachments() && kind == "code" {
        " Its attachments were removed, as a code cell cannot have any."
    } else {
        ""
    }
}
