//! Tracks the idle connections, and evicts the oldest when there are too many.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use harness_base::lock;
use tokio_util::sync::CancellationToken;

#[derive(Debug)]
pub(crate) struct IdleConnections {
    most: usize,
    /// The token that closes each, keyed by the order in which they became idle.
    tokens: Mutex<BTreeMap<u64, CancellationToken>>,
    next_key: AtomicU64,
}

/// The connection that a request came on. Clones refer to the same connection.
#[derive(Debug, Clone)]
pub struct Connection(Arc<Entry>);

#[derive(Debug)]
struct Entry {
    all: Arc<IdleConnections>,
    evicted: CancellationToken,
    /// Its key among the idle connections, while it is one of them.
    key: Mutex<Option<u64>>,
}

/// Makes a connection idle again when its response has been sent.
pub(crate) struct IdleOnDrop(Connection);

impl IdleConnections {
    pub(crate) fn new(most: usize) -> Self {
        Self { most, tokens: Mutex::default(), next_key: 0.into() }
    }

    pub(crate) fn admit(self: &Arc<Self>) -> Connection {
        let entry =
            Entry { all: Arc::clone(self), evicted: CancellationToken::new(), key: None.into() };
        entry.become_idle();
        Connection(entry.into())
    }
}

impl Connection {
    /// Keeps the connection from being evicted until the response has been sent. The caller must bound
    /// how many it keeps, or keep only those of a trusted client.
    pub fn keep_until_answered(&self) {
        self.0.stop_being_idle();
    }

    pub(crate) fn evicted(&self) -> CancellationToken {
        self.0.evicted.clone()
    }

    pub(crate) fn idle_on_drop(&self) -> IdleOnDrop {
        IdleOnDrop(self.clone())
    }
}

impl Entry {
    fn become_idle(&self) {
        self.stop_being_idle();
        let key = self.all.next_key.fetch_add(1, Ordering::Relaxed);
        *lock(&self.key) = Some(key);
        let mut tokens = lock(&self.all.tokens);
        tokens.insert(key, self.evicted.clone());
        if tokens.len() > self.all.most
            && let Some((_, oldest)) = tokens.pop_first()
        {
            oldest.cancel();
        }
    }

    fn stop_being_idle(&self) {
        if let Some(key) = lock(&self.key).take() {
            lock(&self.all.tokens).remove(&key);
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.stop_being_idle();
    }
}

impl Drop for IdleOnDrop {
    fn drop(&mut self) {
        self.0.0.become_idle();
    }
}
