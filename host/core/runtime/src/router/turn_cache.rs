//! Answers a call that is repeated within a turn with the first one's result. The main agent and
//! its sub-agents share the cache.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use harness_base::lock;
use harness_session::Outcome;
use harness_tool::ToolCall;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

/// A tool's name and the arguments of a call.
type Key = (String, Map<String, Value>);

/// Holds `None` between turns, when nothing is cached.
#[derive(Default)]
pub(super) struct TurnCache(Mutex<Option<HashMap<Key, Arc<OnceCell<Outcome>>>>>);

impl TurnCache {
    pub(super) fn open(&self) {
        *lock(&self.0) = Some(HashMap::new());
    }

    pub(super) fn close(&self) {
        *lock(&self.0) = None;
    }

    /// Returns the result of an equal call, and waits for one that is still running. If there is
    /// none, or it failed, awaits `running`.
    pub(super) async fn get_or_run(
        &self,
        call: &ToolCall,
        running: BoxFuture<'_, Outcome>,
    ) -> Outcome {
        let key = (call.name.clone(), call.arguments.clone());
        let cell = lock(&self.0).as_mut().map(|cells| Arc::clone(cells.entry(key).or_default()));
        let Some(cell) = cell else { return running.await };
        let succeeding = || async {
            let outcome = running.await;
            if outcome.has_failed { Err(outcome) } else { Ok(outcome) }
        };
        cell.get_or_try_init(succeeding).await.map_or_else(|failure| failure, Outcome::clone)
    }
}
