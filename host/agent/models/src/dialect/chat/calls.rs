//! Assembles tool calls from their streamed deltas.
//!
//! Servers may omit `index`, count it from 1 or give every call the same one. After the first delta
//! they may omit `id` and `name`, send them empty, or repeat them.

use harness_tool::{ToolCall, ToolSpec};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::dialect::{MAX_CALLS, RawCall, finish_calls, text_of};

#[derive(Debug, Default)]
pub(super) struct Calls(Vec<Partial>);

#[derive(Debug, Default)]
struct Partial {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini's thought signature for the call.
    extra_content: Option<Value>,
}

impl Calls {
    pub(super) fn add_delta(&mut self, delta: &Value) {
        let delta = Partial::from(delta);
        let same_index =
            |call: &Partial| call.index.zip(delta.index).is_none_or(|(own, new)| own == new);
        let by_id = self.0.iter().rposition(|call| same_index(call) && call.has_id_of(&delta));
        let open = by_id.or_else(|| self.0.iter().rposition(same_index));
        let is_full = self.0.len() > MAX_CALLS;
        match open.map(|at| &mut self.0[at]).filter(|call| !call.is_followed_by(&delta)) {
            Some(call) => call.extend(delta),
            None if is_full => {}
            None => self.0.push(delta),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add_whole(&mut self, call: &Value) {
        self.0.push(call.into());
    }

    /// Returns the calls, and the fields that must be sent back with them, keyed by call id.
    pub(super) fn finish(self, tools: &[ToolSpec]) -> (Vec<ToolCall>, Map<String, Value>) {
        let is_call = |call: &Partial| !call.name.is_empty() || !call.arguments.is_empty();
        let split = |Partial { id, name, arguments, extra_content, .. }| {
            (RawCall { id, name, arguments }, extra_content)
        };
        let (raw, extras): (Vec<_>, Vec<_>) = self.0.into_iter().filter(is_call).map(split).unzip();
        let calls = finish_calls(raw, tools);
        let opaque = calls
            .iter()
            .zip(extras)
            .filter_map(|(call, extra)| Some((call.id.clone(), json!({"extra_content": extra?}))));
        let opaque = opaque.collect();
        (calls, opaque)
    }
}

impl Partial {
    fn has_id_of(&self, delta: &Self) -> bool {
        !self.id.is_empty() && self.id == delta.id
    }

    /// Whether `delta` starts the next call, although nothing in its index says so.
    fn is_followed_by(&self, delta: &Self) -> bool {
        if self.name.is_empty() || delta.name.is_empty() {
            return false;
        }
        let has_other_id = !self.id.is_empty() && !delta.id.is_empty() && self.id != delta.id;
        let starts_over = || {
            delta.arguments.trim_start().starts_with('{')
                && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
        };
        let may_finish_name =
            self.index.is_some() && self.index == delta.index && self.arguments.is_empty();
        has_other_id || (self.name != delta.name && !may_finish_name) || starts_over()
    }

    fn extend(&mut self, delta: Self) {
        self.index = self.index.or(delta.index);
        if self.id.is_empty() {
            self.id = delta.id;
        }
        if self.name != delta.name {
            self.name.push_str(&delta.name);
        }
        // Some servers send `{}` as a placeholder in the first delta.
        if self.arguments == "{}" && !delta.arguments.trim().is_empty() {
            self.arguments.clear();
        }
        self.arguments.push_str(&delta.arguments);
        self.extra_content = delta.extra_content.or(self.extra_content.take());
    }
}

impl From<&Value> for Partial {
    fn from(delta: &Value) -> Self {
        Self {
            index: delta["index"].as_u64(),
            id: text_of(&delta["id"]),
            name: text_of(&delta["function"]["name"]),
            arguments: text_of(&delta["function"]["arguments"]),
            extra_content: delta.get("extra_content").filter(|extra| !extra.is_null()).cloned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(deltas: &[(Option<u64>, &str, &str, &str)]) -> Vec<ToolCall> {
        let mut calls = Calls::default();
        for (index, id, name, arguments) in deltas {
            calls.add_delta(&json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}}));
        }
        calls.finish(&[]).0
    }

    #[test]
    fn a_name_may_come_in_pieces() {
        let calls = assemble(&[(Some(0), "a", "read_", ""), (Some(0), "", "file", "{}")]);
        assert_eq!(calls.iter().map(|call| call.name.as_str()).collect::<Vec<_>>(), ["read_file"]);
    }

    #[test]
    fn every_style_of_delta_gives_the_same_two_calls() {
        let (start, one, two, whole_one, whole_two) =
            (r#"{"n":"#, "1}", "2}", r#"{"n":1}"#, r#"{"n":2}"#);
        let styles: [&[_]; 10] = [
            &[
                (Some(0), "a", "f", "{}"),
                (Some(0), "", "", whole_one),
                (Some(1), "b", "f", whole_two),
            ],
            &[(None, "a", "f", ""), (Some(0), "", "", whole_one), (Some(1), "b", "f", whole_two)],
            &[
                (Some(0), "a", "", ""),
                (Some(0), "", "f", whole_one),
                (Some(1), "b", "f", whole_two),
            ],
            &[
                (Some(1), "a", "f", start),
                (Some(2), "b", "f", start),
                (Some(1), "", "", one),
                (Some(2), "", "", two),
            ],
            &[
                (None, "a", "f", start),
                (None, "", "", one),
                (None, "b", "f", start),
                (None, "", "", two),
            ],
            &[
                (None, "a", "f", start),
                (None, "b", "f", start),
                (None, "a", "", one),
                (None, "b", "", two),
            ],
            &[(Some(0), "a", "f", whole_one), (Some(0), "b", "f", whole_two)],
            &[
                (Some(0), "a", "f", start),
                (Some(0), "a", "f", one),
                (Some(0), "a", "f", ""),
                (Some(1), "a", "f", whole_two),
            ],
            &[(None, "", "f", whole_one), (None, "", "f", whole_two)],
            &[
                (Some(0), "a", "f", start),
                (Some(0), "x", "", one),
                (Some(1), "", "f", whole_two),
                (Some(2), "", "", ""),
            ],
        ];
        for deltas in styles {
            let calls = assemble(deltas);
            let seen: Vec<_> =
                calls.iter().map(|call| json!([call.name, call.arguments])).collect();
            assert_eq!(seen, [json!(["f", {"n": 1}]), json!(["f", {"n": 2}])], "{deltas:?}");
            assert!(
                !calls[0].id.is_empty() && !calls[1].id.is_empty() && calls[0].id != calls[1].id
            );
        }
    }
}
