//! Reads a reply of Ollama's API. Text comes in pieces, but each call comes whole.

use harness_tool::ToolSpec;
use serde_json::Value;

use crate::dialect::{Decoder, Draft, MAX_CALLS, RawCall, finish_calls, items, text_of};
use crate::{Finish, ModelError};

#[derive(Default)]
pub(super) struct Lines {
    calls: Vec<RawCall>,
}

impl Decoder for Lines {
    fn event(&mut self, line: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let message = &line["message"];
        draft.add_reasoning(&message["thinking"]);
        draft.add_text(&message["content"]);
        self.calls.extend(items(&message["tool_calls"]).map(|call| RawCall {
            id: text_of(&call["id"]),
            name: text_of(&call["function"]["name"]),
            arguments: text_of(&call["function"]["arguments"]),
        }));
        self.calls.truncate(MAX_CALLS + 1);

        if line["done"] == true {
            if line["done_reason"] == "length" {
                draft.reply.finish = Finish::Length;
            }
            draft.reply.usage.input_tokens = line["prompt_eval_count"].as_u64().unwrap_or(0);
            draft.reply.usage.output_tokens = line["eval_count"].as_u64().unwrap_or(0);
            draft.has_ended = true;
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, draft: &mut Draft<'_>) -> Result<bool, ModelError> {
        self.event(body, draft)?;
        Ok(body["message"].is_object())
    }

    fn finish(self: Box<Self>, draft: &mut Draft<'_>, tools: &[ToolSpec]) -> Option<Value> {
        draft.reply.calls = finish_calls(self.calls, tools);
        None
    }
}
