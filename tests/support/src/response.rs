//! What the scripted model sends for one request.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Response {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    /// Each is sent as a chunk of its own.
    pub(crate) pieces: Vec<Vec<u8>>,
    pub(crate) end: End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Clean,
    Cut,
    Stall,
    Never,
}

impl Response {
    /// A streamed answer, a word at a time.
    pub fn answer(text: &str) -> Self {
        Self::deltas(text.split_inclusive(' ').map(|word| json!({"content": word})), "stop")
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    /// Streamed calls, each in two deltas.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        static IDS: AtomicU32 = AtomicU32::new(0);
        let deltas = calls.into_iter().enumerate().flat_map(|(index, (name, arguments))| {
            let id = format!("call_{}", IDS.fetch_add(1, Ordering::Relaxed));
            [
                json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}]}),
                json!({"tool_calls": [{"index": index, "function": {"arguments": arguments.to_string()}}]}),
            ]
        });
        Self::deltas(deltas, "tool_calls")
    }

    /// A whole stream of these deltas.
    pub fn deltas(deltas: impl IntoIterator<Item = Value>, finish_reason: &str) -> Self {
        let chunks =
            deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}));
        let finish =
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]});
        Self::events(
            chunks.chain([finish]).map(|chunk| chunk.to_string()).chain(["[DONE]".to_owned()]),
        )
    }

    /// Exactly these events.
    pub fn events(events: impl IntoIterator<Item = impl std::fmt::Display>) -> Self {
        let pieces =
            events.into_iter().map(|data| format!("data: {data}\n\n").into_bytes()).collect();
        Self { pieces, ..Self::raw(200, "") }.header("content-type", "text/event-stream")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(status, json!({"error": {"message": message}}).to_string())
    }

    pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), pieces: vec![body.into()], end: End::Clean }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    #[must_use]
    pub fn in_pieces_of(self, bytes: usize) -> Self {
        Self { pieces: self.pieces.concat().chunks(bytes).map(<[u8]>::to_vec).collect(), ..self }
    }

    /// Split wherever `seed` picks.
    #[must_use]
    pub fn split_at_random(self, seed: u64) -> Self {
        let (mut random, mut rest, mut pieces) =
            (fastrand::Rng::with_seed(seed), self.pieces.concat(), Vec::new());
        let longest = 1 << random.u32(1..12);
        while !rest.is_empty() {
            pieces.push(rest.drain(..random.usize(1..=longest).min(rest.len())).collect());
        }
        Self { pieces, ..self }
    }

    /// The connection drops after the body so far.
    #[must_use]
    pub fn then_cut(self) -> Self {
        Self { end: End::Cut, ..self }
    }

    /// The body comes again and again, until the client hangs up.
    #[must_use]
    pub fn endlessly(self) -> Self {
        Self { end: End::Never, ..self }
    }

    /// Nothing more comes, until the client hangs up.
    #[must_use]
    pub fn then_stall(self) -> Self {
        Self { end: End::Stall, ..self }
    }
}
