//! Parses version ranges, and requests of the form `NAME@RANGE`.

use std::fmt;
use std::str::FromStr;

use semver::{Comparator, Op, Version, VersionReq};
use serde::{Deserialize, Serialize};

use crate::PackageName;

/// A range in Cargo's syntax, except that a whole version such as `1.2.3` means exactly that one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Range(VersionReq);

impl Range {
    pub fn exactly(version: &Version) -> Self {
        Self::compared(Op::Exact, version)
    }

    /// Returns the widest range that contains `version`. That is `*`, or `>=version` for a
    /// pre-release, which `*` excludes.
    pub fn any_with(version: &Version) -> Self {
        if version.pre.is_empty() {
            Self::default()
        } else {
            Self::compared(Op::GreaterEq, version)
        }
    }

    fn compared(op: Op, version: &Version) -> Self {
        let Version { major, minor, patch, pre, .. } = version.clone();
        Self(VersionReq::from_iter([Comparator {
            op,
            major,
            minor: Some(minor),
            patch: Some(patch),
            pre,
        }]))
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.matches(version)
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(version) = Version::parse(text.trim()) {
            return Ok(Self::exactly(&version));
        }
        // Also accept npm's and pip's spellings: spaces between comparisons, and `==`.
        let mut commas = String::new();
        for word in text.replace("==", "=").split_whitespace() {
            let is_next =
                commas.ends_with(char::is_alphanumeric) && word.starts_with(['<', '>', '=']);
            commas.extend([if is_next { ", " } else { " " }, word]);
        }
        VersionReq::parse(&commas).map(Self).map_err(|error| {
            format!("{text:?} is not a range of versions such as \">=0.1,<2\": {error}")
        })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.to_string())
    }
}

crate::document::stored_as_string!(Range);

/// A package that the user asks for.
#[derive(Debug, Clone)]
pub struct Request {
    pub name: PackageName,
    pub range: Option<Range>,
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, range) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        Ok(Self { name: name.parse()?, range: range.map(str::parse).transpose()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_people_spell_them() {
        for (text, meaning) in [
            (">=0.81.1,<2", ">=0.81.1, <2"),
            (">= 0.81.1 < 2", ">=0.81.1, <2"),
            ("1.2.3", "=1.2.3"),
            ("==1.2", "=1.2"),
            ("1.2", "^1.2"),
            ("1.x", "1.*"),
        ] {
            assert_eq!(text.parse::<Range>().unwrap().to_string(), meaning);
        }
        assert!(["", "1 2", "1 || 2"].iter().all(|text| text.parse::<Range>().is_err()));
    }

    #[test]
    fn fuzz_a_range_is_read_back_as_it_is_written() {
        harness_fuzz::fuzz(3000, &["a@>= 0.81.1 < 2", "a@==1.2.3-rc.1+b", "a@~1.x, ^v2"], |text| {
            if let Ok(Request { range: Some(range), .. }) = text.parse() {
                assert_eq!(range.to_string().parse(), Ok(range));
            }
        });
    }
}
