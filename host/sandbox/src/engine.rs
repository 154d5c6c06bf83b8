//! Turns a component's bytes into a [`Program`] that is ready to be instantiated.

use std::fmt;
use std::path::PathBuf;

use harness_packaging::Digest;
use semver::Version;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::{ToolPackage, ToolPackagePre};
use crate::cache::Cache;
use crate::call::{Call, CallError, supervise};
use crate::instance::Instance;
use crate::limits::STACK_KIB;

/// The version of `wit/`.
pub const INTERFACE_VERSION: Version = Version::new(1, 0, 0);

const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the WebAssembly engine cannot start on this machine: {0:#}")]
    Engine(wasmtime::Error),
    #[error("it is a core WebAssembly module, not a component")]
    CoreModule,
    #[error("it is not a WebAssembly component")]
    NotWasm,
    #[error("it is not a valid component: {0:#}")]
    Invalid(wasmtime::Error),
    #[error("it does not export harness:tools/provider")]
    NoProvider,
    #[error("it is built for interface {0}, and this harness has {INTERFACE_VERSION}")]
    Interface(Version),
    #[error("its imports or exports do not fit harness:tools and WASI 0.2: {0:#}")]
    Link(wasmtime::Error),
}

pub struct Sandbox {
    linker: Linker<Instance>,
    cache: Cache,
}

/// A compiled and linked component. Cheap to clone.
#[derive(Clone)]
pub struct Program {
    pub(crate) linked: ToolPackagePre<Instance>,
    interface: Version,
}

/// What a component says about itself.
#[derive(Debug)]
pub struct Description {
    pub interface: Version,
    pub tools: Vec<DeclaredTool>,
}

pub type DeclaredTool = crate::bindings::exports::harness::tools::provider::Tool;

impl Sandbox {
    /// Compiled code is kept in `cache_folder`, which no tool may be able to write.
    pub fn new(cache_folder: PathBuf) -> Result<Self, LoadError> {
        let linker = link().map_err(LoadError::Engine)?;
        Ok(Self { cache: Cache::new(cache_folder, linker.engine()), linker })
    }

    /// The component with this sha256, if the cache has it whole.
    pub fn cached(&self, component: Digest) -> Option<Program> {
        self.prepare(&self.cache.load(component)?).ok()
    }

    /// Compiles a component and caches it, unless the cache has it. This can take seconds.
    pub fn compile(&self, bytes: &[u8]) -> Result<Program, LoadError> {
        let digest = Digest::of(bytes);
        if let Some(program) = self.cached(digest) {
            return Ok(program);
        }
        if !bytes.starts_with(COMPONENT_HEADER) {
            return Err(if bytes.starts_with(MODULE_HEADER) {
                LoadError::CoreModule
            } else {
                LoadError::NotWasm
            });
        }
        let component =
            Component::from_binary(self.linker.engine(), bytes).map_err(LoadError::Invalid)?;
        let program = self.prepare(&component)?;
        if let Err(error) = self.cache.save(digest, &component) {
            tracing::warn!(
                "compiled code could not be cached, so the next start compiles again: {error:#}"
            );
        }
        Ok(program)
    }

    fn prepare(&self, component: &Component) -> Result<Program, LoadError> {
        let interface = interface_of(component)?;
        if interface.major != INTERFACE_VERSION.major || interface > INTERFACE_VERSION {
            return Err(LoadError::Interface(interface));
        }
        let linked = self.linker.instantiate_pre(component).and_then(ToolPackagePre::new);
        Ok(Program { linked: linked.map_err(LoadError::Link)?, interface })
    }
}

impl Program {
    /// Runs `list-tools`, with no capability.
    pub async fn describe(&self) -> Result<Description, CallError> {
        let tools = supervise(self, Call::without_rights(), |mut store, package| async move {
            let tools = package.harness_tools_provider().call_list_tools(&mut store).await;
            (store, tools)
        });
        Ok(Description { interface: self.interface.clone(), tools: tools.await? })
    }
}

fn link() -> wasmtime::Result<Linker<Instance>> {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(STACK_KIB << 10);
    // A shared memory would grow without asking the limiter. A backtrace means nothing to a model.
    config
        .shared_memory(false)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);

    let mut linker = Linker::new(&Engine::new(&config)?);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    ToolPackage::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
    Ok(linker)
}

/// The newest version of `harness:tools` that a component names.
fn interface_of(component: &Component) -> Result<Version, LoadError> {
    let (kind, engine) = (component.component_type(), component.engine());
    let provider = kind
        .exports(engine)
        .find_map(|(name, _)| name.strip_prefix("harness:tools/provider@")?.parse().ok());
    let imports = kind.imports(engine).filter_map(|(name, _)| {
        name.strip_prefix("harness:tools/")?.split_once('@')?.1.parse().ok()
    });
    Ok(imports.fold(provider.ok_or(LoadError::NoProvider)?, Version::max))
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
