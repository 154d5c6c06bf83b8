//! Summarizes the trials of a run. The JSON format is stable: fields may be added, but existing
//! ones never change.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::statistics::{interval, mean};
use crate::{Setup, Trial, Verdict};

/// The contents of `report.json`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub setup: Setup,
    pub score: Score,
    pub tasks: Vec<TaskScore>,
}

/// The statistics of a run or of one task. Steps, tokens and seconds are summed over the graded
/// trials.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Score {
    /// The mean over tasks of the share of their graded trials that passed.
    pub pass_rate: Option<f64>,
    /// The 95% confidence interval of `pass_rate`.
    pub interval: Option<[f64; 2]>,
    pub mean_reward: Option<f64>,
    /// The number of tasks with at least one graded trial.
    pub tasks_graded: usize,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub not_run: usize,
    pub steps: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars, or `None` if a price is unknown.
    pub cost: Option<f64>,
    pub seconds: f64,
    /// The models that answered, including fallbacks.
    pub models: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskScore {
    pub name: String,
    pub sha256: String,
    pub score: Score,
    pub trials: Vec<Trial>,
}

impl Report {
    pub(crate) fn new(setup: Setup, tasks: Vec<TaskScore>) -> Self {
        let graded: Vec<_> =
            tasks.iter().map(|it| &it.score).filter(|it| it.tasks_graded > 0).collect();
        let pass_rate = mean(graded.iter().filter_map(|it| it.pass_rate));
        let score = Score {
            pass_rate,
            interval: pass_rate.map(|rate| interval(rate, graded.len())),
            mean_reward: mean(graded.iter().filter_map(|it| it.mean_reward)),
            tasks_graded: graded.len(),
            not_run: tasks.iter().map(|it| it.score.not_run).sum(),
            ..Score::sum(tasks.iter().flat_map(|it| &it.trials))
        };
        Self { setup, score, tasks }
    }
}

impl TaskScore {
    pub(crate) fn new(task: &crate::Task, trials: Vec<Trial>, repeats: u32) -> Self {
        let sum = Score::sum(&trials);
        let graded = sum.graded();
        let score = Score {
            pass_rate: (graded > 0).then(|| sum.passed as f64 / graded as f64),
            mean_reward: mean(trials.iter().filter_map(|it| it.reward)),
            tasks_graded: graded.min(1),
            not_run: repeats as usize - trials.len(),
            ..sum
        };
        Self { name: task.name.clone(), sha256: task.sha256.clone(), score, trials }
    }
}

impl Score {
    /// Returns the number of trials that passed or failed. Errors do not count.
    pub fn graded(&self) -> usize {
        self.passed + self.failed
    }

    fn sum<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Self {
        let mut sum = Self { cost: Some(0.0), ..Self::default() };
        for trial in trials {
            match trial.verdict {
                Verdict::Passed => sum.passed += 1,
                Verdict::Failed => sum.failed += 1,
                Verdict::Error => {
                    sum.errors += 1;
                    continue;
                }
            }
            sum.seconds += trial.seconds;
            sum.cost = sum.cost.zip(trial.cost()).map(|(sum, cost)| sum + cost);
            if let Some(turn) = &trial.turn {
                sum.steps += u64::from(turn.steps);
                sum.input_tokens += turn.usage.input_tokens;
                sum.cached_tokens += turn.usage.cached_tokens;
                sum.output_tokens += turn.usage.output_tokens;
                sum.models.extend(turn.models.iter().cloned());
            }
        }
        sum
    }
}
