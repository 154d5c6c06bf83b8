//! `harness run`.

use std::sync::{Arc, OnceLock};

use harness::model::Model;
use harness::{Error, Event, Result, Settings, Status};

use crate::arguments::{self, Run};
use crate::{interrupt, steps, terminal};

pub async fn run(run: Run) -> Result<Status> {
    let settings = Settings::load(run.model.add_to(arguments::options(run.place, run.choice)))?;
    let model = settings.model()?;
    let task = super::or_stdin(run.task)?;
    if task.trim().is_empty() {
        return Err(Error::usage(
            "the task is empty\nSay what to do: harness run \"Explain this project\"",
        ));
    }
    turn(&settings, run.session.as_deref(), &*model, &task, run.json).await
}

/// Runs one turn, and prints it as steps and an answer, or as events.
pub async fn turn(
    settings: &Settings,
    session: Option<&str>,
    model: &dyn Model,
    task: &str,
    json: bool,
) -> Result<Status> {
    let cancel = interrupt::on_signal()?;
    let unprinted = Arc::new(OnceLock::new());
    let mut agent = if json {
        let unprinted = Arc::clone(&unprinted);
        super::open_agent(settings, session, move |event: &Event| {
            if let Err(error) = terminal::json(event) {
                unprinted.get_or_init(|| Error::from(error));
            }
        })
        .await?
    } else {
        super::open_agent(settings, session, steps::listener()).await?
    };
    let result = agent.run(model, task, &cancel).await;
    super::close_agent(agent);
    if !json && !result.answer.is_empty() {
        terminal::data(&result.answer)?;
    }
    unprinted.get().map_or(Ok(result.status), |error| Err(error.clone()))
}
