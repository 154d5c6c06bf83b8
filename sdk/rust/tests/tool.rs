//! What `#[tool]` makes of a function.

use harness_sdk::__private::{call, list_tools};
use harness_sdk::{Json, Result, bail, tool};
use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Plain,
    Loud,
}

/// Greet someone
/// by name.
#[tool(read_only, opt_in)]
fn greet(
    /// Who to
    /// greet.
    name: String,
    #[schemars(range(min = 1))] times: Option<u32>,
    tone: Option<Tone>,
) -> Result<String> {
    if name.is_empty() {
        bail!("Give a name.");
    }
    let mark = if matches!(tone, Some(Tone::Loud)) { "!" } else { "." };
    Ok(format!("Hi {name}{mark}").repeat(times.unwrap_or(1) as usize))
}

/// Give the answer.
#[tool]
fn answer() -> Json<[u8; 1]> {
    Json([42])
}

#[test]
fn the_description_and_schema_come_from_the_function() {
    let tools = list_tools(&[greet::TOOL, answer::TOOL]);
    assert_eq!(tools[0].name, "greet");
    assert_eq!(tools[0].description, "Greet someone by name.");
    assert_eq!(tools[0].hints, ["read-only", "opt-in"]);
    let schemas: Vec<Value> =
        tools.iter().map(|tool| serde_json::from_str(&tool.parameters).unwrap()).collect();
    let properties = json!({
        "name": {"type": "string", "description": "Who to greet."},
        "times": {"type": "integer", "minimum": 1},
        "tone": {"type": "string", "enum": ["plain", "loud"]},
    });
    assert_eq!(
        schemas,
        [
            json!({"type": "object", "properties": properties, "required": ["name"], "additionalProperties": false}),
            json!({"type": "object", "properties": {}, "additionalProperties": false}),
        ]
    );
}

#[test]
fn a_call_gives_typed_parts_or_a_message() {
    let run = |name, arguments| {
        let parts = call(&[greet::TOOL, answer::TOOL], name, arguments)?;
        Ok::<_, String>(format!(
            "{} {}",
            parts[0].media_type,
            String::from_utf8_lossy(&parts[0].data)
        ))
    };
    assert_eq!(
        run("greet", r#"{"name":"you","times":2,"tone":"loud"}"#).unwrap(),
        "text/plain Hi you!Hi you!"
    );
    assert_eq!(run("answer", "{}").unwrap(), "application/json [42]");
    assert_eq!(run("greet", r#"{"name":""}"#).unwrap_err(), "Give a name.");
    assert!(run("greet", "{}").unwrap_err().contains("missing field `name`"));
    assert!(run("wave", "{}").unwrap_err().contains("no tool named wave"));
}
