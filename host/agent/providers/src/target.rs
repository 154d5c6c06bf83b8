//! Resolves one model's endpoint, credentials and options from the settings.

use std::collections::BTreeSet;
use std::time::Duration;

use harness_base::{Error, Result};
use harness_config::model::{
    DialectName, Effort, KnownModel, ModelName, ModelTable, Row, ServerType, StructuredOutput,
    TableMatch, Values, find_value, row_of,
};
use harness_config::{KEYS, Layers, Level, Origin, Secrets, Sourced, check, typed};
use harness_models::{
    Endpoint, Inspector, ModelOptions, RESERVED_BODY_FIELDS, Remote, Token, dialect_of_path,
    implied_path,
};
use url::Url;

use crate::credentials::{VariableHeaders, auth, aws_profile, token};

/// One model, with everything that is needed to send it a request.
#[derive(Clone)]
pub struct Target {
    values: Values,
    endpoint: Endpoint,
    pub(crate) options: ModelOptions,
    pub(crate) wanted_effort: Option<Effort>,
    reports_cost: bool,
    pub(crate) table_match: Option<TableMatch>,
    /// The kind of its server, if the settings tell.
    pub(crate) server_type: Option<ServerType>,
    /// Whether a run says what is assumed about the model. For an endpoint that the user defined,
    /// the default is a setting like any other, and only `doctor` points it out.
    pub(crate) announces_assumption: bool,
}

impl Target {
    /// Fails if a setting is invalid or the key is missing.
    pub(crate) fn resolve(
        name: &Sourced<ModelName>,
        layers: &Layers,
        secrets: &Secrets,
    ) -> Result<Self> {
        let table = ModelTable::new(layers);
        let mut values = table.values(&name.value);
        let mut row = row_of(&values)?;
        check_values(&values, &row)?;
        let mut base_url = base_url(name, &row, &values, layers, secrets)?;
        let usual_path = table.usual_path(&name.value.provider);
        if let Some(path) = &row.path
            && !replace_path(&mut base_url.value, usual_path.as_deref(), path)
            && own(&values, KEYS.dialect.name).is_none()
        {
            // This is a gateway, to which the ways of the provider's own route do not apply.
            let provider = table.provider(&name.value.provider)?;
            row.dialect = provider.dialect;
            if own(&values, "cache_marks").is_none() {
                row.cache_marks = provider.cache_marks;
            }
        }
        let dialect = row.dialect.or(dialect_of_path(base_url.value.path())).unwrap_or_default();
        // These variables are often set for another program, with its own endpoint.
        if base_url.origin.file.is_some() {
            row.key_variables.retain(|name| Some(name) != row.bearer_variable.as_ref());
            row.headers_variable = None;
        }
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
        let from_variables = VariableHeaders::of(&row, secrets);
        let headers = row.headers.clone().into_iter().chain(from_variables.pairs()).collect();
        values.extend(from_variables.found.into_iter().map(|set| ("headers".to_owned(), set)));

        let table_match = table.table_match(&name.value);
        let is_hosted =
            matches!(row.server_type, None | Some(ServerType::Anthropic | ServerType::OpenRouter));
        let server_type = match table_match {
            Some(TableMatch::Exact(_)) if is_hosted => Some(ServerType::None),
            _ if dialect == DialectName::Ollama => row.server_type.or(Some(ServerType::Ollama)),
            _ => row.server_type.or_else(|| server_type_at(&base_url.value, table)),
        };
        // A variable such as OPENAI_BASE_URL often leads to a local server, which only imitates the
        // provider, and suppresses tool calls under a schema.
        let may_be_imitation = base_url.origin.level != Level::Default
            && !matches!(table_match, Some(TableMatch::Exact(_)));
        let is_default = |set: &Sourced<_>| set.origin.level == Level::Default;
        if may_be_imitation && find_value(&values, "structured_output").is_some_and(is_default) {
            row.structured_output = StructuredOutput::WithoutTools;
            values.retain(|(key, _)| key != "structured_output");
        }
        Ok(Self {
            values,
            endpoint: Endpoint {
                base_url: base_url.value,
                aws: aws_profile(&row),
                auth,
                auth_hint,
                headers,
                timeout,
                header_hints: from_variables.hints,
                inspector: None,
            },
            announces_assumption: table_match.is_some()
                || row.server_type.is_some_and(|it| it != ServerType::None)
                || table.is_built_in(&name.value.provider),
            table_match,
            server_type,
            wanted_effort: row.reasoning,
            reports_cost: row.reports_cost,
            options: options(&name.value, dialect, row),
        })
    }

    pub fn name(&self) -> &str {
        &self.options.name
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

    /// Returns where the user has set this key for the model, if they have.
    pub(crate) fn own(&self, key: &str) -> Option<&Origin> {
        own(&self.values, key)
    }

    /// Whether the user has left us free to speak this dialect.
    pub(crate) fn may_use(&self, dialect: DialectName) -> bool {
        let is_chosen = self.own(KEYS.dialect.name).is_some()
            || dialect_of_path(self.base_url().path()).is_some();
        self.options.dialect == dialect || !is_chosen
    }

    /// Returns a notice if the model does not support the reasoning effort that the user asked for.
    pub(crate) fn effort_notice(&self) -> Option<String> {
        self.describe_effort(self.options.effort)
    }

    /// Like [`Self::effort_notice`], if `options` have changed the effort.
    pub(crate) fn effort_notice_for(&self, options: &ModelOptions) -> Option<String> {
        self.describe_effort(options.effort).filter(|_| options.effort != self.options.effort)
    }

    fn describe_effort(&self, given: Option<Effort>) -> Option<String> {
        let wanted = self.wanted_effort.filter(|wanted| Some(*wanted) != given)?;
        let given = given.map_or("its own".to_owned(), |effort| effort.to_string());
        Some(format!("{} has no reasoning effort {wanted}, so it gets {given}.", self.name()))
    }

    /// Returns a copy whose replies have at most this many tokens, whatever its server allows.
    pub(crate) fn limited_to(&self, tokens: u64) -> Self {
        let mut target = self.clone();
        let tokens = self.options.max_output_tokens.map_or(tokens, |own| own.min(tokens));
        target.options.max_output_tokens = Some(tokens);
        let set = Sourced::new(tokens.into(), Level::Flag, "the check", None);
        target.values.insert(0, (KEYS.max_output_tokens.name.to_owned(), set));
        target
    }

    pub(crate) fn remote(&self) -> Result<Remote> {
        self.remote_with(self.options.clone(), None)
    }

    pub(crate) fn remote_with(
        &self,
        options: ModelOptions,
        inspector: Option<Inspector>,
    ) -> Result<Remote> {
        Remote::new(Endpoint { inspector, ..self.endpoint.clone() }, options).map_err(|error| {
            let error = Error::from(error);
            let message = format!("for {}, {}", self.name(), error.message());
            error.hint().into_iter().fold(Error::usage(message), Error::with_hint)
        })
    }
}

fn own<'a>(values: &'a Values, key: &str) -> Option<&'a Origin> {
    find_value(values, key).map(|set| &set.origin).filter(|it| it.level != Level::Default)
}

/// Makes the URL end in `path` in place of the usual one. Returns false if it ends in neither.
fn replace_path(url: &mut Url, usual: Option<&str>, path: &str) -> bool {
    let current = url.path().trim_end_matches('/');
    let Some(start) = [path].into_iter().chain(usual).find_map(|end| current.strip_suffix(end))
    else {
        return false;
    };
    url.set_path(&format!("{start}{path}"));
    true
}

/// Takes a URL for the kind of server that a provider has on the same port or, if that provider's
/// URL has no port, on the same host.
fn server_type_at(url: &Url, table: ModelTable<'_>) -> Option<ServerType> {
    table.server_types().find_map(|(usual, server)| {
        let is_same =
            usual.port().map_or(usual.origin() == url.origin(), |it| url.port() == Some(it));
        is_same.then_some(server)
    })
}

fn check_values(values: &Values, row: &Row) -> Result<()> {
    values.iter().try_for_each(|(key, set)| check(key, set))?;
    let provider = row.like.as_deref().and_then(|like| like.split('/').next());
    if let Some((provider, set)) = provider.zip(find_value(values, "like"))
        && !KnownModel::all().any(|model| model.provider == provider)
    {
        let known: BTreeSet<_> = KnownModel::all().map(|model| model.provider).collect();
        return Err(set
            .usage_error(format_args!("names {provider}, which is not in the table of models"))
            .with_hint(format_args!("Use one of: {}.", Vec::from_iter(known).join(", "))));
    }
    let reserved = RESERVED_BODY_FIELDS.iter().find(|field| row.extra_body.contains_key(**field));
    match reserved.zip(find_value(values, "extra_body")) {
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
    let in_row = find_value(values, "base_url").map(typed::<String>).transpose()?;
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

fn options(name: &ModelName, dialect: DialectName, row: Row) -> ModelOptions {
    let clamped =
        |effort: Effort| row.efforts.as_ref().map_or(Some(effort), |it| effort.clamped_to(it));
    ModelOptions {
        name: name.to_string(),
        id: name.id.clone(),
        dialect,
        tool_calls: row.tool_calls,
        structured_output: row.structured_output,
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

/// Omits the values, because one may be a key.
impl std::fmt::Debug for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Target").field("name", &self.name()).finish_non_exhaustive()
    }
}
