//! OpenAI's Responses. Nothing is stored on the server, so each request holds the whole conversation.

mod decode;
mod encode;

use bytes::{BufMut, BytesMut};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Decoder, Dialect, Lesson, Style, WireTool, set};
use crate::request::write;
use crate::{Effort, Message};

pub(super) struct Responses;

impl Dialect for Responses {
    fn open(&self, body: &mut BytesMut, system: &str, tools: &[WireTool<'_>], _: &Style<'_>) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "function")]
        struct Tool<'a> {
            #[serde(flatten)]
            tool: &'a WireTool<'a>,
            /// By default the server would make every parameter required.
            strict: bool,
        }

        if !tools.is_empty() {
            let tools: Vec<_> = tools.iter().map(|tool| Tool { tool, strict: false }).collect();
            write(body, r#","tools":"#, &tools);
        }
        write(body, r#","instructions":"#, &system);
        body.put_slice(br#","input":["#);
    }

    fn messages(&self, messages: &[Message], style: &Style<'_>) -> Vec<Value> {
        messages.iter().flat_map(|message| encode::items_of(message, style)).collect()
    }

    fn fields(&self, style: &Style<'_>) -> Map<String, Value> {
        let mut fields = style.common_fields();
        set(&mut fields, "store", Some(false));
        if !style.knows(Lesson::NoEncryptedReasoning) {
            set(&mut fields, "include", Some(["reasoning.encrypted_content"]));
        }
        set(&mut fields, "max_output_tokens", style.options.max_output_tokens);
        let reasoning = style.effort().map(|effort| {
            if effort == Effort::Off || style.knows(Lesson::NoSummary) {
                json!({"effort": effort.on_the_wire()})
            } else {
                json!({"effort": effort.on_the_wire(), "summary": "auto"})
            }
        });
        set(&mut fields, "reasoning", reasoning);
        fields
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Output>::default()
    }
}
