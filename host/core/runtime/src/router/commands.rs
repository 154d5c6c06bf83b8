//! Gives one call access to the session's processes, and asks the user when a command wants the
//! network.

use std::sync::{Arc, Mutex};

use harness_base::{Answer, lock};
use harness_jail::{Command, Process, Processes, SHELL};

use super::background::Background;
use crate::approvals::{Approvals, Requester};

pub(super) struct CallCommands {
    pub(super) processes: Arc<Processes>,
    pub(super) approvals: Arc<Approvals>,
    pub(super) background: Arc<Background>,
    pub(super) requester: Requester,
    pub(super) foreground: Mutex<Vec<Arc<Process>>>,
}

impl CallCommands {
    /// Whether a command that the call waited for has failed.
    pub(super) fn has_failed(&self) -> bool {
        lock(&self.foreground).iter().any(|process| process.status().exit_code != Some(0))
    }
}

#[async_trait::async_trait]
impl harness_sandbox::Commands for CallCommands {
    fn processes(&self) -> &Arc<Processes> {
        &self.processes
    }

    fn package(&self) -> &str {
        &self.requester.asker.package
    }

    fn started(&self, process: &Arc<Process>, is_background: bool) {
        if is_background {
            self.background.track(self.requester.call.agent.clone(), Arc::clone(process));
        } else {
            lock(&self.foreground).push(Arc::clone(process));
        }
    }

    /// The request also shows the environment variables, since one such as `BASH_ENV` can run code.
    /// Everything is quoted, so that no line break can push a part out of sight.
    async fn allows_network(&self, command: &Command) -> bool {
        let display = match command.argv.as_slice() {
            [shell, option, script] if shell == SHELL && option == "-c" => format!("{script:?}"),
            argv => format!("{argv:?}"),
        };
        let mut details = vec![format!("command: {display}"), format!("in: {:?}", command.workdir)];
        details
            .extend(command.env.iter().map(|(name, value)| format!("with: {name:?} = {value:?}")));
        let question = format!("Let this command of {} use the network?", self.package());
        let mut request = self.requester.request(question, details);
        request.kind = Some(format!("the network for any command of {}", self.package()));
        request.answers = vec![Answer::Once, Answer::Conversation, Answer::No];
        self.approvals.ask(&request).await.is_allowed()
    }
}
