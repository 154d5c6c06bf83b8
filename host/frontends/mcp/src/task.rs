//! The `run_task` tool, which runs a whole agent turn in one call.

use harness_agent::Agent;
use harness_base::{Error, Result};
use harness_config::Settings;
use harness_loop::{Event, Status, TurnResult};
use harness_prompt::load_catalog;
use harness_providers::{configured_model, has_model};
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam, Tool};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const NAME: &str = "run_task";
const DESCRIPTION: &str = include_str!("../prompts/run-task.json");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    task: String,
    session: Option<String>,
}

/// Adds `run_task` to the list, if a model is configured and no package has a tool of that name.
pub(crate) fn add_to(
    mut listed: Vec<Tool>,
    settings: &Settings,
    log: fn(&str),
) -> Result<Vec<Tool>> {
    if has_model(settings) && listed.iter().all(|it| it.name != NAME) {
        match configured_model(settings) {
            Ok(_) => listed.push(serde_json::from_str(DESCRIPTION).map_err(Error::from_source)?),
            Err(error) => log(&format!("{NAME} is not offered: {error}")),
        }
    }
    Ok(listed)
}

pub(crate) async fn run(
    settings: &Settings,
    arguments: Map<String, Value>,
    context: &RequestContext<RoleServer>,
    cancel: &CancellationToken,
) -> Result<CallToolResult> {
    let Arguments { task, session } =
        serde_json::from_value(arguments.into()).map_err(|error| {
            Error::usage(format_args!("Invalid arguments for {NAME}: {error}"))
                .with_hint(format_args!("Use: {NAME}(task: string, session?: string)"))
                .with_source(error)
        })?;
    if task.trim().is_empty() {
        return Err(Error::usage("The task is empty. Say what to do."));
    }
    let (steps, mut reports) = mpsc::unbounded_channel();
    let listener = move |event: &Event| match event {
        Event::CallStarted { name, .. } => _ = steps.send(name.clone()),
        Event::Notice { message } => _ = steps.send(message.clone()),
        _ => {}
    };
    let turn = async {
        let model = configured_model(settings)?;
        let catalog = cancel.run_until_cancelled(load_catalog(settings)).await;
        let catalog = catalog.ok_or_else(|| Error::failed("It was cancelled."))??;
        let mut agent = Agent::open(settings, catalog.into(), session.as_deref(), listener)?;
        let mut result = result_of(agent.run(&*model, task, cancel).await);
        let warnings =
            tokio::task::spawn_blocking(|| agent.close()).await.map_err(Error::from_source)?;
        result.content.extend(warnings.into_iter().map(ContentBlock::text));
        Ok(result)
    };
    let reporting = async {
        let mut count = 0.0;
        while let Some(message) = reports.recv().await {
            count += 1.0;
            if let Some(token) = context.meta.get_progress_token() {
                let _ = context
                    .peer
                    .notify_progress(
                        ProgressNotificationParam::new(token, count).with_message(message),
                    )
                    .await;
            }
        }
        std::future::pending().await
    };
    tokio::select! { result = turn => result, never = reporting => never }
}

fn result_of(TurnResult { status, answer, reason, session, .. }: TurnResult) -> CallToolResult {
    let texts = [
        Some(answer.clone()),
        reason.as_ref().map(|it| format!("Not done: {it}")),
        Some(format!("session: {session}")),
    ];
    let content =
        texts.into_iter().flatten().filter(|it| !it.is_empty()).map(ContentBlock::text).collect();
    let mut result = if status == Status::Done {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    };
    result.structured_content =
        Some(json!({"status": status, "answer": answer, "reason": reason, "session": session}));
    result
}
