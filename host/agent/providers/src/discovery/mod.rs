//! Learns the limits of a model that is not in the table, by asking its server.
//!
//! A server is asked before the first request if the settings say what kind it is. Any other
//! endpoint gets no extra request, unless one of its responses shows that it is of a known kind.

mod adapt;
mod servers;

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_base::{Result, lock};
use harness_config::model::{DialectName, ServerType};
use harness_models::{
    ErrorKind, Inspector, Model, ModelError, ModelOptions, OnProgress, Progress, Remote, Reply,
    Transcript, is_abandoned,
};

use self::adapt::Adapted;
pub(crate) use self::adapt::assumption;
use crate::Target;

/// How long a server gets to describe a model.
const ASK_TIMEOUT: Duration = Duration::from_secs(5);

/// A model whose options are completed by what its server says.
pub(crate) struct Discovering {
    target: Target,
    current: Mutex<Arc<Connection>>,
    state: Arc<Mutex<State>>,
    /// Held while the server is asked, so that sub-agents wait for the answer.
    asking: tokio::sync::Mutex<()>,
}

struct Connection {
    remote: Remote,
    options: ModelOptions,
    /// How to get a larger context.
    fix: Option<String>,
}

#[derive(Default)]
struct State {
    to_ask: Option<ServerType>,
    /// The kinds whose signs have been seen. Each is asked about once.
    recognised: Vec<ServerType>,
    has_described_model: bool,
    has_replied: bool,
    notices_given: Vec<String>,
}

impl Discovering {
    pub(crate) fn new(target: Target) -> Result<Self> {
        let to_ask = target.server_type.filter(|it| *it != ServerType::None);
        let state = Arc::new(Mutex::new(State { to_ask, ..State::default() }));
        let may_ask = target.server_type != Some(ServerType::None);
        let inspector = may_ask.then(|| inspector(&target, Arc::clone(&state)));
        let options = target.options.clone();
        let remote = target.remote_with(options.clone(), inspector)?;
        let current = Mutex::new(Arc::new(Connection { remote, options, fix: None }));
        Ok(Self { target, current, state, asking: tokio::sync::Mutex::default() })
    }

    pub(crate) fn has_described_model(&self) -> bool {
        lock(&self.state).has_described_model
    }

    pub(crate) fn has_refused_tool(&self) -> bool {
        self.current().remote.has_refused_tool()
    }

    fn current(&self) -> Arc<Connection> {
        Arc::clone(&lock(&self.current))
    }

    /// Asks the server. Returns false if it must be asked again later, as it is not running yet or
    /// has not loaded the model. Once it has replied, its answer is final.
    async fn ask(&self, server: ServerType, on_progress: OnProgress<'_>) -> bool {
        let current = self.current();
        let asking = servers::ask(server, &current.remote, &self.target.options.id);
        let may_change = match tokio::time::timeout(ASK_TIMEOUT, asking).await {
            Ok(Ok(Some(facts))) => {
                lock(&self.state).has_described_model = true;
                let adapted = adapt::adapt(&self.target, server, &facts);
                let is_ours_to_set = adapted.options.dialect == DialectName::Ollama;
                self.adopt(adapted, on_progress);
                facts.is_unloaded && !is_ours_to_set
            }
            Ok(Err(error)) if matches!(error.kind, ErrorKind::Transient { .. }) => true,
            _ => {
                if server == ServerType::Ollama && lock(&self.state).recognised.contains(&server) {
                    self.notify_once(adapt::hidden_ollama(&self.target), on_progress);
                }
                false
            }
        };
        !may_change || lock(&self.state).has_replied
    }

    fn adopt(&self, Adapted { options, notices, fix }: Adapted, on_progress: OnProgress<'_>) {
        // Only a bad header can fail this, and `new` has accepted the same ones.
        if let Ok(remote) = self.target.remote_with(options.clone(), None) {
            *lock(&self.current) = Arc::new(Connection { remote, options, fix });
        }
        notices.into_iter().for_each(|notice| self.notify_once(notice, on_progress));
    }

    fn notify_once(&self, notice: String, on_progress: OnProgress<'_>) {
        if !lock(&self.state).notices_given.contains(&notice) {
            on_progress(Progress::Notice(&notice));
            lock(&self.state).notices_given.push(notice);
        }
    }
}

#[async_trait::async_trait]
impl Model for Discovering {
    fn name(&self) -> &str {
        self.target.name()
    }

    fn context_tokens(&self) -> Option<usize> {
        Some(self.current().options.context_tokens)
    }

    async fn prepare(&self, on_progress: OnProgress<'_>) {
        let _asking = self.asking.lock().await;
        let to_ask = || lock(&self.state).to_ask;
        while let Some(server) = to_ask() {
            if !self.ask(server, on_progress).await {
                return;
            }
            // The answer may have shown that the server is of another kind.
            lock(&self.state).to_ask.take_if(|next| *next == server);
        }
        if self.target.announces_assumption
            && !self.has_described_model()
            && let Some(notice) = assumption(&self.target)
        {
            self.notify_once(notice, on_progress);
        }
    }

    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        loop {
            self.prepare(on_progress).await;
            let used = self.current();
            let mut error = match used.remote.reply(transcript, on_progress).await {
                Ok(reply) => {
                    lock(&self.state).has_replied = true;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            if let Some(smaller) = adapt::shrink(&self.target, &used.options, error.cause()) {
                self.adopt(smaller, on_progress);
            } else if !is_abandoned(&error) {
                if error.kind == ErrorKind::ContextOverflow {
                    self.prepare(on_progress).await;
                    error.message.extend(self.current().fix.iter().flat_map(|fix| ["\n", fix]));
                }
                return Err(error);
            }
        }
    }
}

/// Watches responses for the signs of a known kind of server. A reply from Ollama's `/v1` routes is
/// abandoned, since its prompt may have been truncated.
fn inspector(target: &Target, state: Arc<Mutex<State>>) -> Inspector {
    let may_switch = target.may_use(DialectName::Ollama);
    Arc::new(move |headers, body| {
        let has_header = |name: &str, value: &str| headers.get(name).is_some_and(|it| it == value);
        let mut state = lock(&state);
        let found = (!state.has_replied).then(|| servers::recognise(has_header, body));
        let Some(server) = found.flatten().filter(|it| !state.recognised.contains(it)) else {
            return ControlFlow::Continue(());
        };
        state.recognised.push(server);
        state.to_ask = Some(server);
        match server == ServerType::Ollama && may_switch {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    })
}
