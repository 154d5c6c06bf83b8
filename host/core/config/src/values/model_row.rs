//! Merges the tables under `[providers]` and `[models]` into one row of settings for a model.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use harness_base::{Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::known_models::TableMatch;
use super::model_table::{CUSTOM, ModelName, ModelTable};
use super::{
    Cache, CacheMarks, DialectName, Effort, Entry, KEYS, Level, Price, ReasoningStyle, ServerType,
    Sourced, StructuredOutput, ToolCalls,
};

/// The top-level keys that apply to every model.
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
/// The top-level keys that apply only to the provider `custom`.
pub const ENDPOINT_KEYS: [&str; 5] =
    ["base_url", "api_key", "auth_header", "token_command", "dialect"];

/// The keys that are bound to the `base_url` written beside them, and not used with another server.
pub const URL_BOUND_KEYS: [&str; 5] =
    ["api_key", "token_command", "headers", "auth_header", "dialect"];

/// The ranks of what gives a value, within one layer. A table under `[models]` ranks from
/// `PATTERN_RANK` up, and the top of a file has rank 0.
const PROVIDER_RANK: usize = 1;
const KNOWN_MODEL_RANK: usize = 2;
const PATTERN_RANK: usize = 3;

/// The settings of one provider or model.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    pub base_url: Option<String>,
    pub base_url_variable: Option<String>,
    /// Replaces the provider's usual path at the end of `base_url`.
    pub path: Option<String>,
    pub dialect: Option<DialectName>,
    pub server_type: Option<ServerType>,
    pub default_model: Option<String>,
    /// A provider or a model of the built-in table, whose limits and prices apply.
    pub like: Option<String>,

    pub key_variables: Vec<String>,
    /// The one of `key_variables` that is always sent as a bearer token.
    pub bearer_variable: Option<String>,
    pub api_key: Option<String>,
    pub token_command: Option<String>,
    pub auth_header: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// For each header, the variable that holds its value.
    pub header_variables: BTreeMap<String, String>,
    /// A variable that holds any headers, in the format of [`parse_headers`].
    pub headers_variable: Option<String>,
    /// The AWS service that requests are signed for when there is no API key.
    pub aws_service: Option<String>,
    pub aws_region: Option<String>,
    pub aws_profile: Option<String>,

    pub tool_calls: ToolCalls,
    pub structured_output: StructuredOutput,
    pub text_only: bool,
    pub context_tokens: usize,
    pub max_output_tokens: Option<u64>,
    pub reasoning: Option<Effort>,
    /// The reasoning efforts that the model accepts. By default it accepts all.
    pub efforts: Option<Vec<Effort>>,
    pub reasoning_style: Option<ReasoningStyle>,
    pub cache: Cache,
    pub cache_marks: Option<CacheMarks>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub extra_body: Map<String, Value>,
    pub price: Option<Price>,
    /// Whether each reply reports its own cost.
    pub reports_cost: bool,
}

/// A row's values by key, each from the source with the highest precedence.
pub type Values = Vec<(String, Sourced<Value>)>;

/// The value that one source gives to a key of a row.
struct Candidate<'a> {
    key: Cow<'a, str>,
    set: Sourced<Value>,
    /// Within one layer, the candidate with the higher rank wins.
    rank: usize,
    /// The `base_url` that is written beside this value.
    beside: &'a Value,
}

/// Omits the values, because some are API keys.
impl std::fmt::Debug for Row {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Row").finish_non_exhaustive()
    }
}

impl Row {
    /// Returns the names that the API key is stored under: the row's key variables or, if it has
    /// none, its server's origin.
    pub fn key_names(&self, url: Option<&Url>) -> Vec<String> {
        let origin = url.map(Url::origin).or_else(|| origin_of(self.base_url.as_deref()));
        match origin.filter(|_| self.key_variables.is_empty()) {
            Some(origin) => vec![origin.ascii_serialization()],
            None => self.key_variables.clone(),
        }
    }
}

impl<'a> ModelTable<'a> {
    pub fn values(self, model: &ModelName) -> Values {
        let mut found = self.candidates(model);
        if let Some(known) = table_match(model, &found) {
            let origin = Sourced::new((), Level::Default, KEYS.models.name, None).origin;
            let origin = origin.within(&known.model().name());
            found.extend(known.settings().into_iter().map(|(key, value)| Candidate {
                set: Sourced { value, origin: origin.within(&key) },
                key: key.into(),
                rank: KNOWN_MODEL_RANK,
                beside: &Value::Null,
            }));
        }
        let omitted = self.0.values_of(KEYS.omit_generate_params.name).next();
        for key in omitted.and_then(|keys| keys.value.as_array()).into_iter().flatten() {
            found.retain(|candidate| *key != *candidate.key);
        }
        found.sort_by_key(Candidate::precedence);
        let url = found.iter().find(|it| it.key == KEYS.base_url.name);
        let server = origin_of(url.and_then(|it| it.set.value.as_str()));
        found.retain(|Candidate { key, set, beside, .. }| match beside.as_str() {
            _ if !URL_BOUND_KEYS.contains(&&**key) || set.origin.level == Level::Default => true,
            Some(beside) => origin_of(Some(beside)) == server,
            None => !set.origin.may_be_foreign(),
        });

        let mut values = Values::new();
        for Candidate { key, set, .. } in found {
            let winner = values.iter_mut().find(|(known, _)| *known == key);
            match (winner.map(|(_, set)| &mut set.value), set.value) {
                (None, value) => {
                    values.push((key.into_owned(), Sourced { value, origin: set.origin }))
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

    /// Finds the model, or else its family, in the built-in table.
    pub fn table_match(self, model: &ModelName) -> Option<TableMatch> {
        table_match(model, &self.candidates(model))
    }

    fn candidates(self, model: &ModelName) -> Vec<Candidate<'a>> {
        let mut found = Vec::new();
        for Entry { key, set } in self.0.entries() {
            if SHARED.contains(key) || (model.provider == CUSTOM && ENDPOINT_KEYS.contains(key)) {
                // HARNESS_API_KEY is for whichever endpoint is in force.
                let is_bound = set.origin.file.is_some() || set.origin.may_be_foreign();
                let mut urls = self.0.values_of(KEYS.base_url.name);
                let beside = urls.find(|url| is_bound && url.origin.level == set.origin.level);
                let beside = beside.map_or(&Value::Null, |url| &url.value);
                found.push(Candidate {
                    key: Cow::Borrowed(key),
                    set: set.clone(),
                    rank: 0,
                    beside,
                });
                continue;
            }
            for (name, row) in set.value.as_object().into_iter().flatten() {
                let rank = match *key {
                    "providers" => (*name == model.provider).then_some(PROVIDER_RANK),
                    "models" => self.match_rank(name, model),
                    _ => None,
                };
                let Some((rank, fields)) = rank.zip(row.as_object()) else { continue };
                found.extend(fields.iter().map(|(key, value)| Candidate {
                    set: Sourced {
                        value: value.clone(),
                        origin: set.origin.within(name).within(key),
                    },
                    beside: &row[KEYS.base_url.name],
                    key: key.into(),
                    rank,
                }));
            }
        }
        found
    }

    /// Ranks how specifically a table's name matches the model, or returns `None` if it does not. A
    /// name that starts with a provider matches only that provider's models.
    fn match_rank(self, pattern: &str, ModelName { provider, id }: &ModelName) -> Option<usize> {
        let rest = match pattern.split_once('/') {
            _ if id.is_empty() => return None,
            Some((start, rest)) if start == provider => rest,
            _ if pattern == "*" => return Some(PATTERN_RANK),
            _ if provider != CUSTOM => return None,
            Some((start, _)) if self.providers().contains(&start) => return None,
            _ => pattern,
        };
        let rank = if rest.contains('*') { PATTERN_RANK + rest.len() } else { usize::MAX };
        matches_pattern(rest, id).then_some(rank)
    }
}

impl Candidate<'_> {
    /// The candidate with the lowest value wins.
    fn precedence(&self) -> (Level, Reverse<usize>) {
        (self.set.origin.level, Reverse(self.rank))
    }
}

/// Looks a model up in the built-in table, under the name that its `like` gives, if it has one.
fn table_match(model: &ModelName, candidates: &[Candidate<'_>]) -> Option<TableMatch> {
    if model.id.is_empty() {
        return None;
    }
    let like = candidates.iter().filter(|it| it.key == "like").min_by_key(|it| it.precedence());
    let Some(like) = like.and_then(|it| it.set.value.as_str()) else {
        return (model.provider != CUSTOM).then(|| TableMatch::find(&model.provider, &model.id))?;
    };
    // Vertex AI and many gateways put the provider's name in front of the model's.
    let id = model.id.strip_prefix(&format!("{like}/")).unwrap_or(&model.id);
    let (provider, id) = like.split_once('/').unwrap_or((like, id));
    TableMatch::find(provider, id)
}

/// Whether `text` matches a pattern in which each `*` stands for any text.
fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inner = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let after = |rest, part| Some(str::split_once(rest, part)?.1);
    inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
}

/// Reads headers that are written one to a line, as `Name: value`. Other lines are skipped.
pub fn parse_headers(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.map(|(name, value)| (name.trim(), value.trim()))
}

pub fn find_value<'a>(values: &'a Values, key: &str) -> Option<&'a Sourced<Value>> {
    values.iter().find(|(name, _)| name == key).map(|(_, set)| set)
}

pub fn origin_of(url: Option<&str>) -> Option<url::Origin> {
    Some(Url::parse(url?.trim()).ok()?.origin())
}

/// Converts merged values to a row. Each was already validated when its file or variable was read.
pub fn row_of(values: &Values) -> Result<Row> {
    let table: Value = values.iter().map(|(key, set)| (key.clone(), set.value.clone())).collect();
    Row::deserialize(table).map_err(Error::usage)
}
