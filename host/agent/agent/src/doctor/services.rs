//! Tries the keys and servers that packages use, with the calls that their manifests name.

use std::sync::Arc;

use harness_base::Result;
use harness_config::Settings;
use harness_runtime::{Catalog, ToolSession};
use harness_tool::Content;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

/// The result of a call that tries one of a package's secrets or settings.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ServiceCheck {
    /// The package's name.
    pub package: String,
    /// The name of the secret or setting.
    pub name: String,
    /// The tool that was called.
    pub tool: String,
    /// What the tool said, if it failed.
    pub problem: Option<String>,
}

/// Makes each check that applies, or only those of the secret in `variable`. The calls can change
/// no file, get no cached answer, and leave no session behind.
pub async fn check_services(
    settings: &Settings,
    variable: Option<&str>,
) -> Result<Vec<ServiceCheck>> {
    let mut settings = settings.for_run(settings.folder().to_owned(), Vec::new())?;
    settings.read_only = true;
    settings.opt_in_to_all = true;
    settings.tools = None;
    settings.extra_tools.clear();
    let catalog = Arc::new(Catalog::of_packages(&settings, &[]).await?);
    let session = ToolSession::temporary(&settings, Arc::clone(&catalog))?;

    let mut results = Vec::new();
    for loaded in catalog.loaded_packages() {
        let manifest = &loaded.package.manifest;
        for check in loaded.checks() {
            let secret = manifest.capabilities.secrets.get(&check.of);
            let is_in = |variable| secret.is_some_and(|it| it.env.iter().any(|it| it == variable));
            // Another package's tool of the same name may be the one in use.
            let is_own = catalog.package_of(&check.tool).is_some_and(|it| std::ptr::eq(it, loaded));
            if !is_own || !variable.is_none_or(is_in) {
                continue;
            }
            let cancel = CancellationToken::new();
            let finished = session.call(&check.tool, check.arguments.clone(), &cancel).await?;
            results.push(ServiceCheck {
                package: manifest.package.name.to_string(),
                name: check.of.clone(),
                tool: check.tool.clone(),
                problem: finished.failed.then(|| Content::text_of(&finished.result.content)),
            });
        }
    }
    Ok(results)
}
