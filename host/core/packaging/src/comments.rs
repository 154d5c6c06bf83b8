//! Removes entries from a TOML file without losing the user's comments.

use toml_edit::{Decor, DocumentMut, Item, RawString, Table, Value};

/// Removes the entry `name` of a top-level table. Its comments stay where they were if possible,
/// and otherwise move to the end of the file.
pub fn remove_entry(document: &mut DocumentMut, table: &str, name: &str) {
    let mut comments = String::new();
    let Some(entries) = document.get_mut(table).and_then(Item::as_table_like_mut) else { return };
    let index = entries.iter().position(|(key, _)| key == name).unwrap_or_default();
    if let Some((key, item)) = entries.get_key_value(name).filter(|(_, item)| !item.is_none()) {
        collect_comments(key.leaf_decor(), item, &mut comments);
    }
    let header = entries.remove(name).and_then(|it| it.as_table()?.position());
    if comments.is_empty() {
        return;
    }
    if let Some(position) = header {
        if let Some(next) = header_after(document, position) {
            let prefix = format!("{comments}\n{}", raw(next.decor().prefix()));
            return next.decor_mut().set_prefix(prefix);
        }
    } else if let Some(decor) = document[table].as_table_mut().and_then(|it| line_before(it, index))
    {
        return decor.set_suffix(format!("{}{comments}", raw(decor.suffix())));
    }
    let trailing = format!("{}{}\n", raw(Some(document.trailing())), comments.trim_start());
    document.set_trailing(trailing);
}

/// Returns the table within `table` whose header is the first after `position`.
fn header_after(table: &mut Table, position: isize) -> Option<&mut Table> {
    let is_after = |it: &Table| !it.is_implicit() && it.position() > Some(position);
    let inner = table.iter_mut().filter_map(|(_, item)| item.as_table_mut());
    let after =
        inner.filter_map(|it| if is_after(it) { Some(it) } else { header_after(it, position) });
    after.min_by_key(|it| it.position())
}

/// Returns the whitespace and comments of the line above the table's entry at `index`.
fn line_before(table: &mut Table, index: usize) -> Option<&mut Decor> {
    match index.checked_sub(1) {
        Some(above) => Some(table.iter_mut().nth(above)?.1.as_value_mut()?.decor_mut()),
        None => (!table.is_implicit() && !table.is_dotted()).then(|| table.decor_mut()),
    }
}

/// Appends each comment in and around an entry to `comments`, preceded by a newline.
fn collect_comments(key: &Decor, item: &Item, comments: &mut String) {
    let own = item.as_value().map(Value::decor).or(item.as_table().map(Table::decor));
    std::iter::once(key).chain(own).for_each(|decor| comments_around(decor, comments));
    item.as_value().into_iter().for_each(|value| comments_inside(value, comments));
    if let Some(table) = item.as_table() {
        for (key, item) in table.iter().filter_map(|(name, _)| table.get_key_value(name)) {
            collect_comments(key.leaf_decor(), item, comments);
        }
    }
}

pub(crate) fn comments_inside(value: &Value, comments: &mut String) {
    let (inner, trailing): (Vec<_>, _) = match value {
        Value::Array(items) => (items.iter().collect(), items.trailing()),
        Value::InlineTable(table) => {
            table
                .iter()
                .filter_map(|(name, _)| table.key(name))
                .for_each(|key| comments_around(key.leaf_decor(), comments));
            (table.iter().map(|(_, value)| value).collect(), table.trailing())
        }
        _ => return,
    };
    for value in inner {
        comments_around(value.decor(), comments);
        comments_inside(value, comments);
    }
    comments_around(&Decor::new(trailing.clone(), ""), comments);
}

fn comments_around(decor: &Decor, comments: &mut String) {
    let lines = raw(decor.prefix()).lines().chain(raw(decor.suffix()).lines()).map(str::trim);
    comments.extend(lines.filter(|line| !line.is_empty()).flat_map(|line| ["\n", line]));
}

pub(crate) fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}
