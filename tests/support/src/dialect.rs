//! One scripted reply in each wire dialect, and the same view of a request in each.

use serde_json::{Value, json};

use crate::{Request, Response};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Chat,
    Messages,
    Responses,
}

/// What a model says, whatever its dialect.
#[derive(Debug, Clone, Default)]
pub struct Said {
    /// Its signature is `signed:` and the same text.
    pub thought: &'static str,
    pub text: String,
    /// The id, the name and the arguments of each.
    pub calls: Vec<(&'static str, String, String)>,
    pub is_cut: bool,
    /// In all, from the cache, and out.
    pub tokens: [u64; 3],
}

impl Said {
    pub fn text(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn call(id: &'static str, name: &str, arguments: &str) -> Self {
        Self { calls: vec![(id, name.to_owned(), arguments.to_owned())], ..Self::default() }
    }
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn of(request: &Request) -> Self {
        match request.path.rsplit('/').next() {
            Some("messages") => Self::Messages,
            Some("responses") => Self::Responses,
            _ => Self::Chat,
        }
    }

    pub fn stream(self, said: &Said) -> Response {
        Response::events(self.events(said))
    }

    /// The last one ends the reply.
    pub fn events(self, said: &Said) -> Vec<Value> {
        let whole = self.whole(said);
        match self {
            Self::Chat => {
                let choice = &whole["choices"][0];
                let finish = json!([{"delta": {}, "finish_reason": choice["finish_reason"]}]);
                vec![
                    json!({"choices": [{"delta": choice["message"]}]}),
                    json!({"choices": finish, "usage": whole["usage"]}),
                ]
            }
            Self::Messages => {
                let start = json!({"type": "message_start", "message": {"usage": whole["usage"]}});
                let blocks = whole["content"].as_array().unwrap().iter().enumerate();
                let end = json!({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}});
                [start].into_iter().chain(blocks.flat_map(block_events)).chain([end]).collect()
            }
            Self::Responses => {
                let items = whole["output"].as_array().unwrap().iter().enumerate();
                let end = format!("response.{}", whole["status"].as_str().unwrap());
                items
                    .flat_map(item_events)
                    .chain([json!({"type": end, "response": whole})])
                    .collect()
            }
        }
    }

    /// As a server that does not stream gives it.
    pub fn whole(self, said: &Said) -> Value {
        let Said { thought, text, calls, is_cut, tokens: [input, cached, output] } = said;
        let signature = format!("signed:{thought}");
        let parts = |thinking: Value,
                     saying: Value,
                     call: &dyn Fn(&str, &str, &str) -> Value|
         -> Value {
            let calls = calls.iter().map(|(id, name, arguments)| call(id, name, arguments));
            let first =
                [(!thought.is_empty()).then_some(thinking), (!text.is_empty()).then_some(saying)];
            first.into_iter().flatten().chain(calls).collect()
        };
        match self {
            Self::Chat => {
                let call = |(id, name, arguments): &(_, _, _)| json!({"id": id, "function": {"name": name, "arguments": arguments}});
                let mut message = json!({"content": text, "tool_calls": calls.iter().map(call).collect::<Value>()});
                if !thought.is_empty() {
                    message["reasoning"] = json!(thought);
                    message["reasoning_details"] =
                        json!([{"type": "reasoning.encrypted", "data": signature}]);
                }
                json!({
                    "choices": [{"message": message, "finish_reason": if *is_cut { "length" } else { "stop" }}],
                    "usage": {"prompt_tokens": input, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens": output},
                })
            }
            Self::Messages => json!({
                "content": parts(
                    json!({"type": "thinking", "thinking": thought, "signature": signature}),
                    json!({"type": "text", "text": text}),
                    &|id, name, input| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
                ),
                "stop_reason": if *is_cut { "max_tokens" } else { "end_turn" },
                "usage": {"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": output},
            }),
            Self::Responses => json!({
                "output": parts(
                    json!({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": thought}], "encrypted_content": signature}),
                    json!({"type": "message", "content": [{"type": "output_text", "text": text}]}),
                    &|id, name, arguments| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                ),
                "status": if *is_cut { "incomplete" } else { "completed" },
                "usage": {"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output},
            }),
        }
    }
}

fn block_events((index, block): (usize, &Value)) -> Vec<Value> {
    let (mut start, mut deltas) = (block.clone(), Vec::new());
    for (field, sent_as) in [
        ("text", "text"),
        ("thinking", "thinking"),
        ("signature", "signature"),
        ("input", "partial_json"),
    ] {
        if let Some(whole) = start.as_object_mut().unwrap().remove(field) {
            let pieces = whole.as_str().unwrap().split_inclusive(' ');
            deltas.extend(pieces.map(
                |it| json!({"type": "content_block_delta", "index": index, "delta": {sent_as: it}}),
            ));
        }
    }
    [vec![json!({"type": "content_block_start", "index": index, "content_block": start})], deltas]
        .concat()
}

fn item_events((index, item): (usize, &Value)) -> Vec<Value> {
    let event = |kind: &str, field: &str, value: &Value| json!({"type": format!("response.{kind}"), "output_index": index, field: value});
    let delta = match item["type"].as_str().unwrap() {
        "message" => event("output_text.delta", "delta", &item["content"][0]["text"]),
        "reasoning" => event("reasoning_summary_text.delta", "delta", &item["summary"][0]["text"]),
        _ => event("function_call_arguments.delta", "delta", &item["arguments"]),
    };
    vec![
        event("output_item.added", "item", &json!({"type": item["type"]})),
        delta,
        event("output_item.done", "item", item),
    ]
}

impl Request {
    /// Each call's id and each result's, in order, as `("call", id)` and `("result", id)`.
    pub fn exchanges(&self) -> Vec<(&'static str, String)> {
        let body = self.body();
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let messages = [list(&body["messages"]), list(&body["input"])].concat();
        let parts = messages.iter().flat_map(|it| {
            [vec![it.clone()], list(&it["content"]), list(&it["tool_calls"])].concat()
        });
        let exchange = |part: Value| {
            let (kind, id) = match (part["type"].as_str(), part["role"].as_str()) {
                (Some("function" | "tool_use"), _) => ("call", &part["id"]),
                (Some("function_call"), _) => ("call", &part["call_id"]),
                (Some("tool_result"), _) => ("result", &part["tool_use_id"]),
                (Some("function_call_output"), _) => ("result", &part["call_id"]),
                (_, Some("tool")) => ("result", &part["tool_call_id"]),
                _ => return None,
            };
            Some((kind, id.as_str()?.to_owned()))
        };
        parts.filter_map(exchange).collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}
