//! Packages' settings that are given as text: by `--set`, or by a variable. Only a package's
//! manifest says which type the text has.

use harness_base::{Error, Result};
use harness_packaging::SettingType;
use serde_json::Value;

use crate::values::{Level, Sourced, variables};

const PREFIX: &str = "HARNESS_PACKAGES_";
const SEPARATOR: &str = "__";

/// The text for one setting of one package.
#[derive(Debug, Clone)]
pub(crate) struct PackageText {
    pub(crate) package: String,
    pub(crate) key: String,
    pub(crate) set: Sourced<String>,
}

impl PackageText {
    /// Parses the `PACKAGE.KEY=VALUE` of a flag.
    pub(crate) fn of_flag(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').map_or((text, None), |it| (it.0, Some(it.1)));
        let name = name.trim();
        let parts = name.split_once('.').filter(|it| !it.0.is_empty() && !it.1.is_empty());
        let ((package, key), value) = parts.zip(value).ok_or_else(|| {
            Error::usage(format_args!("--set {name} is not of the form PACKAGE.KEY=VALUE"))
                .with_hint("`harness info PACKAGE` lists a package's settings.")
        })?;
        let set = Sourced::new(value.to_owned(), Level::Flag, &format!("--set {name}"), None);
        Ok(Self { package: package.to_owned(), key: key.to_owned(), set })
    }

    /// Looks up those of `names` that are of the form `HARNESS_PACKAGES__PACKAGE__KEY`.
    pub(crate) fn of_variables<'a>(
        names: impl IntoIterator<Item = &'a String>,
        find: impl Fn(&str) -> Option<Sourced<String>>,
        notices: &mut Vec<String>,
    ) -> Vec<Self> {
        let mut texts = Vec::new();
        for name in names {
            let Some(rest) = name.strip_prefix(PREFIX).map(str::to_lowercase) else { continue };
            match rest.strip_prefix('_').and_then(|it| it.rsplit_once(SEPARATOR)) {
                Some((package, key)) => texts.extend(find(name).map(|set| Self {
                    package: package.to_owned(),
                    key: key.to_owned(),
                    set,
                })),
                None => notices.push(format!(
                    "{name} is not a setting. Write {PREFIX}_PACKAGE{SEPARATOR}KEY, with two underscores in each gap."
                )),
            }
        }
        texts
    }

    pub(crate) fn of_environment(names: &[String], notices: &mut Vec<String>) -> Vec<Self> {
        Self::of_variables(names, variables::from_environment, notices)
    }

    /// Converts the text to `kind`. Text that does not fit stays a string, which the check refuses.
    pub(crate) fn value_as(&self, kind: SettingType) -> Value {
        let text = self.set.value.trim().to_lowercase();
        let whole = text.parse::<i64>().ok().map(Value::from);
        let converted = match kind {
            SettingType::String | SettingType::Url => None,
            SettingType::Integer => whole,
            SettingType::Number => {
                whole.or(text.parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from))
            }
            SettingType::Boolean => match text.as_str() {
                "true" | "yes" | "on" | "1" => Some(true.into()),
                "false" | "no" | "off" | "0" => Some(false.into()),
                _ => None,
            },
        };
        converted.unwrap_or_else(|| self.set.value.as_str().into())
    }
}

/// Compares names as a variable spells them, which is in capitals and with `_` for `-`.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    one.bytes().map(plain).eq(other.bytes().map(plain))
}
