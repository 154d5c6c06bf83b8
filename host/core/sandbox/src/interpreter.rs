//! Runs a package of source on an interpreter, which is a component with the exports of
//! `wit/interpreter.wit`. The instance gets the package's capabilities, and none of its own.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use harness_packaging::{Limits, SourceTree};
use wasmtime::Store;
use wasmtime::component;

use crate::bindings::interpreter::{Failure, InterpreterIndices};
use crate::cache_file::CacheFile;
use crate::call::{Call, CallError};
use crate::capability::{Instance, Startup};
use crate::engine::{Entry, Program, Sandbox};
use crate::run::supervise_component;

/// The most time that a package's files get to be compiled and run, while a task may be waiting.
const COMPILE_SECONDS: u32 = 30;

/// A package's files, ready for an interpreter to load.
pub(crate) struct Source {
    loader: InterpreterIndices,
    folder: PathBuf,
    entry: String,
    compiled: Vec<u8>,
}

/// The reason that a package's source cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// The fault is in the package, and will be there until its files change.
    #[error("{0}")]
    Invalid(SourceFault),
    #[error("its interpreter is not one: {0:#}")]
    NoInterpreter(wasmtime::Error),
    #[error("its source cannot be unpacked: {0}")]
    Unpack(std::io::Error),
}

#[derive(Debug)]
pub struct SourceFault {
    /// Relative to the package.
    pub file: String,
    pub line: Option<u32>,
    pub message: String,
}

impl Sandbox {
    /// Returns the program that runs `tree` on `interpreter`. Unless the cache has the result, this
    /// runs the file `entry` once, with no capability.
    pub async fn interpret(
        &self,
        interpreter: &Program,
        tree: &SourceTree,
        entry: &str,
        limits: Limits,
    ) -> Result<Program, SourceError> {
        let Entry::Provider(linked, provider) = &interpreter.entry else {
            return Err(SourceError::NoInterpreter(wasmtime::Error::msg("it has no tools")));
        };
        let loader = InterpreterIndices::new(linked).map_err(SourceError::NoInterpreter)?;
        let tree_digest = tree.digest();
        let folder = self.cache.source_folder(tree_digest);
        tree.unpack(&folder).map_err(SourceError::Unpack)?;
        let key = CacheFile::bytecode_key(interpreter.digest, tree_digest, entry);
        let mut source = Source { loader, folder, entry: entry.to_owned(), compiled: Vec::new() };
        source.compiled = match self.cache.load_bytecode(key) {
            Some(compiled) => compiled,
            None => {
                let compiled =
                    source.compile(linked, limits).await.map_err(SourceError::Invalid)?;
                self.cache.save_bytecode(key, compiled.clone());
                compiled
            }
        };
        let entry = Entry::Source(linked.clone(), Arc::clone(provider), Arc::new(source));
        Ok(Program { entry, digest: tree_digest, interface: crate::engine::FIRST_INTERFACE })
    }
}

impl Source {
    pub(crate) fn startup(&self) -> Startup {
        Startup::Source(self.folder.clone())
    }

    /// Runs the package's entry file, after which the instance has its tools.
    pub(crate) async fn load(
        &self,
        store: &mut Store<Instance>,
        instance: &component::Instance,
    ) -> wasmtime::Result<Result<(), String>> {
        let interpreter = self.loader.load(&mut *store, instance)?;
        let loaded = interpreter.harness_interpreter_loader();
        let loaded = loaded.call_load(store, &self.entry, &self.compiled).await?;
        Ok(loaded.map_err(|failure| SourceFault::from(failure).to_string()))
    }

    async fn compile(
        &self,
        linked: &component::InstancePre<Instance>,
        limits: Limits,
    ) -> Result<Vec<u8>, SourceFault> {
        let timeout_seconds = limits.timeout_seconds.min(COMPILE_SECONDS);
        let call =
            Call { limits: Limits { timeout_seconds, ..limits }, ..Call::without_capabilities() };
        let (loader, entry) = (self.loader.clone(), self.entry.clone());
        let compiled = supervise_component(linked, call, self.startup(), async move |store, it| {
            let interpreter = loader.load(&mut *store, &it)?;
            interpreter.harness_interpreter_loader().call_compile(store, &entry).await
        });
        let stopped = |error| {
            let message = match error {
                CallError::Limit(limit) => format!("its top level was stopped at its {limit}"),
                other => other.to_string(),
            };
            SourceFault { file: self.entry.clone(), line: None, message }
        };
        Ok(compiled.await.map_err(stopped)??)
    }
}

impl From<Failure> for SourceFault {
    fn from(Failure { file, line, message }: Failure) -> Self {
        Self { file, line, message }
    }
}

impl fmt::Display for SourceFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.file)?;
        self.line.iter().try_for_each(|line| write!(formatter, ", line {line}"))?;
        write!(formatter, ": {}", self.message)
    }
}
