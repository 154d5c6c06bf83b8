//! Parses the `[pins]` table of `harness.toml`, and edits it without losing the user's comments.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::PROJECT_FILE;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::comments::{comments_inside, raw, remove_entry};
use crate::{
    Capabilities, Location, LockedPackage, PackageName, PinLimits, Range, Right, Source, document,
    invalid_file, pin_limits,
};

pub(crate) const TABLE: &str = "pins";

pub type Pins = BTreeMap<PackageName, Pin>;

/// The `[pins]` table. What pins take from packages is kept apart, as it has no part in the lock.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<PackageName, Entry>")]
pub struct PinTable {
    pub pins: Pins,
    pub limits: BTreeMap<PackageName, PinLimits>,
}

/// One entry of the table.
struct Entry(Pin, PinLimits);

/// The versions, or the path, that a project requires of a package.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pin {
    /// A range of versions. If no registry is given, the first one that has the name is used.
    Version { range: Range, registry: Option<Location> },
    /// A package at a path. Only a bare component or a Python file has a `grant`, since any other
    /// package declares its capabilities in its manifest.
    Path { path: PathBuf, grant: Capabilities },
}

impl Pin {
    /// Returns this pin with any relative path resolved against `base`.
    #[must_use]
    pub fn resolved_against(&self, base: &Path) -> Self {
        self.with_source(|source| source.resolved_against(base))
    }

    pub fn allows(&self, locked: &LockedPackage) -> bool {
        self.is_from(&locked.source)
            && match self {
                Self::Version { range, .. } => range.contains(&locked.version),
                Self::Path { path, grant } if crate::is_component_file(path) => {
                    *grant == locked.capabilities
                }
                Self::Path { path, grant } => {
                    !crate::python_keys::is_script(path)
                        || locked.capabilities.with(grant) == locked.capabilities
                }
            }
    }

    pub fn is_from(&self, source: &Source) -> bool {
        match (self.source(), source) {
            // A first-party package satisfies a pin to any registry, since no other registry can
            // provide its name.
            (None | Some(Source::Registry(_)), Source::FirstParty) => true,
            (None, source) => matches!(source, Source::Registry(_)),
            (Some(own), source) => own == *source,
        }
    }

    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Version { registry, .. } => registry.clone().map(Source::Registry),
            Self::Path { path, .. } => Some(Source::Path(path.clone())),
        }
    }

    fn with_source(&self, change: impl FnOnce(Source) -> Source) -> Self {
        let mut pin = self.clone();
        match (&mut pin, self.source().map(change)) {
            (Self::Version { registry, .. }, Some(Source::Registry(new))) => *registry = Some(new),
            (Self::Path { path, .. }, Some(Source::Path(new))) => *path = new,
            _ => {}
        }
        pin
    }

    fn to_toml(&self) -> Value {
        let mut table = InlineTable::new();
        match self {
            Self::Version { range, registry: None } => return range.to_string().into(),
            Self::Version { range, registry: Some(registry) } => {
                table.insert("version", range.to_string().into());
                table.insert("registry", registry.to_string().into());
            }
            Self::Path { path, grant } => {
                table.insert("path", path.display().to_string().into());
                if !grant.is_empty() {
                    table.insert("grant", grant.rights().iter().map(Right::to_string).collect());
                }
            }
        }
        table.into()
    }
}

/// Changes the pins in the project's `harness.toml` from `old` to `new`, and touches nothing else.
pub fn write_pins(folder: &Path, old: &Pins, new: &Pins) -> Result<()> {
    let invalid = |cause: &dyn fmt::Display| invalid_file(PROJECT_FILE, cause, "Correct it.");
    document::edit(&document::in_project(folder, PROJECT_FILE)?, |mut text| {
        let parse = |text: &str| text.parse::<DocumentMut>().map_err(|error| invalid(&error));
        if !parse(&text)?.contains_key(TABLE) {
            // Append the table as text. `toml_edit` would put it before a comment that ends the
            // file.
            let gap = if text.trim().is_empty() { "" } else { "\n\n" };
            text = format!("{}{gap}[{TABLE}]\n", text.trim_end());
        }
        let mut document = parse(&text)?;
        for name in old.keys().filter(|name| !new.contains_key(name)) {
            remove_entry(&mut document, TABLE, name.as_str());
        }
        for (name, pin) in new.iter().filter(|(name, pin)| old.get(name) != Some(pin)) {
            let value = pin.with_source(|source| source.relative(folder)).to_toml();
            set(&mut document, name.as_str(), value);
        }
        Ok(document.to_string())
    })
}

/// Replaces a pin, and keeps what it takes from its package.
fn set(document: &mut DocumentMut, name: &str, mut value: Value) {
    for key in pin_limits::KEYS {
        let old = document[TABLE].get(name).and_then(|pin| pin.get(key)?.as_array());
        let Some(rights) = old else { continue };
        if value.is_str() {
            pin_limits::make_table(&mut value);
        }
        let rights = rights.iter().filter_map(Value::as_str).collect();
        value.as_inline_table_mut().map(|table| table.insert(key, rights));
    }
    // If the pins are an inline table, there is no room for a comment after one of them.
    let has_lines = document[TABLE].is_table();
    if let Some(old) =
        document[TABLE].get_mut(name).and_then(Item::as_value_mut).filter(|_| has_lines)
    {
        let mut suffix = raw(old.decor().suffix()).to_owned();
        comments_inside(old, &mut suffix);
        *value.decor_mut() = old.decor().clone();
        value.decor_mut().set_suffix(suffix);
        *old = value;
    } else {
        remove_entry(document, TABLE, name);
        document[TABLE][name] = value.into();
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version { range, registry: None } => write!(formatter, "{range}"),
            Self::Version { range, registry: Some(registry) } => {
                write!(formatter, "{range} from {registry}")
            }
            Self::Path { path, grant } if grant.is_empty() => path.display().fmt(formatter),
            Self::Path { path, grant } => {
                write!(formatter, "{} with {}", path.display(), grant.in_short())
            }
        }
    }
}

/// A pin that is written as a table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LongForm {
    version: Option<Range>,
    registry: Option<Location>,
    path: Option<String>,
    grant: Option<Vec<Right>>,
    #[serde(default)]
    narrow: Vec<Right>,
    #[serde(default)]
    revoke: Vec<Right>,
}

impl From<BTreeMap<PackageName, Entry>> for PinTable {
    fn from(entries: BTreeMap<PackageName, Entry>) -> Self {
        let mut table = Self::default();
        for (name, Entry(pin, limits)) in entries {
            table.limits.extend((!limits.is_empty()).then(|| (name.clone(), limits)));
            table.pins.insert(name, pin);
        }
        table
    }
}

impl TryFrom<LongForm> for Pin {
    type Error = String;

    fn try_from(form: LongForm) -> Result<Self, String> {
        match form {
            LongForm { version, registry, path: None, grant: None, .. } => {
                Ok(Self::Version { range: version.unwrap_or_default(), registry })
            }
            LongForm { version: None, registry: None, path: Some(path), grant, .. } => {
                Ok(Self::Path {
                    path: crate::source::plain_path(&path)?,
                    grant: Capabilities::from_rights(&grant.unwrap_or_default())?,
                })
            }
            _ => Err("a pin has `version` and `registry`, or else `path` and `grant`".to_owned()),
        }
    }
}

/// This is implemented by hand, since an untagged enum would lose the cause of an error.
impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> Visitor<'de> for EitherForm {
            type Value = Entry;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a range in quotes, or a table with `version` or `path`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Entry, E> {
                let range = text.parse().map_err(E::custom)?;
                Ok(Entry(Pin::Version { range, registry: None }, PinLimits::default()))
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Entry, M::Error> {
                let form = LongForm::deserialize(MapAccessDeserializer::new(map))?;
                let mut limits = PinLimits::default();
                limits.narrow(&form.narrow).map_err(de::Error::custom)?;
                limits.revoke(&form.revoke).map_err(de::Error::custom)?;
                Ok(Entry(form.try_into().map_err(de::Error::custom)?, limits))
            }
        }

        deserializer.deserialize_any(EitherForm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unpins `a`, and pins `b` and `c` to `^2`.
    fn edited(text: &str) -> String {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            pins: PinTable,
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(PROJECT_FILE);
        std::fs::write(&path, text).unwrap();
        let read =
            || document::parse::<File>(&std::fs::read(&path).unwrap(), "", "").unwrap().pins.pins;
        let new = toml::from_str::<PinTable>("b = '^2'\nc = '^2'").unwrap().pins;
        write_pins(folder.path(), &read(), &new).unwrap();
        assert_eq!(read(), new);
        std::fs::read_to_string(path).unwrap()
    }

    #[test]
    fn an_edit_keeps_comments_and_layout() {
        assert_eq!(
            edited("# 1\n[pins] # 2\n# 3\na = '1' # 4\n\n# 5\nb  = '1'  # 6\n\n# 7\n[other]\n"),
            "# 1\n[pins] # 2\n# 3\n# 4\n\n# 5\nb  = \"^2\"  # 6\nc = \"^2\"\n\n# 7\n[other]\n"
        );
        assert_eq!(
            edited("\u{FEFF}# 1\r\n"),
            "\u{FEFF}# 1\r\n\r\n[pins]\r\nb = \"^2\"\r\nc = \"^2\"\r\n"
        );
    }

    #[test]
    fn every_way_to_write_a_table_keeps_its_comments() {
        for text in [
            "# 1\npins = { a = '1', b = '1' } # 2\n# 3\n",
            "# 1\npins.a = '1' # 2\n# 3\npins.b = '1'\n",
            "# 1\n[pins.a]\n# 2\npath = 'a'\n[pins.b]\nversion = '1' # 3\n",
            "[pins]\na = { path = 'a', grant = [ # 1\n'data' ] }\nb = { path = 'b', grant = ['data', # 2\n] } # 3\n",
            "[pins]\n# 1\na.path = 'a' # 2\nb.version = '1' # 3\n",
        ] {
            let edited = edited(text);
            assert!(["# 1", "# 2", "# 3"].iter().all(|it| edited.contains(it)), "{edited}");
        }
    }
}
