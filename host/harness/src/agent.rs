//! Wires a session, the granted folders and the packages' tools to the loop.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use harness_agent::{Conversation, PackageUsed, Session};
use harness_models::{Content, Model, ToolCall, ToolResult, ToolSpec};
use harness_packaging::{Access, SKILL_FILE, Skill};
use harness_sandbox::Folders;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::toolbox::Toolbox;
use crate::{Catalog, Error, Event, Permissions, Result, Settings, TurnResult};

const SYSTEM_PROMPT: &str = include_str!("../prompts/system.md");
const SKILLS_PROMPT: &str = include_str!("../prompts/skills.md");

/// One stored conversation in one project, with its tools.
#[derive(Debug)]
pub struct Agent {
    inner: harness_agent::Agent,
    toolbox: Arc<Toolbox>,
    catalog: Arc<Catalog>,
    session: Arc<Session>,
    system_prompt: String,
    _scratch: Option<Arc<tempfile::TempDir>>,
}

impl Agent {
    /// Starts a new session. `on_event` gets every event in order, from any thread.
    ///
    /// Fails as [`Catalog::load`] does, or if a folder cannot be opened or the session stored.
    pub async fn start(
        settings: &Settings,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::open(settings, |root, project| {
            Ok((Session::create(root, project, Box::new(on_event))?, Conversation::default()))
        })
        .await
    }

    /// Goes on with a stored session. Also fails if that is unknown, in use, or another project's.
    pub async fn resume(
        settings: &Settings,
        session: &str,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::open(settings, |root, project| {
            Ok(Session::resume(root, session, project, Box::new(on_event))?)
        })
        .await
    }

    /// Who is asked when a call wants more than was granted. By default [`Nobody`](crate::Nobody).
    #[must_use]
    pub fn with_permissions(self, permissions: impl Permissions + 'static) -> Self {
        self.toolbox.set_permissions(Arc::new(permissions));
        self
    }

    /// Ends the session's processes, as dropping it does, and returns what the user should hear of that.
    pub fn close(self) -> Vec<String> {
        self.toolbox.close()
    }

    /// The session's id.
    pub fn session(&self) -> &str {
        self.session.id()
    }

    /// Runs one turn. However it ends, the conversation can go on with another.
    pub async fn run(
        &mut self,
        model: &dyn Model,
        task: &str,
        cancel: &CancellationToken,
    ) -> TurnResult {
        let spec = |tool: &crate::Tool| ToolSpec {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters: Arc::clone(&tool.parameters),
        };
        let tools = self.catalog.tools.iter().filter(|tool| tool.offered).map(spec).collect();
        let task = harness_agent::Task {
            system_prompt: self.system_prompt.clone(),
            tools,
            content: vec![Content::text(task)],
        };
        self.inner.run(model, task, cancel).await
    }

    /// Calls one offered tool with no model, and returns its whole result. Fails if there is no such
    /// tool, or the call cannot be logged.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<ToolResult> {
        if let Some(note) =
            &self.catalog.tools[self.catalog.find(tool, false).map_err(Error::usage)?].note
        {
            return Err(Error::usage(format_args!("{tool} {note}")));
        }
        let call =
            ToolCall { id: "direct".to_owned(), name: tool.to_owned(), arguments, malformed: None };
        Ok(self.inner.call(&call, cancel).await?)
    }

    async fn open(
        settings: &Settings,
        open_session: impl FnOnce(&Path, &Path) -> Result<(Session, Conversation)>,
    ) -> Result<Self> {
        // What can be wrong with the request comes first, so that it leaves no session behind.
        let mut folders = settings.open_folders()?;
        let catalog = Arc::new(Catalog::load(settings).await?);
        let mut system_prompt = system_prompt(&folders, settings.read_only);
        system_prompt += &grant_skills(&catalog, settings, &mut folders)?;

        let (session, conversation) = open_session(&settings.home.sessions(), folders.project())?;
        let session = Arc::new(session);
        folders.grant(&session.outputs(), Access::Read).map_err(Error::failed)?;
        session.announce(
            catalog.packages.iter().map(|provider| package_used(&provider.package)).collect(),
        )?;
        catalog.notices().iter().for_each(|notice| session.notify(notice));

        if settings.scratch.is_some() {
            session.notify(format!(
                "Working in {}, which is removed at the end.",
                folders.project().display()
            ));
        }

        let toolbox =
            Arc::new(Toolbox::new(Arc::clone(&catalog), settings, folders, Arc::clone(&session))?);
        let inner = harness_agent::Agent::new(
            Arc::clone(&session),
            conversation,
            Arc::clone(&toolbox) as _,
            settings.budget,
        );
        Ok(Self {
            inner,
            toolbox,
            catalog,
            session,
            system_prompt,
            _scratch: settings.scratch.clone(),
        })
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.toolbox.close();
    }
}

fn package_used(package: &harness_packaging::Package) -> PackageUsed {
    let about = &package.manifest.package;
    PackageUsed {
        name: about.name.to_string(),
        version: about.version.to_string(),
        sha256: package.digest.to_string(),
    }
}

fn system_prompt(folders: &Folders, read_only: bool) -> String {
    let mut prompt = SYSTEM_PROMPT.to_owned();
    for (index, (path, access)) in folders.list().enumerate() {
        let role = if index == 0 { "Project" } else { "Granted" };
        let limit = if read_only || access == Access::Read { " (read-only)" } else { "" };
        let _ = write!(prompt, "\n{role}: {}{limit}", path.display());
    }
    prompt
}

/// Lets tools read the packages' skills, and returns their index for the prompt.
fn grant_skills(catalog: &Catalog, settings: &Settings, folders: &mut Folders) -> Result<String> {
    let mut index = String::new();
    let packages = catalog.packages.iter().map(|provider| &provider.package);
    for package in packages.filter(|package| !package.contents.skills.is_empty()) {
        let folder =
            fs_err::canonicalize(settings.home.inventory().store().skills(package.digest))?;
        folders.grant(&folder, Access::Read).map_err(Error::failed)?;
        for Skill { name, description } in &package.contents.skills {
            let _ = write!(
                index,
                "\n- {name}: {description} ({})",
                folder.join(name).join(SKILL_FILE).display()
            );
        }
    }
    Ok(if index.is_empty() { index } else { format!("\n\n{}{index}", SKILLS_PROMPT.trim_end()) })
}
