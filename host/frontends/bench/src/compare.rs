//! Compares two reports task by task.

use std::collections::HashMap;

use harness_packaging::document::Format;
use serde::Serialize;

use crate::statistics::{mean, sign_test};
use crate::{Difference, Performer, Report};

/// The comparison of two reports. Each pair holds the first report's value, then the second's.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub format: Format,
    pub performers: [Performer; 2],
    /// How the two setups differ.
    pub differences: Vec<Difference>,
    /// The number of tasks that are identical and graded in both reports. The statistics below
    /// cover only these tasks.
    pub paired: usize,
    /// The names of the tasks that could not be paired.
    pub left_out: Vec<String>,
    pub pass_rate: [Option<f64>; 2],
    /// The mean per trial, as are `tokens`, `cost` and `seconds`.
    pub steps: [Option<f64>; 2],
    pub tokens: [Option<f64>; 2],
    pub cost: [Option<f64>; 2],
    pub seconds: [Option<f64>; 2],
    pub changes: Vec<TaskChange>,
    /// The p-value of the sign test on `changes`.
    pub p_value: f64,
}

/// A task whose pass rate differs between the two reports.
#[derive(Debug, Serialize)]
pub struct TaskChange {
    pub task: String,
    pub pass_rate: [f64; 2],
}

impl Comparison {
    pub fn of(a: &Report, b: &Report) -> Self {
        let mut others: HashMap<_, _> = b.tasks.iter().map(|task| (&task.name, task)).collect();
        let mut pairs = Vec::new();
        let mut changes = Vec::new();
        let mut left_out = Vec::new();
        for task in &a.tasks {
            let other = others.remove(&task.name).filter(|it| it.sha256 == task.sha256);
            match other.and_then(|it| Some((it, [task.score.pass_rate?, it.score.pass_rate?]))) {
                Some((other, pass_rate)) => {
                    pairs.push([&task.score, &other.score]);
                    if pass_rate[0] != pass_rate[1] {
                        changes.push(TaskChange { task: task.name.clone(), pass_rate });
                    }
                }
                None => left_out.push(task.name.clone()),
            }
        }
        left_out.extend(others.into_keys().cloned());
        left_out.sort();

        let mean_per_trial = |sum: fn(&crate::Score) -> Option<f64>| {
            [0, 1].map(|side| {
                let each = pairs.iter().map(|it| Some(sum(it[side])? / it[side].graded() as f64));
                mean(each.collect::<Option<Vec<_>>>()?)
            })
        };
        let better = changes.iter().filter(|it| it.pass_rate[1] > it.pass_rate[0]).count();
        Self {
            format: Format,
            performers: [a.setup.performer, b.setup.performer],
            differences: a.setup.differences(&b.setup),
            paired: pairs.len(),
            left_out,
            pass_rate: mean_per_trial(|it| Some(it.passed as f64)),
            steps: mean_per_trial(|it| Some(it.steps as f64)),
            tokens: mean_per_trial(|it| Some(it.input_tokens as f64 + it.output_tokens as f64)),
            cost: mean_per_trial(|it| it.cost),
            seconds: mean_per_trial(|it| Some(it.seconds)),
            p_value: sign_test(better, changes.len() - better),
            changes,
        }
    }
}
