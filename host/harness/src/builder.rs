//! An agent, put together in one expression.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Agent, Event, Function, Options, Result, Settings};

/// Configures an [`Agent`]. Create one with [`Agent::builder`]. Whatever is not set here comes from
/// the user's settings, as on the command line.
#[must_use]
pub struct Builder {
    options: Options,
    session: Option<String>,
    on_event: Box<dyn Fn(&Event) + Send + Sync>,
}

impl Agent {
    /// Returns a builder. By default the agent works in the current folder, with the installed
    /// tools.
    pub fn builder() -> Builder {
        Builder { options: Options::default(), session: None, on_event: Box::new(|_| {}) }
    }
}

impl Builder {
    /// Sets the project's folder.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        self.options(|options| options.folder = Some(folder.into()))
    }

    /// Adds to the system prompt.
    pub fn role_prompt(self, text: impl Into<String>) -> Self {
        self.options(|options| options.role_prompts.push(text.into()))
    }

    /// Limits the number of steps in a turn.
    pub fn max_steps(self, steps: u32) -> Self {
        self.options(|options| options.max_steps = Some(steps))
    }

    /// Limits how long a turn may take, rounded up to a second.
    pub fn max_time(self, time: Duration) -> Self {
        self.options(|options| options.max_seconds = Some(time.as_secs_f64().ceil() as u32))
    }

    /// Limits what a turn may cost, in US dollars, as far as the model reports its cost.
    pub fn max_cost(self, dollars: f64) -> Self {
        self.options(|options| options.max_cost = Some(dollars))
    }

    /// Offers the model only these tools, plus those added with [`Self::function`].
    pub fn tools(self, names: &[&str]) -> Self {
        self.options(|options| {
            options.tools = Some(names.iter().copied().map(str::to_owned).collect())
        })
    }

    /// Adds a tool of your own.
    pub fn function(self, function: Function) -> Self {
        self.options(|options| options.functions.push(function))
    }

    /// Changes any other field of the [`Options`].
    pub fn options(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Resumes this stored session instead of starting a new one.
    pub fn resume(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Sets a callback that gets every event in order. It is called from any thread, and should
    /// return quickly.
    pub fn on_event(self, on_event: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Box::new(on_event), ..self }
    }

    /// Creates the agent. Fails, and leaves no session, on a bad setting or folder, on a tool that
    /// is unknown or has a bad name or schema, and on two tools with one name.
    pub async fn build(self) -> Result<Agent> {
        let settings = Settings::load(self.options)?;
        match &self.session {
            Some(session) => Agent::resume(&settings, session, self.on_event).await,
            None => Agent::start(&settings, self.on_event).await,
        }
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Builder").field("session", &self.session).finish_non_exhaustive()
    }
}
