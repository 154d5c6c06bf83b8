//! The host's state for one instance of a component or a module.

use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::console::Console;
use super::hosts::Hosts;
use super::process::Foreground;
use super::{Startup, context};
use crate::call::{Call, CallError};
use crate::clock::Clock;
use crate::limits::{self, GrowthLimiter};

/// The data in a call's wasmtime `Store`. Each capability implements its imports on this type.
/// `W` is the state of its version of WASI.
pub(crate) struct Instance<W = WasiCtx> {
    pub(crate) call: Call,
    pub(crate) console: Console,
    pub(crate) table: ResourceTable,
    pub(crate) usage: context::Usage,
    pub(crate) open_walks: usize,
    pub(crate) calls_made: u32,
    pub(crate) clock: Clock,
    pub(crate) foreground: Vec<Foreground>,
    pub(crate) wasi: W,
    /// Dropping this removes the folder that stands in for the project.
    _mounts: Option<harness_fs::GuestMounts>,
    limiter: GrowthLimiter,
    http: WasiHttpCtx,
    hosts: Hosts,
}

/// The state of one version of WASI.
pub(crate) trait Wasi: Send + 'static {
    fn build(builder: WasiCtxBuilder) -> Self;
}

impl Wasi for WasiCtx {
    fn build(mut builder: WasiCtxBuilder) -> Self {
        builder.build()
    }
}

impl Wasi for WasiP1Ctx {
    /// Preview 1 keeps its handles in a table of its own.
    fn build(mut builder: WasiCtxBuilder) -> Self {
        let mut wasi = builder.build_p1();
        wasi.ctx().table.set_max_capacity(limits::HANDLES);
        wasi
    }
}

impl<W: Wasi> Instance<W> {
    /// Creates the store for one call, with its preopens and resource limits.
    pub(crate) fn store(
        engine: &Engine,
        call: Call,
        startup: Startup,
        console: Console,
        clock: Clock,
    ) -> Result<Store<Self>, CallError> {
        let (wasi, mounts) = startup.wasi(&call, &console).map_err(CallError::Refused)?;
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
            wasi: W::build(wasi),
            _mounts: mounts,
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
