//! A table under `[providers]` or `[models]`, and the one row that they add up to for a model.

use std::collections::BTreeMap;

use harness_models::{
    AwsProfile, Cache, CacheMarks, DialectName, Effort, Price, ReasoningStyle, ToolCalls,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::catalogue::{CUSTOM, Catalogue, ModelName};
use crate::settings::{Entry, KEYS, Level, Sourced};
use crate::{Error, Result};

/// The keys at the top of a file that hold for every model.
const SHARED: [&str; 9] = [
    "tool_calls",
    "reasoning",
    "cache",
    "context_tokens",
    "max_output_tokens",
    "temperature",
    "top_p",
    "presence_penalty",
    "extra_body",
];
/// Those that hold for the provider `custom` alone.
pub(super) const OF_ENDPOINT: [&str; 5] =
    ["base_url", "api_key", "auth_header", "token_command", "dialect"];

/// Those that are not used with another address than the one written beside them.
pub(super) const BOUND: [&str; 5] =
    ["api_key", "token_command", "headers", "auth_header", "dialect"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Row {
    pub(super) base_url: Option<String>,
    pub(super) base_url_variable: Option<String>,
    pub(super) dialect: Option<DialectName>,
    pub(super) default_model: Option<String>,

    pub(super) key_variables: Vec<String>,
    pub(super) api_key: Option<String>,
    pub(super) token_command: Option<String>,
    pub(super) auth_header: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    /// With no key, requests are signed for this service.
    pub(super) aws_service: Option<String>,
    pub(super) aws_region: Option<String>,
    pub(super) aws_profile: Option<String>,

    pub(super) tool_calls: ToolCalls,
    pub(super) text_only: bool,
    pub(super) context_tokens: usize,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) reasoning: Option<Effort>,
    /// Those that it accepts; by default all.
    pub(super) efforts: Option<Vec<Effort>>,
    pub(super) reasoning_style: Option<ReasoningStyle>,
    pub(super) cache: Cache,
    pub(super) cache_marks: Option<CacheMarks>,
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    pub(super) presence_penalty: Option<f64>,
    pub(super) extra_body: Map<String, Value>,
    pub(super) price: Option<Price>,
    /// Each reply says what it cost.
    pub(super) reports_cost: bool,
}

/// A row's values by key, each from the place that wins.
pub(super) type Values = Vec<(String, Sourced<Value>)>;

/// One place's value for a key of a row.
struct Candidate<'a> {
    key: &'a str,
    set: Sourced<Value>,
    /// Within a layer, a higher one wins.
    rank: usize,
    /// The `base_url` that is written beside it.
    beside: &'a Value,
}

impl Row {
    pub(super) fn aws(&self) -> Option<AwsProfile> {
        let (name, region) = (self.aws_profile.clone(), self.aws_region.clone());
        Some(AwsProfile { name, region, service: self.aws_service.clone()? })
    }

    /// What its key is stored under: its variables or, with none, its server.
    pub(super) fn key_names(&self, url: Option<&Url>) -> Vec<String> {
        let origin = url.map(Url::origin).or_else(|| origin_of(self.base_url.as_deref()));
        match origin.filter(|_| self.key_variables.is_empty()) {
            Some(origin) => vec![origin.ascii_serialization()],
            None => self.key_variables.clone(),
        }
    }
}

impl<'a> Catalogue<'a> {
    pub(super) fn values(self, model: &ModelName) -> Values {
        let mut found = self.candidates(model);
        found.sort_by_key(|it| (it.set.origin.level, usize::MAX - it.rank));
        let url = found.iter().find(|it| it.key == KEYS.base_url.name);
        let server = origin_of(url.and_then(|it| it.set.value.as_str()));
        found.retain(|Candidate { key, set, beside, .. }| match beside.as_str() {
            _ if !BOUND.contains(key) || set.origin.level == Level::Default => true,
            Some(beside) => origin_of(Some(beside)) == server,
            None => !set.origin.may_be_foreign(),
        });

        let mut values = Values::new();
        for Candidate { key, set, .. } in found {
            let winner = values.iter_mut().find(|(known, _)| known == key);
            match (winner.map(|(_, set)| &mut set.value), set.value) {
                (None, value) => {
                    values.push((key.to_owned(), Sourced { value, origin: set.origin }))
                }
                (Some(Value::Object(fields)), Value::Object(lower)) if key != "price" => {
                    lower
                        .into_iter()
                        .for_each(|(name, value)| _ = fields.entry(name).or_insert(value));
                }
                _ => {}
            }
        }
        values
    }

    fn candidates(self, model: &ModelName) -> Vec<Candidate<'a>> {
        let mut found = Vec::new();
        for Entry { key, set } in self.0.entries() {
            if SHARED.contains(key) || (model.provider == CUSTOM && OF_ENDPOINT.contains(key)) {
                // HARNESS_API_KEY is for whichever endpoint is in force.
                let is_bound = set.origin.file.is_some() || set.origin.may_be_foreign();
                let mut urls = self.0.values_of(KEYS.base_url.name);
                let beside = urls.find(|url| is_bound && url.origin.level == set.origin.level);
                let beside = beside.map_or(&Value::Null, |url| &url.value);
                found.push(Candidate { key, set: set.clone(), rank: 0, beside });
                continue;
            }
            for (name, row) in set.value.as_object().into_iter().flatten() {
                let rank = match *key {
                    "providers" => (*name == model.provider).then_some(1),
                    "models" => self.fit(name, model),
                    _ => None,
                };
                let Some((rank, fields)) = rank.zip(row.as_object()) else { continue };
                found.extend(fields.iter().map(|(key, value)| Candidate {
                    set: Sourced {
                        value: value.clone(),
                        origin: set.origin.within(name).within(key),
                    },
                    beside: &row[KEYS.base_url.name],
                    key,
                    rank,
                }));
            }
        }
        found
    }

    /// How closely a table's name fits the model. One that starts with a provider is that provider's.
    fn fit(self, pattern: &str, ModelName { provider, id }: &ModelName) -> Option<usize> {
        let rest = match pattern.split_once('/') {
            _ if id.is_empty() => return None,
            Some((start, rest)) if start == provider => rest,
            _ if pattern == "*" => return Some(2),
            _ if provider != CUSTOM => return None,
            Some((start, _)) if self.providers().contains(&start) => return None,
            _ => pattern,
        };
        match rest.strip_suffix('*') {
            Some(start) => id.starts_with(start).then_some(3 + start.len()),
            None => (rest == id).then_some(usize::MAX),
        }
    }
}

pub(super) fn origin_of(url: Option<&str>) -> Option<url::Origin> {
    Some(Url::parse(url?.trim()).ok()?.origin())
}

/// Each value was checked with its file or its variable.
pub(super) fn row_of(values: &Values) -> Result<Row> {
    let table: Value = values.iter().map(|(key, set)| (key.clone(), set.value.clone())).collect();
    Row::deserialize(table).map_err(Error::usage)
}
