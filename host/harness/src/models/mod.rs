//! From settings to a model: which one, at which provider, and with which key.

mod catalogue;
mod choices;
mod row;
mod save;
mod setup;
mod target;

use std::time::Duration;

use harness_models::{Chain, Model, Patience};

pub(crate) use self::catalogue::Catalogue;
use self::catalogue::{CUSTOM, ModelName};
pub(crate) use self::row::Row;
pub use self::setup::{Choice, ProviderInfo, Service, Setup};
pub(crate) use self::target::Target;
use crate::project::Claim;
use crate::settings::{KEYS, Level, Sourced};
use crate::{Error, Result, Settings};

/// The model, and those that take over from it.
pub(crate) struct Targets {
    pub(crate) first: Target,
    pub(crate) fallbacks: Vec<Target>,
    pub(crate) notices: Vec<String>,
}

impl Settings {
    /// The configured model, with its retries and fallbacks. With none, it fails and says how to set one.
    pub fn model(&self) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.chain(&self.targets()?)?))
    }

    pub(crate) fn chain(&self, Targets { first, fallbacks, notices }: &Targets) -> Result<Chain> {
        let connect = |target: &Target| {
            if let Some(limit) = self.layers.get(&KEYS.max_cost)?.filter(|_| !target.has_price()) {
                return Err(limit.refuse(format_args!(
                    "needs a price for {name}\nAdd it to config.toml, in dollars for a million tokens:\n  [models.{name:?}]\n  price = {{ input = 2, output = 10 }}",
                    name = target.name()
                )));
            }
            Ok(Box::new(target.connect()?) as Box<dyn Model>)
        };
        let retries = self.layers.value(&KEYS.max_retries)?;
        let patience = Patience {
            max_retries: retries.value,
            outlasts_rate_limits: retries.origin.level == Level::Default,
            max_wait: Duration::from_secs(self.layers.value(&KEYS.max_wait_seconds)?.value.into()),
        };
        let fallbacks = fallbacks.iter().map(connect).collect::<Result<_>>()?;
        Ok(Chain::new(connect(first)?, fallbacks, patience, notices.clone()))
    }

    /// Whether a model is named, or there is a key that picks one.
    pub fn has_model(&self) -> bool {
        !matches!(self.first_model(&mut Vec::new()), Ok(None))
    }

    pub(crate) fn targets(&self) -> Result<Targets> {
        self.resolve_targets().map_err(|error| {
            let names: Vec<_> =
                self.project.untrusted_requests().map(|it| it.set.origin.to_string()).collect();
            if names.is_empty() {
                return error;
            }
            let is_tool_written = |entry| self.project.is_tool_written(&Claim::Value(entry));
            let or_flag = if self.project.untrusted_requests().any(is_tool_written) {
                ""
            } else {
                ", or pass --trust"
            };
            Error::usage(format_args!(
                "{error}\nLeft out, as you have not trusted it: {}. Run `harness trust`{or_flag}.",
                names.join("; ")
            ))
        })
    }

    fn resolve_targets(&self) -> Result<Targets> {
        let (catalogue, mut notices) = (Catalogue::new(&self.layers), Vec::new());
        let name = self.first_model(&mut notices)?.ok_or_else(|| self.how_to_set_a_model())?;
        let first = Target::resolve(&name, &self.layers, &self.secrets)?;
        let mut fallbacks = Vec::<Target>::new();
        let names = self.layers.get(&KEYS.fallback)?;
        for text in
            names.iter().flat_map(|names| names.value.iter().map(|it| names.with(it.clone())))
        {
            let name = catalogue.resolve(&text)?;
            // A key that is missing on this machine should not keep the first model from working.
            match Target::resolve(&name, &self.layers, &self.secrets) {
                Ok(target)
                    if fallbacks.iter().chain([&first]).any(|it| it.name() == target.name()) => {}
                Ok(target) => fallbacks.push(target),
                Err(error) => {
                    notices.push(format!("The fallback {} is left out: {error}", text.value))
                }
            }
        }
        notices.extend([&first].into_iter().chain(&fallbacks).filter_map(Target::remark));
        Ok(Targets { first, fallbacks, notices })
    }

    fn first_model(&self, notices: &mut Vec<String>) -> Result<Option<Sourced<ModelName>>> {
        let (catalogue, endpoint) =
            (Catalogue::new(&self.layers), self.layers.get(&KEYS.base_url)?);
        for model in self.layers.all(&KEYS.model)?.iter().rev().filter(|it| !it.value.is_empty()) {
            match &endpoint {
                Some(url) if !catalogue.overrules(model, url) => {
                    return Ok(Some(model.with(ModelName::at_endpoint(&model.value))));
                }
                None if model.origin.may_be_foreign() && !catalogue.knows(&model.value) => notices
                    .push(format!(
                        "{} is left out, as it names no provider and comes with no endpoint.",
                        model.origin
                    )),
                _ => {
                    let name = catalogue.resolve(model)?;
                    if let Some(url) = &endpoint {
                        notices.extend(passed_over(url, &name)?);
                    }
                    return Ok(Some(name));
                }
            }
        }
        if let Some(url) = endpoint.filter(|url| !url.origin.may_be_foreign()) {
            return Err(url.refuse("names an endpoint, but no model is set\nName one that it serves, with --model or HARNESS_MODEL."));
        }
        let found = catalogue.with_keys(&self.secrets)?;
        let Some((first, others)) = found.split_first() else { return Ok(None) };
        let others: Vec<_> = others.iter().map(|it| it.value.provider.as_str()).collect();
        let choice = match others[..] {
            [] => String::new(),
            _ => format!(" There are also keys for {}; --model chooses.", others.join(", ")),
        };
        notices.push(format!("Using {}, as its key is in {}.{choice}", first.value, first.origin));
        Ok(Some(first.clone()))
    }

    fn how_to_set_a_model(&self) -> Error {
        let catalogue = Catalogue::new(&self.layers);
        let rows = catalogue.providers().into_iter().filter(|it| *it != CUSTOM);
        let keys: Vec<_> = rows
            .filter_map(|it| catalogue.provider(it).ok()?.key_variables.first().cloned())
            .collect();
        Error::usage(format_args!(
            "no model is set\n\
             Run `harness setup`, or set one of {}.\n\
             For a local server, pass --model ollama/NAME, or name any OpenAI-compatible endpoint:\n\
             \x20 export HARNESS_BASE_URL=http://localhost:11434/v1\n\
             \x20 export HARNESS_MODEL=NAME\n\
             \x20 export HARNESS_API_KEY=KEY    # if it needs one\n\
             `harness demo` needs no model.",
            keys.join(", ")
        ))
    }
}

/// A notice if the model goes elsewhere, although the endpoint is set no lower. For a flag, an error.
fn passed_over(url: &Sourced<String>, name: &Sourced<ModelName>) -> Result<Option<String>> {
    if url.origin.level > name.origin.level || name.value.provider == CUSTOM {
        return Ok(None);
    }
    let unused = format!("{} is not used, as {} names {}", url.origin, name.origin, name.value);
    if url.origin.level == Level::Flag {
        return Err(Error::usage(format_args!(
            "{unused}\nPass --model too, with a name that the endpoint serves."
        )));
    }
    Ok(Some(format!("{unused}.")))
}
