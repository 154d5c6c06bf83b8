//! Makes a package's code ready to run. All of a process shares one engine and its compiled code.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use harness_base::{Error, Result, lock};
use harness_config::HomePaths;
use harness_fs::Digest;
use harness_packaging::{Manifest, Package, Runtime, SourceTree, Store, python};
use harness_sandbox::{LoadError, Program, Sandbox, SourceError};

const COMPILE_NOTICE_END: &str = " for this machine. This is done once.";

/// The engines of this process, keyed by their cache folder.
static ENGINES: LazyLock<Mutex<HashMap<PathBuf, Arc<Engine>>>> = LazyLock::new(Mutex::default);

/// A package, and the store that has its files.
#[derive(Debug, Clone)]
pub struct Stored {
    pub package: Package,
    pub store: Store,
}

#[derive(Clone)]
pub struct ProgramLoader {
    cache: PathBuf,
    /// Is told before a package is compiled.
    notify: Arc<dyn Fn(&str) + Send + Sync>,
}

struct Engine {
    sandbox: Sandbox,
    /// Each program has its own lock, so that it is compiled once and does not block the others.
    programs: Mutex<HashMap<(Digest, Runtime), Slot>>,
}

type Slot = Arc<Mutex<Option<Program>>>;

impl ProgramLoader {
    pub fn new(home: &HomePaths, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { cache: home.compiled(), notify: Arc::new(notify) }
    }

    /// Loads a stored package. `find` returns the package of a name that is in use with it. Fails if
    /// either was changed in its store.
    pub async fn load(
        &self,
        stored: Stored,
        find: impl Fn(&str) -> Option<Stored>,
    ) -> Result<Program> {
        let Some((name, _)) = stored.package.manifest.package.runtime.interpreter() else {
            return self.load_wasm(stored).await;
        };
        let interpreter = find(name.as_str()).ok_or_else(|| {
            Error::failed(format_args!("it runs on {name}, which is not in use"))
                .with_hint(format_args!("The user can run `harness install {name}`."))
        })?;
        let manifest = stored.package.manifest.clone();
        let tree = blocking(move || {
            stored.store.package(stored.package.digest)?;
            stored.store.source(&stored.package)
        });
        let program = self.interpret(interpreter, &tree.await?, &manifest).await?;
        program.map_err(Error::from_source)
    }

    /// The outer error is the interpreter's, and the inner one that of the source.
    pub(crate) async fn interpret(
        &self,
        interpreter: Stored,
        tree: &SourceTree,
        manifest: &Manifest,
    ) -> Result<Result<Program, SourceError>> {
        let interpreter = self.load_wasm(interpreter).await?;
        let entry = python::tidy(manifest.main_file());
        Ok(self.engine()?.sandbox.interpret(&interpreter, tree, entry, manifest.limits).await)
    }

    /// Compiles WebAssembly that is in no store yet.
    pub(crate) async fn compile(
        &self,
        wasm: Vec<u8>,
        runtime: Runtime,
    ) -> Result<Result<Program, LoadError>> {
        let loader = self.clone();
        blocking(move || Ok(loader.engine()?.sandbox.compile(&wasm, runtime))).await
    }

    async fn load_wasm(&self, Stored { package, store }: Stored) -> Result<Program> {
        let loader = self.clone();
        blocking(move || {
            // A start only reads cached descriptions, so this is where a modified store is detected.
            store.package(package.digest)?;
            let about = &package.manifest.package;
            let wasm = package.contents.component_sha256;
            let engine = loader.engine()?;
            let slot = Arc::clone(lock(&engine.programs).entry((wasm, about.runtime)).or_default());
            let mut slot = lock(&slot);
            let program = match slot.take().or_else(|| engine.sandbox.cached(wasm, about.runtime)) {
                Some(program) => program,
                None => {
                    let bytes = store.component(&package)?;
                    (loader.notify)(&format!(
                        "Compiling {} {}{COMPILE_NOTICE_END}",
                        about.name, about.version
                    ));
                    engine.sandbox.compile(&bytes, about.runtime).map_err(Error::from_source)?
                }
            };
            Ok(slot.insert(program).clone())
        })
        .await
    }

    fn engine(&self) -> Result<Arc<Engine>> {
        let mut engines = lock(&ENGINES);
        if let Some(engine) = engines.get(&self.cache) {
            return Ok(Arc::clone(engine));
        }
        let sandbox = Sandbox::new(self.cache.clone()).map_err(Error::from_source)?;
        let engine = Arc::new(Engine { sandbox, programs: Mutex::default() });
        engines.insert(self.cache.clone(), Arc::clone(&engine));
        Ok(engine)
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::from_source)?
}

/// Whether a notice only explains the wait for a package to compile, and so is over once it runs.
pub fn is_compile_notice(message: &str) -> bool {
    message.ends_with(COMPILE_NOTICE_END)
}

impl fmt::Debug for ProgramLoader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ProgramLoader").finish_non_exhaustive()
    }
}
