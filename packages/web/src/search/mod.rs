//! `web_search` and `scholar_search`. A service that the user named comes before one that only has
//! a key in the environment.

mod crossref;
mod hits;
mod pace;
mod quota;
mod searxng;
mod serper;
mod service;

use harness_sdk::{Output, Result, bail, context, tool};
pub use serper::HOST as SERPER_HOST;

use crate::settings::Settings;

/// Search the web.
#[tool(read_only)]
pub fn web_search(query: String) -> Result<Output> {
    let (query, settings) = prepare(&query)?;
    let found = match &settings.searxng_url {
        Some(instance) => searxng::search(instance, query),
        None if serper::has_key() => serper::search("search", query, settings.monthly_searches),
        None => {
            bail!("No search service is set. The user can set SERPER_API_KEY or `searxng_url`.")
        }
    };
    Ok(found?.into())
}

/// Search for scholarly papers.
#[tool(read_only)]
pub fn scholar_search(query: String) -> Result<Output> {
    let (query, settings) = prepare(&query)?;
    let mailto = settings.crossref_mailto.as_deref().map(str::trim).filter(|it| !it.is_empty());
    let found = match &settings.crossref_url {
        Some(instance) => crossref::search(instance, query, mailto),
        None if serper::has_key() => serper::search("scholar", query, settings.monthly_searches),
        None => crossref::search(crossref::PUBLIC_INSTANCE, query, mailto),
    };
    Ok(found?.into())
}

fn prepare(query: &str) -> Result<(&str, Settings)> {
    if query.trim().is_empty() {
        bail!("The query is empty. Give some words to search for.");
    }
    Ok((query.trim(), context::settings()?))
}
