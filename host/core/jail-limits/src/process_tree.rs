//! Lists the descendants of a process.

use std::collections::HashMap;

use rustix::process::Pid;

pub use crate::platform::Process;
use crate::platform::all_processes;

/// Lists every descendant of `root`, each before its children.
pub fn descendants(root: Pid) -> Vec<Process> {
    let mut children = HashMap::<Pid, Vec<Process>>::new();
    for process in all_processes() {
        children.entry(process.parent).or_default().push(process);
    }
    let mut pending = children.remove(&root).unwrap_or_default();
    let mut found = Vec::new();
    while let Some(process) = pending.pop() {
        pending.extend(children.remove(&process.pid).unwrap_or_default());
        found.push(process);
    }
    found
}
