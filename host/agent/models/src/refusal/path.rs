//! Reads the paths by which servers point into a request, such as `messages.3.content.1.image` and
//! `tools[7].function.parameters`.

use serde_json::Value;

const OWN_FIELDS: [&str; 4] = ["name", "description", "input_schema", "parameters"];

/// Returns the steps of each path in the text that has an index in it.
fn paths(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"_.[]".contains(it));
    let paths = words.map(|word| word.split(['.', '[', ']']).filter(|it| !it.is_empty()).collect());
    paths.filter(|path: &Vec<&str>| path.iter().any(|step| step.parse::<usize>().is_ok()))
}

/// Returns the index of the tool whose name, description or schema the text points to.
pub(super) fn tool_index(text: &str) -> Option<usize> {
    paths(text).find_map(|path| {
        // Gemini has all functions in one tool.
        let list = path.iter().rposition(|it| matches!(*it, "tools" | "function_declarations"))?;
        let (index, steps) = path[list + 1..].split_first()?;
        // Any other field is the same for every tool, so leaving one out would not help.
        let field = steps.iter().find(|step| !matches!(**step, "custom" | "function"));
        let is_own = field.is_none_or(|it| OWN_FIELDS.contains(it));
        index.parse().ok().filter(|_| is_own)
    })
}

/// Returns the part of the conversation that the text points to. Steps that lead nowhere are
/// skipped, as servers add the names of their own types.
pub(super) fn message_part<'a>(text: &str, request: &'a Value) -> Option<&'a Value> {
    let path = paths(text).find(|path| matches!(path[0], "messages" | "input"))?;
    let message = request[path[0]].get(path[1].parse::<usize>().ok()?)?;
    let mut part = message;
    for step in &path[2..] {
        let next = step.parse().map_or_else(|_| part.get(step), |index: usize| part.get(index));
        part = next.unwrap_or(part);
    }
    Some(part)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_way_to_point_at_a_tool_is_read() {
        for (text, index) in [
            ("tools.7.custom.input_schema: JSON schema is invalid.", Some(7)),
            ("Invalid 'tools[12].function.description': string too long.", Some(12)),
            ("at 'tools[0].function_declarations[3].parameters.properties[1].value'", Some(3)),
            ("tools.2: This tool cannot be used.", Some(2)),
            ("Unknown parameter: 'tools[0].strict'.", None),
            ("Invalid 'tools': array too long.", None),
        ] {
            assert_eq!(tool_index(text), index, "{text}");
        }
    }

    #[test]
    fn a_path_leads_as_far_as_it_can() {
        let request = json!({"messages": [{"content": [{"content": ["text", "image"]}]}]});
        let part = |text| message_part(text, &request).cloned();
        let found = part("400: messages.0.content.0.tool_result.content.1.image.source: Bad");
        assert_eq!(found, Some(json!("image")));
        assert_eq!(
            part("(at messages[0].content[9])"),
            Some(request["messages"][0]["content"].clone())
        );
        assert_eq!(part("messages.5.content.0"), None);
    }
}
