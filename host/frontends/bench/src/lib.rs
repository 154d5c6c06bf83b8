//! Runs reproducible, graded benchmarks. This crate is internal: its stable interface is the
//! `harness bench` command and the reports that it writes.
//!
//! A [`Suite`] is a list of tasks. A [`Bench`] runs each task one or more times, saves each
//! finished [`Trial`] in the run's folder, and summarizes the trials in a [`Report`].

mod actor;
mod answer;
mod attempt;
mod bench;
mod compare;
mod files;
mod grader;
mod harbor;
mod native;
mod records;
mod report;
mod setup;
mod statistics;
mod suite;
mod trial;

pub use actor::Actor;
pub use bench::{Bench, BenchOptions, Progress, StopReason};
pub use compare::{Comparison, TaskChange};
pub use records::OutputFolder;
pub use report::{Report, Score, TaskScore};
pub use setup::{Difference, Performer, Setup};
pub use suite::{Suite, Task};
pub use trial::{Trial, Turn, Verdict};
