use harness_sdk::tool;

/// Greet someone by name.
#[tool(read_only)]
fn greet(
    /// Who to greet.
    name: String,
) -> String {
    format!("Hello, {name}!")
}

harness_sdk::package!(greet);
