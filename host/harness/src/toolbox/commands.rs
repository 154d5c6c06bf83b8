//! One call's way to the session's processes, and to the user who can allow one the network.

use std::sync::{Arc, Mutex};

use harness_jail::{Command, Process, Processes, SHELL};

use super::background::Background;
use crate::{CallId, PermissionRequest, Permissions, lock};

pub(super) struct CallCommands {
    pub(super) processes: Arc<Processes>,
    pub(super) package: String,
    pub(super) permissions: Arc<dyn Permissions>,
    pub(super) background: Arc<Background>,
    pub(super) call: CallId,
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
        &self.package
    }

    fn started(&self, process: &Arc<Process>, is_background: bool) {
        if is_background {
            self.background.follow(self.call.agent.clone(), Arc::clone(process));
        } else {
            lock(&self.foreground).push(Arc::clone(process));
        }
    }

    /// The variables are shown too, since one such as `BASH_ENV` is as good as a command. All is
    /// quoted, so that no line break can push a part out of sight.
    async fn allows_network(&self, command: &Command) -> bool {
        let words = match command.argv.as_slice() {
            [shell, option, script] if shell == SHELL && option == "-c" => format!("{script:?}"),
            argv => format!("{argv:?}"),
        };
        let mut details = vec![format!("command: {words}"), format!("in: {:?}", command.workdir)];
        details
            .extend(command.env.iter().map(|(name, value)| format!("with: {name:?} = {value:?}")));
        let question = format!("Let this command of {} use the network?", self.package);
        let kind = Some(format!("the network for any command of {}", self.package));
        self.permissions
            .allows(&PermissionRequest { question, details, kind, call: Some(self.call.clone()) })
            .await
    }
}
