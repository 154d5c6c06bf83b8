//! Reads requests' bodies, and bounds the memory that all of them take together.
//!
//! When that runs out, the body that has been silent longest is refused, or else the largest of the
//! others that are arriving. So clients that stall cannot keep an ordinary request out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use harness_base::lock;
use tokio_util::sync::CancellationToken;

use crate::error::ApiError;

const TIMEOUT: Duration = Duration::from_secs(120);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// The total is this many bodies of the largest size, and at least `MIN_TOTAL_MIB`.
const LARGEST_AT_ONCE: usize = 4;
const MIN_TOTAL_MIB: usize = 32;

#[derive(Debug)]
pub(crate) struct Bodies {
    max_mib: usize,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Debug, Default)]
struct Ledger {
    free_bytes: usize,
    next_id: u64,
    shares: HashMap<u64, Share>,
}

#[derive(Debug)]
struct Share {
    bytes: usize,
    last_piece: Instant,
    /// Refuses the body. It is `None` once the body is complete.
    evict: Option<CancellationToken>,
}

/// One body's part of the total, which is given back on drop.
#[derive(Debug)]
pub(crate) struct Reservation {
    ledger: Arc<Mutex<Ledger>>,
    id: u64,
}

impl Bodies {
    pub(crate) fn new(max_mib: u16) -> Self {
        let max_mib = usize::from(max_mib);
        let free_bytes = (max_mib * LARGEST_AT_ONCE).max(MIN_TOTAL_MIB) << 20;
        Self { max_mib, ledger: Arc::new(Ledger { free_bytes, ..Ledger::default() }.into()) }
    }

    /// Reads a whole body. Keep the reservation for as long as the request waits.
    pub(crate) async fn read(&self, body: Body) -> Result<(Vec<u8>, Reservation), ApiError> {
        let declared_bytes = body.size_hint().upper().and_then(|it| it.try_into().ok());
        let mut pieces = body.into_data_stream();
        let evicted = CancellationToken::new();
        let outcome = tokio::select! {
            biased;
            () = evicted.cancelled() => Err(no_room()),
            outcome = self.collect(&mut pieces, declared_bytes, evicted.clone()) => outcome,
            () = tokio::time::sleep(TIMEOUT) => return Err(ApiError::try_again(
                StatusCode::REQUEST_TIMEOUT,
                format_args!("The body did not come within {} s.", TIMEOUT.as_secs()),
            )),
        };
        if outcome.is_err() {
            drain(pieces).await;
        }
        outcome
    }

    async fn collect(
        &self,
        pieces: &mut BodyDataStream,
        declared_bytes: Option<usize>,
        evict: CancellationToken,
    ) -> Result<(Vec<u8>, Reservation), ApiError> {
        let id = lock(&self.ledger).open(evict);
        let reservation = Reservation { ledger: Arc::clone(&self.ledger), id };
        let max_bytes = self.max_mib << 20;
        let max_capacity = declared_bytes.unwrap_or(max_bytes).min(max_bytes);
        let mut bytes = Vec::new();
        while let Some(piece) = pieces.next().await {
            let piece =
                piece.map_err(|it| ApiError::invalid(format_args!("The body broke off: {it}.")))?;
            let length = bytes.len() + piece.len();
            if length > max_bytes {
                return Err(ApiError::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format_args!(
                        "The body is larger than {} MiB (--max-body-mib). Send less, or put files in a workspace-root.",
                        self.max_mib
                    ),
                ));
            }
            let capacity = match bytes.capacity() {
                enough if enough >= length => enough,
                too_small => (2 * too_small).min(max_capacity).max(length),
            };
            lock(&self.ledger).note_piece(id, capacity).ok_or_else(no_room)?;
            bytes.reserve_exact(capacity - bytes.len());
            bytes.extend_from_slice(&piece);
        }
        lock(&self.ledger).shares.get_mut(&id).ok_or_else(no_room)?.evict = None;
        Ok((bytes, reservation))
    }
}

impl Ledger {
    fn open(&mut self, evict: CancellationToken) -> u64 {
        self.next_id += 1;
        self.shares.insert(
            self.next_id,
            Share { bytes: 0, last_piece: Instant::now(), evict: Some(evict) },
        );
        self.next_id
    }

    /// Notes that a piece has come, after which its body takes `bytes`. Returns `None` if there is no
    /// room, and evicting others would not make it.
    fn note_piece(&mut self, id: u64, bytes: usize) -> Option<()> {
        let now = Instant::now();
        let more = bytes - self.shares.get(&id)?.bytes;
        while self.free_bytes < more {
            let others = self.shares.iter().filter(|(other, _)| **other != id);
            let arriving = others.filter(|(_, it)| it.evict.is_some() && it.bytes > 0);
            if self.free_bytes + arriving.clone().map(|(_, it)| it.bytes).sum::<usize>() < more {
                return None;
            }
            // Silence counts in whole seconds, so the size decides among bodies that keep coming.
            let (&evicted, _) =
                arriving.max_by_key(|(_, it)| ((now - it.last_piece).as_secs(), it.bytes))?;
            self.close(evicted)?.cancel();
        }
        self.free_bytes -= more;
        let share = self.shares.get_mut(&id)?;
        (share.bytes, share.last_piece) = (bytes, now);
        Some(())
    }

    fn close(&mut self, id: u64) -> Option<CancellationToken> {
        let share = self.shares.remove(&id)?;
        self.free_bytes += share.bytes;
        share.evict
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        lock(&self.ledger).close(self.id);
    }
}

fn no_room() -> ApiError {
    ApiError::try_again(
        StatusCode::TOO_MANY_REQUESTS,
        "The requests that are arriving or waiting take all the memory that they may (four times --max-body-mib). Try again soon.",
    )
}

/// Discards the rest of the body, because a client that is disconnected while sending never sees
/// the response.
pub(crate) async fn drain(mut rest: BodyDataStream) {
    let discard = async { while let Some(Ok(_)) = rest.next().await {} };
    let _ = tokio::time::timeout(DRAIN_TIMEOUT, discard).await;
}
