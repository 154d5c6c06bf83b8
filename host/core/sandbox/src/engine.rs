//! Turns the bytes of a component or a command into a [`Program`] that is ready to be instantiated.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use harness_fs::Digest;
use harness_packaging::Runtime;
use semver::Version;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine, Module, Precompiled};

use crate::bare::Exports;
use crate::bindings::{ToolPackage, ToolPackageIndices};
use crate::cache::{Cache, Compiled};
use crate::capability::Instance;
use crate::command::Command;
use crate::compiler;
use crate::interpreter::Source;
use crate::limits::STACK_KIB;

/// The version of `wit/`.
pub const INTERFACE_VERSION: Version = Version::new(1, 0, 0);

/// The version that is assumed for a component that imports and exports no part of our interface.
pub(crate) const FIRST_INTERFACE: Version = Version::new(1, 0, 0);
const PROVIDER: &str = "harness:tools/provider@";
const WASI_PACKAGES: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];

const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
pub(crate) const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// The reason that a component cannot be compiled or linked.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the WebAssembly engine cannot start on this machine: {0:#}")]
    Engine(wasmtime::Error),
    #[error("it is a core WebAssembly module, not a component")]
    CoreModule,
    #[error("it is not a WASI command: it exports neither wasi:cli/run nor _start")]
    NoCommand,
    #[error("it has imports that are not WASI preview 1, and cannot be met:{}", listed(.0))]
    ModuleImports(Vec<String>),
    #[error("it is not a WebAssembly component")]
    NotWasm,
    #[error("it is not a valid component: {0:#}")]
    Invalid(wasmtime::Error),
    #[error("compiling it passes the limit of {memory_mib} MiB of memory")]
    TooLarge { memory_mib: u64 },
    #[error("compiling it passes the limit of {cpu_seconds} s of CPU time")]
    TooSlow { cpu_seconds: u64 },
    #[error("the process that compiles it failed: {0}")]
    Compiler(std::io::Error),
    #[error("it does not export harness:tools/provider, nor any function that can be a tool{}", listed(.0))]
    NoTools(Vec<String>),
    #[error("it has imports that are neither WASI 0.2 nor harness:tools, and cannot be met:{}", listed(.0))]
    Imports(Vec<String>),
    #[error("it is built for interface {0}, and this harness has {INTERFACE_VERSION}")]
    Interface(Version),
    #[error("its imports or exports do not fit harness:tools and WASI 0.2: {0:#}")]
    Link(wasmtime::Error),
}

fn listed(names: &[String]) -> String {
    names.iter().flat_map(|name| ["\n  ", name]).collect()
}

/// Compiles and links components, and caches the compiled code on disk.
pub struct Sandbox {
    linker: Linker<Instance>,
    pub(crate) cache: Cache,
}

/// A package's code, compiled and linked. Cheap to clone.
#[derive(Clone)]
pub struct Program {
    pub(crate) entry: Entry,
    /// The digest of the code.
    pub(crate) digest: Digest,
    pub(crate) interface: Version,
}

/// How a program's tools are called.
#[derive(Clone)]
pub(crate) enum Entry {
    /// Through `harness:tools/provider`.
    Provider(InstancePre<Instance>, Arc<ToolPackageIndices>),
    /// Through an interpreter's `provider`, once it has loaded the source.
    Source(InstancePre<Instance>, Arc<ToolPackageIndices>, Arc<Source>),
    /// As plain exports.
    Bare(InstancePre<Instance>, Arc<Exports>),
    Command(Command),
}

impl Sandbox {
    /// Creates a sandbox that caches compiled code in `cache_folder`. No tool may have write access
    /// to that folder.
    pub fn new(cache_folder: PathBuf) -> Result<Self, LoadError> {
        let linker = link().map_err(LoadError::Engine)?;
        Ok(Self { cache: Cache::new(cache_folder, linker.engine()), linker })
    }

    /// Returns the program with this sha256, if the cache has an intact copy.
    pub fn cached(&self, wasm: Digest, runtime: Runtime) -> Option<Program> {
        self.prepare(&self.cache.load(wasm)?, wasm, runtime).ok()
    }

    /// Compiles a component, or a command's core module, and caches it, unless the cache has it. This
    /// can take seconds, and fails if it takes too much time or memory.
    pub fn compile(&self, bytes: &[u8], runtime: Runtime) -> Result<Program, LoadError> {
        let digest = Digest::of(bytes);
        if bytes.starts_with(MODULE_HEADER) && runtime != Runtime::Command {
            return Err(LoadError::CoreModule);
        } else if !bytes.starts_with(COMPONENT_HEADER) && !bytes.starts_with(MODULE_HEADER) {
            return Err(LoadError::NotWasm);
        } else if let Some(compiled) = self.cache.load(digest) {
            return self.prepare(&compiled, digest, runtime);
        }
        let code = compiler::compile(bytes)?;
        let engine = self.linker.engine();
        #[expect(unsafe_code, reason = "loading native code cannot be checked by the compiler")]
        // SAFETY: this same program has just made the code, and sent it through a private pipe.
        let compiled = unsafe {
            match Engine::detect_precompiled(&code) {
                Some(Precompiled::Module) => {
                    Module::deserialize(engine, &code).map(Compiled::Module)
                }
                _ => Component::deserialize(engine, &code).map(Compiled::Component),
            }
        };
        let program = self.prepare(&compiled.map_err(LoadError::Engine)?, digest, runtime)?;
        self.cache.save(digest, code);
        Ok(program)
    }

    fn prepare(
        &self,
        compiled: &Compiled,
        digest: Digest,
        runtime: Runtime,
    ) -> Result<Program, LoadError> {
        let (entry, interface) = match compiled {
            Compiled::Component(component) => self.link_component(component, runtime)?,
            Compiled::Module(_) if runtime != Runtime::Command => {
                return Err(LoadError::CoreModule);
            }
            Compiled::Module(module) => {
                (Entry::Command(Command::of_module(module)?), FIRST_INTERFACE)
            }
        };
        Ok(Program { entry, digest, interface })
    }

    /// Returns how the component is called, and the version of our interface that it needs.
    fn link_component(
        &self,
        component: &Component,
        runtime: Runtime,
    ) -> Result<(Entry, Version), LoadError> {
        let component_type = component.component_type();
        let engine = component.engine();
        let provider =
            component_type.exports(engine).find_map(|(name, _)| name.strip_prefix(PROVIDER));
        let imported = component_type
            .imports(engine)
            .filter_map(|(name, _)| Some(name.strip_prefix("harness:tools/")?.split_once('@')?.1));
        let versions = imported.chain(provider).filter_map(|version| version.parse().ok());
        let interface = versions.max().unwrap_or(FIRST_INTERFACE);
        if interface.major != INTERFACE_VERSION.major || interface > INTERFACE_VERSION {
            return Err(LoadError::Interface(interface));
        }

        let linked =
            self.linker.instantiate_pre(component).map_err(|error| {
                match unmet_imports(component) {
                    names if names.is_empty() => LoadError::Link(error),
                    names => LoadError::Imports(names),
                }
            })?;
        let entry = if runtime == Runtime::Command {
            Entry::Command(Command::of_component(&linked).ok_or(LoadError::NoCommand)?)
        } else if provider.is_some() {
            let provider = ToolPackageIndices::new(&linked).map_err(LoadError::Link)?;
            Entry::Provider(linked, Arc::new(provider))
        } else {
            match Exports::of(component) {
                exports if exports.functions.is_empty() => {
                    return Err(LoadError::NoTools(exports.left_out));
                }
                exports => Entry::Bare(linked, Arc::new(exports)),
            }
        };
        Ok((entry, interface))
    }
}

pub(crate) fn new_engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(STACK_KIB << 10);
    // The extra MiB is for the host functions that the guest calls.
    config.async_stack_size((STACK_KIB + 1024) << 10);
    // Shared memory is off because it would grow without asking the limiter. Backtraces are off
    // because they mean nothing to a model.
    config
        .shared_memory(false)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    Engine::new(&config)
}

fn link() -> wasmtime::Result<Linker<Instance>> {
    let mut linker = Linker::new(&new_engine()?);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    ToolPackage::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
    Ok(linker)
}

/// Lists every import that the host cannot provide. wasmtime's own error names only the first.
fn unmet_imports(component: &Component) -> Vec<String> {
    let component_type = component.component_type();
    let engine = component.engine();
    let is_wasi = |name: &str| {
        let package = name.strip_prefix("wasi:").and_then(|name| name.split_once('/'));
        package.is_some_and(|(package, rest)| {
            WASI_PACKAGES.contains(&package) && rest.contains("@0.2.")
        })
    };
    let is_type = |item: &ComponentItem| matches!(item, ComponentItem::Type(_));
    let needs_nothing = |item: &ComponentItem| match item {
        ComponentItem::ComponentInstance(it) => it.exports(engine).all(|(_, it)| is_type(&it.ty)),
        item => is_type(item),
    };
    let unmet = component_type.imports(engine).filter(|(name, import)| {
        !(is_wasi(name) || name.starts_with("harness:tools/") || needs_nothing(&import.ty))
    });
    unmet.map(|(name, _)| name.to_owned()).collect()
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Program")
            .field("interface", &self.interface)
            .finish_non_exhaustive()
    }
}
