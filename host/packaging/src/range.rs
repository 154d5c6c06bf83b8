//! Ranges of versions, and `NAME@RANGE`.

use std::fmt;
use std::str::FromStr;

use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use crate::PackageName;

/// A range in Cargo's syntax, except that a whole version such as `1.2.3` means exactly that one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Range(VersionReq);

impl Range {
    pub fn contains(&self, version: &Version) -> bool {
        self.0.matches(version)
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let exact = Version::parse(text.trim()).map(|version| format!("={version}"));
        VersionReq::parse(exact.as_deref().unwrap_or(text)).map(Self).map_err(|error| {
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
    pub range: Range,
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, range) = text.split_once('@').unwrap_or((text, "*"));
        Ok(Self { name: name.parse()?, range: range.parse()? })
    }
}
