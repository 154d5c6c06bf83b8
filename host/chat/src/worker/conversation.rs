//! What needs the agent: turns, undo, and going from one conversation to another.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use harness::{
    Agent, CancellationToken, Catalog, Error, Event, Packages, Result, Reversal, Sessions,
    Settings, Task,
};

use crate::chat::AfterTurn;
use crate::commands::{self, Action};
use crate::person::Person;
use crate::project::{Offer, Project, real_folder};
use crate::shared::Shared;
use crate::transcript::{Prepared, Transcript};
use crate::{Entry, Message, View};

const SKILL_PROMPT: &str = include_str!("../../prompts/skill.md");
const UNCOVERED_NAMED: usize = 50;

pub(super) struct Conversation {
    shared: Arc<Shared>,
    person: Person,
    /// None until it is needed, so that a chat with no message leaves no session.
    agent: Option<Agent>,
    /// The tools that it is to have.
    catalog: Option<Arc<Catalog>>,
    after_turn: Box<AfterTurn>,
}

impl Conversation {
    pub(super) fn new(shared: Arc<Shared>, after_turn: Box<AfterTurn>) -> Self {
        Self {
            person: Person::new(Arc::clone(&shared)),
            shared,
            agent: None,
            catalog: None,
            after_turn,
        }
    }

    /// If the session cannot be opened, the chat is a new one, and sends nothing that was meant for that.
    pub(super) async fn begin(&mut self, session: Option<&str>, cancel: &CancellationToken) {
        let Err(error) = self.enter(self.shared.project(), session, cancel).await else { return };
        let was_cancelled = cancel.is_cancelled();
        if let Some(id) = session {
            let _ = self.enter(self.shared.project(), None, &CancellationToken::new()).await;
            self.shared.say(Entry::warning(format_args!(
                "This is a new conversation. To try the stored one again: /resume {id}"
            )));
        }
        if !was_cancelled {
            self.shared.say(Entry::error(error));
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
            Action::Undo => self.rewind(Agent::undo, argument, cancel).await,
            Action::Redo => self.rewind(Agent::redo, argument, cancel).await,
            Action::New => {
                let project = self.present_project()?;
                self.enter(project, None, cancel).await
            }
            Action::Resume => self.resume(argument, cancel).await,
            Action::Folder => {
                let project =
                    self.project_in(self.shared.project().find_folder(argument)?, cancel).await?;
                self.enter(project, None, cancel).await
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
        let Project { settings, model, .. } = self.present_project()?;
        let task = Task::compose(&settings, text)?;
        let task = message.pictures.iter().try_fold(task, |task, it| it.add_to(task, &settings))?;
        let agent = self.agent(cancel).await?;
        let result = match is_research {
            true => agent.research(&*model, task, cancel).await,
            false => agent.run(&*model, task, cancel).await,
        };
        self.measure();
        if let Err(error) = (self.after_turn)(&result.session) {
            self.shared.say(Entry::error(error));
        }
        Ok(())
    }

    fn with_skill(&self, argument: &str) -> Result<String> {
        let offer = Arc::clone(&self.shared.read().offer);
        let task_after = |name: &str| {
            argument
                .strip_prefix(name)
                .filter(|it| it.is_empty() || it.starts_with(char::is_whitespace))
        };
        let mut named =
            offer.skills.iter().filter_map(|skill| Some((skill, task_after(&skill.name)?)));
        let (skill, task) = named.next().ok_or_else(|| {
            let name = argument.split_whitespace().next().unwrap_or_default();
            Error::usage(format_args!("there is no skill {name:?}\n/skill alone lists them."))
        })?;
        let prompt = SKILL_PROMPT
            .replace("{name}", &skill.name)
            .replace("{path}", &skill.path.to_string_lossy());
        Ok(format!("{prompt}\n{}", task.trim()).trim_end().to_owned())
    }

    async fn compact(&mut self, cancel: &CancellationToken) -> Result<()> {
        let model = self.present_project()?.model;
        self.shared.change(|state| state.view.set_activity("Compacting"));
        if !self.has_begun() || !self.agent(cancel).await?.compact(&*model, cancel).await? {
            self.shared.say(Entry::info("The conversation is as short as it gets."));
        }
        self.measure();
        Ok(())
    }

    async fn rewind(
        &mut self,
        rewind: fn(&mut Agent, bool) -> Result<Reversal>,
        flag: &str,
        cancel: &CancellationToken,
    ) -> Result<()> {
        if !self.has_begun() {
            return Err(Error::failed(
                "this conversation has no turn yet\n`harness undo` takes back one of an earlier conversation.",
            ));
        }
        self.present_project()?;
        let Reversal { left, .. } = rewind(self.agent(cancel).await?, !flag.is_empty())?;
        if !left.is_empty() {
            let mut rows: Vec<_> = left
                .iter()
                .take(UNCOVERED_NAMED)
                .map(|it| [it.path.clone(), it.note.clone()])
                .collect();
            rows.extend(
                (left.len() > rows.len())
                    .then(|| [format!("{} more", left.len() - UNCOVERED_NAMED), String::new()]),
            );
            self.shared.say(Entry::Report { title: "These stay as they are now".to_owned(), rows });
        }
        Ok(())
    }

    async fn resume(&mut self, id: &str, cancel: &CancellationToken) -> Result<()> {
        let session = self.shared.sessions().find(Some(id))?;
        if self.agent.as_ref().is_some_and(|agent| agent.session() == session.id) {
            return Ok(());
        }
        let project = match session.is_here {
            true => self.present_project()?,
            false => self.project_in(real_folder(&session.folder)?, cancel).await?,
        };
        self.enter(project, Some(&session.id), cancel).await
    }

    /// Leaves the conversation for a stored or a new one. If that cannot be opened, this one goes on.
    async fn enter(
        &mut self,
        project: Project,
        session: Option<&str>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        // First, as an MCP server may not be able to run twice. The old one can be opened again.
        let (remarks, settings) = (self.close(), Arc::clone(&project.settings));
        remarks.iter().for_each(|remark| self.shared.say(Entry::warning(remark)));
        let (offer, catalog) = unless_cancelled(cancel, Offer::load(&settings)).await?;
        let jail = settings.jail_in_words()?;
        let (mut view, mut transcript) = (View::default(), Transcript::default());
        transcript.said.extend(offer.notices.iter().cloned());
        let mut agent = None;
        if let Some(id) = session {
            // What it tells as it opens is in the log, which is read next.
            let is_shown = Arc::<AtomicBool>::default();
            agent =
                Some(self.open(&settings, Arc::clone(&catalog), session, Arc::clone(&is_shown))?);
            let sessions = Sessions::new(&settings);
            for record in sessions.records(id)? {
                let record = record?;
                transcript.apply(
                    &mut view,
                    &offer,
                    Prepared::new(record.agent.as_deref(), &record.event, &sessions),
                );
            }
            transcript.end_log(&mut view);
            is_shown.store(true, Relaxed);
        }
        transcript.said.clear();
        remarks.into_iter().for_each(|remark| _ = view.push(Entry::warning(remark)));
        (self.catalog, self.agent) = (agent.is_none().then_some(catalog), agent);
        self.shared.change(|state| {
            state.set_project(project);
            state.view.show(view);
            (state.transcript, state.allowed) = (transcript, HashSet::new());
            state.take_offer(offer, jail);
        });
        self.measure();
        Ok(())
    }

    fn has_begun(&self) -> bool {
        self.shared.read().view.status.session.is_some()
    }

    async fn agent(&mut self, cancel: &CancellationToken) -> Result<&mut Agent> {
        let agent = match self.agent.take() {
            Some(agent) => agent,
            None => {
                let (settings, session) = (
                    self.shared.project().settings,
                    self.shared.read().view.status.session.clone(),
                );
                let catalog = match self.catalog.take() {
                    Some(catalog) => catalog,
                    None => {
                        let (offer, catalog) =
                            unless_cancelled(cancel, Offer::load(&settings)).await?;
                        let jail = settings.jail_in_words()?;
                        self.shared.change(|state| state.take_offer(offer, jail));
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
        let (shared, sessions) = (Arc::clone(&self.shared), Sessions::new(settings));
        let show = move |event: &Event| {
            if is_shown.load(Relaxed) {
                let prepared = Prepared::new(None, event, &sessions);
                shared.change(|state| {
                    state.transcript.apply(&mut state.view, &state.offer, prepared)
                });
            }
        };
        let agent = Agent::open(settings, catalog, session, show)?;
        Ok(agent.with_questions(self.person.clone()).with_permissions(self.person.clone()))
    }

    fn measure(&self) {
        let tokens = self.agent.as_ref().map_or(0, Agent::tokens);
        self.shared.change(|state| {
            state.view.status.context_tokens = tokens;
            state.name_model();
        });
    }

    /// If the folder was removed and made again, all that held the old one is opened anew.
    fn present_project(&mut self) -> Result<Project> {
        let project = self.shared.project();
        if !project.was_replaced()? {
            return Ok(project);
        }
        let options = project.options_for(project.folder.clone());
        let project = Project::new(Settings::load(options)?)?;
        self.close().into_iter().for_each(|remark| self.shared.say(Entry::warning(remark)));
        self.shared.change(|state| state.set_project(project.clone()));
        Ok(project)
    }

    /// Offers to trust it first. After a no, the chat goes on without what it asks for.
    async fn project_in(&self, folder: PathBuf, cancel: &CancellationToken) -> Result<Project> {
        let options = self.shared.project().options_for(folder);
        let mut packages = Packages::new(&Settings::load(options.clone())?, |_| {});
        unless_cancelled(cancel, async { Ok(packages.trust(&self.person).await.ok()) }).await?;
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
