//! The built-in table of models, which `scripts/generate_models.py` writes.
//!
//! The table is searched as text, and only the line that is found is parsed.

use std::cmp::Reverse;

use serde_json::{Map, Value};

const TABLE: &str = include_str!("../../models.toml");

/// A line of the table.
#[derive(Debug, Clone, Copy)]
pub struct KnownModel {
    pub provider: &'static str,
    pub id: &'static str,
    line: &'static str,
}

/// The line of the table that describes a model.
#[derive(Debug, Clone, Copy)]
pub enum TableMatch {
    /// The model itself, or one of which it is a dated snapshot.
    Exact(KnownModel),
    /// The closest earlier model of its family.
    Family(KnownModel),
}

/// A model's id, taken apart. `us.anthropic.claude-sonnet-5-6` has the base `claude`, the words
/// `us`, `anthropic`, `claude` and `sonnet`, and the version 5.6.
struct Parts<'a> {
    base: &'a str,
    words: Vec<&'a str>,
    version: Vec<u8>,
}

impl KnownModel {
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.lines().filter_map(|line| {
            let (name, _) = line.strip_prefix('"')?.split_once('"')?;
            let (provider, id) = name.split_once('/')?;
            Some(Self { provider, id, line })
        })
    }

    /// Lists the newest model of each of a provider's families, among those that have a price.
    pub fn newest_of(provider: &str) -> Vec<Self> {
        let priced = Self::all().filter(|it| it.provider == provider && it.line.contains("price"));
        let mut models: Vec<_> = priced.map(|it| (Parts::of(it.id), it)).collect();
        models.sort_by_cached_key(|(it, _)| (it.words.clone(), Reverse(it.version.clone())));
        models.dedup_by(|(a, _), (b, _)| a.words == b.words);
        models.into_iter().map(|(_, model)| model).collect()
    }

    pub fn name(self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// A test checks that every line parses.
    fn settings(self) -> Map<String, Value> {
        let line: Map<String, Value> = toml::from_str(self.line).unwrap_or_default();
        match line.into_values().next() {
            Some(Value::Object(settings)) => settings,
            _ => Map::new(),
        }
    }
}

impl TableMatch {
    pub(crate) fn find(provider: &str, id: &str) -> Option<Self> {
        let models = || KnownModel::all().filter(|it| it.provider == provider);
        let named = |id: &str| models().find(|it| it.id == id);
        match named(id).or_else(|| named(without_date(id)?)) {
            Some(model) => Some(Self::Exact(model)),
            None => closest_relative(id, models()).map(Self::Family),
        }
    }

    pub fn model(self) -> KnownModel {
        let (Self::Exact(model) | Self::Family(model)) = self;
        model
    }

    /// Returns the settings that the model gets. A price is not inherited, since `max_cost` must
    /// not rest on a guess.
    pub(crate) fn settings(self) -> Map<String, Value> {
        let mut settings = self.model().settings();
        if let Self::Family(_) = self {
            settings.shift_remove("price");
        }
        settings
    }
}

impl<'a> Parts<'a> {
    fn of(id: &'a str) -> Self {
        let name = id.rsplit('/').next().unwrap_or(id);
        let base = name.split('-').next().unwrap_or(name).rsplit('.').find(|it| !is_number(it));
        let base = base.unwrap_or_default().trim_end_matches(|it: char| it.is_ascii_digit());
        let parts = id.split(['-', '.', '/', ':', '@']).filter(|it| *it != "latest");
        let (numbers, words): (Vec<_>, _) = parts.partition(|it| is_number(it));
        // A longer number is a date.
        let version = numbers.into_iter().take_while(|it| it.len() <= 2).flat_map(str::parse);
        Self { base, words, version: version.collect() }
    }

    /// Ranks another id by how many words it shares with this one, and then by how few it adds.
    fn likeness(&self, other: &Self) -> (usize, Reverse<usize>) {
        let shared = other.words.iter().filter(|word| self.words.contains(word)).count();
        (shared, Reverse(other.words.len() - shared))
    }
}

/// Finds the model that `id` succeeds. An id from a generation that the table no longer has gets
/// none, as the limits of later models would be too high for it.
fn closest_relative(id: &str, models: impl Iterator<Item = KnownModel>) -> Option<KnownModel> {
    let wanted = Parts::of(id);
    let mut family: Vec<_> = models.map(|it| (Parts::of(it.id), it)).collect();
    // With no version to go by, a word that the other id lacks may name a wholly different model.
    let is_known = |word: &&str, parts: &Parts<'_>| {
        word.starts_with(wanted.base) || parts.words.contains(word)
    };
    family.retain(|(parts, _)| match wanted.version.is_empty() {
        _ if parts.base != wanted.base => false,
        true => wanted.words.iter().all(|word| is_known(word, parts)),
        false => !parts.version.is_empty(),
    });
    let best = family.iter().map(|(parts, _)| wanted.likeness(parts)).max()?;
    family.retain(|(parts, _)| wanted.likeness(parts) == best);
    family.sort_by(|(a, _), (b, _)| b.version.cmp(&a.version));

    let is_earlier =
        |parts: &Parts<'_>| wanted.version.is_empty() || parts.version <= wanted.version;
    let at = family.iter().position(|(parts, _)| is_earlier(parts))?;
    let (parts, model) = &family[at];
    (at == 0 || parts.version.first() == wanted.version.first()).then_some(*model)
}

/// Strips a snapshot's date, as in `-20251001`, `@20251001` or `-2024-08-06`.
fn without_date(id: &str) -> Option<&str> {
    let (name, date) = id.split_at(id.find("-20").or_else(|| id.find("@20"))?);
    let digits = date[1..].replace('-', "");
    (digits.len() == 8 && is_number(&digits)).then_some(name)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use serde::Deserialize;

    use super::*;
    use crate::values::model_row::Row;
    use crate::values::{Cache, TokenCounts};

    #[test]
    fn every_line_is_a_sound_row() {
        assert_eq!(
            KnownModel::all().count(),
            TABLE.lines().filter(|it| !it.starts_with('#')).count()
        );
        for model in KnownModel::all() {
            let row = Row::deserialize(model.settings()).unwrap();
            assert!(row.context_tokens >= 1000, "{model:?}");
        }
    }

    #[test]
    fn an_introductory_price_ends_on_its_date() {
        let settings = TableMatch::find("google", "gemini-3.8-flash").unwrap().settings();
        let price = Row::deserialize(settings).unwrap().price.unwrap();
        let tokens =
            TokenCounts { input_tokens: 1_000_000, output_tokens: 1_000_000, ..Default::default() };
        assert_eq!(price.on(date(2026, 12, 31)).at_these_rates(&tokens, Cache::Off), 4.5);
        assert_eq!(price.on(date(2027, 1, 1)).at_these_rates(&tokens, Cache::Off), 9.0);
    }

    #[test]
    fn a_new_model_inherits_from_the_one_that_it_succeeds() {
        let table = "claude-haiku-4-5 claude-sonnet-4-6 claude-sonnet-5 claude-sonnet-5-6 \
            gpt-4.1-mini gpt-5.4-mini gpt-5.5 gpt-6-sol gpt-6.2-sol gpt-6.2-sol-healthcare gpt-blue-latest \
            eu.anthropic.claude-opus-5 us.anthropic.claude-opus-5 qwen/qwen3.8-27b";
        let models = || table.split(' ').map(|id| KnownModel { provider: "", id, line: "" });
        for (id, relative) in [
            ("claude-sonnet-6", Some("claude-sonnet-5-6")),
            ("claude-sonnet-5-10-20270301", Some("claude-sonnet-5-6")),
            ("claude-sonnet-latest", Some("claude-sonnet-5-6")),
            ("claude-ballad-6", Some("claude-sonnet-5-6")),
            ("gpt-7-sol", Some("gpt-6.2-sol")),
            ("gpt-6.1-sol", Some("gpt-6-sol")),
            ("gpt-7", Some("gpt-5.5")),
            ("eu.anthropic.claude-opus-6-v1:0", Some("eu.anthropic.claude-opus-5")),
            ("qwen/qwen4-27b", Some("qwen/qwen3.8-27b")),
            ("claude-3-5-haiku-20241022", None),
            ("gpt-5-mini", None),
            ("gpt-oss-120b", None),
            ("gpt-5.6-chat-latest", Some("gpt-5.5")),
            ("us.meta.llama5", None),
            ("", None),
        ] {
            assert_eq!(closest_relative(id, models()).map(|it| it.id), relative, "{id}");
        }
    }

    #[test]
    fn only_a_date_makes_a_snapshot() {
        let ids = ["a-20251001", "a@20251001", "a-2024-08-06", "a-20b"];
        assert_eq!(ids.map(without_date), [Some("a"), Some("a"), Some("a"), None]);
    }
}
