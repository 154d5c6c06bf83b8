//! Each package's program, loaded on its first call. A task that calls no tool starts no engine.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use harness_agent::Session;
use harness_packaging::{Package, Store};
use harness_sandbox::{Program, Sandbox};
use tokio::sync::OnceCell;

use crate::Home;

pub(super) struct Programs {
    /// One for each package of the catalog.
    loaded: Vec<OnceCell<Program>>,
    loader: Arc<Loader>,
}

struct Loader {
    sandbox: OnceLock<Result<Sandbox, String>>,
    cache: PathBuf,
    store: Store,
    session: Arc<Session>,
}

impl Programs {
    pub(super) fn new(home: &Home, packages: usize, session: Arc<Session>) -> Self {
        let loader = Loader {
            sandbox: OnceLock::new(),
            cache: home.compiled(),
            store: home.inventory().store().clone(),
            session,
        };
        Self { loaded: (0..packages).map(|_| OnceCell::new()).collect(), loader: Arc::new(loader) }
    }

    /// Fails with a message for the model.
    pub(super) async fn get(&self, index: usize, package: &Package) -> Result<&Program, String> {
        let load = || async {
            let (loader, package) = (Arc::clone(&self.loader), package.clone());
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
        // A start reads a snapshot of the descriptions, so this is where a changed store is noticed.
        self.store.package(package.digest).map_err(|error| error.to_string())?;
        let sandbox = self
            .sandbox
            .get_or_init(|| Sandbox::new(self.cache.clone()).map_err(|error| error.to_string()))
            .as_ref()?;
        if let Some(program) = sandbox.cached(package.contents.component_sha256) {
            return Ok(program);
        }
        let (component, about) = (
            self.store.component(package).map_err(|error| error.to_string())?,
            &package.manifest.package,
        );
        self.session.notify(format!(
            "Compiling {} {} for this machine. This is done once.",
            about.name, about.version
        ));
        sandbox.compile(&component).map_err(|error| error.to_string())
    }
}
