//! Tracks the URLs that tools fetched or found, and removes all other URLs from an answer.

use std::collections::HashSet;
use std::sync::Mutex;

use harness_base::lock;
use harness_session::{Caller, CheckedArguments, Outcome, ToolChanges, Tools, WebSources};
use harness_tool::{Part, ToolCall};
use linkify::{Link, LinkFinder, LinkKind};

const REMOVED: &str = "[unverified source removed]";

/// Wraps the tools, and records the sources of every result.
pub(crate) struct Sources<'a> {
    tools: &'a dyn Tools,
    /// The URLs seen so far, normalised by [`key`].
    urls: Mutex<HashSet<String>>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(tools: &'a dyn Tools) -> Self {
        Self { tools, urls: Mutex::default() }
    }

    /// Returns the text without its unverified URLs, and the URLs that were removed.
    pub(crate) fn remove_unverified(&self, text: &str) -> (String, Vec<String>) {
        let urls = lock(&self.urls);
        let mut vetted = String::new();
        let mut removed = Vec::new();
        let mut end = 0;
        for link in links(text).filter(|link| !urls.contains(&key(link.as_str()))) {
            let (before, after) = (&text[end..link.start()], &text[link.end()..]);
            let label = before.strip_suffix("](").and_then(|it| it.rsplit_once('['));
            match label.filter(|_| after.starts_with(')')) {
                Some((start, label)) => {
                    vetted.extend([start, label, " "]);
                    end = link.end() + 1;
                }
                None => {
                    vetted += before;
                    end = link.end();
                }
            }
            vetted += REMOVED;
            removed.push(link.as_str().to_owned());
        }
        (vetted + &text[end..], removed)
    }
}

#[async_trait::async_trait]
impl Tools for Sources<'_> {
    fn offers(&self, tool: &str) -> bool {
        self.tools.offers(tool)
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.tools.is_read_only(tool)
    }

    async fn changes(&self) -> ToolChanges {
        self.tools.changes().await
    }

    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments> {
        self.tools.check_arguments(call, caller).await
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        let outcome = self.tools.call(call, caller).await;
        let found = match (&outcome.sources, &outcome.result) {
            (Some(WebSources::Declared(urls)), _) => urls.clone(),
            (Some(WebSources::Fetched(fetched)), Ok(parts)) => inferred(call, parts, fetched),
            _ => Vec::new(),
        };
        lock(&self.urls).extend(found.iter().map(|url| key(url)));
        outcome
    }
}

/// Infers the sources of a tool that declares none, such as a package built for harness 0.1.
///
/// A call with a `url` argument is taken to read that page. A link in its result also counts if the
/// host fetched it for the call, such as the target of a redirect. Any other call is taken to be a
/// search, and every link in its result counts unless it just repeats an argument.
fn inferred(call: &ToolCall, parts: &[Part], fetched: &[String]) -> Vec<String> {
    let texts = parts.iter().filter(|part| part.is_text());
    let text = texts.map(|part| String::from_utf8_lossy(&part.data)).collect::<Vec<_>>().join("\n");
    let linked = links(&text).map(|link| link.as_str());
    match call.arguments.get("url").and_then(|url| url.as_str()) {
        Some(url) => {
            let fetched: HashSet<_> = fetched.iter().map(|url| key(url)).collect();
            linked
                .filter(|link| fetched.contains(&key(link)))
                .chain([url])
                .map(str::to_owned)
                .collect()
        }
        None => {
            let arguments = serde_json::json!(call.arguments).to_string();
            linked.filter(|link| !arguments.contains(link)).map(str::to_owned).collect()
        }
    }
}

fn links(text: &str) -> impl Iterator<Item = Link<'_>> {
    LinkFinder::new().kinds(&[LinkKind::Url]).links(text)
}

/// Normalises a URL by dropping its scheme, fragment and trailing slashes.
fn key(url: &str) -> String {
    let url = url.trim().split('#').next().unwrap_or_default();
    url.split_once("://").map_or(url, |(_, rest)| rest).trim_end_matches('/').to_owned()
}
