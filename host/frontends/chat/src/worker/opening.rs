//! Opens, switches and closes the conversation, with its project and its agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use harness_agent::Agent;
use harness_base::{Error, Permissions, Result};
use harness_config::{Options, Settings};
use harness_history::Sessions;
use harness_loop::Event;
use harness_manager::Packages;
use harness_runtime::Catalog;
use harness_runtime::shell::describe_jail;
use tokio_util::sync::CancellationToken;

use super::conversation::Conversation;
use crate::project::{Project, Resources, canonical_folder};
use crate::transcript::{PreparedEvent, Transcript};
use crate::{Entry, View};

/// Which of a stored conversation's choices take the place of the chat's.
#[derive(Clone, Copy)]
pub(super) struct Restores {
    model: bool,
    mode: bool,
}

impl Restores {
    pub(super) const NOTHING: Self = Self { model: false, mode: false };
    const ALL: Self = Self { model: true, mode: true };

    fn unless_flagged(options: &Options) -> Self {
        Self {
            model: options.model.is_none() && options.base_url.is_none(),
            mode: options.mode.is_none(),
        }
    }
}

impl Conversation {
    /// Opens the first conversation. If the stored session cannot be opened, starts a new one, and
    /// does not send it the messages that were queued for the stored one.
    pub(super) async fn begin(&mut self, session: Option<&str>, cancel: &CancellationToken) {
        if let Err(error) = self.confirm_folders(&self.shared.project().settings, cancel).await {
            self.shared.push_entry(Entry::error(error));
            return self.shared.change(|state| state.interrupt());
        }
        let project = self.shared.project();
        let restores = Restores::unless_flagged(project.settings.options());
        let Err(error) = self.switch_to(project, session, restores, cancel).await else {
            return;
        };
        let was_cancelled = cancel.is_cancelled();
        if let Some(id) = session {
            let _ = self
                .switch_to(
                    self.shared.project(),
                    None,
                    Restores::NOTHING,
                    &CancellationToken::new(),
                )
                .await;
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

    pub(super) async fn resume(&mut self, id: &str, cancel: &CancellationToken) -> Result<()> {
        let session = self.shared.sessions().find(Some(id))?;
        if self.agent.as_ref().is_some_and(|agent| agent.session() == session.id) {
            return Ok(());
        }
        let project = match session.is_here {
            true => self.refresh_project()?,
            false => self.load_project(canonical_folder(&session.folder)?, cancel).await?,
        };
        self.switch_to(project, Some(&session.id), Restores::ALL, cancel).await
    }

    /// Switches to a stored conversation, or to a new one. If that cannot be opened, the current
    /// one continues.
    pub(super) async fn switch_to(
        &mut self,
        mut project: Project,
        session: Option<&str>,
        restores: Restores,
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
            transcript.replay(&mut view, &resources, &Sessions::new(&settings), id)?;
            is_shown.store(true, Relaxed);
        }
        transcript.shown_notices.clear();
        let stored_mode = Some(transcript.stored.mode).filter(|_| restores.mode);
        if let Some(name) = transcript.stored.model.clone().filter(|_| restores.model) {
            restore_model(&mut project, &name).into_iter().for_each(|it| _ = view.push(it));
        }
        warnings.into_iter().for_each(|warning| _ = view.push(Entry::warning(warning)));
        (self.catalog, self.agent) = (agent.is_none().then_some(catalog), agent);
        self.shared.change(|state| {
            state.set_project(project);
            state.view.switch_to(view);
            state.transcript = transcript;
            state.allowed.clear();
            // A request of the old conversation's processes has no entry in the new one.
            (state.view.ask, state.responder) = (None, None);
            // A stored conversation can make the mode stricter, and never looser.
            state.set_mode(state.view.status.mode.max(stored_mode.unwrap_or_default()));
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
    pub(super) async fn confirm_home(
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

    pub(super) fn has_begun(&self) -> bool {
        self.shared.lock().view.status.session.is_some()
    }

    pub(super) async fn agent(&mut self, cancel: &CancellationToken) -> Result<&mut Agent> {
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
                let agent =
                    self.open(&settings, catalog, session.as_deref(), Arc::new(true.into()))?;
                let name =
                    self.shared.lock().view.status.name.clone().filter(|_| session.is_none());
                if let Some(Err(error)) = name.map(|name| self.shared.rename(&name)) {
                    self.shared.push_entry(Entry::error(error));
                }
                agent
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
        self.shared.change(|state| {
            state.mode_switch = agent.mode_switch();
            state.set_mode(state.view.status.mode);
        });
        let user = || self.prompter.clone();
        Ok(agent
            .with_questions(user())
            .with_permissions(user())
            .with_inbox(user())
            .with_live_output())
    }

    pub(super) fn refresh_status(&self) {
        let tokens = self.agent.as_ref().map_or(0, Agent::tokens);
        self.shared.change(|state| {
            state.view.status.context_tokens = tokens;
            state.refresh_model_status();
        });
    }

    /// Returns the current project. If its folder was removed and recreated, first reloads the
    /// settings and closes the agent, since both hold the old folder open.
    pub(super) fn refresh_project(&mut self) -> Result<Project> {
        self.shared.take_up_saved_key();
        let project = self.shared.project();
        if !project.was_replaced()? {
            return Ok(project);
        }
        let options = project.options_for(project.folder.clone());
        let project = project.reload(options)?;
        self.close()
            .into_iter()
            .for_each(|warning| self.shared.push_entry(Entry::warning(warning)));
        self.shared.change(|state| state.set_project(project.clone()));
        Ok(project)
    }

    /// Loads the project in `folder`, after asking the user to trust it. If the user declines, the
    /// chat continues without what the project requests.
    pub(super) async fn load_project(
        &self,
        folder: PathBuf,
        cancel: &CancellationToken,
    ) -> Result<Project> {
        let options = self.shared.project().options_for(folder);
        let mut packages = Packages::new(&Settings::load(options.clone())?, |_| {});
        unless_cancelled(cancel, async { Ok(packages.trust(&self.prompter).await.ok()) }).await?;
        self.shared.project().reload(options)
    }
}

/// Switches to the model that a stored conversation last had. Returns what to tell the user, unless
/// that model is in use already.
fn restore_model(project: &mut Project, name: &str) -> Option<Entry> {
    let current = Some(project.model.name().to_owned()).filter(|it| it != name)?;
    Some(match project.with_model(|options| options.model = Some(name.to_owned())) {
        Ok(switched) => {
            *project = switched;
            Entry::info(format_args!(
                "This conversation goes on with {name}. To switch: /model {current}"
            ))
        }
        Err(error) => Entry::warning(format_args!(
            "This conversation had {name}, and goes on with {current}: {}",
            error.message()
        )),
    })
}

pub(super) async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    cancel
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(Error::failed("cancelled before it began")))
}
