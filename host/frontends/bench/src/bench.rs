//! Runs a suite's pending trials concurrently, within a cost budget.

use std::cell::Cell;
use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::pin::pin;

use futures_util::future::{LocalBoxFuture, ready};
use futures_util::{StreamExt, stream};
use harness_base::Result;
use harness_config::Settings;
use harness_prompt::read_role_prompts;
use harness_runtime::Catalog;
use tokio_util::sync::CancellationToken;

use crate::attempt::Attempt;
use crate::records::Records;
use crate::{Actor, OutputFolder, Report, Setup, Suite, Task, TaskScore, Trial};

/// The options of a benchmark run.
#[derive(Debug)]
pub struct BenchOptions {
    pub actor: Actor,
    /// Whether a script stands in for the model.
    pub is_scripted: bool,
    pub repeats: NonZeroU32,
    pub jobs: NonZeroUsize,
    /// The budget in US dollars. It includes what the run cost before it was resumed.
    pub max_total_cost: Option<f64>,
    pub output: OutputFolder,
}

/// A new or resumed benchmark run. It holds the lock on its output folder.
#[derive(Debug)]
pub struct Bench {
    settings: Settings,
    suite: Suite,
    plan: BenchOptions,
    setup: Setup,
    records: Records,
    /// Warnings to show the user before the run starts.
    pub notices: Vec<String>,
}

/// How many of a run's trials are done.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub done: usize,
    pub all: usize,
}

/// Why some trials were not started.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StopReason {
    Cancelled,
    /// The budget is used up. The value is the amount spent, in US dollars.
    Budget(f64),
    /// There is a budget, and the model did not say what it cost.
    UnknownCost,
}

impl Bench {
    /// Prepares a run. Fails if the output folder is in use, or holds a run with a different setup.
    pub fn open(
        settings: Settings,
        catalog: &Catalog,
        suite: Suite,
        plan: BenchOptions,
    ) -> Result<Self> {
        let settings = read_role_prompts(settings)?;
        let (setup, notices) =
            Setup::of((&settings, catalog), &suite, &plan.actor, plan.is_scripted)?;
        let records = Records::open(&plan.output, &setup)?;
        // Hide the solutions from the agent. The files of earlier trials contain solutions too.
        let with_solutions = [suite.source.clone(), records.folder.clone()];
        let runs = settings.home.bench_runs();
        let settings = settings.with_private_paths(with_solutions).with_private_paths([runs]);
        Ok(Self { settings, suite, plan, setup, records, notices })
    }

    pub fn folder(&self) -> &Path {
        &self.records.folder
    }

    pub fn progress(&self) -> Progress {
        let all = self.suite.tasks.len() * self.plan.repeats.get() as usize;
        Progress { done: all - self.pending().count(), all }
    }

    /// Runs the pending trials, and calls `on_trial` as each one ends. Fails only if a result
    /// cannot be stored.
    pub fn run<'a>(
        &'a self,
        cancel: &'a CancellationToken,
        on_trial: &'a dyn Fn(&Trial),
    ) -> LocalBoxFuture<'a, Result<(Report, Option<StopReason>)>> {
        Box::pin(async move {
            let mut sum = self.records.spent()?;
            let halt = Cell::new(None);
            let spent = Cell::new(Some(sum));
            let started = stream::iter(self.pending()).take_while(|_| {
                halt.set(self.reason_to_halt(spent.get(), cancel));
                ready(halt.get().is_none())
            });
            let trials = started.map(|(task, repeat)| self.attempt(task, repeat, cancel));
            let mut ends = pin!(trials.buffer_unordered(self.plan.jobs.get()));
            while let Some(trial) = ends.next().await.transpose()? {
                if let Some(cost) = trial.cost().filter(|cost| *cost > 0.0) {
                    sum += cost;
                    self.records.set_spent(sum)?;
                }
                spent.set(spent.get().and(trial.cost()).and(Some(sum)));
                if trial.is_graded() || !cancel.is_cancelled() {
                    self.records.save_trial(&trial)?;
                    on_trial(&trial);
                }
            }
            let halt = cancel.is_cancelled().then_some(StopReason::Cancelled).or(halt.get());
            Ok((self.report()?, halt))
        })
    }

    async fn attempt(&self, task: &Task, repeat: u32, cancel: &CancellationToken) -> Result<Trial> {
        let (folder, earlier) = self.records.begin(task, repeat)?;
        let attempt = Attempt {
            settings: &self.settings,
            actor: &self.plan.actor,
            cancel,
            folder,
            notes: Vec::from_iter((earlier > 0).then(|| format!("This was try {}.", earlier + 1))),
            turn: None,
        };
        Ok(task.run(attempt, repeat).await)
    }

    fn reason_to_halt(&self, spent: Option<f64>, cancel: &CancellationToken) -> Option<StopReason> {
        match (self.plan.max_total_cost, spent) {
            _ if cancel.is_cancelled() => Some(StopReason::Cancelled),
            (Some(_), None) => Some(StopReason::UnknownCost),
            (Some(budget), Some(spent)) if spent >= budget => Some(StopReason::Budget(spent)),
            _ => None,
        }
    }

    /// Lists all trials round by round, so that an interrupted run covers as many tasks as
    /// possible.
    fn all(&self) -> impl Iterator<Item = (&Task, u32)> {
        let round = |repeat| self.suite.tasks.iter().map(move |task| (task, repeat));
        (1..=self.plan.repeats.get()).flat_map(round)
    }

    fn pending(&self) -> impl Iterator<Item = (&Task, u32)> {
        self.all().filter(|(task, repeat)| {
            self.records.trial(task, *repeat).is_none_or(|trial| !trial.is_graded())
        })
    }

    /// Builds and saves the report. It covers the whole run, even if this invocation selected only
    /// some of the tasks or repeats.
    fn report(&self) -> Result<Report> {
        let mut tasks = self.records.reported();
        let indexes: HashMap<_, _> =
            tasks.iter().enumerate().map(|(at, it)| (it.name.clone(), at)).collect();
        for task in &self.suite.tasks {
            let index = indexes.get(&task.name).copied();
            let before = index.map_or(0, |at| tasks[at].trials.len() + tasks[at].score.not_run);
            let repeats = self.plan.repeats.get().max(before.try_into().unwrap_or_default());
            let trials = (1..=repeats).filter_map(|repeat| self.records.trial(task, repeat));
            let score = TaskScore::new(task, trials.collect(), repeats);
            match index {
                Some(at) => tasks[at] = score,
                None => tasks.push(score),
            }
        }
        let report = Report::new(self.setup.clone(), tasks);
        self.records.save_report(&report)?;
        Ok(report)
    }
}
