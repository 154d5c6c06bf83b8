//! Loads each package's program on its first call. A task that calls no tool starts no WASM engine.

use std::sync::Arc;

use harness_config::HomePaths;
use harness_manager::ProgramLoader;
use harness_sandbox::Program;
use harness_session::Session;
use tokio::sync::OnceCell;

use crate::LoadedPackage;

pub(super) struct Programs {
    /// Has one cell for each package of the catalog.
    loaded: Vec<OnceCell<Program>>,
    loader: ProgramLoader,
}

impl Programs {
    pub(super) fn new(home: &HomePaths, packages: usize, session: Arc<Session>) -> Self {
        let loader = ProgramLoader::new(home, move |notice| session.notify(notice));
        Self { loaded: (0..packages).map(|_| OnceCell::new()).collect(), loader }
    }

    /// Returns the program of `packages[index]`. The error is a message for the model.
    pub(super) async fn get(
        &self,
        index: usize,
        packages: &[LoadedPackage],
    ) -> Result<&Program, String> {
        let find =
            |name: &str| packages.iter().find(|it| it.name() == name).map(LoadedPackage::stored);
        let load = || self.loader.load(packages[index].stored(), find);
        let loaded = self.loaded[index].get_or_try_init(load).await;
        loaded.map_err(|cause| {
            format!("The package {} cannot be loaded: {cause}", packages[index].name())
        })
    }
}
