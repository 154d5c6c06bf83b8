//! Rewrites what a case expects to what came of it. The rest of its file stays as it was written.

use harness_base::Result;
use harness_fs::Digest;
use harness_packaging::document;
use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use crate::case::{Case, Expectation};
use crate::check::{Actual, file_problem, result_problem};

pub(crate) fn update(case: &Case, actual: &Actual) -> Result<()> {
    document::edit(&case.place.file, |text| {
        let mut document: DocumentMut = text.parse().map_err(|error| case.invalid(error))?;
        let written = document.get_mut("case").and_then(|cases| cases.get_mut(case.place.index));
        let expect =
            written.and_then(Item::as_table_like_mut).and_then(|it| table_in(it, "expect"));
        let expect = expect.ok_or_else(|| case.invalid("the file changed while its cases ran"))?;
        if case.expect.is_empty() || result_problem(&case.expect, &actual.result).is_some() {
            update_result(expect, &case.expect, &actual.result);
        }
        for path in outdated_files(case, actual)? {
            let files =
                table_in(expect, "files").ok_or_else(|| case.invalid("`files` is no table"))?;
            set(files, path, file_value(actual.files.get(path)));
        }
        Ok(document.to_string())
    })
}

fn update_result(
    expect: &mut dyn TableLike,
    before: &Expectation,
    actual: &Result<String, String>,
) {
    let (key, value) = match actual {
        // The lines after the first may be a traceback, which changes with every edit.
        Err(error) => ("error", error.lines().next().unwrap_or_default().into()),
        Ok(text) => {
            let was_text = before.result.as_ref().is_some_and(Value::is_string);
            let json = as_toml(text).filter(|_| !was_text);
            ("result", json.unwrap_or_else(|| text.trim_end_matches('\n').into()))
        }
    };
    for other in ["result", "contains", "error"].into_iter().filter(|it| *it != key) {
        expect.remove(other);
    }
    set(expect, key, value);
}

/// Converts a JSON object or array, unless it has what TOML lacks, such as null.
fn as_toml(text: &str) -> Option<toml_edit::Value> {
    let json: Value =
        serde_json::from_str(text).ok().filter(|it: &Value| it.is_object() || it.is_array())?;
    let toml: toml::Value = serde_json::from_value(json.clone()).ok()?;
    (serde_json::to_value(&toml).ok()? == json).then(|| toml.to_string().parse().ok())?
}

/// Lists the expected files that differ. A case that expects nothing yet gets those that changed.
fn outdated_files<'a>(case: &'a Case, actual: &'a Actual) -> Result<Vec<&'a String>> {
    let Actual { files, files_before, .. } = actual;
    if case.expect.is_empty() {
        let removed = files_before.keys().filter(|path| !files.contains_key(*path));
        return Ok(files
            .keys()
            .filter(|it| files.get(*it) != files_before.get(*it))
            .chain(removed)
            .collect());
    }
    let mut paths = Vec::new();
    for (path, expected) in &case.expect.files {
        paths.extend(file_problem(case, path, expected, files)?.map(|_| path));
    }
    Ok(paths)
}

fn file_value(content: Option<&Vec<u8>>) -> toml_edit::Value {
    let Some(content) = content else { return false.into() };
    match str::from_utf8(content) {
        Ok(text) => text.into(),
        Err(_) => InlineTable::from_iter([("sha256", Digest::of(content).to_string())]).into(),
    }
}

/// Returns the table under `key`. A new one is written with dotted keys.
fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_dotted(true);
        parent.insert(key, table.into());
    }
    parent.get_mut(key)?.as_table_like_mut()
}

/// Sets a value, and keeps the comments around an earlier one.
fn set(table: &mut dyn TableLike, key: &str, mut value: toml_edit::Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(key, value.into()),
    }
}
