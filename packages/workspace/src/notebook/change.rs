//! Changes to cells, each as a splice of the notebook's JSON.

use std::collections::BTreeMap;

use harness_sdk::{Result, bail};

use super::json::{Json, quoted};
use super::view::{SAVED_DATA, is_heading};
use super::{Cell, Notebook};
use crate::text::Splice;

/// How many brackets a cell is inside of: the notebook's and those of its list of cells.
const CELL_DEPTH: usize = 2;
const ID_DIGITS: usize = 8;

impl Notebook<'_> {
    /// Gives the cell at `index` a new source, and leaves the rest of it as it is.
    pub(super) fn set_source(&self, index: usize, source: &str) -> Result<Splice> {
        let old = self.cells[index].members["source"];
        Ok(Splice { range: old.range_in(self.text), new: self.source_json(Some(old), source)? })
    }

    /// Gives the cell at `index` a new type and source. It keeps its id and metadata, and its
    /// attachments if the type can have any. It has not run, so it has no outputs.
    pub fn replace_cell(&self, index: usize, kind: &str, source: &str) -> Result<Splice> {
        let Cell { json, members, .. } = &self.cells[index];
        let source = self.source_json(Some(members["source"]), source)?;
        let mut kept: Vec<_> = members.iter().map(|(name, it)| (name.as_str(), it.0)).collect();
        kept.sort_by_key(|(_, value)| value.as_ptr());
        Ok(Splice { range: json.range_in(self.text), new: self.cell_json(kept, kind, &source) })
    }

    /// Adds a cell, which gets this `index`. Its id is taken from the file's `hash`.
    pub fn insert_cell(
        &self,
        index: usize,
        kind: &str,
        source: &str,
        hash: &str,
    ) -> Result<Splice> {
        let id = self.unused_id(hash).map(quoted);
        let mut members = vec![("metadata", "{}")];
        members.extend(id.as_deref().filter(|_| self.has_cell_ids()).map(|id| ("id", id)));
        members.sort_unstable();
        let cell = self.cell_json(members, kind, &self.source_json(None, source)?);

        let separator = format!(",{}", self.cell_list.padding().0);
        let at = |offset: usize, new: String| Splice { range: offset..offset, new };
        Ok(match (self.cells.get(index), self.cells.last()) {
            (Some(next), _) => at(next.json.range_in(self.text).start, cell + &separator),
            (None, Some(last)) => at(last.json.range_in(self.text).end, separator + &cell),
            (None, None) => Splice {
                range: self.cell_list.range_in(self.text),
                new: self.layout.list(&[cell], CELL_DEPTH - 1),
            },
        })
    }

    pub fn delete_cell(&self, index: usize) -> Splice {
        let range_of = |index: usize| self.cells[index].json.range_in(self.text);
        let (range, new) = match index {
            _ if self.cells.len() == 1 => (self.cell_list.range_in(self.text), "[]"),
            0 => (range_of(0).start..range_of(1).start, ""),
            _ => (range_of(index - 1).end..range_of(index).end, ""),
        };
        Splice { range, new: new.to_owned() }
    }

    fn unused_id<'hash>(&self, hash: &'hash str) -> Option<&'hash str> {
        let mut candidates = (0..).map_while(|start| hash.get(start..start + ID_DIGITS));
        candidates.find(|id| self.cells.iter().all(|cell| cell.id().as_deref() != Some(id)))
    }

    /// Returns a cell that has not run, with those of `members` that its type allows.
    fn cell_json(&self, members: Vec<(&str, &str)>, kind: &str, source: &str) -> String {
        let kind_json = quoted(kind);
        let mut members: Vec<(&str, &str)> = members;
        let mut given = vec![("cell_type", kind_json.as_str()), ("source", source)];
        if kind == "code" {
            members.retain(|(name, _)| *name != "attachments");
            given.extend([("execution_count", "null"), ("outputs", "[]")]);
        } else {
            members.retain(|(name, _)| !["execution_count", "outputs"].contains(name));
        }
        for (name, value) in given {
            match members.iter_mut().find(|(known, _)| *known == name) {
                Some(member) => member.1 = value,
                // Jupyter sorts the members by name.
                None => {
                    let place = members.iter().take_while(|(known, _)| *known < name).count();
                    members.insert(place, (name, value));
                }
            }
        }
        self.layout.object(&members, CELL_DEPTH)
    }

    /// Writes a source in the form of the `old` one, whose unchanged lines keep their escapes.
    fn source_json(&self, old: Option<Json>, source: &str) -> Result<String> {
        if source.contains(SAVED_DATA) && !old.is_some_and(|old| old.0.contains(SAVED_DATA)) {
            bail!(
                "`{SAVED_DATA}…]` only stands for an embedded image, which writing it would lose. Change the text around it with edit_file."
            );
        }
        let is_new = |line: &&str| !old.and_then(Json::text).is_some_and(|old| old.contains(line));
        if let Some(heading) = source.lines().filter(|line| is_heading(line)).find(is_new) {
            bail!(
                "`{heading}` is how read_file marks a cell, and in a source it would only be text. To add a cell or change its type, use edit_notebook, with one cell's source and no heading."
            );
        }
        let old_lines = match old.map(Json::items) {
            Some(None) => return Ok(quoted(source)),
            lines => lines.flatten().unwrap_or_default(),
        };
        let spellings: BTreeMap<_, _> =
            old_lines.iter().filter_map(|line| Some((line.string()?, line.0))).collect();
        let spell = |line| spellings.get(line).map_or_else(|| quoted(line), |&it| it.to_owned());
        let lines: Vec<_> = source.split_inclusive('\n').map(spell).collect();
        Ok(match old {
            Some(old) if !old_lines.is_empty() && !lines.is_empty() => {
                let (before, after) = old.padding();
                format!("[{before}{}{after}]", lines.join(&format!(",{before}")))
            }
            _ => self.layout.list(&lines, CELL_DEPTH + 1),
        })
    }
}
