//! One model, with all that it takes to reach it.

use std::time::Duration;

use harness_models::{
    Auth, DialectName, Effort, Endpoint, ModelOptions, RESERVED_BODY_FIELDS, Remote, Token,
};
use serde_json::Value;
use url::Url;

use super::catalogue::{CUSTOM, Catalogue, ModelName};
use super::row::{Row, Values, row_of};
use crate::settings::{KEYS, Layers, Secrets, Sourced, check, typed};
use crate::{Error, Result};

pub(crate) struct Target {
    values: Values,
    endpoint: Endpoint,
    options: ModelOptions,
    wanted_effort: Option<Effort>,
    reports_cost: bool,
}

impl Target {
    /// Fails on a wrong value or a missing key.
    pub(super) fn resolve(
        name: &Sourced<ModelName>,
        layers: &Layers,
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut values = Catalogue::new(layers).values(&name.value);
        let row = row_of(&values)?;
        check_values(&values, &row)?;
        let base_url = base_url(name, &row, &values, layers, secrets)?;
        let dialect =
            row.dialect.or(DialectName::of_path(base_url.value.path())).unwrap_or_default();
        let token = token(&row, &values, &base_url.value, secrets)?;

        let (auth, auth_fix) = auth(name, &row, dialect, token.as_ref(), layers)?;

        values.retain(|(key, _)| !["base_url", "api_key", "token_command"].contains(&key.as_str()));
        let shown_token = token.map(|it| match &it.value {
            Token::Key(key) => ("api_key".to_owned(), it.with(key.as_str().into())),
            Token::Command(line) => ("token_command".to_owned(), it.with(line.as_str().into())),
        });
        let found = [
            ("model", name.with(name.value.to_string().into())),
            ("base_url", base_url.with(base_url.value.as_str().into())),
        ];
        values.splice(
            ..0,
            found.map(|(key, set)| (key.to_owned(), set)).into_iter().chain(shown_token),
        );

        let timeout = Duration::from_secs(layers.value(&KEYS.model_timeout_seconds)?.value.into());
        let headers = row.headers.clone().into_iter().collect();
        Ok(Self {
            values,
            endpoint: Endpoint {
                base_url: base_url.value,
                aws: row.aws(),
                auth,
                auth_fix,
                headers,
                timeout,
            },
            wanted_effort: row.reasoning,
            reports_cost: row.reports_cost,
            options: options(&name.value, dialect, row),
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.options.name
    }

    pub(crate) fn id(&self) -> &str {
        &self.options.id
    }

    /// The rest of a URL can hold a password or a key.
    pub(crate) fn origin(&self) -> String {
        self.endpoint.base_url.origin().ascii_serialization()
    }

    pub(super) fn base_url(&self) -> &Url {
        &self.endpoint.base_url
    }

    pub(crate) fn values(&self) -> &Values {
        &self.values
    }

    pub(super) fn has_price(&self) -> bool {
        self.options.price.is_some() || self.reports_cost
    }

    /// What the user asked for and does not get.
    pub(super) fn remark(&self) -> Option<String> {
        let wanted = self.wanted_effort.filter(|wanted| Some(*wanted) != self.options.effort)?;
        let given = self.options.effort.map_or("its own".to_owned(), |effort| effort.to_string());
        Some(format!("{} has no reasoning effort {wanted}, so it gets {given}.", self.name()))
    }

    pub(crate) fn connect(&self) -> Result<Remote> {
        Remote::new(self.endpoint.clone(), self.options.clone())
            .map_err(|error| Error::usage(format_args!("for {}, {error}", self.name())))
    }

    /// Asks for a few tokens. If that fails, the error also says which models the server has.
    pub(crate) async fn try_out(&self) -> Result<()> {
        let mut remote = self.connect()?;
        let Err(error) = remote.try_out().await else { return Ok(()) };
        let served = match error.kind {
            harness_models::ErrorKind::Permanent => {
                remote.served_models().await.unwrap_or_default()
            }
            _ => Vec::new(),
        };
        if served.is_empty() || served.iter().any(|id| id == self.id()) {
            return Err(Error::failed(error));
        }
        Err(Error::failed(format_args!(
            "{}\n{}",
            error.cause(),
            super::setup::nearest(self.id(), served)
        )))
    }
}

fn find<'a>(values: &'a Values, key: &str) -> Option<&'a Sourced<Value>> {
    values.iter().find(|(name, _)| name == key).map(|(_, set)| set)
}

fn check_values(values: &Values, row: &Row) -> Result<()> {
    values.iter().try_for_each(|(key, set)| check(key, set))?;
    let reserved = RESERVED_BODY_FIELDS.iter().find(|field| row.extra_body.contains_key(**field));
    match reserved.zip(find(values, "extra_body")) {
        Some((field, set)) => {
            Err(set.refuse(format_args!("sets `{field}`, which the harness fills in\nRemove it.")))
        }
        None => Ok(()),
    }
}

fn base_url(
    name: &Sourced<ModelName>,
    row: &Row,
    values: &Values,
    layers: &Layers,
    secrets: &Secrets,
) -> Result<Sourced<Url>> {
    let in_row = find(values, "base_url").map(typed::<String>).transpose()?;
    let variable = secrets.variable(row.base_url_variable.as_slice());
    let set = [&in_row, &variable].into_iter().flatten().min_by_key(|set| set.origin.level);
    let set = set.ok_or_else(|| {
        let provider = &name.value.provider;
        name.refuse(format_args!("names {provider}, for which no endpoint is set\nSet `base_url` under [providers.{provider}]."))
    })?;
    // The value is not quoted, since a key is sometimes pasted in the wrong place.
    let url = Url::parse(&set.value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        set.refuse("is not an http or https URL\nWrite it like http://localhost:11434/v1.")
    })?;
    let path = url.path().trim_end_matches('/').to_owned();
    // Anthropic's own clients add the version to what their variable says.
    let lacks_version = row.dialect == Some(DialectName::Messages)
        && variable.as_ref() == Some(set)
        && !path.ends_with("/v1")
        && DialectName::of_path(&path).is_none();
    if let Some(usual) = Catalogue::new(layers)
        .usual_path(&name.value.provider)
        .filter(|_| path.is_empty() || lacks_version)
    {
        url.set_path(&(path + &usual));
    }
    Ok(set.with(url))
}

/// A variable, or the row's key or command, whichever is set higher; or else what `setup` stored.
fn token(
    row: &Row,
    values: &Values,
    url: &Url,
    secrets: &Secrets,
) -> Result<Option<Sourced<Token>>> {
    let in_row = |key, text: &Option<String>, token: fn(String) -> Token| {
        let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty())?;
        Some(find(values, key)?.with(token(text.to_owned())))
    };
    let as_token = |key: Sourced<String>| key.with(Token::Key(key.value.clone()));
    let set = [
        in_row("api_key", &row.api_key, Token::Key),
        in_row("token_command", &row.token_command, Token::Command),
        secrets.variable(&row.key_variables).map(as_token),
    ];
    match set.into_iter().flatten().min_by_key(|token| token.origin.level) {
        None => Ok(secrets.stored(&row.key_names(Some(url)))?.map(as_token)),
        found => Ok(found),
    }
}

/// How requests show who sends them, and what to do if that is refused.
fn auth(
    name: &Sourced<ModelName>,
    row: &Row,
    dialect: DialectName,
    token: Option<&Sourced<Token>>,
    layers: &Layers,
) -> Result<(Auth, String)> {
    if let Some(token) = token {
        let fix = format!("Check the key in {}, or run `harness setup`.", token.origin);
        return Ok((Auth::Token { token: token.value.clone(), header: header(row, dialect) }, fix));
    } else if let Some(aws) = row.aws() {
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

/// `None` for a bearer token.
fn header(row: &Row, dialect: DialectName) -> Option<String> {
    let usual = (dialect == DialectName::Messages).then(|| "x-api-key".to_owned());
    row.auth_header.clone().or(usual).filter(|name| !name.eq_ignore_ascii_case("authorization"))
}

fn no_key(name: &Sourced<ModelName>, variable: &str, layers: &Layers) -> Error {
    let model = &name.value;
    let endpoint = layers.values_of(KEYS.base_url.name).next();
    let or_endpoint = endpoint
        .map(|url| format!("\nTo send that name to {}, write {CUSTOM}/{model}.", url.origin));
    Error::usage(format_args!(
        "{model} needs a key\nSet {variable}, or run `harness setup`.{}",
        or_endpoint.unwrap_or_default()
    ))
}

fn options(name: &ModelName, dialect: DialectName, row: Row) -> ModelOptions {
    let clamped =
        |effort: Effort| row.efforts.as_ref().map_or(Some(effort), |it| effort.clamped_to(it));
    ModelOptions {
        name: name.to_string(),
        id: name.id.clone(),
        dialect,
        tool_calls: row.tool_calls,
        is_text_only: row.text_only,
        context_tokens: row.context_tokens,
        max_output_tokens: row.max_output_tokens,
        effort: row.reasoning.and_then(clamped),
        reasoning_style: row.reasoning_style,
        cache: row.cache,
        cache_marks: row.cache_marks,
        temperature: row.temperature,
        top_p: row.top_p,
        presence_penalty: row.presence_penalty,
        price: row.price,
        extra_body: row.extra_body,
    }
}
