//! Works out what the user means by the word after `install` or `pin`.

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_packaging::{
    Capabilities, MANIFEST_FILE, Range, Request, invalid_file, python, takes_grant,
};
use harness_registries::{Reference, Selector};

use super::components::grant_refused;
use super::{InstallOptions, Packages};
use crate::author::names_a_file;
use crate::input::parse_all;

pub(super) enum Target {
    Named(Named),
    /// A canonical path, and the capabilities that it gets if it is a file with no manifest.
    Path(PathBuf, Capabilities),
}

/// A package in a registry.
pub(super) struct Named {
    pub(super) request: Request,
    /// What `--grant` gives it, for which it must be a bare component.
    pub(super) grant: Option<Capabilities>,
    /// Whether the user named the very bytes, which may then replace others of the same version.
    pub(super) has_digest: bool,
}

impl Packages {
    /// Decides whether `text` is a package name, an OCI reference or a path. A bare word is a name if a
    /// registry has it, even if a folder of that name exists.
    pub(super) async fn target(&mut self, text: &str, options: &InstallOptions) -> Result<Target> {
        let path = Path::new(text);
        let grant = Capabilities::from_rights(&parse_all(&options.grant)?)
            .map_err(|cause| Error::usage(format_args!("--grant is wrong: {cause}")))?;
        let named = |request, has_digest| {
            let grant = (!options.grant.is_empty()).then(|| grant.clone());
            Ok(Target::Named(Named { request, grant, has_digest }))
        };
        if let Some(reference) = Reference::parse(text)?.filter(|_| !options.link) {
            let has_digest = matches!(reference.selector, Some(Selector::Digest(_)));
            return named(self.follow_reference(reference).await?, has_digest);
        }
        match text.parse::<Request>() {
            Ok(request) if !options.link => {
                let is_folder = path.join(MANIFEST_FILE).exists() && {
                    let releases = self.releases(&request.name, &self.known_registries()).await;
                    releases
                        .map_err(|error| {
                            error.with_hint(format_args!("If you mean the folder, write ./{text}."))
                        })?
                        .is_none()
                };
                if !is_folder {
                    return named(request, false);
                }
            }
            Err(_) if text.contains("://") => {
                return Err(Error::usage("a package is not installed from a URL")
                    .with_hint("Download the file, or give its name and --registry URL."));
            }
            Err(cause) if !(path.exists() || text.contains('/') || names_a_file(path)) => {
                return Err(Error::usage(cause));
            }
            _ => {}
        }
        if !options.grant.is_empty() && !takes_grant(path) {
            return Err(grant_refused());
        } else if python::is_script(path) && path.is_file() {
            self.prepare_script(path).await?;
        }
        Ok(Target::Path(path.canonicalize().or_else(|_| std::path::absolute(path))?, grant))
    }

    /// Makes the reference's registry the first to be searched, and returns what to ask it for.
    async fn follow_reference(&mut self, reference: Reference) -> Result<Request> {
        let Reference { root, mut request, selector } = reference;
        let name = &request.name;
        if harness_first_party::has(name) {
            return Err(Error::usage(format_args!(
                "{name} is a first-party package, which cannot come from {root}"
            ))
            .with_hint("Copy it to a repository of another name."));
        }
        if let Some(selector) = selector {
            let release = self.registries.select(&root, name, &selector).await?;
            request.range = Some(Range::exactly(&release.version));
        } else if self.registries.releases(&root, name).await?.is_none() {
            return Err(self.unknown(name, &[root]));
        }
        self.given_registries.insert(0, root);
        Ok(request)
    }

    /// Vendors the dependencies of a single file, which has no build of its own. Fails if it would take
    /// the place of a first-party package, as web.py would by accident.
    async fn prepare_script(&self, path: &Path) -> Result<()> {
        let name = python::Script::read(path)?.manifest(&Capabilities::default())?.package.name;
        if harness_first_party::has(&name) {
            let fix = "Rename the file, or set `name` under [tool.harness] in its comment block.";
            return Err(invalid_file(
                path.display(),
                format_args!("{name} is the name of a first-party package"),
                fix,
            ));
        }
        if self.registries.is_offline() { Ok(()) } else { self.author.vendor(path).await }
    }
}
