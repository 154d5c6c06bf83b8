//! Compiles the packages in use ahead of time, so that no first call waits for that.

use harness_base::Result;

use super::{InUse, Packages};
use crate::{ProgramLoader, Stored};

impl Packages {
    /// Compiles each package that is not compiled yet, and warns of any that cannot be.
    pub async fn compile(&self) -> Result<()> {
        let reporter = self.reporter.clone();
        let loader = ProgramLoader::new(&self.home, move |notice| reporter.note(notice));
        let packages = self.in_use().await?;
        let stored = |it: &InUse| Stored { package: it.package.clone(), store: it.store.clone() };
        let find = |name: &str| packages.iter().find(|it| it.name().as_str() == name).map(stored);
        // An interpreter has no tools, and is compiled with the first package that runs on it.
        for package in packages.iter().filter(|it| !it.package.contents.tools.is_empty()) {
            if let Err(error) = loader.load(stored(package), find).await {
                self.reporter.warn(format_args!("{} cannot be compiled: {error}", package.name()));
            }
        }
        Ok(())
    }
}
