//! The prompts of MCP servers, as the slash commands `/SERVER__PROMPT`.

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_mcp_client::{Prompt, PromptMessage};
use harness_models::ImageLimits;
use harness_packaging::document;
use harness_runtime::{Catalog, ConfiguredServer, is_of_server, refuse_secrets};
use harness_tool::Content;
use serde_json::{Map, Value};

use super::commands::{self, PromptCommand};
use super::{Task, picture};

/// A command that only a running server can expand.
#[derive(Debug, Clone)]
pub(super) struct ServerCommand {
    name: String,
    arguments: String,
    picture_limits: ImageLimits,
}

impl ServerCommand {
    /// Returns the command in `typed`, if it starts with the name of a server in the settings.
    pub(super) fn parse(typed: &str, settings: &Settings) -> Result<Option<Self>> {
        let is_of_any = |name: &str| settings.mcp_servers.keys().any(|it| is_of_server(name, it));
        let Some((name, arguments)) = commands::split(typed).filter(|(name, _)| is_of_any(name))
        else {
            return Ok(None);
        };
        let picture_limits = picture::limits(settings)?;
        Ok(Some(Self { name: name.to_owned(), arguments: arguments.to_owned(), picture_limits }))
    }

    async fn expand(&self, catalog: &Catalog) -> Result<(Vec<PromptMessage>, &str)> {
        let unknown = || Error::usage(format_args!("there is no command /{}", self.name));
        let configured = catalog.server_of(&self.name).ok_or_else(|| {
            unknown()
                .with_hint("Its MCP server is not started, as --tools names none of its tools.")
        })?;
        let server = configured.running().map_err(|failure| unknown().with_hint(failure))?;
        refuse_secrets([self.arguments.as_bytes()]).map_err(Error::usage)?;
        server.refresh().await;
        let listing = server.listing();
        let names: Vec<_> = listing.prompts.iter().map(|it| command_name(configured, it)).collect();
        let Some(index) = names.iter().position(|it| *it == self.name) else {
            let hint = match document::closest(&self.name, names.iter().map(String::as_str)) {
                Some(meant) => format!("Did you mean /{meant}?"),
                None => format!("The MCP server {} has no such prompt.", configured.name),
            };
            return Err(unknown().with_hint(hint));
        };
        let prompt = &listing.prompts[index];
        let (values, rest) = bind(prompt, &self.arguments);
        let usage = format!("Use: /{}{}", self.name, placeholders(prompt));
        let mut required = prompt.arguments.iter().filter(|it| it.is_required);
        if let Some(missing) = required.find(|it| !values.contains_key(&it.name)) {
            let message = format_args!("/{} needs the argument {}", self.name, missing.name);
            return Err(Error::usage(message).with_hint(usage));
        }
        let filled = server.fill_prompt(&prompt.name, values).await;
        Ok((filled.map_err(|cause| Error::failed(cause).with_hint(usage))?, rest))
    }
}

impl Task {
    /// Whether the task is a command that an MCP server has yet to expand.
    pub fn has_server_command(&self) -> bool {
        self.server_command.is_some()
    }

    /// If the task is a command of an MCP server, has that server expand it. Fails if there is no
    /// such prompt, an argument is missing, or the server does.
    pub async fn expand_server_command(&mut self, catalog: &Catalog) -> Result<()> {
        let Some(command) = self.server_command.take() else { return Ok(()) };
        let (messages, rest) = command.expand(catalog).await?;
        let is_dialogue = messages.iter().any(|it| it.is_from_assistant);
        let mut texts = Vec::new();
        for PromptMessage { is_from_assistant, part } in messages {
            let speaker = match (is_dialogue, is_from_assistant) {
                (false, _) => "",
                (true, false) => "User: ",
                (true, true) => "Assistant: ",
            };
            if part.is_text() {
                texts.push(format!("{speaker}{}", String::from_utf8_lossy(&part.data)));
            } else if let Ok(picture) = picture::for_model(&part.data, command.picture_limits) {
                self.content.push(picture);
            } else {
                let kind = part.media_type;
                self.notices.push(format!("A part of type {kind:.100} is left out of the prompt."));
            }
        }
        // A server's text is never searched for `@path`, or it could attach any of the project's files.
        let text = format!("{}\n\n{rest}", texts.join("\n\n")).trim().to_owned();
        if text.is_empty() {
            return Err(Error::failed(format_args!("the prompt of /{} has no text", command.name)));
        }
        self.content[0] = Content::text(text);
        self.from_server = catalog.server_of(&command.name).map(|it| it.name.clone());
        Ok(())
    }
}

impl PromptCommand {
    /// Lists the prompts of the catalog's MCP servers.
    pub fn of_servers(catalog: &Catalog) -> Vec<Self> {
        let mut commands = Vec::new();
        for configured in catalog.servers() {
            commands.extend(configured.listing().prompts.iter().map(|prompt| {
                let about = prompt.description.trim().lines().next().unwrap_or_default();
                let description = format!("{about:.200}{}", placeholders(prompt)).trim().to_owned();
                Self { name: command_name(configured, prompt), description }
            }));
        }
        commands
    }
}

fn command_name(server: &ConfiguredServer, prompt: &Prompt) -> String {
    server.qualified(&prompt.name.replace(|it| !commands::is_in_name(it), "_"))
}

/// Returns the arguments as a usage line shows them, each after a space.
fn placeholders(prompt: &Prompt) -> String {
    let brackets = |is_required| if is_required { (" <", ">") } else { (" [", "]") };
    let each = prompt.arguments.iter().map(|it| (brackets(it.is_required), it.name.as_str()));
    each.flat_map(|((open, close), name)| [open, name, close]).collect()
}

/// Gives the typed text to the prompt's arguments, by `name=value` or in order. The last argument
/// that has no value takes all the rest. Also returns the text that no argument took.
fn bind<'a>(prompt: &Prompt, typed: &'a str) -> (Map<String, Value>, &'a str) {
    let mut open: Vec<_> = prompt.arguments.iter().map(|it| it.name.as_str()).collect();
    let mut values = Map::new();
    let mut rest = typed.trim();
    while !rest.is_empty() && !open.is_empty() {
        let named = open
            .iter()
            .enumerate()
            .find_map(|(index, name)| Some((index, rest.strip_prefix(name)?.strip_prefix('=')?)));
        let (index, text) = named.unwrap_or((0, rest));
        let (value, after) = match first_value(text) {
            (_, after) if open.len() == 1 && !after.is_empty() => (text, ""),
            split => split,
        };
        values.insert(open.remove(index).to_owned(), value.into());
        rest = after.trim_start();
    }
    (values, rest)
}

/// Splits off a word, or a text in quotes.
fn first_value(text: &str) -> (&str, &str) {
    let quoted =
        ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use harness_mcp_client::PromptArgument;
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_given_in_order_or_by_name_and_the_last_takes_the_rest() {
        let arguments =
            ["file", "focus"].map(|it| PromptArgument { name: it.into(), is_required: true });
        let prompt =
            Prompt { name: String::new(), description: String::new(), arguments: arguments.into() };
        for (typed, expected) in [
            ("a.rs", json!({"file": "a.rs"})),
            ("a.rs don't  be\nkind", json!({"file": "a.rs", "focus": "don't  be\nkind"})),
            (r#""a b.rs" 'all of it'"#, json!({"file": "a b.rs", "focus": "all of it"})),
            (r#"focus="x = 1" file=a.rs"#, json!({"file": "a.rs", "focus": "x = 1"})),
            ("x=1 focus=speed and size", json!({"file": "x=1", "focus": "speed and size"})),
        ] {
            assert_eq!(json!(bind(&prompt, typed).0), expected, "{typed}");
        }
    }
}
