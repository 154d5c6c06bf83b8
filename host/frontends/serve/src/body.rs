//! Reads requests' bodies, and bounds the memory that all of them take together.
//!
//! When that runs out, the largest body that is still arriving is refused. So clients that send much
//! and then stall cannot keep an ordinary request out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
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
        let mut pieces = body.into_data_stream();
        let evicted = CancellationToken::new();
        let outcome = tokio::select! {
            biased;
            () = evicted.cancelled() => Err(no_room()),
            outcome = self.collect(&mut pieces, evicted.clone()) => outcome,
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
        evict: CancellationToken,
    ) -> Result<(Vec<u8>, Reservation), ApiError> {
        let id = lock(&self.ledger).open(evict);
        let reservation = Reservation { ledger: Arc::clone(&self.ledger), id };
        let max_bytes = self.max_mib << 20;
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
            } else if length > bytes.capacity() {
                let capacity = length.max(2 * bytes.capacity()).min(max_bytes);
                lock(&self.ledger).grow(id, capacity).ok_or_else(no_room)?;
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&piece);
        }
        lock(&self.ledger).shares.get_mut(&id).ok_or_else(no_room)?.evict = None;
        Ok((bytes, reservation))
    }
}

impl Ledger {
    fn open(&mut self, evict: CancellationToken) -> u64 {
        self.next_id += 1;
        self.shares.insert(self.next_id, Share { bytes: 0, evict: Some(evict) });
        self.next_id
    }

    /// Grows a share to `bytes`. Returns `None` if there is no room, and no larger one to evict.
    fn grow(&mut self, id: u64, bytes: usize) -> Option<()> {
        let more = bytes - self.shares.get(&id)?.bytes;
        while self.free_bytes < more {
            let arriving =
                self.shares.iter().filter(|(_, it)| it.evict.is_some() && it.bytes >= bytes);
            let (&largest, _) = arriving.max_by_key(|(_, share)| share.bytes)?;
            self.close(largest)?.cancel();
        }
        self.free_bytes -= more;
        self.shares.get_mut(&id)?.bytes = bytes;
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
