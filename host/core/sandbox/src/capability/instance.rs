//! The host's state for one instance of a component.
//!
//! An instance starts with no files, environment variables, arguments or sockets.

use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::console::Console;
use super::hosts::Hosts;
use super::process::Foreground;
use super::{context, mount};
use crate::call::{Call, CallError};
use crate::clock::Clock;
use crate::limits::{self, GrowthLimiter};

/// The data in a call's wasmtime `Store`. Each capability implements its imports on this type.
pub(crate) struct Instance {
    pub(crate) call: Call,
    pub(crate) console: Console,
    pub(crate) table: ResourceTable,
    pub(crate) usage: context::Usage,
    pub(crate) open_walks: usize,
    pub(crate) calls_made: u32,
    pub(crate) clock: Clock,
    pub(crate) foreground: Vec<Foreground>,
    limiter: GrowthLimiter,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    hosts: Hosts,
}

impl Instance {
    /// Creates the store for one call, with its preopens and resource limits.
    pub(crate) fn store(
        engine: &Engine,
        call: Call,
        clock: Clock,
    ) -> Result<Store<Self>, CallError> {
        let console = Console::default();
        let mut wasi = WasiCtx::builder();
        wasi.stdout(console.clone()).stderr(console.clone());
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        if let (Some(access), Some(folders)) = (call.capabilities.mount, &call.folders) {
            mount::preopen(&mut wasi, folders, access).map_err(CallError::Refused)?;
        }
        call.data
            .iter()
            .try_for_each(|data| data.preopen(&mut wasi))
            .map_err(CallError::Refused)?;
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HANDLES);

        let instance = Self {
            limiter: GrowthLimiter::new(call.limits.memory_mib),
            hosts: Hosts::new(&call, clock.clone()),
            call,
            console,
            table,
            usage: context::Usage::default(),
            open_walks: 0,
            calls_made: 0,
            clock,
            foreground: Vec::new(),
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
        };
        let mut store = Store::new(engine, instance);
        store.limiter(|instance| &mut instance.limiter);
        store.set_hostcall_fuel(limits::OUTPUT_MIB << 20);
        store.set_max_component_handles(limits::HANDLES);
        // The deadline is due at once, so that an earlier cancellation is noticed.
        store.set_epoch_deadline(0);
        store.epoch_deadline_callback(|store| {
            Ok(if store.data().call.cancel.is_cancelled() {
                UpdateDeadline::Interrupt
            } else {
                UpdateDeadline::Continue(1)
            })
        });
        Ok(store)
    }
}

impl WasiView for Instance {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Instance {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hosts }
    }
}
