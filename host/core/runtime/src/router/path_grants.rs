//! Widens a running session's reach by a folder or a revealed file, and asks the user when a call
//! needs one.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use harness_base::{Answer, Privilege, Result, blocking, lock};
use harness_config::{Settings, WriteWindow, folders_error};
use harness_fs::{
    Access, CommandPaths, FileChange, FileError, Folders, JailFiles, PathLimit, WriteRequest,
};
use harness_jail::{Command, Processes, RevealedFile};
use harness_session::Activity;

use crate::approvals::{Approvals, Requester, Verdict};
use crate::modes::CallMode;

const NO_UNDO: &str = "Undo does not cover changes outside the project.";
const MASKING: &str =
    "Its values are masked in what commands print, but a command could still disclose them.";
const RUN_AGAIN: &str = "The user has now allowed it, so run the command again.";
const MAX_LISTED: usize = 10;

/// The folders and revealed files of one session.
pub(super) struct PathGrants {
    settings: Settings,
    folders: Arc<Folders>,
    processes: Arc<Processes>,
    approvals: Arc<Approvals>,
    /// This lock is held while the jail's spec is replaced, so that no grant is lost.
    revealed: Mutex<Vec<RevealedFile>>,
    /// Opened before the first call that can write, and closed once no process is left.
    write_windows: Mutex<Option<Vec<WriteWindow>>>,
    /// What the user refused a command. A need is only a guess, so it is not put to them again.
    refused: Mutex<BTreeSet<Privilege>>,
}

impl PathGrants {
    pub(super) fn new(
        settings: &Settings,
        folders: &Arc<Folders>,
        processes: &Arc<Processes>,
        approvals: &Arc<Approvals>,
    ) -> Self {
        Self {
            settings: settings.clone(),
            folders: Arc::clone(folders),
            processes: Arc::clone(processes),
            approvals: Arc::clone(approvals),
            revealed: settings.revealed.clone().into(),
            write_windows: Mutex::default(),
            refused: Mutex::default(),
        }
    }

    pub(super) fn open_write_windows(&self) -> Result<()> {
        let mut windows = lock(&self.write_windows);
        if windows.is_none() {
            *windows = Some(self.settings.open_write_windows(&self.folders)?);
        }
        Ok(())
    }

    /// Names the files and the variables of the user's that commands get.
    pub(super) fn given_to_commands(&self) -> Vec<String> {
        let variables = self.settings.jail.pass_env.iter();
        let variables = variables.filter(|name| std::env::var_os(name).is_some()).cloned();
        variables
            .chain(lock(&self.revealed).iter().map(|it| self.folders.shown(&it.path)))
            .collect()
    }

    /// Finds what a limited command gets of the granted folders.
    pub(super) fn resolve(&self, limit: &PathLimit, command: &Command) -> CommandPaths {
        let is_read_only = command.read_only || self.settings.read_only;
        let access = if is_read_only { Access::Read } else { Access::Write };
        self.folders.paths_for_command(limit, access)
    }

    pub(super) fn close_write_windows(&self) {
        *lock(&self.write_windows) = None;
    }

    /// Grants a folder, given by its real path, to file tools and to later commands.
    pub(super) async fn add_folder(self: &Arc<Self>, real: &Path, access: Access) -> Result<()> {
        let grants = Arc::clone(self);
        let real = real.to_owned();
        blocking(move || {
            if access == Access::Write {
                grants.record_writes_to(&real)?;
            }
            grants.folders.add(&real, access).map_err(folders_error)?;
            grants.update_jail(None);
            Ok(())
        })
        .await
    }

    async fn grant(self: &Arc<Self>, privilege: &Privilege) -> Result<()> {
        match privilege {
            Privilege::Dir(folder) => self.add_folder(folder, Access::Write).await,
            Privilege::Reveal(real) => {
                let grants = Arc::clone(self);
                let file = RevealedFile { path: real.clone(), real: real.clone() };
                blocking(move || {
                    grants.update_jail(Some(file));
                    Ok(())
                })
                .await
            }
            _ => Ok(()),
        }
    }

    fn record_writes_to(&self, real: &Path) -> Result<()> {
        self.open_write_windows()?;
        let window = self.settings.open_write_window(&self.folders, real)?;
        lock(&self.write_windows).get_or_insert_default().extend(window);
        Ok(())
    }

    fn update_jail(&self, new_file: Option<RevealedFile>) {
        let mut revealed = lock(&self.revealed);
        revealed.extend(new_file);
        let mut spec = self.settings.jail_spec(&self.folders);
        spec.revealed.clone_from(&revealed);
        self.processes.replace_spec(spec);
    }
}

/// One call's way to ask for more.
pub(super) struct CallGrants {
    pub(super) session: Arc<PathGrants>,
    pub(super) requester: Requester,
    /// Whether the call may read what commands can.
    pub(super) reads_jail: bool,
    pub(super) mode: CallMode,
}

impl CallGrants {
    /// Asks for what the package's finished commands lacked. Returns a sentence for the model about
    /// each answer.
    pub(super) async fn offer_needs(&self) -> Vec<String> {
        let mut messages = Vec::new();
        for process in self.session.processes.of(&self.requester.asker.package) {
            let (mut folders, files): (Vec<_>, Vec<_>) =
                process.take_needs().into_iter().partition(|it| matches!(it, Privilege::Dir(_)));
            // The user may have decided on the repository since the process started.
            folders.retain(|_| self.session.folders.implicit_repository().is_some());
            for needs in [folders, files].into_iter().filter(|needs| !needs.is_empty()) {
                let command = process.status().argv.pop().unwrap_or_default();
                messages.push(self.offer(needs, &command).await);
            }
        }
        messages
    }

    /// Asks one question for `needs`, which are of one kind and not empty.
    async fn offer(&self, needs: Vec<Privilege>, command: &str) -> String {
        let PathGrants { approvals, folders, refused, .. } = &*self.session;
        let names = needs.iter().filter_map(|need| match need {
            Privilege::Reveal(file) => Some(folders.shown(file)),
            _ => None,
        });
        let (question, caveat) = match &needs[0] {
            Privilege::Dir(root) => {
                (format!("Allow commands to change files in {}?", root.display()), NO_UNDO)
            }
            _ => {
                let names: Vec<_> = names.collect();
                (format!("Allow commands to read {}?", names.join(" and ")), MASKING)
            }
        };
        let details =
            vec![format!("This command seems to need it: {command:?}"), caveat.to_owned()];
        // The command has ended, so there is nothing that "once" could apply to.
        let request = self.requester.request(question.clone(), details).granting(needs.clone());
        let is_refused = needs.iter().all(|need| lock(refused).contains(need));
        let verdict = match is_refused {
            true => Verdict::Denied,
            false => approvals.ask(&request.without(Answer::Once)).await,
        };
        if !verdict.is_allowed() {
            let refusal = verdict.refusal(&needs[0]);
            self.requester.record(Activity::Refused, &format!("{question} {refusal}"));
            lock(refused).extend(needs.into_iter().filter(|_| verdict == Verdict::Denied));
            return refusal;
        }
        for need in &needs {
            if let Err(error) = self.session.grant(need).await {
                return format!("The user allowed {need}, but that failed: {error}");
            }
        }
        RUN_AGAIN.to_owned()
    }
}

#[async_trait::async_trait]
impl harness_sandbox::FileGrants for CallGrants {
    fn jail_files(&self) -> Option<JailFiles> {
        self.reads_jail.then(|| self.session.processes.readable_files())?
    }

    async fn approve_changes(&self, changes: &[FileChange]) -> Result<(), FileError> {
        self.mode.approve_changes(changes).await
    }

    async fn allow_write(
        &self,
        WriteRequest { files, folders }: &WriteRequest,
    ) -> Result<(), String> {
        let names: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        let tool = &self.requester.asker.tool;
        let question = format!("Allow `{tool}` to change files in {}?", names.join(" and "));
        let mut details: Vec<_> =
            files.iter().take(MAX_LISTED).map(|file| format!("file: {file:?}")).collect();
        details.extend(
            (files.len() > MAX_LISTED).then(|| format!("and {} more", files.len() - MAX_LISTED)),
        );
        details.push(NO_UNDO.to_owned());
        let privileges: Vec<_> = folders.iter().cloned().map(Privilege::Dir).collect();
        let request = self.requester.request(question, details).granting(privileges.clone());
        let verdict = self.session.approvals.ask(&request).await;
        if !verdict.is_allowed() {
            let refusals: Vec<_> = privileges.iter().map(|it| verdict.refusal(it)).collect();
            let refusals = refusals.join(" ");
            return Err(format!("outside the project, the repository is read-only. {refusals}"));
        }
        for folder in folders {
            let granted = match verdict {
                Verdict::Once => self.session.record_writes_to(folder),
                _ => self.session.add_folder(folder, Access::Write).await,
            };
            granted.map_err(|error| format!("the user allowed it, but that failed: {error}"))?;
        }
        Ok(())
    }
}
