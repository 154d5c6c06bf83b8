//! Knows whether anything of the turn is running. What changes while nothing is, is the user's.

use std::sync::Arc;

use harness_base::CallId;
use harness_jail::Process;
use harness_runtime::StartedProcess;

#[derive(Default)]
pub(super) struct Activity {
    /// The running calls that can write. `None` stands for a script of the user's.
    calls: Vec<Option<CallId>>,
    /// The calls that wait for the user to answer a permission request.
    asking: Vec<CallId>,
    /// The turn's processes.
    processes: Vec<StartedProcess>,
    /// The processes whose call has not ended, each with that call.
    unreported: Vec<(Option<CallId>, Arc<Process>)>,
    /// The last command that was logged, if it was still running then.
    pub(super) last_running: Option<Arc<Process>>,
}

impl Activity {
    pub(super) fn start_call(&mut self, call: Option<CallId>) {
        self.calls.push(call);
    }

    /// Returns the processes that the call has started.
    pub(super) fn end_call(&mut self, call: &Option<CallId>) -> Vec<Arc<Process>> {
        remove_one(&mut self.calls, call);
        let own = self.unreported.extract_if(.., |(starter, _)| starter == call);
        let own = own.map(|(_, process)| process).collect();
        self.processes.retain(|it| it.process.is_alive());
        own
    }

    pub(super) fn start_process(&mut self, started: StartedProcess) {
        self.unreported.push((started.call.clone(), Arc::clone(&started.process)));
        self.processes.push(started);
    }

    /// A background process can ask too, but then no call waits.
    pub(super) fn start_question(&mut self, call: &CallId) {
        self.asking.extend(self.has(call).then(|| call.clone()));
    }

    pub(super) fn end_question(&mut self, call: &CallId) {
        remove_one(&mut self.asking, call);
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(super) fn is_running(&self) -> bool {
        // A command in the foreground is held up while its call waits.
        let is_held_up = |it: &StartedProcess| {
            !it.is_background && it.call.as_ref().is_some_and(|call| self.is_waiting(call))
        };
        self.calls.iter().any(|call| !call.as_ref().is_some_and(|call| self.is_waiting(call)))
            || self.processes.iter().any(|it| it.process.is_alive() && !is_held_up(it))
    }

    /// An agent's writes run one at a time, so its other calls are those that made the one that asks.
    fn is_waiting(&self, call: &CallId) -> bool {
        self.has(call) && self.asking.iter().any(|asking| asking.agent == call.agent)
    }

    fn has(&self, call: &CallId) -> bool {
        self.calls.iter().flatten().any(|running| running == call)
    }
}

fn remove_one<T: PartialEq>(items: &mut Vec<T>, item: &T) {
    items.iter().position(|it| it == item).map(|at| items.swap_remove(at));
}
