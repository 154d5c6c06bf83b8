//! The `web` package: search the web and read its pages.

mod data;
mod fetch;
mod search;
mod settings;
mod sources;

harness_sdk::package!(search::web_search, search::scholar_search, fetch::web_fetch);
