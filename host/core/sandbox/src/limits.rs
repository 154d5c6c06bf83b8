//! The resource limits of a call. wasmtime's own defaults are mostly unlimited.

use wasmtime::component::ResourceTableError;
use wasmtime::{ResourceLimiter, Trap};

pub(crate) const STACK_KIB: usize = 2048;
pub(crate) const HANDLES: usize = 512;
/// The most data that a guest can pass to the host at once, as in a result or a commit.
pub(crate) const OUTPUT_MIB: usize = 64;
pub(crate) const PRINTED_MIB: usize = 1;
/// The most walks that can be open at once. Each one uses threads and buffers in the host.
pub(crate) const WALKS: usize = 4;
/// The most calls that a guest can make to other tools. The clock is paused during each one, so
/// only this limit ends an endless loop of them.
pub(crate) const CALLS: u32 = 10_000;
const TABLE_ELEMENTS: usize = 1_000_000;
/// Each memory reserves 4 GiB of address space, however little of it is used.
const MEMORIES: usize = 16;
const TABLES: usize = 256;
const INSTANCES: usize = 256;

/// A resource limit that stopped a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("time limit of {seconds} s (timeout_seconds)")]
    Time { seconds: u32 },
    #[error("memory limit of {mib} MiB (memory_mib)")]
    Memory { mib: u32 },
    #[error("limit of {mib} MiB in its data folder (max_data_mib)")]
    Data { mib: u32 },
    #[error("table limit of {TABLE_ELEMENTS} elements")]
    Tables,
    #[error("instance limit of {INSTANCES} instances, {MEMORIES} memories and {TABLES} tables")]
    Instances,
    #[error("stack limit of {STACK_KIB} KiB")]
    Stack,
    #[error("handle limit of {HANDLES} open handles")]
    Handles,
    #[error("handle limit of {WALKS} open walks")]
    Walks,
    #[error("limit of {CALLS} calls of other tools")]
    Calls,
    #[error("output limit of {OUTPUT_MIB} MiB")]
    Output,
    #[error("output limit of {PRINTED_MIB} MiB on stdout and stderr")]
    Printed,
}

/// Returns the limit that caused `error`, if one did.
pub(crate) fn reached(error: &wasmtime::Error) -> Option<Limit> {
    // wasmtime has no public type for three of these errors, so they are matched by their text. The
    // tests of runaway guests fail if that text changes.
    let mentions = |text| error.root_cause().to_string().contains(text);
    if let Some(limit) = error.downcast_ref::<Limit>() {
        Some(*limit)
    } else if error.downcast_ref::<Trap>() == Some(&Trap::StackOverflow) {
        Some(Limit::Stack)
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || mentions("handle limit exceeded")
    {
        Some(Limit::Handles)
    } else if mentions("fuel allocated for hostcalls") {
        Some(Limit::Output)
    } else {
        mentions("resource limit exceeded").then_some(Limit::Instances)
    }
}

/// Limits the total size of an instance's memories and of its tables. wasmtime's own limiter caps
/// only each one separately.
pub(crate) struct GrowthLimiter {
    memory_mib: u32,
    memory_bytes: usize,
    table_elements: usize,
}

impl GrowthLimiter {
    pub(crate) fn new(memory_mib: u32) -> Self {
        Self { memory_mib, memory_bytes: 0, table_elements: 0 }
    }
}

impl ResourceLimiter for GrowthLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory_bytes = self.memory_bytes.saturating_add(desired.saturating_sub(current));
        if self.memory_bytes as u64 > u64::from(self.memory_mib) << 20 {
            return Err(Limit::Memory { mib: self.memory_mib }.into());
        }
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        if self.table_elements > TABLE_ELEMENTS {
            return Err(Limit::Tables.into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        INSTANCES
    }

    fn memories(&self) -> usize {
        MEMORIES
    }

    fn tables(&self) -> usize {
        TABLES
    }
}
