//! Recognises a tool call that reached us as text, because the model or the server's parser got its
//! format wrong. Such a call is never run: the same text could be a quotation.

use harness_tool::ToolSpec;
use serde_json::Value;

use crate::portable;

/// What starts a call in the chat templates of Hermes and Qwen, Llama, Claude, Mistral, DeepSeek,
/// Kimi, Gemma and gpt-oss.
const MARKERS: [&str; 12] = [
    "<tool_call>",
    "<tool_calls>",
    "<function=",
    "<|python_tag|>",
    "<function_calls>",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<｜tool▁calls▁begin｜>",
    "<|tool_calls_section_begin|>",
    "<|tool_call>",
    "<|tool_call|>",
    "<|channel|>commentary to=",
];
/// How far after its marker a call has named its tool.
const NAME_WITHIN_BYTES: usize = 200;
/// Only this many markers of each kind are looked at, which bounds the work on a long reply.
const MAX_MARKERS: usize = 64;

/// Whether a reply's text tries to call a tool, rather than quoting a call in prose or as code.
pub fn has_written_call(text: &str, tools: &[ToolSpec]) -> bool {
    let text = text.trim_end();
    let markers = MARKERS.iter().flat_map(|it| text.rmatch_indices(it).take(MAX_MARKERS));
    let mut calls = markers.filter(|(at, marker)| is_call(text, *at, marker.len(), tools));
    !tools.is_empty() && (calls.next().is_some() || is_bare_call(text, tools))
}

fn is_call(text: &str, at: usize, marker_bytes: usize, tools: &[ToolSpec]) -> bool {
    let (before, after) = (&text[..at], &text[at + marker_bytes..]);
    if is_in_code(before) || !has_structure(after) {
        return false;
    }
    let lead = before.rsplit('\n').next().unwrap_or_default().trim();
    let ends_reply = after.ends_with(['>', '}', ']', ')']);
    let start = &after[..after.floor_char_boundary(NAME_WITHIN_BYTES)];
    let mut words = start.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it));
    let names_tool = words.any(|word| is_offered(word, tools));
    match lead {
        "" => ends_reply || names_tool,
        // A colon may also introduce an example.
        _ if lead.ends_with([':', '：']) => ends_reply && names_tool,
        _ => {
            ends_reply
                && lead.ends_with(['.', '!', '…', '。'])
                && lead.contains(char::is_alphabetic)
        }
    }
}

/// Whether JSON or more markup follows, at once or after a tool's name, and not a sentence.
fn has_structure(after_marker: &str) -> bool {
    if after_marker.trim_start().starts_with("</") {
        return false;
    }
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "_-.:\"".contains(it);
    let rest = after_marker.trim_start().trim_start_matches(is_in_name);
    let rest = rest.trim_start_matches('>').trim_start();
    rest.is_empty() || rest.starts_with(['{', '[', '<', '(']) || rest.starts_with("```")
}

/// Whether the whole text is the JSON of a call of one of the tools.
fn is_bare_call(text: &str, tools: &[ToolSpec]) -> bool {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    let call = json.get(0).unwrap_or(&json);
    let has_arguments = call["arguments"].is_object() || call["parameters"].is_object();
    // With a description, it is a tool's definition, which the user may have asked for.
    let is_call = has_arguments && call.get("description").is_none();
    is_call && call["name"].as_str().is_some_and(|name| is_offered(name, tools))
}

fn is_offered(name: &str, tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| portable::name(&tool.name) == name)
}

/// Whether what follows this Markdown is in a code block or in inline code.
pub(crate) fn is_in_code(before: &str) -> bool {
    let mut fence = None::<&str>;
    for line in before.lines().map(str::trim) {
        let marks = &line[..line.len() - line.trim_start_matches(['`', '~']).len()];
        fence = match fence {
            Some(open) if marks == line && marks.starts_with(open) => None,
            None if marks.len() >= 3 && !line[marks.len()..].contains('`') => Some(marks),
            unchanged => unchanged,
        };
    }
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_indented = line.starts_with("    ") || line.starts_with('\t');
    fence.is_some() || is_indented || line.matches('`').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str =
        r#"<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>"#;

    fn is_written(text: &str) -> bool {
        let parameters = Default::default();
        let tool = ToolSpec { name: "read_file".into(), description: String::new(), parameters };
        has_written_call(&text.replace("CALL_HERE", CALL), &[tool])
    }

    #[test]
    fn each_templates_call_is_recognised() {
        for text in [
            "CALL_HERE",
            "Let me look: CALL_HERE\n",
            "Let me search. <function=not_loaded>{}</function>",
            "```sh\nls\n```\nCALL_HERE\nI will wait for the result.",
            r#"<tool_call>{"name": "made_up", "arguments": {}}</tool_call>"#,
            r#"<tool_call>{"name": "read_file", "arguments": {"path": "a"#,
            "<tool_call>read_file\n<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
            "<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>",
            r#"<function=read_file>{"path": "a"}</function>"#,
            "Reading.\n<function_calls>\n<invoke name=\"read_file\">\n</invoke>\n</function_calls>",
            r#"[TOOL_CALLS]read_file[ARGS]{"path": "a"}"#,
            r#"{"name": "read_file", "parameters": {"path": "a"}}"#,
        ] {
            assert!(is_written(text), "{text}");
        }
    }

    #[test]
    fn a_quotation_is_no_call() {
        for text in [
            "Qwen writes CALL_HERE to call a tool.",
            "A call looks like CALL_HERE",
            "Like this: `CALL_HERE`",
            "Like this:\n```xml\nCALL_HERE\n```",
            "````\n```\nCALL_HERE\n```\n````",
            "Like this:\n\n    CALL_HERE",
            "The tokens are:\n<tool_call>\n</tool_call>",
            "Formats:\n1. CALL_HERE\n2. Plain JSON (OpenAI)",
            "The log has:\n> CALL_HERE",
            "<function=read_file> is how Llama starts a call.",
            "<tool_call> starts a call of read_file, and it ends with </tool_call>",
            "So:\n<tool_call>{\"name\": \"weather\"}</tool_call>\nThat is the format.",
            r#"{"name": "Ada", "parameters": {"age": 36}}"#,
        ] {
            assert!(!is_written(text), "{text}");
        }
        assert!(!has_written_call(CALL, &[]));
    }
}
