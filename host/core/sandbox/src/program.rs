//! Lists and calls a program's tools, in the way that its kind of program has.

use std::sync::Arc;

use semver::Version;
use wasmtime::Store;
use wasmtime::component::InstancePre;

use crate::bare::{Docs, Exports};
use crate::bindings::exports::harness::tools::provider::Guest;
use crate::bindings::{DeclaredTool, Part, ToolPackageIndices};
use crate::call::{Call, CallError};
use crate::capability::{Instance, Startup};
use crate::command::Command;
use crate::engine::{Entry, Program};
use crate::interpreter::Source;
use crate::run::supervise_component;

/// What a program says about itself.
#[derive(Debug)]
pub struct Description {
    pub interface: Version,
    pub tools: Vec<DeclaredTool>,
    /// The exports of a bare component that cannot be tools, each with the reason.
    pub left_out: Vec<String>,
}

impl Program {
    /// Lists the tools by running `list-tools` with no capabilities. A bare component is not run: its
    /// tools come from its type signatures and `docs`. A command has none, as its manifest lists them.
    pub async fn describe(&self, docs: &Docs) -> Result<Description, CallError> {
        let list = async |store: &mut Store<Instance>, provider: &Guest| {
            provider.call_list_tools(store).await.map(Ok)
        };
        let call = Call::without_capabilities();
        let (tools, left_out) = match &self.entry {
            Entry::Provider(linked, provider) => {
                (with_provider(linked, provider, None, call, list).await?, Vec::new())
            }
            Entry::Source(linked, provider, source) => {
                (with_provider(linked, provider, Some(source), call, list).await?, Vec::new())
            }
            Entry::Bare(_, exports) => (
                exports.functions.iter().map(|it| it.declared(docs)).collect(),
                exports.left_out.clone(),
            ),
            Entry::Command(_) => Default::default(),
        };
        Ok(Description { interface: self.interface.clone(), tools, left_out })
    }

    /// Whether it is a bare component whose only export is a command's `main`.
    pub fn is_bare_command(&self) -> bool {
        matches!(&self.entry, Entry::Bare(_, exports) if exports.functions.iter().all(|it| it.is_main()))
    }

    /// Whether it is a core module, which can import nothing but WASI preview 1.
    pub fn is_core_module(&self) -> bool {
        matches!(self.entry, Entry::Command(Command::Module(_)))
    }

    /// Calls a tool. If the call is cancelled, this returns once the guest has stopped. Dropping
    /// the future also stops the guest.
    pub async fn call(
        &self,
        tool: String,
        arguments: String,
        call: Call,
    ) -> Result<Vec<Part>, CallError> {
        let (linked, provider, source) = match &self.entry {
            Entry::Provider(linked, provider) => (linked, provider, None),
            Entry::Source(linked, provider, source) => (linked, provider, Some(source)),
            Entry::Bare(linked, exports) => {
                return call_bare(linked, exports, tool, arguments, call).await;
            }
            Entry::Command(command) => return command.clone().run(tool, arguments, call).await,
        };
        with_provider(linked, provider, source, call, async move |store, provider| {
            provider.call_call(store, &tool, &arguments).await
        })
        .await
    }
}

/// Runs `enter` on the `provider` export of a fresh instance, once that has loaded `source`.
async fn with_provider<T: Send + 'static>(
    linked: &InstancePre<Instance>,
    provider: &Arc<ToolPackageIndices>,
    source: Option<&Arc<Source>>,
    call: Call,
    enter: impl AsyncFnOnce(&mut Store<Instance>, &Guest) -> wasmtime::Result<Result<T, String>>
    + Send
    + 'static,
) -> Result<T, CallError> {
    let startup = source.map_or(Startup::Provider, |source| source.startup());
    let (provider, source) = (Arc::clone(provider), source.cloned());
    let ended = supervise_component(linked, call, startup, async move |store, instance| {
        if let Some(source) = source
            && let Err(message) = source.load(store, &instance).await?
        {
            return Ok(Err(message));
        }
        let package = provider.load(&mut *store, &instance)?;
        enter(store, package.harness_tools_provider()).await
    });
    ended.await?.map_err(CallError::Tool)
}

async fn call_bare(
    linked: &InstancePre<Instance>,
    exports: &Exports,
    tool: String,
    arguments: String,
    call: Call,
) -> Result<Vec<Part>, CallError> {
    let function = exports.functions.iter().find(|function| function.tool == tool);
    let function =
        function.ok_or_else(|| CallError::Refused(format!("it has no function {tool}")))?;
    if let Some(command) = function.is_main().then(|| Command::of_component(linked)).flatten() {
        return command.run(tool, arguments, call).await;
    }
    let arguments = function.arguments(&arguments).map_err(CallError::Tool)?;
    let function = function.clone();
    let ended = supervise_component(linked, call, Startup::Bare, async move |store, instance| {
        let export = instance.get_func(&mut *store, function.index);
        let export = export.ok_or_else(|| wasmtime::Error::msg("its export is gone"))?;
        let mut results = function.results();
        export.call_async(store, &arguments, &mut results).await?;
        Ok(function.output(results.pop()))
    });
    ended.await?.map(|part| vec![part]).map_err(CallError::Tool)
}
