//! How each kind of server is recognised, how it is asked about a model, and how its context is
//! raised.

use harness_config::model::{Effort, ReasoningStyle, ServerType};
use harness_models::{ModelError, Remote};
use serde_json::{Value, json};

/// Ollama's context when nothing sets it, on a machine with less than 24 GiB of video memory.
const OLLAMA_DEFAULT_CONTEXT: usize = 4096;

/// What a server says about one of its models. `None` means that it does not say.
#[derive(Debug, Default)]
pub(super) struct Facts {
    /// The context that a request gets now.
    pub(super) context_tokens: Option<usize>,
    /// The largest context that the model could be given.
    pub(super) largest_context: Option<usize>,
    /// Whether the model is yet to be loaded, so that its context will be known only afterwards.
    pub(super) is_unloaded: bool,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) sees_images: Option<bool>,
    pub(super) calls_tools: Option<bool>,
    pub(super) efforts: Option<Vec<Effort>>,
    pub(super) reasoning_style: Option<ReasoningStyle>,
}

/// Guesses the kind of server from a response's headers and the start of its body.
pub(super) fn recognise(header: impl Fn(&str, &str) -> bool, body: &[u8]) -> Option<ServerType> {
    [
        (ServerType::Ollama, String::from_utf8_lossy(body).contains(r#""fp_ollama""#)),
        (ServerType::LlamaCpp, header("server", "llama.cpp")),
        (ServerType::Vllm, header("server", "uvicorn")),
        (ServerType::LmStudio, header("x-powered-by", "Express")),
    ]
    .into_iter()
    .find_map(|(server, has_sign)| has_sign.then_some(server))
}

/// Asks about the model `id`. Returns `None` if the answer is not that of such a server, or does not
/// have the model.
pub(super) async fn ask(
    server: ServerType,
    remote: &Remote,
    id: &str,
) -> Result<Option<Facts>, ModelError> {
    let get = async |route: &str| remote.query(route, None).await;
    let escaped: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
    Ok(match server {
        ServerType::None => None,
        ServerType::Anthropic => anthropic(&get(&format!("/models/{escaped}")).await?),
        ServerType::OpenRouter => openrouter(&get("/models").await?, id),
        ServerType::Vllm => vllm(&get("/models").await?, id),
        ServerType::LlamaCpp => llama_cpp(&get(&format!("/../props?model={escaped}")).await?),
        ServerType::LmStudio => lm_studio(&get("/../api/v1/models").await?, id),
        ServerType::Ollama => {
            let shown = remote.query("/../api/show", Some(json!({"model": id}))).await?;
            if shown["model_info"].is_null() && shown["capabilities"].is_null() {
                return Ok(None);
            }
            Some(ollama(&shown, &get("/../api/ps").await.unwrap_or_default(), id))
        }
    })
}

/// Says how to give the model `id` this many tokens of context, if the user runs its server.
pub(super) fn how_to_raise(server: ServerType, id: &str, tokens: usize) -> Option<String> {
    Some(match server {
        ServerType::None | ServerType::Anthropic | ServerType::OpenRouter => return None,
        ServerType::Ollama => {
            format!("Remove `dialect`, or restart Ollama with OLLAMA_CONTEXT_LENGTH={tokens}.")
        }
        ServerType::LlamaCpp => {
            format!("Restart llama-server with `--ctx-size {tokens} --parallel 1`.")
        }
        ServerType::Vllm => format!("Restart vLLM with `--max-model-len {tokens}`."),
        ServerType::LmStudio => {
            format!("Unload it in LM Studio, and run `lms load {id} --context-length {tokens}`.")
        }
    })
}

fn anthropic(model: &Value) -> Option<Facts> {
    let context = tokens(&model["max_input_tokens"])?;
    let supports = |at: &str| model["capabilities"].pointer(at)?["supported"].as_bool();
    let is_adaptive = supports("/thinking/types/adaptive");
    let is_accepted = |effort: &Effort| match effort {
        Effort::Off => supports("/thinking/types/disabled") == Some(true),
        effort => supports(&format!("/effort/{effort}")) == Some(true),
    };
    let efforts =
        Effort::ALL.into_iter().filter(|it| is_adaptive == Some(false) || is_accepted(it));
    Some(Facts {
        context_tokens: Some(context),
        // A conversation is compacted at 80% of the context, which leaves a fifth for the reply.
        max_output_tokens: tokens(&model["max_tokens"]).map(|most| most.min(context / 5) as u64),
        sees_images: supports("/image_input"),
        efforts: is_adaptive.map(|_| efforts.collect()),
        reasoning_style: is_adaptive
            .map(|it| if it { ReasoningStyle::Adaptive } else { ReasoningStyle::Budget }),
        ..Facts::default()
    })
}

fn openrouter(list: &Value, id: &str) -> Option<Facts> {
    // A suffix such as `:nitro` only chooses among a model's providers.
    let base = || find(&list["data"], "id", id.rsplit_once(':')?.0);
    let model = find(&list["data"], "id", id).or_else(base)?;
    Some(Facts {
        context_tokens: Some(tokens(&model["context_length"])?),
        sees_images: has(&model["architecture"]["input_modalities"], "image"),
        calls_tools: has(&model["supported_parameters"], "tools"),
        ..Facts::default()
    })
}

fn vllm(list: &Value, id: &str) -> Option<Facts> {
    let context = tokens(&find(&list["data"], "id", id)?["max_model_len"])?;
    Some(Facts { context_tokens: Some(context), ..Facts::default() })
}

fn llama_cpp(properties: &Value) -> Option<Facts> {
    Some(Facts {
        context_tokens: Some(tokens(&properties["default_generation_settings"]["n_ctx"])?),
        sees_images: properties["modalities"]["vision"].as_bool(),
        ..Facts::default()
    })
}

fn lm_studio(list: &Value, id: &str) -> Option<Facts> {
    let has_instance = |model: &&Value| find(&model["loaded_instances"], "id", id).is_some();
    let by_instance = list["models"].as_array()?.iter().find(has_instance);
    let model = by_instance.or_else(|| find(&list["models"], "key", id))?;
    let instances = &model["loaded_instances"];
    let instance = find(instances, "id", id).or(instances.get(0));
    Some(Facts {
        context_tokens: instance.and_then(|it| tokens(&it["config"]["context_length"])),
        largest_context: tokens(&model["max_context_length"]),
        is_unloaded: instance.is_none(),
        sees_images: model["capabilities"]["vision"].as_bool(),
        ..Facts::default()
    })
}

fn ollama(shown: &Value, running: &Value, id: &str) -> Facts {
    let mut about = shown["model_info"].as_object().into_iter().flatten();
    let is_context = |key: &str| key.split_once('.').is_some_and(|it| it.1 == "context_length");
    let largest = about.find(|(key, _)| is_context(key)).and_then(|(_, value)| tokens(value));
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let in_modelfile = parameters.find_map(|it| it.strip_prefix("num_ctx")?.trim().parse().ok());
    let named = |name: &str| find(&running["models"], "name", name);
    let loaded = named(id).or_else(|| named(&format!("{id}:latest")));
    let context = match shown["remote_host"].is_string() {
        // A model that runs in Ollama's cloud always has its whole context.
        true => largest,
        false => in_modelfile.or_else(|| tokens(&loaded?["context_length"])),
    };
    let can = |ability| has(&shown["capabilities"], ability);
    Facts {
        context_tokens: [context.unwrap_or(OLLAMA_DEFAULT_CONTEXT)]
            .into_iter()
            .chain(largest)
            .min(),
        largest_context: largest,
        is_unloaded: context.is_none(),
        sees_images: can("vision"),
        calls_tools: can("tools"),
        efforts: (can("thinking") == Some(false)).then(Vec::new),
        ..Facts::default()
    }
}

/// Reads a number of tokens. Servers give 0 for one that they do not know.
fn tokens(value: &Value) -> Option<usize> {
    value.as_u64().filter(|count| *count > 0)?.try_into().ok()
}

fn find<'a>(list: &'a Value, field: &str, value: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|item| item[field] == value)
}

fn has(list: &Value, word: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|item| item == word))
}
