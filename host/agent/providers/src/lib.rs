//! Resolves the settings to a model, its provider and its API key, and learns the limits of a model
//! that is not in the table.
//!
//! Internal to `harness`: this API may change in any release.

mod check;
mod choices;
mod credentials;
mod discovery;
mod microharness;
mod reload;
mod save;
mod setup;
mod target;

use std::error::Error as _;
use std::time::Duration;

use harness_base::{Error, ErrorKind, Result};
use harness_config::model::{CUSTOM, ModelName, ModelTable};
use harness_config::{Claim, KEYS, Level, Listing, Settings, Sourced};
use harness_models::{Chain, Model, RetryPolicy};

pub use self::check::RoundTrip;
pub use self::choices::{known_models, served_models};
use self::credentials::MissingKey;
use self::discovery::Discovering;
pub use self::microharness::MicroharnessImport;
pub use self::reload::{
    SavedAt, changed_destination, with_saved_choice, with_saved_keys, with_saved_providers,
};
pub use self::setup::{ProviderChoice, ProviderInfo, Service, Setup};
pub use self::target::Target;

/// The configured model and its fallbacks.
#[derive(Debug)]
pub struct Targets {
    pub first: Target,
    pub fallbacks: Vec<Target>,
    /// Notices for the user about how the models were chosen.
    pub notices: Vec<String>,
}

/// Builds the configured model, with its retries and fallbacks. If no model is set, the error says
/// how to set one.
pub fn configured_model(settings: &Settings) -> Result<Box<dyn Model>> {
    Ok(Box::new(Targets::resolve(settings)?.connect(settings)?))
}

/// Whether the settings name a model, or hold an API key that implies one.
pub fn has_model(settings: &Settings) -> bool {
    !matches!(first_model(settings, &mut Vec::new()), Ok(None))
}

/// Whether a run lacks only what `harness setup` asks for: a model, or the key for it.
pub fn needs_setup(settings: &Settings) -> bool {
    let is_missing_key = |error: Error| error.source().is_some_and(|it| it.is::<MissingKey>());
    !has_model(settings) || resolve_targets(settings).is_err_and(is_missing_key)
}

/// Lists every setting and its origin, including the settings of the model that would be used.
pub fn list_settings(settings: &Settings) -> Listing {
    match Targets::resolve(settings) {
        Ok(Targets { first, notices, .. }) => settings.list(first.values(), notices),
        Err(error) => settings.list(&Vec::new(), vec![error.to_string()]),
    }
}

impl Targets {
    /// Fails if no model is set, or if the first model has an invalid setting or no key.
    pub fn resolve(settings: &Settings) -> Result<Self> {
        resolve_targets(settings).map_err(|error| {
            let project = &settings.project;
            let names: Vec<_> =
                project.untrusted_requests().map(|it| it.set.origin.to_string()).collect();
            if names.is_empty() {
                return error;
            }
            let is_tool_written = |entry| project.is_tool_written(&Claim::Value(entry));
            let or_flag = if project.untrusted_requests().any(is_tool_written) {
                ""
            } else {
                ", or pass --trust"
            };
            error.with_kind(ErrorKind::Usage).with_hint(format_args!(
                "Left out, as you have not trusted it: {}. Run `harness trust`{or_flag}.",
                names.join("; ")
            ))
        })
    }

    /// Builds the chain without sending a request. Fails if `max_cost` is set and a model has no
    /// price.
    pub fn connect(&self, settings: &Settings) -> Result<Chain> {
        let Self { first, fallbacks, notices } = self;
        let connect = |target: &Target| {
            if let Some(limit) =
                settings.layers.get(&KEYS.max_cost)?.filter(|_| !target.has_price())
            {
                return Err(limit.usage_error(format_args!("needs a price for {name}", name = target.name())).with_hint(format_args!("Add it to config.toml, in dollars for a million tokens:\n  [models.{name:?}]\n  price = {{ input = 2, output = 10 }}", name = target.name())));
            }
            Ok(Box::new(Discovering::new(target.clone())?) as Box<dyn Model>)
        };
        let retries = settings.layers.value(&KEYS.max_retries)?;
        let policy = RetryPolicy {
            max_retries: retries.value,
            waits_out_rate_limits: retries.origin.level == Level::Default,
            max_wait: Duration::from_secs(
                settings.layers.value(&KEYS.max_wait_seconds)?.value.into(),
            ),
        };
        let fallbacks = fallbacks.iter().map(connect).collect::<Result<_>>()?;
        Ok(Chain::new(connect(first)?, fallbacks, policy, notices.clone()))
    }
}

fn resolve_targets(settings: &Settings) -> Result<Targets> {
    let table = ModelTable::new(&settings.layers);
    let mut notices = Vec::new();
    let name = first_model(settings, &mut notices)?.ok_or_else(|| how_to_set_a_model(settings))?;
    let first = Target::resolve(&name, &settings.layers, &settings.secrets)?;
    let mut fallbacks = Vec::<Target>::new();
    let names = settings.layers.get(&KEYS.fallback)?;
    for text in names.iter().flat_map(|names| names.value.iter().map(|it| names.with(it.clone()))) {
        let name = table.resolve(&text)?;
        // A key that is missing on this machine should not keep the first model from working.
        match Target::resolve(&name, &settings.layers, &settings.secrets) {
            Ok(target) if fallbacks.iter().chain([&first]).any(|it| it.name() == target.name()) => {
            }
            Ok(target) => fallbacks.push(target),
            Err(error) => notices.push(format!("The fallback {} is left out: {error}", text.value)),
        }
    }
    notices.extend([&first].into_iter().chain(&fallbacks).filter_map(Target::effort_notice));
    Ok(Targets { first, fallbacks, notices })
}

/// Chooses the primary model: the one that the settings name, or else the default model of the
/// first provider that has a key.
fn first_model(
    settings: &Settings,
    notices: &mut Vec<String>,
) -> Result<Option<Sourced<ModelName>>> {
    let table = ModelTable::new(&settings.layers);
    let endpoint = settings.layers.get(&KEYS.base_url)?;
    for model in settings.layers.all(&KEYS.model)?.iter().rev().filter(|it| !it.value.is_empty()) {
        match &endpoint {
            Some(url) if !table.overrides_endpoint(model, url) => {
                return Ok(Some(model.with(ModelName::at_endpoint(&model.value))));
            }
            None if model.origin.may_be_foreign() && !table.knows(&model.value) => {
                notices.push(format!(
                    "{} is left out, as it names no provider and comes with no endpoint.",
                    model.origin
                ))
            }
            _ => {
                let name = table.resolve(model)?;
                if let Some(url) = &endpoint {
                    notices.extend(unused_endpoint_notice(url, &name)?);
                }
                return Ok(Some(name));
            }
        }
    }
    if let Some(url) = endpoint.filter(|url| !url.origin.may_be_foreign()) {
        return Err(url
            .usage_error("names an endpoint, but no model is set")
            .with_hint("Name one that it serves, with --model or HARNESS_MODEL."));
    }
    let mut found = table.with_keys(&settings.secrets)?;
    // A bearer token may have been set for another program, so any provider's own key comes first.
    found.sort_by_key(|model| {
        let row = table.provider(&model.value.provider);
        row.is_ok_and(|row| row.bearer_variable.as_ref() == Some(&model.origin.name))
    });
    let Some((first, others)) = found.split_first() else { return Ok(None) };
    let others: Vec<_> = others.iter().map(|it| it.value.provider.as_str()).collect();
    let choice = match others[..] {
        [] => String::new(),
        _ => format!(" There are also keys for {}; --model chooses.", others.join(", ")),
    };
    notices.push(format!("Using {}, as its key is in {}.{choice}", first.value, first.origin));
    Ok(Some(first.clone()))
}

fn how_to_set_a_model(settings: &Settings) -> Error {
    let table = ModelTable::new(&settings.layers);
    let rows = table.providers().into_iter().filter(|it| *it != CUSTOM);
    let keys: Vec<_> =
        rows.filter_map(|it| table.provider(it).ok()?.key_variables.first().cloned()).collect();
    Error::usage("no model is set").with_hint(format_args!("Run `harness setup`, or set one of {}.\n\
             For a local server, pass --model ollama/NAME, or name any OpenAI-compatible endpoint:\n\
             \x20 export HARNESS_BASE_URL=http://localhost:11434/v1\n\
             \x20 export HARNESS_MODEL=NAME\n\
             \x20 export HARNESS_API_KEY=KEY    # if it needs one\n\
             `harness demo` needs no model.", keys.join(", ")))
}

/// Returns a notice if the model's name bypasses an endpoint that was set with the same or a higher
/// precedence. Fails instead if that endpoint came from a flag.
fn unused_endpoint_notice(
    url: &Sourced<String>,
    name: &Sourced<ModelName>,
) -> Result<Option<String>> {
    if url.origin.level > name.origin.level || name.value.provider == CUSTOM {
        return Ok(None);
    }
    let unused = format!("{} is not used, as {} names {}", url.origin, name.origin, name.value);
    if url.origin.level == Level::Flag {
        return Err(Error::usage(unused)
            .with_hint("Pass --model too, with a name that the endpoint serves."));
    }
    Ok(Some(format!("{unused}.")))
}
