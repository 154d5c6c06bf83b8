//! Writes to an OCI registry.

use harness_packaging::{Archive, PackageName, Release};
use oci_client::RegistryOperation::Push;
use oci_client::manifest::OciManifest;
use semver::Version;

use super::Oci;
use super::layout::{self, Layout, tag_of, version_of};
use crate::failure::Failure;
use crate::{Publication, Selector};

impl Oci {
    /// Pushes a release, unless its version is there. The protocol has no lock, so only a registry with
    /// immutable tags stops two publishers that push one version at the same moment.
    pub(crate) async fn publish(
        &self,
        release: &Release,
        archive: &Archive,
        signature: Option<&[u8]>,
    ) -> Result<Publication, Failure> {
        let published = self.published(release).await?;
        let publication = Publication::of(release, published.as_ref())?;
        let release = match (publication, published) {
            (Publication::Unchanged, _) => return Ok(publication),
            (_, Some(published)) => Release { signer: release.signer, ..published },
            (_, None) => release.clone(),
        };
        let connection = self.connection().await?;
        let reference = self.reference(&release.name, &tag_of(&release.version));
        let layers = layout::layers(archive, signature);
        let push = || async {
            connection.log_in(&reference, Push).await?;
            let manifest = Some(Layout::new(&layers, &release).manifest);
            let (client, credential) = (&connection.client, &connection.credential);
            let pushed =
                client.push(&reference, &layers, layout::config(), credential, manifest).await;
            pushed.map_err(|error| {
                connection.explain(error).if_missing(
                    "the registry does not take that repository",
                    "Some need it made first. Its name may not end in `-` or `_`, or mix them.",
                )
            })
        };
        self.context.with_retries(&self.root().to_string(), push).await.map(|_| publication)
    }

    /// Changes the release's annotation. The manifest gets a new digest, and the blobs that locks name stay.
    pub(crate) async fn set_yanked(
        &self,
        name: &PackageName,
        version: &Version,
        reason: Option<&str>,
    ) -> Result<(), Failure> {
        let (tag, mut layout) = self.layout_of_version(name, version).await.map_err(|it| {
            it.if_missing(
                "the registry does not have it",
                format_args!("`harness info {name}` shows what it has."),
            )
        })?;
        let release = self.describe(name, &tag, &layout).await?;
        layout.set_release(&Release {
            yanked: reason.is_some(),
            yank_reason: reason.unwrap_or_default().to_owned(),
            ..release
        });
        let connection = self.connection().await?;
        let reference = self.reference(name, &tag);
        connection.log_in(&reference, Push).await?;
        let pushed =
            connection.client.push_manifest(&reference, &OciManifest::Image(layout.manifest)).await;
        pushed.map(drop).map_err(|error| connection.explain(error))
    }

    /// Returns what the registry has under this release's version.
    async fn published(&self, release: &Release) -> Result<Option<Release>, Failure> {
        let tags = match self.tags(&release.name).await {
            // Many registries deny that a repository exists until its first push, which has its own check.
            Err(Failure::Missing | Failure::Denied { .. }) => return Ok(None),
            tags => tags?,
        };
        let is_same = |tag: &String| {
            version_of(tag).is_some_and(|it| it.cmp_precedence(&release.version).is_eq())
        };
        let Some(tag) = tags.into_iter().find(is_same) else { return Ok(None) };
        self.release(&release.name, &Selector::Tag(tag)).await.map(Some)
    }
}
