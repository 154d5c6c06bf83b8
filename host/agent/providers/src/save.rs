//! Writes the user's choice to `config.toml`. Conflicting endpoints and keys are commented out
//! rather than deleted.

use std::io;
use std::path::Path;

use harness_base::Result;
use harness_config::KEYS;
use harness_config::model::{CUSTOM, ENDPOINT_KEYS, URL_BOUND_KEYS, origin_of};
use harness_packaging::document;
use toml_edit::{Decor, DocumentMut, Item, RawString, Table, Value};

use crate::ProviderChoice;

/// Changes a settings file, and keeps its comments.
pub(crate) fn edit(
    path: &Path,
    change: impl FnOnce(&mut DocumentMut) -> io::Result<()>,
) -> Result<()> {
    // The file is often a symlink into the user's dotfiles.
    document::edit(path.canonicalize().as_deref().unwrap_or(path), |text| {
        let mut file: DocumentMut = text.parse().map_err(io::Error::other)?;
        change(&mut file)?;
        Ok(file.to_string())
    })
}

pub(crate) fn choice(
    file: &mut DocumentMut,
    choice: &ProviderChoice,
    fallback: Option<&[String]>,
) -> io::Result<()> {
    // A top-level endpoint would receive every model name, so move it to the custom provider's
    // table.
    let endpoint: Vec<_> = ENDPOINT_KEYS.iter().filter_map(|key| file.remove_entry(key)).collect();
    if !endpoint.is_empty() {
        let row = table_at(file, &[KEYS.providers.name, CUSTOM])?;
        let has_another = row.contains_key(KEYS.base_url.name)
            && endpoint.iter().any(|(key, _)| key == KEYS.base_url.name);
        for (key, item) in endpoint {
            if has_another || row.contains_key(&key) {
                keep_as_comment(row, &key, &item);
            } else {
                row.insert_formatted(&key, item);
            }
        }
    }

    set(file, KEYS.model.name, format!("{}/{}", choice.provider, choice.model).into());
    if let Some(names) = fallback {
        set(file, KEYS.fallback.name, names.iter().collect());
    }
    let has_row =
        file.get(KEYS.providers.name).and_then(|rows| rows.get(&choice.provider)).is_some();
    if choice.base_url.is_none() && (choice.key.is_none() || !has_row) {
        return Ok(());
    }
    let row = table_at(file, &[KEYS.providers.name, &choice.provider])?;
    if choice.key.is_some() {
        // These would take precedence over the key that was just checked.
        comment_out(row, &[KEYS.api_key.name, KEYS.token_command.name]);
    }
    if let Some(url) = &choice.base_url {
        let old = origin_of(row.get(KEYS.base_url.name).and_then(Item::as_str));
        if old.is_some() && old != origin_of(Some(url)) {
            comment_out(row, &[KEYS.base_url.name]);
            comment_out(row, &URL_BOUND_KEYS);
        }
        set(row, KEYS.base_url.name, url.into());
    }
    Ok(())
}

/// Returns the table at a dotted key, and creates it if it is missing. An inline or dotted table is
/// converted to one with a header, which can carry comments.
pub(crate) fn table_at<'a>(
    file: &'a mut DocumentMut,
    path: &[impl AsRef<str>],
) -> io::Result<&'a mut Table> {
    let mut table = file.as_table_mut();
    for name in path.iter().map(AsRef::as_ref) {
        if !table.get(name).is_some_and(Item::is_table) {
            let (key, item) = table.remove_entry(name).unwrap_or((name.into(), Item::None));
            let after = item.as_value().map(|it| text(it.decor().suffix())).unwrap_or_default();
            let decor = Decor::new(format!("\n{}", text(key.leaf_decor().prefix())), after);
            let mut inner = item.into_table().unwrap_or_default();
            // An empty table's header is omitted, unless it carries a comment.
            inner.set_implicit(
                !text(decor.prefix()).contains('#') && !text(decor.suffix()).contains('#'),
            );
            *inner.decor_mut() = decor;
            table.insert(name, Item::Table(inner));
        }
        table = table[name].as_table_mut().ok_or_else(|| io::Error::other("no table"))?;
        if table.is_dotted() {
            table.set_dotted(false);
        }
    }
    table.set_implicit(false);
    Ok(table)
}

/// Sets a value, and keeps any comment that follows the old value.
fn set(table: &mut Table, key: &str, mut value: Value) {
    if let Some(old) = table.get(key).and_then(Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    table[key] = Item::Value(value);
}

fn comment_out(row: &mut Table, keys: &[&str]) {
    for name in keys {
        if let Some((key, item)) = row.remove_entry(name) {
            keep_as_comment(row, &key, &item);
        }
    }
}

fn keep_as_comment(row: &mut Table, key: &toml_edit::Key, item: &Item) {
    let value = item.clone().into_value().map(|value| value.to_string()).unwrap_or_default();
    let before = text(row.decor().prefix());
    let above = text(key.leaf_decor().prefix());
    let comment = format!(
        "{before}{}# Replaced: {} = {}\n",
        above.trim_start(),
        key.get(),
        value.trim().replace('\n', "\n# ")
    );
    row.decor_mut().set_prefix(comment);
}

fn text(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
}
