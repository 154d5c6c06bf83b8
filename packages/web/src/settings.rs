//! The user's settings. `package.toml` describes them and holds their defaults.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Settings {
    pub searxng_url: Option<String>,
    pub crossref_url: Option<String>,
    pub crossref_mailto: Option<String>,
    pub monthly_searches: u64,
    pub fetch_max_chars: usize,
    pub jina_reader: bool,
}
