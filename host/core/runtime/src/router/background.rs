//! Tells each agent when a process that it left running has ended.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{self, BoxFuture, FutureExt};
use harness_base::lock;
use harness_jail::{Process, State, Status};

const COMMAND_CHARS: usize = 80;

/// The background processes, each with the sub-agent that owns it, or `None` for the main agent.
#[derive(Default)]
pub(super) struct Background(Mutex<Vec<(Option<String>, Arc<Process>)>>);

impl Background {
    pub(super) fn track(&self, sub_agent: Option<String>, process: Arc<Process>) {
        lock(&self.0).push((sub_agent, process));
    }

    pub(super) fn hand_over(&self, sub_agent: Option<&str>) {
        lock(&self.0)
            .iter_mut()
            .for_each(|(owner, _)| _ = owner.take_if(|it| Some(it.as_str()) == sub_agent));
    }

    pub(super) fn take_exits(&self, sub_agent: Option<&str>) -> Vec<String> {
        let has_ended = |(owner, process): &mut (Option<String>, Arc<Process>)| {
            owner.as_deref() == sub_agent && process.status().state != State::Running
        };
        let describe_exit = |status: Status| {
            let code =
                status.exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
            format!(
                "The background process {} has ended: {}{code}.",
                named(&status),
                status.state.name()
            )
        };
        let mut tracked = lock(&self.0);
        let ended = tracked.extract_if(.., has_ended).map(|(_, process)| process.status());
        ended.filter(|status| !status.is_end_known).map(describe_exit).collect()
    }

    pub(super) fn next_exit(&self, sub_agent: Option<&str>) -> Option<BoxFuture<'static, ()>> {
        let end = |process: Arc<Process>| {
            async move { process.wait_for_end(Duration::MAX).await }.boxed()
        };
        let tracked = lock(&self.0);
        let own = tracked.iter().filter(|(owner, _)| owner.as_deref() == sub_agent);
        let ends: Vec<_> = own.map(|(_, process)| end(Arc::clone(process))).collect();
        (!ends.is_empty()).then(|| future::select_all(ends).map(drop).boxed())
    }
}

/// Tells the model which processes ended with the session's previous run, if any did.
pub(super) fn describe_lost(lost: &[Status]) -> Option<String> {
    let names: Vec<_> = lost.iter().map(named).collect();
    (!names.is_empty()).then(|| {
        format!(
            "These processes are gone, as they ended when the harness last did: {}. Their output can still be read.",
            names.join(", ")
        )
    })
}

fn named(Status { id, argv, .. }: &Status) -> String {
    let command: String =
        argv.last().into_iter().flat_map(|it| it.chars()).take(COMMAND_CHARS).collect();
    format!("{id} ({command:?})")
}
