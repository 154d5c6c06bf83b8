//! `harness batch`.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use harness_agent::Agent;
use harness_base::Result;
use harness_config::Settings;
use harness_history::Traces;
use harness_loop::{Event, Status, TurnResult};
use harness_models::Model;
use harness_prompt::task_file::{TaskEntry, read_entries};
use harness_prompt::{Prompt, Task};
use harness_providers::configured_model;
use harness_schema::OutputSchema;
use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;

use super::batch_results::{Outcome, Results};
use super::run;
use crate::arguments::Batch;
use crate::interrupt;
use crate::terminal::{self, BAD, DIM, GOOD, WARNING, excerpt};

/// What the tasks share.
struct SharedByTasks {
    settings: Settings,
    model: Box<dyn Model>,
    output_schema: Option<OutputSchema>,
    traces: Option<Traces>,
    cancel: CancellationToken,
    bar: ProgressBar,
    /// Most notices come with every task, and are shown once.
    shown_notices: Arc<Mutex<HashSet<String>>>,
}

pub async fn batch(flags: Batch) -> Result<Status> {
    let Batch { file, jobs, output, output_schema, format, mut agent } = flags;
    let (trace_dir, items) = (agent.trace_dir.take(), read_entries(&file)?);
    let settings = Settings::load(agent.options())?;
    let output_schema = run::output_schema(&settings, output_schema)?;
    let (model, traces) = (
        configured_model(&settings)?,
        trace_dir.map(|it| Traces::new(&settings, &it)).transpose()?,
    );
    // Loading the prompt here reports a fault once, where otherwise every task would fail with it.
    let notices = Prompt::load(&settings).await?.notices;
    notices.iter().for_each(|notice| terminal::note(notice));
    let mut results =
        Results::open(output.unwrap_or_else(|| file.with_added_extension("results.jsonl")))?;
    let (skipped, pending): (Vec<_>, Vec<_>) =
        items.iter().partition(|item| results.has_done(item));

    let bar = terminal::progress_bar(skipped.len(), items.len());
    let shown_notices = Arc::new(Mutex::new(notices.into_iter().collect()));
    let shared = &SharedByTasks {
        settings,
        model,
        output_schema,
        traces,
        cancel: interrupt::on_signal()?,
        bar,
        shown_notices,
    };
    let started = stream::iter(&pending).take_until(shared.cancel.cancelled());
    let mut ends = pin!(
        started
            .map(|item| async move { (item, shared.run(item).await) })
            .buffer_unordered(jobs.get())
    );

    let mut statuses = Vec::new();
    while let Some((item, result)) = ends.next().await {
        let outcome = Outcome::of(item, &result);
        results.add(&outcome)?;
        statuses.push(result.as_ref().map_or(Status::Failed, |it| it.status));
        shared.bar.inc(1);
        let place = format!("[{}/{}] ", shared.bar.position(), items.len());
        shared.bar.suspend(|| {
            show(&place, item, &result);
            if format.json { terminal::json(&outcome) } else { Ok(()) }
        })?;
    }
    shared.bar.finish_and_clear();

    let done = statuses.iter().filter(|status| **status == Status::Done).count();
    let counts = [
        (done, "done"),
        (skipped.len(), "skipped as done before"),
        (pending.len() - done, "not done, which a rerun tries again"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    terminal::note(&format!(
        "{}. The results are in {}.",
        counts.join("; "),
        results.path().display()
    ));
    statuses.extend(shared.cancel.is_cancelled().then_some(Status::Cancelled));
    Ok([Status::Cancelled, Status::Failed, Status::Limit]
        .into_iter()
        .find(|it| statuses.contains(it))
        .unwrap_or(Status::Done))
}

impl SharedByTasks {
    async fn run(&self, item: &TaskEntry) -> Result<TurnResult> {
        let settings = self.settings.for_next_task()?;
        let task = Task::compose(&settings, &item.task)?;
        let mut task = task.with_picture_files(&settings, &item.images)?;
        task.output_schema.clone_from(&self.output_schema);
        let (bar, shown_notices) = (self.bar.clone(), Arc::clone(&self.shown_notices));
        let listener = move |event: &Event| match event {
            Event::Notice { message }
                if shown_notices
                    .lock()
                    .is_ok_and(|mut shown_notices| shown_notices.insert(message.clone())) =>
            {
                bar.suspend(|| terminal::say(&[(WARNING, message)]));
            }
            _ => {}
        };
        let mut agent = Agent::load_for(&mut task, &settings, None, listener).await?;
        let result = agent.run(&*self.model, task, &self.cancel).await;
        let unwritten =
            self.traces.as_ref().and_then(|traces| traces.write_last_turn(&result.session).err());
        self.bar.suspend(|| {
            crate::commands::show_remarks(agent.close());
            unwritten.iter().for_each(|error| terminal::warning(&error.to_string()));
        });
        Ok(result)
    }
}

fn show(place: &str, item: &TaskEntry, result: &Result<TurnResult>) {
    let (mark, said) = match result {
        Ok(TurnResult { reason: None, answer, .. }) => ((GOOD, "✓ "), answer.clone()),
        Ok(TurnResult { reason: Some(reason), .. }) => ((BAD, "✗ "), reason.clone()),
        Err(error) => ((BAD, "✗ "), error.to_string()),
    };
    let name = format!("{}: {}", excerpt(&item.id, 40), excerpt(&item.task, 40));
    terminal::say(&[
        (DIM, place),
        mark,
        (anstyle::Style::new(), &name),
        (DIM, &format!("\n    {}", excerpt(&said, 200))),
    ]);
}
