//! Resolves one model's endpoint, credentials and options from the settings.

use std::time::Duration;

use harness_base::{Error, Result};
use harness_config::model::{
    CUSTOM, DialectName, Effort, ModelName, ModelTable, Row, Values, row_of,
};
use harness_config::{KEYS, Layers, Secrets, Sourced, check, typed};
use harness_models::{
    Auth, AwsProfile, Endpoint, ErrorKind, ModelOptions, RESERVED_BODY_FIELDS, Remote, Token,
    dialect_of_path, implied_path, key_header,
};
use serde_json::Value;
use url::Url;

/// One model, with everything that is needed to send it a request.
pub struct Target {
    values: Values,
    endpoint: Endpoint,
    options: ModelOptions,
    wanted_effort: Option<Effort>,
    reports_cost: bool,
}

impl Target {
    /// Fails if a setting is invalid or the key is missing.
    pub(crate) fn resolve(
        name: &Sourced<ModelName>,
        layers: &Layers,
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut values = ModelTable::new(layers).values(&name.value);
        let row = row_of(&values)?;
        check_values(&values, &row)?;
        let base_url = base_url(name, &row, &values, layers, secrets)?;
        let dialect = row.dialect.or(dialect_of_path(base_url.value.path())).unwrap_or_default();
        let token = token(&row, &values, &base_url.value, secrets)?;

        let (auth, auth_hint) = auth(name, &row, dialect, token.as_ref(), layers)?;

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
                aws: aws_profile(&row),
                auth,
                auth_hint,
                headers,
                timeout,
            },
            wanted_effort: row.reasoning,
            reports_cost: row.reports_cost,
            options: options(&name.value, dialect, row),
        })
    }

    pub fn name(&self) -> &str {
        &self.options.name
    }

    pub(crate) fn id(&self) -> &str {
        &self.options.id
    }

    /// Returns only the scheme, host and port, because the rest of a URL can hold a password or a
    /// key.
    pub fn origin(&self) -> String {
        self.endpoint.base_url.origin().ascii_serialization()
    }

    pub(crate) fn base_url(&self) -> &Url {
        &self.endpoint.base_url
    }

    pub(crate) fn values(&self) -> &Values {
        &self.values
    }

    pub(crate) fn has_price(&self) -> bool {
        self.options.price.is_some() || self.reports_cost
    }

    /// Returns a notice if the model does not support the reasoning effort that the user asked for.
    pub(crate) fn effort_notice(&self) -> Option<String> {
        let wanted = self.wanted_effort.filter(|wanted| Some(*wanted) != self.options.effort)?;
        let given = self.options.effort.map_or("its own".to_owned(), |effort| effort.to_string());
        Some(format!("{} has no reasoning effort {wanted}, so it gets {given}.", self.name()))
    }

    pub(crate) fn connect(&self) -> Result<Remote> {
        Remote::new(self.endpoint.clone(), self.options.clone()).map_err(|error| {
            let error = Error::from(error);
            let message = format!("for {}, {}", self.name(), error.message());
            error.hint().into_iter().fold(Error::usage(message), Error::with_hint)
        })
    }

    /// Tests the model by asking for a few tokens. If the request fails and the server does not
    /// list the model, the hint names the models that it does list.
    pub async fn probe(&self) -> Result<()> {
        let mut remote = self.connect()?;
        let Err(error) = remote.probe().await else { return Ok(()) };
        let served = match error.kind {
            ErrorKind::Permanent => remote.served_models().await.unwrap_or_default(),
            _ => Vec::new(),
        };
        if served.is_empty() || served.iter().any(|id| id == self.id()) {
            return Err(error.into());
        }
        Err(Error::failed(error.cause()).with_hint(crate::setup::nearest(self.id(), served)))
    }
}

fn find<'a>(values: &'a Values, key: &str) -> Option<&'a Sourced<Value>> {
    values.iter().find(|(name, _)| name == key).map(|(_, set)| set)
}

fn check_values(values: &Values, row: &Row) -> Result<()> {
    values.iter().try_for_each(|(key, set)| check(key, set))?;
    let reserved = RESERVED_BODY_FIELDS.iter().find(|field| row.extra_body.contains_key(**field));
    match reserved.zip(find(values, "extra_body")) {
        Some((field, set)) => Err(set
            .usage_error(format_args!("sets `{field}`, which the harness fills in"))
            .with_hint("Remove it.")),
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
        name.usage_error(format_args!("names {provider}, for which no endpoint is set"))
            .with_hint(format_args!("Set `base_url` under [providers.{provider}]."))
    })?;
    // The value is not quoted, since a key is sometimes pasted in the wrong place.
    let url = Url::parse(&set.value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        set.usage_error("is not an http or https URL")
            .with_hint("Write it like http://localhost:11434/v1.")
    })?;
    let path = url.path().trim_end_matches('/').to_owned();
    let implied = row.dialect.and_then(implied_path);
    let lacks_version = implied.is_some_and(|implied| !path.ends_with(implied))
        && variable.as_ref() == Some(set)
        && dialect_of_path(&path).is_none();
    if let Some(usual) = ModelTable::new(layers)
        .usual_path(&name.value.provider)
        .filter(|_| path.is_empty() || lacks_version)
    {
        url.set_path(&(path + &usual));
    }
    Ok(set.with(url))
}

/// Finds the token in an environment variable, `api_key` or `token_command`, whichever has the
/// highest precedence. Falls back to the key that `harness setup` stored.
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

/// Returns how to authenticate requests, and the hint to show if the server rejects that.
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
    Error::usage(format_args!("{model} needs a key")).with_hint(format_args!(
        "Set {variable}, or run `harness setup`.{}",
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

fn aws_profile(row: &Row) -> Option<AwsProfile> {
    let service = row.aws_service.clone()?;
    Some(AwsProfile { name: row.aws_profile.clone(), region: row.aws_region.clone(), service })
}

/// Omits the values, because one may be a key.
impl std::fmt::Debug for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Target").field("name", &self.name()).finish_non_exhaustive()
    }
}
