//! `harness prompt`.

use harness_base::Result;
use harness_config::Settings;
use harness_prompt::{Environment, Prompt, Task, load_catalog};
use serde_json::json;

use crate::{arguments, terminal};

pub async fn print(arguments::Prompt { task, format, agent }: arguments::Prompt) -> Result<()> {
    let settings = Settings::load(agent.options())?;
    let mut task = task
        .map(|typed| Task::compose(&settings, &crate::commands::or_stdin(typed)?))
        .transpose()?;
    let mut folders = settings.open_folders()?;
    let catalog = load_catalog(&settings).await?;
    if let Some(task) = &mut task {
        task.expand_server_command(&catalog).await?;
    }
    let Prompt { instructions, notices, .. } =
        Prompt::build_and_grant(&catalog, &settings, &mut folders)?;
    let system_prompt = instructions.sent_system_prompt();
    let tools = instructions.sent_tools();
    let environment = Environment::new(&catalog, &settings, folders.into());
    let environment = environment.briefing(settings.saved_privileges.clone(), false).await;
    let environment = environment.map(|briefing| briefing.text);
    notices
        .iter()
        .chain(task.iter().flat_map(Task::notices))
        .for_each(|notice| terminal::note(notice));
    let message = task.as_ref().map_or(&[][..], Task::content);
    if format.json {
        return Ok(terminal::json(&json!({
            "system_prompt": system_prompt,
            "tools": tools,
            "on_demand": instructions.on_demand(),
            "environment": environment,
            "message": message,
        }))?);
    }
    terminal::data(&format!("==== System prompt\n\n{system_prompt}\n\n==== Tools"))?;
    for tool in &tools {
        terminal::data(&format!("\n{}: {}\n{}", tool.name, tool.description, tool.parameters))?;
    }
    if let Some(environment) = environment {
        terminal::data(&format!("\n==== Environment\n\n{environment}"))?;
    }
    for part in message {
        terminal::data(&format!("\n==== Message\n\n{}", part.as_text().unwrap_or("[a picture]")))?;
    }
    Ok(())
}
