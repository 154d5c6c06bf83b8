//! Keeps a change from breaking a notebook.
//!
//! The rules are those of nbformat's schema for the notebook, its cells and their outputs. Metadata is
//! not looked into, and a cell may lack its id, since Jupyter adds one.

use std::collections::BTreeSet;

use harness_sdk::{Result, bail};

use super::json::{Json, Members};
use super::{Cell, Notebook};

/// How much is wrong with a file, from the least to the most.
#[derive(PartialEq, PartialOrd)]
enum Damage {
    AgainstSchema,
    NoCells,
    NoJson,
}

/// Fails if the text `new` is more broken than `old`, if there was one. Otherwise returns a remark on
/// what is wrong with it, or nothing.
pub fn check_change(path: &str, old: Option<&str>, new: &str) -> Result<String> {
    let Some((damage, why)) = diagnose(new) else { return Ok(String::new()) };
    if old.is_some_and(|old| diagnose(old).is_none_or(|(before, _)| before < damage)) {
        bail!(
            "That would break the notebook {path}: {why}. Change a cell's source as read_file shows it, or use edit_notebook."
        );
    }
    Ok(format!(" It is not a valid notebook: {why}."))
}

fn diagnose(text: &str) -> Option<(Damage, String)> {
    match Notebook::parse(text) {
        Ok(notebook) => check_notebook(&notebook).err().map(|why| (Damage::AgainstSchema, why)),
        Err(why) if serde_json::from_str::<Json>(text).is_ok() => Some((Damage::NoCells, why)),
        Err(why) => Some((Damage::NoJson, why)),
    }
}

fn check_notebook(notebook: &Notebook) -> Result<(), String> {
    check_members(&notebook.members, &["cells", "metadata", "nbformat", "nbformat_minor"], &[])
        .map_err(|why| format!("it {why}"))?;
    let mut ids = BTreeSet::new();
    for (number, cell) in (1..).zip(&notebook.cells) {
        check_cell(cell).map_err(|why| format!("cell {number} {why}"))?;
        match cell.id() {
            Some(_) if !notebook.has_cell_ids() => {
                return Err(format!("cell {number} has an id, which needs nbformat_minor 5"));
            }
            Some(id) if !ids.insert(id.clone()) => {
                return Err(format!("cell {number} repeats the id {id:?}"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_cell(cell: &Cell) -> Result<(), String> {
    let common = ["cell_type", "metadata", "source"];
    match cell.kind.as_str() {
        "markdown" | "raw" => check_members(&cell.members, &common, &["id", "attachments"]),
        "code" => {
            let required = [&common[..], &["execution_count", "outputs"]].concat();
            check_members(&cell.members, &required, &["id"])?;
            let mut outputs = cell.outputs().into_iter();
            outputs.try_for_each(check_output).map_err(|why| format!("has an output that {why}"))
        }
        other => Err(format!("has the unknown type {other:?}")),
    }
}

fn check_output(output: Json) -> Result<(), String> {
    let members = output.members().ok_or("is not an object")?;
    let required: &[&str] = match members.get("output_type").and_then(|it| it.string()).as_deref() {
        Some("stream") => &["name", "text"],
        Some("error") => &["ename", "evalue", "traceback"],
        Some("display_data") => &["data", "metadata"],
        Some("execute_result") => &["data", "metadata", "execution_count"],
        _ => return Err("has no known \"output_type\"".to_owned()),
    };
    check_members(&members, required, &["output_type"])
}

fn check_members(members: &Members, required: &[&str], optional: &[&str]) -> Result<(), String> {
    if let Some(missing) = required.iter().find(|name| !members.contains_key(**name)) {
        return Err(format!("lacks {missing:?}"));
    }
    for (name, value) in members {
        if !required.contains(&name.as_str()) && !optional.contains(&name.as_str()) {
            return Err(format!("may not have {name:?}"));
        } else if !is_valid_value(name, *value) {
            return Err(format!("has a wrong value for {name:?}"));
        }
    }
    Ok(())
}

fn is_valid_value(name: &str, value: Json) -> bool {
    let is_id = |id: String| {
        (1..=64).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match name {
        "metadata" | "data" | "attachments" => value.0.starts_with('{'),
        "cells" | "outputs" | "traceback" => value.0.starts_with('['),
        "source" | "text" => value.text().is_some(),
        "nbformat" | "nbformat_minor" => value.number().is_some(),
        "execution_count" => value.0 == "null" || value.number().is_some(),
        "id" => value.string().is_some_and(is_id),
        _ => value.0.starts_with('"'),
    }
}
