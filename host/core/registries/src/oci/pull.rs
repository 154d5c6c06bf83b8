//! Reads from an OCI registry.

use std::collections::BTreeSet;
use std::future::ready;
use std::io;

use futures_util::StreamExt;
use harness_fs::Digest;
use harness_packaging::{Archive, Index, MAX_ARCHIVE_MIB, PackageName, Release, document};
use oci_client::RegistryOperation::Pull;
use oci_client::errors::DigestError;
use oci_client::manifest::OciManifest;
use semver::Version;

use super::Oci;
use super::layout::{LATEST, Layout, tag_of, version_of};
use crate::failure::Failure;
use crate::signature::{self, Signature};
use crate::{Selector, concurrently};

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 1000;
const NO_PACKAGE: &str = "it holds neither a package's archive nor a WebAssembly component";

impl Oci {
    /// Lists the repositories in the namespace. Few hosted registries allow that.
    pub(crate) async fn names(&self) -> Result<Vec<PackageName>, Failure> {
        let connection = self.connection().await?;
        let anywhere = self.repository("catalog");
        let page = |last: Option<String>| {
            let anywhere = &anywhere;
            async move {
                let (client, credential) = (&connection.client, &connection.credential);
                let page =
                    client.catalog(anywhere, credential, Some(PAGE_SIZE), last.as_deref()).await;
                page.map(|page| page.repositories).map_err(|error| connection.explain(error))
            }
        };
        let repositories = all_pages(page).await.map_err(|failure| {
            failure.if_missing(
                "it does not list its repositories",
                "`harness info NAME` still finds a package there.",
            )
        })?;
        let name = |it: &String| it.strip_prefix(&self.namespace.prefix)?.parse().ok();
        Ok(repositories.iter().filter_map(name).collect())
    }

    /// Describes every version of a package, as the text of an index. A repository with no tag that is a
    /// version has the one that `latest` names.
    pub(crate) async fn index(&self, name: &PackageName) -> Result<Vec<u8>, Failure> {
        let all = match self.tags(name).await {
            Err(Failure::Missing) => BTreeSet::new(),
            tags => tags?,
        };
        let mut tags: Vec<_> = all.iter().filter(|tag| version_of(tag).is_some()).collect();
        if tags.is_empty() {
            tags.extend(all.get(LATEST));
        }
        let describe = |tag: &String| {
            let tag = Selector::Tag(tag.clone());
            async move {
                // A tag that is no package must not hide the others, but one that cannot be read might.
                match self.release(name, &tag).await {
                    Err(failure @ Failure::Refused { .. }) => Ok(Err((tag, failure))),
                    outcome => outcome.map(Ok),
                }
            }
        };
        let described = concurrently(tags.into_iter().map(describe).collect()).await?;
        let has_release = described.iter().any(Result::is_ok);
        let mut index = Index::default();
        for outcome in described {
            match outcome {
                Ok(release) if index.releases.iter().any(|it| it.version == release.version) => {}
                Ok(release) => index.releases.push(release),
                Err((tag, failure)) if has_release => {
                    let error =
                        failure.about(format_args!("{}/{name}{tag} is passed over", self.root()));
                    self.context.reporter.warn(error.message());
                }
                Err((tag, failure)) => {
                    return Err(failure.about(format_args!("{name}{tag}")).into());
                }
            }
        }
        Ok(document::to_text(&index)?.into_bytes())
    }

    pub(crate) async fn release(
        &self,
        name: &PackageName,
        selector: &Selector,
    ) -> Result<Release, Failure> {
        self.describe(name, selector, &self.layout(name, selector).await?).await
    }

    pub(crate) async fn release_of_version(
        &self,
        name: &PackageName,
        version: &Version,
    ) -> Result<Release, Failure> {
        let (tag, layout) = self.layout_of_version(name, version).await?;
        self.describe(name, &tag, &layout).await
    }

    /// Describes what a tag or a digest names. An archive that another tool pushed is downloaded for that.
    pub(super) async fn describe(
        &self,
        name: &PackageName,
        selector: &Selector,
        layout: &Layout,
    ) -> Result<Release, Failure> {
        let tagged = match selector {
            Selector::Tag(tag) => version_of(tag),
            Selector::Digest(_) => None,
        };
        let release = match layout.release() {
            Some(release) => release,
            None => self.describe_foreign(name, selector, layout, tagged.clone()).await?,
        };
        if release.name != *name || tagged.is_some_and(|version| version != release.version) {
            return Err(Failure::with_fix(
                format_args!("the tag holds {} {}", release.name, release.version),
                "The tag was moved, or the archive pushed under a wrong name. Tell the registry's owner.",
            ));
        }
        Ok(Release { manifest_sha256: layout.sha256, ..release })
    }

    /// Downloads a blob, and fails unless it has that sha256. `file` names it for the user.
    pub(crate) async fn blob(
        &self,
        name: &PackageName,
        sha256: Digest,
        file: &str,
        max_mib: u64,
    ) -> Result<Vec<u8>, Failure> {
        let connection = self.connection().await?;
        let (repository, digest) = (self.repository(name.as_str()), format!("sha256:{sha256}"));
        let download = || async {
            connection.log_in(&repository, Pull).await?;
            let body = connection.client.pull_blob_stream(&repository, digest.as_str()).await;
            let body = body.map_err(|error| connection.explain(error))?;
            // The client's own check would look like a cut download.
            let is_piece =
                |it: &io::Result<_>| {
                    ready(!it.as_ref().is_err_and(|error| {
                        error.get_ref().is_some_and(|it| it.is::<DigestError>())
                    }))
                };
            self.context
                .receive(file, body.content_length, max_mib, body.stream.take_while(is_piece))
                .await
        };
        let bytes = self.context.with_retries(file, download).await?;
        match Digest::of(&bytes) {
            actual if actual == sha256 => Ok(bytes),
            actual => Err(Failure::with_fix(
                format_args!("it has the sha256 {actual}, and not {sha256}"),
                "The file is damaged or was changed. Tell the registry's owner.",
            )),
        }
    }

    /// Downloads the signature that the version's tag has for the file with this sha256.
    pub(crate) async fn signature(
        &self,
        name: &PackageName,
        version: &Version,
        signed: Digest,
    ) -> Result<Vec<u8>, Failure> {
        let layout = self.layout_of_version(name, version).await?.1;
        if layout.content().is_none_or(|content| content.sha256 != signed) {
            return Err(Failure::with_fix(
                "its tag has moved to other bytes, and the signature is gone",
                "A published version must never change, so tell the registry's owner.",
            ));
        }
        let file = self.root().name_of_archive(name, version) + signature::SUFFIX;
        self.blob(name, layout.signature().ok_or(Failure::Missing)?, &file, signature::MAX_MIB)
            .await
    }

    /// Fails unless the registry accepts the user's credential.
    pub(crate) async fn check_access(&self) -> Result<(), Failure> {
        let connection = self.connection().await?;
        let repository = self.repository("harness");
        connection.log_in(&repository, Pull).await?;
        if connection.checks_at_login() {
            return Ok(());
        }
        // A registry checks the credential before it looks for the repository.
        let tags =
            connection.client.list_tags(&repository, &connection.credential, Some(1), None).await;
        match tags.map_err(|error| connection.explain(error)) {
            Ok(_) | Err(Failure::Missing) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    pub(super) async fn tags(&self, name: &PackageName) -> Result<BTreeSet<String>, Failure> {
        let connection = self.connection().await?;
        let repository = self.repository(name.as_str());
        let page = |last: Option<String>| {
            let repository = &repository;
            async move {
                connection.log_in(repository, Pull).await?;
                let (client, credential) = (&connection.client, &connection.credential);
                let page = client
                    .list_tags(repository, credential, Some(PAGE_SIZE), last.as_deref())
                    .await;
                page.map(|page| page.tags).map_err(|error| connection.explain(error))
            }
        };
        let what = self.root().name_of_listing(name);
        self.context.with_retries(&what, || all_pages(&page)).await
    }

    pub(super) async fn layout(
        &self,
        name: &PackageName,
        selector: &Selector,
    ) -> Result<Layout, Failure> {
        let connection = self.connection().await?;
        let reference = self.reference(name, selector);
        let pull = || async {
            connection.log_in(&reference, Pull).await?;
            match connection.client.pull_manifest(&reference, &connection.credential).await {
                Ok((OciManifest::Image(manifest), digest)) => Ok(Layout::pulled(manifest, &digest)),
                Ok((OciManifest::ImageIndex(_), _)) => Err(Failure::refused(NO_PACKAGE)),
                Err(error) => Err(connection.explain(error)),
            }
        };
        self.context.with_retries(&format!("{}/{name}{selector}", self.root()), pull).await
    }

    /// Finds the tag of a version. Other tools often write it as `v1.2.3`, or use only `latest`.
    pub(super) async fn layout_of_version(
        &self,
        name: &PackageName,
        version: &Version,
    ) -> Result<(Selector, Layout), Failure> {
        let mut tag = tag_of(version);
        let mut layout = self.layout(name, &tag).await;
        if matches!(layout, Err(Failure::Missing)) {
            let tags = self.tags(name).await?;
            let own = tags.iter().find(|tag| version_of(tag).as_ref() == Some(version));
            let has_versions = tags.iter().any(|tag| version_of(tag).is_some());
            let found = own.or(tags.get(LATEST).filter(|_| !has_versions));
            tag = Selector::Tag(found.ok_or(Failure::Missing)?.clone());
            layout = self.layout(name, &tag).await;
        }
        Ok((tag, layout?))
    }

    async fn describe_foreign(
        &self,
        name: &PackageName,
        selector: &Selector,
        layout: &Layout,
        tagged: Option<Version>,
    ) -> Result<Release, Failure> {
        let content = layout.content().ok_or_else(|| Failure::refused(NO_PACKAGE))?;
        let file = format!("{}/{name}{selector}", self.root());
        let mut bytes = Vec::new();
        if !content.is_bare_component || layout.signature().is_some() {
            bytes = self.blob(name, content.sha256, &file, MAX_ARCHIVE_MIB).await?;
        }
        let mut signer = None;
        if let Some(sha256) = layout.signature() {
            let file = file.clone() + signature::SUFFIX;
            let signature = self.blob(name, sha256, &file, signature::MAX_MIB).await?;
            signer =
                Some(Signature::check(&self.context.programs, signature, &bytes).await?.signer);
        }
        let release = if content.is_bare_component {
            let version = tagged.or_else(|| layout.version()).unwrap_or(Version::new(0, 0, 0));
            Release::of_bare_component(name.clone(), version, content.sha256, content.size)
        } else {
            Release::of(&Archive::open(bytes, "its archive")?)
        };
        Ok(Release { date: layout.date(), signer, ..release })
    }
}

/// Asks for the page after the last name until one brings nothing new. A short page does not show the end,
/// since a registry may have a smaller limit, and some ignore both parameters.
async fn all_pages<Page: Future<Output = Result<Vec<String>, Failure>>>(
    page: impl Fn(Option<String>) -> Page,
) -> Result<BTreeSet<String>, Failure> {
    let mut all = BTreeSet::new();
    let mut last = None;
    for _ in 0..MAX_PAGES {
        let names = page(last).await?;
        let count = all.len();
        last = names.last().cloned();
        all.extend(names);
        if all.len() == count {
            return Ok(all);
        }
    }
    Err(Failure::refused(format_args!("its list has more than {MAX_PAGES} pages")))
}
