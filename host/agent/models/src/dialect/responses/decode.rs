//! Decodes the events of the Responses API. Deltas are shown as they arrive, but the finished item
//! is authoritative.

use harness_tool::ToolSpec;
use serde_json::{Value, json};

use crate::dialect::{Decoder, Draft, RawCall, finish_calls, items, text_of};
use crate::{Finish, ModelError, Usage};

#[derive(Default)]
pub(super) struct Output(Vec<Item>);

struct Item {
    index: Option<u64>,
    body: Value,
    /// The text or arguments received as deltas.
    streamed: String,
}

impl Decoder for Output {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let kind = event["type"].as_str().unwrap_or_default();
        let delta = &event["delta"];
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_item.added" => {
                if event["item"]["type"] == "message" {
                    draft.start_paragraph();
                }
                self.add(event, event["item"].clone());
            }
            "output_item.done" => {
                self.item_for(event, &event["item"]["type"]).body = event["item"].clone()
            }
            "output_text.delta" | "refusal.delta" => {
                draft.add_text(delta);
                self.item_for(event, &"message".into()).streamed += &text_of(delta);
            }
            "function_call_arguments.delta" => {
                self.item_for(event, &"function_call".into()).streamed += &text_of(delta);
            }
            "reasoning_summary_part.added" => draft.start_thought(),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.add_reasoning(delta),
            // Classify only the error. The rest of the event echoes the prompt, whose words could
            // match an error phrase.
            "failed" => {
                let error = json!({"error": event["response"]["error"]});
                return Err(ModelError::reported(None, &error.to_string(), None));
            }
            "completed" | "incomplete" | "done" => self.end(&event["response"], draft)?,
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, response: &Value, draft: &mut Draft<'_>) -> Result<bool, ModelError> {
        self.end(response, draft)?;
        Ok(response["output"].is_array())
    }

    fn finish(self: Box<Self>, draft: &mut Draft<'_>, tools: &[ToolSpec]) -> Option<Value> {
        let mut texts = Vec::new();
        let mut thoughts = Vec::new();
        let mut calls = Vec::new();
        let mut layout = Vec::new();
        let mut is_plain = true;
        let mut lacks_reasoning = false;
        for Item { mut body, streamed, .. } in self.0 {
            let or_streamed = |whole: String| if whole.is_empty() { streamed } else { whole };
            match body["type"].as_str().unwrap_or_default() {
                "message" => {
                    let parts =
                        items(&body["content"]).flat_map(|it| [&it["text"], &it["refusal"]]);
                    let text = or_streamed(parts.map(text_of).collect());
                    if text.is_empty() {
                        continue;
                    }
                    let mut message = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
                    if body["phase"].is_string() {
                        (message["phase"], is_plain) = (body["phase"].take(), false);
                    }
                    texts.push(text);
                    layout.push(with_id_of(&body, message));
                }
                "function_call" => {
                    let arguments = or_streamed(text_of(&body["arguments"]));
                    calls.push(RawCall {
                        id: text_of(&body["call_id"]),
                        name: text_of(&body["name"]),
                        arguments,
                    });
                    layout.push(with_id_of(&body, json!({"type": "function_call"})));
                }
                "reasoning" => {
                    let parts = items(&body["summary"]).chain(items(&body["content"]));
                    thoughts.extend(parts.map(|part| text_of(&part["text"])));
                    match returnable(body) {
                        Some(item) => {
                            layout.push(item);
                            is_plain = false;
                        }
                        None => lacks_reasoning = true,
                    }
                }
                _ => {}
            }
        }
        // The server rejects a reasoning item that no other item follows.
        while layout.pop_if(|last| last["type"] == "reasoning").is_some() {}
        // It also rejects an item that has an id, unless the reasoning that led to it is sent.
        if lacks_reasoning {
            let others = layout.iter_mut().filter(|item| item["type"] != "reasoning");
            others.filter_map(Value::as_object_mut).for_each(|it| drop(it.shift_remove("id")));
        }

        draft.reply.text = texts.join("\n\n");
        if !thoughts.is_empty() {
            draft.reply.reasoning = thoughts.join("\n\n");
        }
        draft.reply.calls = finish_calls(calls, tools);
        (!is_plain).then(|| layout.into())
    }
}

impl Output {
    fn add(&mut self, event: &Value, body: Value) {
        self.0.push(Item { index: event["output_index"].as_u64(), body, streamed: String::new() });
    }

    /// Finds or creates the item that an event refers to. Servers may omit its index, its id, or
    /// the event that starts it.
    fn item_for(&mut self, event: &Value, kind: &Value) -> &mut Item {
        let index = event["output_index"].as_u64();
        let item = &event["item"];
        let ids = [&event["item_id"], &item["id"], &item["call_id"]];
        let has = |it: &Item, id: &Value| it.body["id"] == *id || it.body["call_id"] == *id;
        let is_named = |it: &Item| ids.iter().any(|id| id.is_string() && has(it, id));
        let is_other_call = |it: &Item| {
            item["call_id"].is_string()
                && it.body["call_id"].is_string()
                && !has(it, &item["call_id"])
        };
        let last = |test: &dyn Fn(&Item) -> bool| {
            self.0.iter().rposition(|it| it.body["type"] == *kind && !is_other_call(it) && test(it))
        };
        let fits = |it: &Item| index.is_none() || it.index == index;
        let found = last(&|it| is_named(it) && fits(it)).or_else(|| last(&fits));
        let at = found.unwrap_or_else(|| {
            self.add(event, json!({"type": kind}));
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    /// Completes a reasoning item from its copy in the last event. Azure may send the encrypted
    /// content only there.
    fn add_encrypted_content(&mut self, last: &Value) {
        let is_same =
            |it: &&mut Item| it.body["type"] == "reasoning" && it.body["id"] == last["id"];
        if let Some(item) = self.0.iter_mut().find(is_same)
            && text_of(&item.body["encrypted_content"]).is_empty()
            && last["encrypted_content"].is_string()
        {
            item.body["encrypted_content"] = last["encrypted_content"].clone();
        }
    }

    fn end(&mut self, response: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let reason = response["incomplete_details"]["reason"].as_str();
        draft.reply.finish = match (response["status"].as_str(), reason) {
            (Some(status @ ("failed" | "cancelled")), _) => {
                return Err(ModelError::interrupted(status));
            }
            (_, Some("content_filter")) => Finish::Filtered,
            (Some("incomplete"), _) => Finish::Length,
            _ => Finish::Complete,
        };
        if self.0.is_empty() {
            items(&response["output"]).for_each(|item| self.add(&Value::Null, item.clone()));
        }
        items(&response["output"]).for_each(|item| self.add_encrypted_content(item));
        let count = |at| response["usage"].pointer(at).and_then(Value::as_u64).unwrap_or(0);
        draft.reply.usage = Usage {
            input_tokens: count("/input_tokens"),
            cached_tokens: count("/input_tokens_details/cached_tokens"),
            cache_write_tokens: count("/input_tokens_details/cache_write_tokens"),
            output_tokens: count("/output_tokens"),
            cost: None,
        };
        draft.has_ended = true;
        Ok(())
    }
}

fn with_id_of(received: &Value, mut item: Value) -> Value {
    if received["id"].is_string() {
        item["id"] = received["id"].clone();
    }
    item
}

/// Prepares a reasoning item to be sent back, or returns `None` if it has no content. The server
/// stores nothing, so it would fail to find such an item by its id.
fn returnable(mut reasoning: Value) -> Option<Value> {
    let has_content = !text_of(&reasoning["encrypted_content"]).is_empty()
        || items(&reasoning["content"]).next().is_some();
    reasoning.as_object_mut()?.retain(|name, value| name != "status" && !value.is_null());
    has_content.then_some(reasoning)
}
