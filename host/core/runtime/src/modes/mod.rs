//! Enforces the agent's mode. In `ask`, each change and each command waits for the user. In `plan`,
//! changes are refused, and commands run in a jail whose granted folders are read-only.
//!
//! The checks sit where a guest commits files or starts a process, so they hold for every package.

mod proposal;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use harness_base::{AgentMode, PermissionRequest, lock};
use harness_command_rules::AllowedPrefixes;
use harness_fs::{FileChange, FileError, Folders};
use harness_jail::{Command, Network, Process};
use harness_session::{Activity, Session, SessionEvent};
use harness_tool::ToolCall;

use crate::approvals::{Approvals, Requester, Verdict};

const PLAN_IS_READ_ONLY: &str =
    "plan mode is read-only. Put this in your plan, which the user can then accept.";
const REFUSED: &str = "the user refused it.";
const NOBODY_ASKED: &str =
    "this needs the user's approval, and nobody was asked. The user can pass --mode auto.";
const NOT_CONFINED: &str = "Plan mode cannot keep this call from changing things.";

/// Holds a session's mode. Clones share it, so a front end can switch it from any thread.
#[derive(Debug, Clone, Default)]
pub struct ModeSwitch(Arc<Mutex<AgentMode>>);

impl ModeSwitch {
    pub fn get(&self) -> AgentMode {
        *lock(&self.0)
    }

    /// Sets the mode. A stricter one also holds for what the running calls do from now on.
    pub fn set(&self, mode: AgentMode) {
        *lock(&self.0) = mode;
    }
}

/// One session's mode, and what the user has allowed in it.
pub(crate) struct Modes {
    pub(crate) switch: ModeSwitch,
    /// The mode that the log has last. Each run of a session starts with the default.
    logged: Mutex<AgentMode>,
    prefixes: Mutex<AllowedPrefixes>,
    /// The processes that can change the granted folders, and may still be running.
    writers: Mutex<Vec<Arc<Process>>>,
    /// The processes of which the user was told that plan mode does not hold them.
    announced: Mutex<HashSet<String>>,
    approvals: Arc<Approvals>,
    folders: Arc<Folders>,
}

/// Applies the mode to one call.
#[derive(Clone)]
pub(crate) struct CallMode {
    modes: Arc<Modes>,
    requester: Requester,
    /// The mode when the call began. A call never gets a looser one, as undo may not cover it.
    at_start: AgentMode,
}

impl Modes {
    pub(crate) fn new(approvals: Arc<Approvals>, folders: Arc<Folders>) -> Self {
        Self {
            switch: ModeSwitch::default(),
            logged: Mutex::default(),
            prefixes: Mutex::default(),
            writers: Mutex::default(),
            announced: Mutex::default(),
            approvals,
            folders,
        }
    }

    /// Returns the mode for what starts now, after logging it. In plan mode, also names any process
    /// that can still write.
    pub(crate) fn take_effect(&self, session: &Session) -> AgentMode {
        let mode = self.log_change(session);
        if mode == AgentMode::Plan {
            self.announce_writers(session);
        }
        mode
    }

    /// Logs the mode if it has changed, and returns it.
    pub(crate) fn log_change(&self, session: &Session) -> AgentMode {
        let mode = self.switch.get();
        let has_changed = std::mem::replace(&mut *lock(&self.logged), mode) != mode;
        if has_changed {
            // A log that cannot be written fails the turn at its next event.
            let _ = session.emit(None, SessionEvent::ModeChanged { mode });
        }
        mode
    }

    pub(crate) fn for_call(self: &Arc<Self>, session: &Session, requester: Requester) -> CallMode {
        CallMode { modes: Arc::clone(self), requester, at_start: self.take_effect(session) }
    }

    /// Takes note of a process that has started.
    pub(crate) fn track(&self, command: &Command, process: &Arc<Process>) {
        let mut writers = lock(&self.writers);
        writers.retain(|it| it.is_alive());
        writers.extend(can_write(command).then(|| Arc::clone(process)));
    }

    fn announce_writers(&self, session: &Session) {
        let writers = lock(&self.writers).clone();
        let running = writers.iter().filter(|it| it.is_alive()).map(|it| it.id());
        let new: Vec<_> = running.filter(|id| lock(&self.announced).insert((*id).into())).collect();
        if !new.is_empty() {
            session.notify(format!(
                "What was started before plan mode can still change files: {}.",
                new.join(", ")
            ));
        }
    }
}

impl CallMode {
    pub(crate) fn requester(&self) -> &Requester {
        &self.requester
    }

    /// Takes note of a process that the call has started.
    pub(crate) fn track(&self, command: &Command, process: &Arc<Process>) {
        self.modes.track(command, process);
    }

    /// If so, the call can change no granted folder, whatever the mode becomes.
    pub(crate) fn began_in_plan_mode(&self) -> bool {
        self.at_start == AgentMode::Plan
    }

    /// Whether plan mode holds for what the call does now.
    pub(crate) fn is_planning(&self) -> bool {
        self.mode() == AgentMode::Plan
    }

    pub(crate) async fn approve_changes(&self, changes: &[FileChange]) -> Result<(), FileError> {
        if self.mode() == AgentMode::Ask {
            let request = proposal::request(&self.requester, &self.modes.folders, changes)?;
            self.ask(&request).await.map_err(|why| FileError::NotAllowed(why.to_owned()))?;
        }
        self.refuse_in_plan_mode().map_err(|why| FileError::NotAllowed(why.to_owned()))
    }

    pub(crate) async fn approve_command(&self, command: &Command) -> Result<(), String> {
        if self.mode() == AgentMode::Ask
            && can_write(command)
            && !lock(&self.modes.prefixes).covers(command)
        {
            let details = proposal::command_lines(command);
            let mut request = self.requester.request("Run this command?".to_owned(), details);
            let offer = lock(&self.modes.prefixes).offer_for(command);
            if let Some(prefixes) = &offer {
                request = request.of_kind(prefixes.to_string());
            }
            if self.ask(&request).await.map_err(not_run)? == Verdict::Lasting {
                lock(&self.modes.prefixes).extend(offer);
            }
        }
        Ok(())
    }

    /// A shell takes its input for commands, so input is treated like one.
    pub(crate) async fn approve_input(
        &self,
        process: &Process,
        input: &[u8],
    ) -> Result<(), String> {
        let id = process.id();
        if !lock(&self.modes.writers).iter().any(|it| it.id() == id) {
            return Ok(());
        } else if self.mode() == AgentMode::Ask {
            let details = vec![
                format!("input: {:?}", String::from_utf8_lossy(input)),
                format!("{id} runs: {:?}", crate::command_line(&process.status().argv)),
            ];
            let request = self.requester.request(format!("Send this input to {id}?"), details);
            let request = request.of_kind(format!("any input to {id}"));
            self.ask(&request).await.map_err(|why| format!("Nothing was sent: {why}"))?;
        }
        self.refuse_in_plan_mode().map_err(|_| {
            format!("Nothing was sent: {id} can change files, and plan mode is read-only. Start a new process.")
        })
    }

    /// Asks about a whole call, for a tool whose writes the host does not see. Plan mode cannot hold
    /// such a tool either, so it asks too.
    pub(crate) async fn approve_call(&self, call: &ToolCall) -> Result<(), String> {
        let mode = self.mode();
        if mode == AgentMode::Auto {
            return Ok(());
        }
        let arguments = call.arguments.iter().map(|(name, value)| format!("{name:?}: {value}"));
        let warning = (mode == AgentMode::Plan).then(|| NOT_CONFINED.to_owned());
        let request = self
            .requester
            .request(format!("Call {}?", call.name), arguments.chain(warning).collect())
            .of_kind(format!("any call of {} in {} mode", call.name, mode.name()));
        let asked = self.ask(&request).await.map(drop).map_err(not_run);
        asked.inspect_err(|refusal| self.requester.record(Activity::Refused, refusal))
    }

    fn mode(&self) -> AgentMode {
        self.at_start.max(self.modes.switch.get())
    }

    /// This comes after any question, since the user may switch modes while that is open.
    fn refuse_in_plan_mode(&self) -> Result<(), &'static str> {
        if self.is_planning() { Err(PLAN_IS_READ_ONLY) } else { Ok(()) }
    }

    /// The error says why the request is refused.
    async fn ask(&self, request: &PermissionRequest) -> Result<Verdict, &'static str> {
        match self.modes.approvals.ask(request).await {
            Verdict::Denied => Err(REFUSED),
            Verdict::NobodyAsked => Err(NOBODY_ASKED),
            allowed => Ok(allowed),
        }
    }
}

/// A package's own helper, such as a browser, runs with none of the user's folders.
fn can_write(command: &Command) -> bool {
    !command.read_only && command.network != Network::Filtered { sees_folders: false }
}

fn not_run(why: &str) -> String {
    format!("Not run: {why}")
}
