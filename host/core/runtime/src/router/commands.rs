//! Gives one call access to the session's processes, and asks the user when a command wants the
//! whole network.

use std::sync::{Arc, Mutex};

use harness_base::lock;
use harness_fs::PathLimit;
use harness_jail::{Command, Network, Process, ProcessError, Processes};
use harness_net::Permit;
use harness_sandbox::{Approved, Commands};
use harness_session::Activity;
use tokio::task::JoinHandle;

use super::background::Background;
use super::path_grants::PathGrants;
use crate::approvals::{Approvals, Requester, Verdict};
use crate::egress::{CallGuard, ProcessGuard};
use crate::live_output::readable_tail;
use crate::modes::CallMode;
use crate::network::{SessionNetwork, Started, command_details, command_line};
use crate::{StartedProcess, WriteObserver};

const KEPT_AFTER_CANCEL_BYTES: u64 = 16 << 10;
const DENIED: &str = "Not run: the user did not allow the network for this command. Do without it, or tell the user, who can pass --allow-net.";
const NOBODY_ASKED: &str = "Not run: nobody was asked to allow the network for this command. Do without it, or tell the user, who can pass --net HOST for one host, or --allow-net.";
const ANY_HOST: &str = "any host, as a command had the whole network";
const ONLY_ALLOWED_HOSTS: &str =
    "Nobody was asked to allow the whole network, so it ran with only the hosts that --net allows.";

pub(super) struct CallCommands {
    /// The package's name. Under a caller's paths it is another, so that the call can neither read nor
    /// type into a process that has more.
    pub(super) owner: String,
    pub(super) paths: Option<PathLimit>,
    pub(super) processes: Arc<Processes>,
    pub(super) approvals: Arc<Approvals>,
    pub(super) background: Arc<Background>,
    pub(super) network: Arc<SessionNetwork>,
    pub(super) path_grants: Arc<PathGrants>,
    pub(super) guard: Arc<CallGuard>,
    /// The foreground processes, each with the task that serves its connections.
    pub(super) serving: Mutex<Vec<(Arc<Process>, JoinHandle<()>)>>,
    pub(super) requester: Requester,
    pub(super) mode: CallMode,
    pub(super) foreground: Mutex<Vec<Arc<Process>>>,
    /// The last command that the call started, other than a helper of the package's own.
    pub(super) latest: Mutex<Option<Arc<Process>>>,
    pub(super) observer: Option<Arc<dyn WriteObserver>>,
}

impl CallCommands {
    /// Waits for what follows a command that is gone, such as the offer to remember its hosts.
    pub(super) async fn finish_serving(&self) {
        let serving = std::mem::take(&mut *lock(&self.serving));
        for (_, task) in serving.into_iter().filter(|(process, _)| !process.is_alive()) {
            let _ = task.await;
        }
    }

    /// Asks the user if a command wants the whole network.
    async fn settle_network(&self, mut command: Command) -> Result<Approved, String> {
        if command.network != Network::Host || self.processes.has_network() {
            return Ok(Approved { command, note: None });
        }
        let package = &self.requester.asker.package;
        let question = format!("Let this command of {package} use the network?");
        let request = self.requester.request(question, command_details(&command));
        let request = request.of_kind(format!("the network for any command of {package}"));
        match self.approvals.ask(&request).await {
            Verdict::Once | Verdict::Lasting | Verdict::Covered => {
                Ok(Approved { command, note: None })
            }
            // Models ask for the network out of habit, and the allowed hosts may be all that it needs.
            Verdict::NobodyAsked if self.network.has_hosts() => {
                command.network = Network::Standard;
                Ok(Approved { command, note: Some(ONLY_ALLOWED_HOSTS.to_owned()) })
            }
            Verdict::NobodyAsked => Err(NOBODY_ASKED.to_owned()),
            Verdict::Denied => Err(DENIED.to_owned()),
        }
    }

    /// Records what a command is given. Only a filtered one can run with none of the user's files.
    fn record_start(&self, command: &Command) {
        if command.network == (Network::Filtered { sees_folders: false }) {
            return self.requester.record(
                Activity::Ran,
                &format!("{}, with no folders", command.argv.first().map_or("", String::as_str)),
            );
        }
        self.guard.see_private("the output of a command");
        self.requester.record(Activity::Ran, &command_line(&command.argv));
        for name in self.path_grants.given_to_commands() {
            self.requester.record(Activity::UsedSecret, &name);
        }
        if command.network == Network::Host || self.processes.has_network() {
            self.requester.record(Activity::Contacted, ANY_HOST);
        }
    }

    pub(super) fn latest(&self) -> Option<Arc<Process>> {
        lock(&self.latest).clone()
    }

    /// Tells the model what the command of a cancelled call had printed, if it printed anything.
    pub(super) fn describe_output_so_far(&self) -> Option<String> {
        let (tail, has_more) = readable_tail(&*self.latest()?, KEPT_AFTER_CANCEL_BYTES);
        let what = if has_more { "The end of its output" } else { "Its output" };
        (!tail.trim().is_empty()).then(|| format!("\n{what} until then:\n{}", tail.trim_end()))
    }

    /// Whether a command that the call waited for has failed.
    pub(super) fn has_failed(&self) -> bool {
        lock(&self.foreground).iter().any(|process| process.status().exit_code != Some(0))
    }
}

#[async_trait::async_trait]
impl Commands for CallCommands {
    fn processes(&self) -> &Arc<Processes> {
        &self.processes
    }

    fn owner(&self) -> &str {
        &self.owner
    }

    async fn approve(&self, command: Command, permit: Option<&Permit>) -> Result<Approved, String> {
        let approving = async {
            self.mode.approve_command(&command).await?;
            match permit {
                Some(permit) => {
                    self.guard.admit_arguments(permit).await?;
                    Ok(Approved { command, note: None })
                }
                None => self.settle_network(command).await,
            }
        };
        approving.await.inspect_err(|refusal| self.requester.record(Activity::Refused, refusal))
    }

    async fn approve_input(&self, process: &Process, input: &[u8]) -> Result<(), String> {
        let approved = self.mode.approve_input(process, input).await;
        approved.inspect_err(|refusal| self.requester.record(Activity::Refused, refusal))
    }

    fn start(
        &self,
        Approved { mut command, note }: Approved,
        permit: Option<Permit>,
        is_background: bool,
    ) -> Result<Arc<Process>, ProcessError> {
        command.read_only = self.mode.is_planning();
        command.paths = self.paths.as_ref().map(|it| self.path_grants.resolve(it, &command));
        self.record_start(&command);
        let gate_for = |process| ProcessGuard::new(Arc::clone(&self.guard), process, is_background);
        // A package's own helper, such as a browser, stays up without working on the project.
        let is_helper = permit.is_some();
        let Started { process, serving } = match permit {
            Some(permit) => self.network.start_filtered(&self.owner, &command, permit, gate_for)?,
            None => {
                self.network.start(&self.owner, command.clone(), Some(self.requester.clone()))?
            }
        };
        self.mode.track(&command, &process);
        if !is_helper {
            *lock(&self.latest) = Some(Arc::clone(&process));
        }
        if let Some(observer) = self.observer.as_ref().filter(|_| !is_helper && !command.read_only)
        {
            let call = Some(self.requester.call.clone());
            observer.process_started(StartedProcess {
                call,
                process: Arc::clone(&process),
                is_background,
            });
        }
        note.into_iter().for_each(|note| process.note(note));
        if is_background {
            self.background.track(self.requester.call.agent.clone(), Arc::clone(&process));
        } else {
            lock(&self.foreground).push(Arc::clone(&process));
            lock(&self.serving).push((Arc::clone(&process), serving));
        }
        Ok(process)
    }
}
