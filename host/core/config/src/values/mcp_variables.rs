//! Expands `${NAME}` and `${NAME:-default}` in an MCP server's table, as Claude Code does in
//! `.mcp.json`. The table holds only the names, so no key is written to a file.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::McpServer;

/// One `${NAME}` or `${NAME:-default}`, with the text around it.
struct Reference<'a> {
    before: &'a str,
    name: &'a str,
    default: Option<&'a str>,
    after: &'a str,
}

impl McpServer {
    /// Returns the table with the variables' values filled in, if it asks for that. The error is
    /// the name of a variable that is not set and has no default.
    pub fn expanded(&self) -> Result<Self, String> {
        let mut server = self.clone();
        if self.expand_variables {
            for text in server.expandable_texts() {
                *text = expand(text, |name| std::env::var(name).ok())?;
            }
        }
        Ok(server)
    }

    /// Returns the names of all the user's variables whose values the server gets.
    pub fn variable_names(&self) -> Vec<String> {
        let mut names = self.pass_env.clone();
        names
            .extend(self.bearer_variable.iter().chain(&self.oauth.client_secret_variable).cloned());
        if self.expand_variables {
            for text in self.clone().expandable_texts() {
                let references =
                    std::iter::successors(first_reference(text), |it| first_reference(it.after));
                names.extend(references.map(|it| it.name.to_owned()));
            }
        }
        names.sort();
        names.dedup();
        names
    }

    /// Turns the expansion on if any text refers to a variable.
    pub fn expand_variables_if_any(&mut self) {
        let has_any = self.expandable_texts().any(|text| first_reference(text).is_some());
        self.expand_variables = has_any;
    }

    fn expandable_texts(&mut self) -> impl Iterator<Item = &mut String> {
        let program = self.command.iter_mut().chain(&mut self.args).chain(self.env.values_mut());
        program.chain(&mut self.url).chain(self.headers.values_mut())
    }
}

/// Returns the names of the user's variables that any of these server tables gets.
pub(crate) fn variables_of(tables: &Value) -> BTreeSet<String> {
    let tables = tables.as_object().into_iter().flat_map(Map::values);
    tables
        .filter_map(|it| McpServer::deserialize(it).ok())
        .flat_map(|it| it.variable_names())
        .collect()
}

/// Returns where the URLs with variables in these server tables lead, now and by their defaults.
pub(crate) fn origins_of(tables: &Value) -> BTreeSet<String> {
    let tables = tables.as_object().into_iter().flat_map(Map::values);
    let urls =
        tables.filter_map(|it| it["url"].as_str()).filter(|it| first_reference(it).is_some());
    let expanded = urls.flat_map(|url| {
        let now = |name: &str| std::env::var(name).ok();
        [expand(url, now), expand(url, |_| None)]
    });
    let parsed = expanded.filter_map(|url| Url::parse(&url.ok()?).ok());
    parsed.map(|url| url.origin().ascii_serialization()).collect()
}

/// A variable's value is not expanded again.
fn expand(mut text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some(Reference { before, name, default, after }) = first_reference(text) {
        let value = lookup(name).filter(|it| !it.is_empty());
        expanded += before;
        expanded += value.as_deref().or(default).ok_or(name)?;
        text = after;
    }
    Ok(expanded + text)
}

fn first_reference(text: &str) -> Option<Reference<'_>> {
    text.match_indices("${").find_map(|(start, _)| {
        let inside = &text[start + 2..];
        let (name, rest) =
            inside.split_at(inside.find(|it: char| !it.is_ascii_alphanumeric() && it != '_')?);
        let (default, after) = match rest.strip_prefix(":-") {
            Some(rest) => rest.split_once('}').map(|(default, after)| (Some(default), after))?,
            None => (None, rest.strip_prefix('}')?),
        };
        (!name.is_empty()).then_some(Reference { before: &text[..start], name, default, after })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_forms_are_expanded_and_only_once() {
        let lookup = |name: &str| match name {
            "SET" => Some("${OTHER}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        for (text, expected) in [
            ("a${SET}b${SET:-no}", Ok("a${OTHER}b${OTHER}")),
            ("${UNSET:-http://a:1}/${EMPTY:-b}${UNSET:-}", Ok("http://a:1/b")),
            ("$SET ${} ${a b} ${SET", Ok("$SET ${} ${a b} ${SET")),
            ("${SET}${UNSET}", Err("UNSET")),
        ] {
            assert_eq!(expand(text, lookup), expected.map(str::to_owned).map_err(str::to_owned));
        }
    }
}
