//! Runs a WASI command as a tool: a component that exports `wasi:cli/run`, or a preview 1 module.

use wasmtime::component::{Component, ComponentExportIndex, InstancePre};
use wasmtime::{Engine, Linker, Module, Store};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::WasiP1Ctx;

use crate::bindings::{Part, RUN_INTERFACE};
use crate::call::{Call, CallError};
use crate::capability::{Instance, Startup};
use crate::engine::LoadError;
use crate::media_type;
use crate::run::{supervise, supervise_component};

const PREVIEW_1: &str = "wasi_snapshot_preview1";
const MODULE_START: &str = "_start";

type Preview1 = Instance<WasiP1Ctx>;

#[derive(Clone)]
pub(crate) enum Command {
    Component(InstancePre<Instance>, ComponentExportIndex),
    Module(wasmtime::InstancePre<Preview1>),
}

impl Command {
    /// Returns `None` unless the component is a command.
    pub(crate) fn of_component(linked: &InstancePre<Instance>) -> Option<Self> {
        Some(Self::Component(linked.clone(), run_function(linked.component())?))
    }

    pub(crate) fn of_module(module: &Module) -> Result<Self, LoadError> {
        let foreign = module.imports().filter(|import| import.module() != PREVIEW_1);
        let foreign: Vec<_> = foreign.map(|it| format!("{}.{}", it.module(), it.name())).collect();
        if !foreign.is_empty() {
            return Err(LoadError::ModuleImports(foreign));
        } else if module.get_export(MODULE_START).is_none() {
            return Err(LoadError::NoCommand);
        }
        let linker = link_preview_1(module.engine()).map_err(LoadError::Engine)?;
        linker.instantiate_pre(module).map(Self::Module).map_err(LoadError::Link)
    }

    /// Runs the command with `tool` as its first argument, and `arguments` on its stdin.
    pub(crate) async fn run(
        self,
        tool: String,
        arguments: String,
        call: Call,
    ) -> Result<Vec<Part>, CallError> {
        let startup = Startup::Command { tool, stdin: arguments };
        match self {
            Self::Component(linked, run) => {
                supervise_component(&linked, call, startup, async move |store, instance| {
                    let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, run)?;
                    let ended = run.call_async(&mut *store, ()).await;
                    result_of(store, ended.map(|(outcome,)| outcome.map_or(1, |()| 0)))
                })
                .await?
            }
            Self::Module(linked) => {
                let engine = linked.module().engine().clone();
                supervise(engine, call, startup, async move |store: &mut Store<Preview1>| {
                    let instance = linked.instantiate_async(&mut *store).await?;
                    let start = instance.get_typed_func::<(), ()>(&mut *store, MODULE_START)?;
                    let ended = start.call_async(&mut *store, ()).await;
                    result_of(store, ended.map(|()| 0))
                })
                .await?
            }
        }
        .map_err(CallError::Tool)
    }
}

fn run_function(component: &Component) -> Option<ComponentExportIndex> {
    let exports = component.component_type();
    let (name, _) =
        exports.exports(component.engine()).find(|it| it.0.starts_with(RUN_INTERFACE))?;
    component.get_export_index(component.get_export_index(None, name).as_ref(), "run")
}

fn link_preview_1(engine: &Engine) -> wasmtime::Result<Linker<Preview1>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_async(&mut linker, |instance: &mut Preview1| {
        &mut instance.wasi
    })?;
    // wasmtime's own function takes a status above 125, such as C's `return -1`, for a crash.
    let exit = |status: i32| -> wasmtime::Result<()> { Err(I32Exit(status).into()) };
    linker.allow_shadowing(true).func_wrap(PREVIEW_1, "proc_exit", exit)?;
    Ok(linker)
}

/// Makes the result of a command that returned `status`, exited or crashed.
fn result_of<W>(
    store: &Store<Instance<W>>,
    status: wasmtime::Result<i32>,
) -> wasmtime::Result<Result<Vec<Part>, String>> {
    let status = status.or_else(|error| error.downcast::<I32Exit>().map(|exit| exit.0))?;
    let (stdout, stderr) = store.data().console.printed();
    if status == 0 {
        let media_type = match str::from_utf8(&stdout) {
            Ok(text) if !text.contains('\0') => "text/plain",
            _ => media_type::of_binary(&stdout),
        };
        return Ok(Ok(vec![Part { media_type: media_type.to_owned(), data: stdout }]));
    }
    let said = [stderr, stdout].map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    let silence = || format!("The command exited with status {status}, and printed nothing.");
    Ok(Err(said.into_iter().find(|text| !text.is_empty()).unwrap_or_else(silence)))
}
