//! The `narrow` and `revoke` keys of a pin, by which a project takes rights from a package for
//! everyone who works in it. They can only take away, so they need no trust.

use std::path::Path;

use harness_base::Result;
use harness_fs::PROJECT_FILE;
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::{Capabilities, Narrowing, PackageName, Right, document, invalid_file};

pub(crate) const KEYS: [&str; 2] = ["narrow", "revoke"];

/// What one pin takes from its package.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PinLimits {
    /// The most that is left of each capability that is named.
    narrow: Vec<Right>,
    /// The capabilities of which nothing is left.
    revoke: Vec<Right>,
}

impl PinLimits {
    pub fn is_empty(&self) -> bool {
        self.narrow.is_empty() && self.revoke.is_empty()
    }

    pub fn names_files(&self) -> bool {
        self.narrow.iter().chain(&self.revoke).any(Right::is_files)
    }

    /// Replaces what the pin says of each capability that `rights` name. Fails if one lacks its value.
    pub fn narrow(&mut self, rights: &[Right]) -> Result<(), String> {
        rights.iter().try_for_each(Right::check_has_value)?;
        self.narrow.retain(|old| !rights.iter().any(|new| new.is_like(old)));
        self.narrow.extend_from_slice(rights);
        Ok(())
    }

    /// Fails if a right has a value. A later version may ask for `*`, of which no one name can be taken.
    pub fn revoke(&mut self, rights: &[Right]) -> Result<(), String> {
        if let Some(right) = rights.iter().find(|right| right.has_value()) {
            return Err(format!(
                "a pin can revoke only a whole capability, such as process or hosts, and not {right}. To keep a part, narrow it"
            ));
        }
        self.revoke.retain(|old| !rights.contains(old));
        self.revoke.extend_from_slice(rights);
        Ok(())
    }

    /// Returns the narrowing of a package that has `now`. The pin's paths start at its own file, so
    /// `subfolder` is the way from there to the project.
    pub fn narrowing(&self, now: &Capabilities, subfolder: &Path) -> Narrowing {
        Narrowing::lenient(&self.narrow, &self.revoke, now).seen_from(subfolder)
    }

    /// Writes these limits into the pin of `name` in a project's `harness.toml`, and touches nothing else.
    pub fn write(&self, folder: &Path, name: &PackageName) -> Result<()> {
        let invalid = |cause: String| invalid_file(PROJECT_FILE, cause, "Correct it.");
        document::edit(&document::in_project(folder, PROJECT_FILE)?, |text| {
            let mut document = text.parse::<DocumentMut>().map_err(|it| invalid(it.to_string()))?;
            let pin = &mut document[crate::pins::TABLE][name.as_str()];
            if let Some(range) = pin.as_value_mut().filter(|it| it.is_str()) {
                make_table(range);
            }
            let table = pin.as_table_like_mut();
            let table = table.ok_or_else(|| invalid(format!("it does not pin {name}")))?;
            for (key, rights) in KEYS.into_iter().zip([&self.narrow, &self.revoke]) {
                let mut list: Value = rights.iter().map(Right::to_string).collect();
                match table.get_mut(key).and_then(Item::as_value_mut) {
                    _ if rights.is_empty() => _ = table.remove(key),
                    Some(old) => {
                        *list.decor_mut() = old.decor().clone();
                        *old = list;
                    }
                    None => _ = table.insert(key, list.into()),
                }
            }
            pin.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
            Ok(document.to_string())
        })
    }
}

/// Turns a pin that is only a range into `{ version = RANGE }`, and keeps its comment.
pub(crate) fn make_table(range: &mut Value) {
    let decor = std::mem::take(range.decor_mut());
    *range = InlineTable::from_iter([("version", range.clone())]).into();
    *range.decor_mut() = decor;
}
