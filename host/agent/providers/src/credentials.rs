//! Finds a model's key and headers, and decides how its requests are authenticated.

use harness_base::{Error, Result};
use harness_config::model::{
    CUSTOM, DialectName, ModelName, Row, Values, find_value, parse_headers,
};
use harness_config::{KEYS, Layers, Secrets, Sourced};
use harness_models::{Auth, AwsProfile, Token, key_header};
use serde_json::{Value, json};
use url::Url;

/// What messages call the origin of a URL or a key from the setup.
pub(crate) const TYPED: &str = "what you typed";

/// The headers that a row takes from environment variables.
#[derive(Default)]
pub(crate) struct VariableHeaders {
    /// For each variable that is set, a table of its headers.
    pub(crate) found: Vec<Sourced<Value>>,
    /// For each header whose variable is not set, the hint that names that variable.
    pub(crate) hints: Vec<(String, String)>,
}

/// The source of the error for a provider that needs a key and has none.
#[derive(Debug)]
pub(crate) struct MissingKey;

impl std::error::Error for MissingKey {}

impl std::fmt::Display for MissingKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("no key was found")
    }
}

impl VariableHeaders {
    pub(crate) fn of(row: &Row, secrets: &Secrets) -> Self {
        let mut headers = Self::default();
        if let Some(set) = secrets.variable(row.headers_variable.as_slice()) {
            headers.found.push(set.with(parse_headers(&set.value).collect()));
        }
        for (header, variable) in &row.header_variables {
            match secrets.variable(std::slice::from_ref(variable)) {
                Some(set) => headers.found.push(set.with(json!({header: set.value}))),
                None => headers.hints.push((header.clone(), format!("Set {variable}."))),
            }
        }
        headers
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        let all = self.found.iter().filter_map(|set| set.value.as_object()).flatten();
        all.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
    }
}

/// Finds the token in an environment variable, `api_key` or `token_command`, whichever has the
/// highest precedence. Falls back to the key that `harness setup` stored, and then to the row's
/// `bearer_variable`, which another program may own.
pub(crate) fn token(
    row: &Row,
    values: &Values,
    url: &Url,
    secrets: &Secrets,
) -> Result<Option<Sourced<Token>>> {
    let in_row = |key, text: &Option<String>, token: fn(String) -> Token| {
        let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty())?;
        Some(find_value(values, key)?.with(token(text.to_owned())))
    };
    let as_token = |key: Sourced<String>| key.with(Token::Key(key.value.clone()));
    let is_bearer = |name: &String| row.bearer_variable.as_ref() == Some(name);
    let (bearer, own): (Vec<_>, Vec<_>) = row.key_variables.iter().cloned().partition(is_bearer);
    let [bearer, in_variable] = [bearer, own].map(|names| secrets.variable(&names));
    let set = [
        in_row("api_key", &row.api_key, Token::Key),
        in_row("token_command", &row.token_command, Token::Command),
        in_variable.map(as_token),
    ];
    match set.into_iter().flatten().min_by_key(|token| token.origin.level) {
        None => Ok(secrets.stored(&row.key_names(Some(url)))?.or(bearer).map(as_token)),
        found => Ok(found),
    }
}

/// Returns how to authenticate requests, and the hint to show if the server rejects that.
pub(crate) fn auth(
    name: &Sourced<ModelName>,
    row: &Row,
    dialect: DialectName,
    token: Option<&Sourced<Token>>,
    layers: &Layers,
) -> Result<(Auth, String)> {
    if let Some(token) = token {
        let fix = match token.origin.name.as_str() {
            TYPED => "Check the key that you typed, or set up another.".to_owned(),
            _ => format!("Check the key in {}, or run `harness setup`.", token.origin),
        };
        let is_bearer = row.bearer_variable.as_ref() == Some(&token.origin.name);
        let header = header(row, dialect).filter(|_| !is_bearer || row.auth_header.is_some());
        return Ok((Auth::Token { token: token.value.clone(), header }, fix));
    } else if let Some(aws) = aws_profile(row) {
        return Ok((
            Auth::Aws(aws),
            "Check your AWS credentials, and that they may use this model.".to_owned(),
        ));
    } else if let Some(variable) = row.key_variables.first() {
        return Err(no_key(name, variable, layers));
    }
    let fix = match name.value.provider.as_str() {
        _ if !row.headers.is_empty() => {
            "Check the provider's `headers`, or set its `api_key`.".to_owned()
        }
        CUSTOM => "No key was sent. Set HARNESS_API_KEY, or run `harness setup`.".to_owned(),
        provider => format!("No key was sent. Set `api_key` under [providers.{provider}]."),
    };
    Ok((Auth::None, fix))
}

/// Returns the name of the header that carries the key, or `None` for a bearer token.
fn header(row: &Row, dialect: DialectName) -> Option<String> {
    let usual = key_header(dialect).map(str::to_owned);
    row.auth_header.clone().or(usual).filter(|name| !name.eq_ignore_ascii_case("authorization"))
}

fn no_key(name: &Sourced<ModelName>, variable: &str, layers: &Layers) -> Error {
    let model = &name.value;
    let endpoint = layers.values_of(KEYS.base_url.name).next();
    let or_endpoint = endpoint
        .map(|url| format!("\nTo send that name to {}, write {CUSTOM}/{model}.", url.origin));
    Error::usage(format_args!("{model} needs a key")).with_source(MissingKey).with_hint(
        format_args!("Set {variable}, or run `harness setup`.{}", or_endpoint.unwrap_or_default()),
    )
}

pub(crate) fn aws_profile(row: &Row) -> Option<AwsProfile> {
    let service = row.aws_service.clone()?;
    Some(AwsProfile { name: row.aws_profile.clone(), region: row.aws_region.clone(), service })
}
