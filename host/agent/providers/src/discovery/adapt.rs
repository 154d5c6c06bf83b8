//! Applies what a server says to a model's options, and words the notices about that. A value that
//! the user set is never changed.

use harness_config::KEYS;
use harness_config::model::{DialectName, ServerType, TableMatch, ToolCalls};
use harness_models::ModelOptions;

use super::servers::{Facts, how_to_raise};
use crate::Target;

/// With less, the prompt and a few files fill the context, and most steps go to compaction.
const WORKABLE_CONTEXT: usize = 16_000;
/// What Ollama's documentation advises for agents.
const ADVISED_CONTEXT: usize = 64_000;

/// A model's options, given what its server says.
pub(super) struct Adapted {
    pub(super) options: ModelOptions,
    pub(super) notices: Vec<String>,
    /// How to get a larger context, if the server or the model is what limits it.
    pub(super) fix: Option<String>,
}

pub(super) fn adapt(target: &Target, server: ServerType, facts: &Facts) -> Adapted {
    let mut options = with_abilities(target, facts);
    let ModelOptions { name, id, .. } = &target.options;
    let advised = facts.largest_context.unwrap_or(usize::MAX).min(ADVISED_CONTEXT);
    let own_context = target.own(KEYS.context_tokens.name);
    let mut notices = Vec::from_iter(target.effort_notice_for(&options));
    if options.tool_calls != target.options.tool_calls {
        notices
            .push(format!("{name} has no tool calling, so its tools are described in the prompt."));
    }

    let is_adjustable = server == ServerType::Ollama && target.may_use(DialectName::Ollama);
    let (context, limit) = match facts.context_tokens {
        _ if is_adjustable && size_in_extra_body(&options).is_some() => {
            options.dialect = DialectName::Ollama;
            (size_in_extra_body(&options), facts.largest_context)
        }
        context if is_adjustable => {
            options.dialect = DialectName::Ollama;
            let workable = context.filter(|it| *it >= WORKABLE_CONTEXT);
            if workable.is_none() && own_context.is_none() {
                notices.push(format!(
                    "Ollama is asked to give {name} {advised} tokens of context. Set `context_tokens` for another size."
                ));
            }
            (workable.or(Some(advised)), facts.largest_context)
        }
        context => (context, context),
    };
    if own_context.is_none() {
        let assumed = options.context_tokens.min(facts.largest_context.unwrap_or(usize::MAX));
        options.context_tokens = context.unwrap_or(assumed);
    }

    let needed = own_context.map_or(0, |_| options.context_tokens);
    let wanted = advised.max(needed).max(limit.unwrap_or(0).saturating_mul(2));
    let wanted = wanted.min(facts.largest_context.unwrap_or(usize::MAX));
    let fix = match limit {
        Some(limit) if limit >= wanted => Some("The model cannot have more.".to_owned()),
        _ => how_to_raise(server, id, wanted),
    };
    let problem = match (limit, own_context) {
        (Some(limit), Some(own)) if limit < needed => {
            Some(format!("{own} is {needed}, but {name} has only {limit} tokens of context."))
        }
        (Some(limit), _) if limit < WORKABLE_CONTEXT => {
            Some(format!("{name} has only {limit} tokens of context, too few for most tasks."))
        }
        (None, _) if facts.is_unloaded && !is_adjustable => Some(format!(
            "{name} is not loaded, and its default context may be too small to work in."
        )),
        (Some(limit), None) if fix.is_none() => Some(format!(
            "{name} is not in the table of models. Its server gives it {limit} tokens of context."
        )),
        _ => None,
    };
    notices.extend(
        problem
            .map(|problem| [problem].into_iter().chain(fix.clone()).collect::<Vec<_>>().join(" ")),
    );
    Adapted { options, notices, fix: fix.filter(|_| !is_adjustable) }
}

/// Halves a context that we chose, after Ollama has failed to find the memory for it.
pub(super) fn shrink(target: &Target, options: &ModelOptions, error: &str) -> Option<Adapted> {
    let is_ours = options.dialect == DialectName::Ollama
        && target.own(KEYS.context_tokens.name).is_none()
        && size_in_extra_body(options).is_none();
    let lacks_memory = ["memory", "allocate"].iter().any(|word| error.contains(word));
    let ModelOptions { name, context_tokens: before, .. } = options;
    let half = (before / 2).max(WORKABLE_CONTEXT);
    (is_ours && lacks_memory && half < *before).then(|| Adapted {
        options: ModelOptions { context_tokens: half, ..options.clone() },
        notices: vec![format!(
            "Ollama lacks the memory for {before} tokens of context, so {name} gets {half}."
        )],
        fix: None,
    })
}

/// Says what is assumed about a model whose server has told us nothing.
pub(crate) fn assumption(target: &Target) -> Option<String> {
    let ModelOptions { name, context_tokens, .. } = &target.options;
    let assumed = match target.table_match {
        _ if target.own(KEYS.context_tokens.name).is_some() => return None,
        Some(TableMatch::Exact(_)) => return None,
        Some(TableMatch::Family(relative)) => format!("be like {}, with", relative.id),
        None => "have".to_owned(),
    };
    let why = match target.server_type {
        None | Some(ServerType::None) => "is not in the table of models",
        Some(_) => "is not described by its server",
    };
    Some(format!(
        "{name} {why}, so it is assumed to {assumed} {context_tokens} tokens of context. Set `context_tokens` if that is wrong."
    ))
}

/// Warns of an Ollama of which only the `/v1` routes can be reached, as behind some proxies.
pub(super) fn hidden_ollama(target: &Target) -> String {
    let ModelOptions { name, id, .. } = &target.options;
    let fix = how_to_raise(ServerType::Ollama, id, ADVISED_CONTEXT).unwrap_or_default();
    format!(
        "{name} is served by an Ollama whose own API cannot be reached, so its context is unknown. It may be 4096 tokens, and a longer prompt is cut silently. {fix}"
    )
}

/// Returns the size of the context that the user asks of Ollama in its own terms.
fn size_in_extra_body(options: &ModelOptions) -> Option<usize> {
    options.extra_body.get("options")?["num_ctx"].as_u64()?.try_into().ok()
}

fn with_abilities(target: &Target, facts: &Facts) -> ModelOptions {
    let mut options = target.options.clone();
    let is_open = |key| target.own(key).is_none();
    if facts.max_output_tokens.is_some() && is_open(KEYS.max_output_tokens.name) {
        options.max_output_tokens = facts.max_output_tokens;
    }
    if let Some(sees_images) = facts.sees_images.filter(|_| is_open("text_only")) {
        options.is_text_only = !sees_images;
    }
    if facts.calls_tools == Some(false) && is_open(KEYS.tool_calls.name) {
        options.tool_calls = ToolCalls::Text;
    }
    if let Some(efforts) = facts.efforts.as_ref().filter(|_| is_open("efforts")) {
        options.effort = target.wanted_effort.and_then(|effort| effort.clamped_to(efforts));
    }
    if facts.reasoning_style.is_some() && is_open("reasoning_style") {
        options.reasoning_style = facts.reasoning_style;
    }
    options
}
