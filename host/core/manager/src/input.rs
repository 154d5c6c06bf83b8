//! Parses what the user typed.

use std::str::FromStr;

use harness_base::{Error, Result};

/// Parses a name, a request, a right or a location that the user typed. A failure is a usage error.
pub(crate) fn parse<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(Error::usage)
}

pub(crate) fn parse_all<T: FromStr<Err = String>>(texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| parse(text)).collect()
}
