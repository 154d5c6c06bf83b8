//! The operations that need the agent: turns, compaction, undo, and switching conversations.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use harness_agent::{AddedDir, Agent};
use harness_base::{Error, Permissions, Result};
use harness_config::Settings;
use harness_history::{Direction, Reversal, RewindOptions, Sessions};
use harness_loop::Event;
use harness_manager::Packages;
use harness_prompt::Task;
use harness_runtime::Catalog;
use harness_runtime::shell::describe_jail;
use tokio_util::sync::CancellationToken;

use crate::commands::{self, Action};
use crate::project::{Project, Resources, canonical_folder};
use crate::prompter::UserPrompter;
use crate::shared::Shared;
use crate::start::AfterTurn;
use crate::transcript::{PreparedEvent, Transcript};
use crate::{Entry, Message, View};

const SKILL_PROMPT: &str = include_str!("../../prompts/skill.md");
/// The most files to list of those that an undo or redo left unchanged.
const MAX_LISTED_FILES: usize = 50;

pub(super) struct Conversation {
    shared: Arc<Shared>,
    prompter: UserPrompter,
    /// Opened on first use, so that a chat with no messages leaves no session on disk.
    agent: Option<Agent>,
    /// The loaded tools, kept here until the agent is opened.
    catalog: Option<Arc<Catalog>>,
    after_turn: Box<AfterTurn>,
    /// Whether the user has agreed, in this chat, that tools get their whole home folder.
    is_home_allowed: bool,
}

impl Conversation {
    pub(super) fn new(shared: Arc<Shared>, after_turn: Box<AfterTurn>) -> Self {
        Self {
            prompter: UserPrompter::new(Arc::clone(&shared)),
            shared,
            agent: None,
            catalog: None,
            after_turn,
            is_home_allowed: false,
        }
    }

    /// Opens the first conversation. If the stored session cannot be opened, starts a new one, and
    /// does not send it the messages that were queued for the stored one.
    pub(super) async fn begin(&mut self, session: Option<&str>, cancel: &CancellationToken) {
        if let Err(error) = self.confirm_folders(&self.shared.project().settings, cancel).await {
            self.shared.push_entry(Entry::error(error));
            return self.shared.change(|state| state.interrupt());
        }
        let Err(error) = self.switch_to(self.shared.project(), session, cancel).await else {
            return;
        };
        let was_cancelled = cancel.is_cancelled();
        if let Some(id) = session {
            let _ = self.switch_to(self.shared.project(), None, &CancellationToken::new()).await;
            self.shared.push_entry(Entry::warning(format_args!(
                "This is a new conversation. To try the stored one again: /resume {id}"
            )));
        }
        if !was_cancelled {
            self.shared.push_entry(Entry::error(error));
            self.shared.change(|state| state.interrupt());
        }
    }

    pub(super) fn close(&mut self) -> Vec<String> {
        self.catalog = None;
        self.agent.take().map(Agent::close).unwrap_or_default()
    }

    pub(super) async fn perform(
        &mut self,
        message: &Message,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let Some((command, argument)) = commands::find(&message.text) else {
            return self.turn(message, &message.text, false, cancel).await;
        };
        match command.action {
            Action::Research => self.turn(message, argument, true, cancel).await,
            Action::Skill => self.turn(message, &self.with_skill(argument)?, false, cancel).await,
            Action::Compact => self.compact(cancel).await,
            Action::Undo => self.rewind(Direction::Undo, argument, cancel).await,
            Action::Redo => self.rewind(Direction::Redo, argument, cancel).await,
            Action::New => {
                let project = self.refresh_project()?;
                self.switch_to(project, None, cancel).await
            }
            Action::AddDir => {
                let settings = self.refresh_project()?.settings;
                let dir = AddedDir::parse(argument, &settings)?;
                self.confirm_home(&settings, dir.home.as_deref(), cancel).await?;
                self.agent(cancel).await?.add_dir(&dir).await?;
                self.shared.push_entry(Entry::info(dir.describe()));
                Ok(())
            }
            Action::Resume => self.resume(argument, cancel).await,
            Action::Folder => {
                let project =
                    self.load_project(self.shared.project().find_folder(argument)?, cancel).await?;
                self.switch_to(project, None, cancel).await
            }
            _ => Ok(()),
        }
    }

    async fn turn(
        &mut self,
        message: &Message,
        text: &str,
        is_research: bool,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let Project { settings, model, .. } = self.refresh_project()?;
        let task = Task::compose(&settings, text)?;
        let mut task =
            message.pictures.iter().try_fold(task, |task, it| it.add_to(task, &settings))?;
        let agent = self.agent(cancel).await?;
        if task.has_server_command() {
            unless_cancelled(cancel, task.expand_server_command(agent.tools().catalog())).await?;
        }
        let result = match is_research {
            true => agent.research(&*model, task, cancel).await,
            false => agent.run(&*model, task, cancel).await,
        };
        self.refresh_status();
        if let Err(error) = (self.after_turn)(&result.session) {
            self.shared.push_entry(Entry::error(error));
        }
        Ok(())
    }

    fn with_skill(&self, argument: &str) -> Result<String> {
        let resources = Arc::clone(&self.shared.lock().resources);
        let task_after = |name: &str| {
            argument
                .strip_prefix(name)
                .filter(|it| it.is_empty() || it.starts_with(char::is_whitespace))
        };
        let mut named =
            resources.skills.iter().filter_map(|skill| Some((skill, task_after(&skill.name)?)));
        let (skill, task) = named.next().ok_or_else(|| {
            let name = argument.split_whitespace().next().unwrap_or_default();
            Error::usage(format_args!("there is no skill {name:?}"))
                .with_hint("/skill alone lists them.")
        })?;
        let prompt = SKILL_PROMPT
            .replace("{name}", &skill.name)
            .replace("{path}", &skill.path.to_string_lossy());
        Ok(format!("{prompt}\n{}", task.trim()).trim_end().to_owned())
    }

    async fn compact(&mut self, cancel: &CancellationToken) -> Result<()> {
        let model = self.refresh_project()?.model;
        self.shared.change(|state| state.view.set_activity("Compacting"));
        if !self.has_begun() || !self.agent(cancel).await?.compact(&*model, cancel).await? {
            self.shared.push_entry(Entry::info("The conversation is as short as it gets."));
        }
        self.refresh_status();
        Ok(())
    }

    async fn rewind(
        &mut self,
        direction: Direction,
        flags: &str,
        cancel: &CancellationToken,
    ) -> Result<()> {
        if !self.has_begun() {
            return Err(Error::failed("this conversation has no turn yet")
                .with_hint("`harness undo` takes back one of an earlier conversation."));
        }
        self.refresh_project()?;
        let options = RewindOptions::from_flags(direction, flags);
        let Reversal { left, git, notes, .. } = self.agent(cancel).await?.rewind(options).await?;
        let sentences =
            git.into_iter().take(MAX_LISTED_FILES).chain(notes.into_iter().take(MAX_LISTED_FILES));
        sentences.for_each(|it| self.shared.push_entry(Entry::info(it)));
        if !left.is_empty() {
            let mut rows: Vec<_> = left
                .iter()
                .take(MAX_LISTED_FILES)
                .map(|it| [it.path.clone(), it.note.clone()])
                .collect();
            rows.extend(
                (left.len() > rows.len())
                    .then(|| [format!("{} more", left.len() - MAX_LISTED_FILES), String::new()]),
            );
            self.shared
                .push_entry(Entry::Report { title: "These stay as they are now".to_owned(), rows });
        }
        Ok(())
    }

    async fn resume(&mut self, id: &str, cancel: &CancellationToken) -> Result<()> {
        let session = self.shared.sessions().find(Some(id))?;
        if self.agent.as_ref().is_some_and(|agent| agent.session() == session.id) {
            return Ok(());
        }
        let project = match session.is_here {
            true => self.refresh_project()?,
            false => self.load_project(canonical_folder(&session.folder)?, cancel).await?,
        };
        self.switch_to(project, Some(&session.id), cancel).await
    }

    /// Switches to a stored conversation, or to a new one. If that cannot be opened, the current
    /// one continues.
    async fn switch_to(
        &mut self,
        project: Project,
        session: Option<&str>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        self.confirm_folders(&project.settings, cancel).await?;
        // Close the agent first, because an MCP server may not support two instances. If the switch
        // fails, the old session is reopened when it is next needed.
        let warnings = self.close();
        let settings = Arc::clone(&project.settings);
        warnings.iter().for_each(|warning| self.shared.push_entry(Entry::warning(warning)));
        let (resources, catalog) = unless_cancelled(cancel, Resources::load(&settings)).await?;
        let jail = describe_jail(&settings)?;
        let mut view = View::default();
        let mut transcript = Transcript::default();
        transcript.shown_notices.extend(resources.notices.iter().cloned());
        let mut agent = None;
        if let Some(id) = session {
            // Hide the events emitted while opening: they are in the log, which is replayed next.
            let is_shown = Arc::<AtomicBool>::default();
            agent =
                Some(self.open(&settings, Arc::clone(&catalog), session, Arc::clone(&is_shown))?);
            let sessions = Sessions::new(&settings);
            for record in sessions.records(id)? {
                let record = record?;
                transcript.apply(
                    &mut view,
                    &resources,
                    PreparedEvent::new(record.agent.as_deref(), &record.event, &sessions),
                );
            }
            transcript.end_unfinished_turn(&mut view);
            is_shown.store(true, Relaxed);
        }
        transcript.shown_notices.clear();
        warnings.into_iter().for_each(|warning| _ = view.push(Entry::warning(warning)));
        (self.catalog, self.agent) = (agent.is_none().then_some(catalog), agent);
        self.shared.change(|state| {
            state.set_project(project);
            state.view.switch_to(view);
            state.transcript = transcript;
            state.allowed.clear();
            // A request of the old conversation's processes has no entry in the new one.
            (state.view.ask, state.answer) = (None, None);
            state.set_resources(resources, jail);
        });
        self.refresh_status();
        Ok(())
    }

    async fn confirm_folders(
        &mut self,
        settings: &Settings,
        cancel: &CancellationToken,
    ) -> Result<()> {
        self.confirm_home(settings, settings.open_folders()?.granted_home(), cancel).await
    }

    /// Fails if tools are about to get the user's `home` folder, and the user does not agree.
    async fn confirm_home(
        &mut self,
        settings: &Settings,
        home: Option<&Path>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let Some(home) = home.filter(|_| !self.is_home_allowed) else { return Ok(()) };
        let request = settings.home_request(home);
        self.is_home_allowed =
            cancel.run_until_cancelled(self.prompter.allows(&request)).await == Some(true);
        let refusal = Error::usage("your home folder is not granted")
            .with_hint("Choose a project's folder with /folder PATH.");
        self.is_home_allowed.then_some(()).ok_or(refusal)
    }

    fn has_begun(&self) -> bool {
        self.shared.lock().view.status.session.is_some()
    }

    async fn agent(&mut self, cancel: &CancellationToken) -> Result<&mut Agent> {
        let agent = match self.agent.take() {
            Some(agent) => agent,
            None => {
                let settings = self.shared.project().settings;
                self.confirm_folders(&settings, cancel).await?;
                let session = self.shared.lock().view.status.session.clone();
                let catalog = match self.catalog.take() {
                    Some(catalog) => catalog,
                    None => {
                        let (resources, catalog) =
                            unless_cancelled(cancel, Resources::load(&settings)).await?;
                        let jail = describe_jail(&settings)?;
                        self.shared.change(|state| state.set_resources(resources, jail));
                        catalog
                    }
                };
                self.open(&settings, catalog, session.as_deref(), Arc::new(true.into()))?
            }
        };
        Ok(self.agent.insert(agent))
    }

    fn open(
        &self,
        settings: &Settings,
        catalog: Arc<Catalog>,
        session: Option<&str>,
        is_shown: Arc<AtomicBool>,
    ) -> Result<Agent> {
        let shared = Arc::clone(&self.shared);
        let sessions = Sessions::new(settings);
        let show = move |event: &Event| {
            if is_shown.load(Relaxed) {
                let prepared = PreparedEvent::new(None, event, &sessions);
                shared.change(|state| {
                    state.transcript.apply(&mut state.view, &state.resources, prepared)
                });
            }
        };
        let agent = Agent::open(settings, catalog, session, show)?;
        Ok(agent.with_questions(self.prompter.clone()).with_permissions(self.prompter.clone()))
    }

    fn refresh_status(&self) {
        let tokens = self.agent.as_ref().map_or(0, Agent::tokens);
        self.shared.change(|state| {
            state.view.status.context_tokens = tokens;
            state.refresh_model_status();
        });
    }

    /// Returns the current project. If its folder was removed and recreated, first reloads the
    /// settings and closes the agent, since both hold the old folder open.
    fn refresh_project(&mut self) -> Result<Project> {
        self.shared.take_up_saved_key();
        let project = self.shared.project();
        if !project.was_replaced()? {
            return Ok(project);
        }
        let options = project.options_for(project.folder.clone());
        let project = Project::new(Settings::load(options)?)?;
        self.close()
            .into_iter()
            .for_each(|warning| self.shared.push_entry(Entry::warning(warning)));
        self.shared.change(|state| state.set_project(project.clone()));
        Ok(project)
    }

    /// Loads the project in `folder`, after asking the user to trust it. If the user declines, the
    /// chat continues without what the project requests.
    async fn load_project(&self, folder: PathBuf, cancel: &CancellationToken) -> Result<Project> {
        let options = self.shared.project().options_for(folder);
        let mut packages = Packages::new(&Settings::load(options.clone())?, |_| {});
        unless_cancelled(cancel, async { Ok(packages.trust(&self.prompter).await.ok()) }).await?;
        Project::new(Settings::load(options)?)
    }
}

async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    cancel
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(Error::failed("cancelled before it began")))
}
