//! Loads each package's program on its first call. A task that calls no tool starts no WASM engine,
//! and all the agents of a process share one engine and its compiled code.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use harness_base::lock;
use harness_config::HomePaths;
use harness_fs::Digest;
use harness_packaging::{Package, Store};
use harness_sandbox::{Program, Sandbox};
use harness_session::Session;
use tokio::sync::OnceCell;

const COMPILE_NOTICE_END: &str = " for this machine. This is done once.";

/// The engines of this process, keyed by their cache folder.
static ENGINES: LazyLock<Mutex<HashMap<PathBuf, Arc<Engine>>>> = LazyLock::new(Mutex::default);

pub(super) struct Programs {
    /// Has one cell for each package of the catalog.
    loaded: Vec<OnceCell<Program>>,
    loader: Arc<Loader>,
}

struct Loader {
    cache: PathBuf,
    store: Store,
    session: Arc<Session>,
}

struct Engine {
    sandbox: Sandbox,
    /// The programs, keyed by their component's hash. Each has its own lock, so that it is compiled
    /// once and does not block the others.
    programs: Mutex<HashMap<Digest, Arc<Mutex<Option<Program>>>>>,
}

impl Programs {
    pub(super) fn new(home: &HomePaths, packages: usize, session: Arc<Session>) -> Self {
        let loader =
            Loader { cache: home.compiled(), store: home.inventory().store().clone(), session };
        Self { loaded: (0..packages).map(|_| OnceCell::new()).collect(), loader: Arc::new(loader) }
    }

    /// Returns the package's program, loading it on first use. The error is a message for the
    /// model.
    pub(super) async fn get(&self, index: usize, package: &Package) -> Result<&Program, String> {
        let load = || async {
            let loader = Arc::clone(&self.loader);
            let package = package.clone();
            tokio::task::spawn_blocking(move || loader.load(&package))
                .await
                .map_err(|panic| panic.to_string())?
        };
        let loaded = self.loaded[index].get_or_try_init(load).await;
        loaded.map_err(|cause| {
            format!("The package {} cannot be loaded: {cause}", package.manifest.package.name)
        })
    }
}

impl Loader {
    fn load(&self, package: &Package) -> Result<Program, String> {
        // Startup only reads cached descriptions, so this is where a modified store is detected.
        self.store.package(package.digest).map_err(|error| error.to_string())?;
        let engine = self.engine()?;
        let component = package.contents.component_sha256;
        let shared = Arc::clone(lock(&engine.programs).entry(component).or_default());
        let mut shared = lock(&shared);
        let known = shared.take().or_else(|| engine.sandbox.cached(component));
        Ok(shared.insert(known.map_or_else(|| self.compile(&engine.sandbox, package), Ok)?).clone())
    }

    fn engine(&self) -> Result<Arc<Engine>, String> {
        let mut engines = lock(&ENGINES);
        if let Some(engine) = engines.get(&self.cache) {
            return Ok(Arc::clone(engine));
        }
        let sandbox = Sandbox::new(self.cache.clone()).map_err(|error| error.to_string())?;
        Ok(Arc::clone(
            engines
                .entry(self.cache.clone())
                .or_insert(Engine { sandbox, programs: Mutex::default() }.into()),
        ))
    }

    fn compile(&self, sandbox: &Sandbox, package: &Package) -> Result<Program, String> {
        let component = self.store.component(package).map_err(|error| error.to_string())?;
        let about = &package.manifest.package;
        self.session
            .notify(format!("Compiling {} {}{COMPILE_NOTICE_END}", about.name, about.version));
        sandbox.compile(&component).map_err(|error| error.to_string())
    }
}

/// Whether a notice only explains the wait for a package to compile, and so is over once it runs.
pub fn is_compile_notice(message: &str) -> bool {
    message.ends_with(COMPILE_NOTICE_END)
}
