//! How a release is laid out as an OCI manifest, and what to make of a manifest that another tool pushed.

use std::collections::BTreeMap;

use harness_fs::Digest;
use harness_packaging::{Archive, Release};
use oci_client::annotations::{
    ORG_OPENCONTAINERS_IMAGE_CREATED, ORG_OPENCONTAINERS_IMAGE_DESCRIPTION,
    ORG_OPENCONTAINERS_IMAGE_TITLE, ORG_OPENCONTAINERS_IMAGE_VERSION,
};
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use semver::Version;

use crate::Selector;
use crate::signature::SUFFIX;

pub(super) const LATEST: &str = "latest";
const CONFIG_TYPE: &str = "application/vnd.harness.package.config.v1+json";
const ARCHIVE_TYPE: &str = "application/vnd.harness.package.v1.tar+gzip";
const SIGNATURE_TYPE: &str = "application/vnd.harness.package.signature.v1+sshsig";
/// This annotation has the release's entry of an index, as JSON. So one request describes a version.
const RELEASE_ANNOTATION: &str = "harness.release";

/// A manifest, with the questions that we ask of it.
pub(super) struct Layout {
    pub(super) manifest: OciImageManifest,
    /// The digest under which it was pulled.
    pub(super) sha256: Option<Digest>,
}

/// The layer that is the package.
pub(super) struct Content {
    pub(super) sha256: Digest,
    pub(super) size: u64,
    pub(super) is_bare_component: bool,
}

/// Returns the tag of a version. A tag cannot have a `+`, so it has `_`, as in Helm.
pub(super) fn tag_of(version: &Version) -> Selector {
    Selector::Tag(version.to_string().replace('+', "_"))
}

pub(super) fn version_of(tag: &str) -> Option<Version> {
    tag.strip_prefix('v').unwrap_or(tag).replace('_', "+").parse().ok()
}

pub(super) fn config() -> Config {
    Config::new(&b"{}"[..], CONFIG_TYPE.to_owned(), None)
}

/// Returns the archive and its signature as layers. Their titles are the names under which `oras pull`
/// saves them.
pub(super) fn layers(archive: &Archive, signature: Option<&[u8]>) -> Vec<ImageLayer> {
    let layer = |bytes: &[u8], kind: &str, title: String| {
        let annotations = BTreeMap::from([(ORG_OPENCONTAINERS_IMAGE_TITLE.to_owned(), title)]);
        ImageLayer::new(bytes.to_vec(), kind.to_owned(), Some(annotations))
    };
    let signature =
        signature.map(|bytes| layer(bytes, SIGNATURE_TYPE, archive.file_name() + SUFFIX));
    [layer(archive.bytes(), ARCHIVE_TYPE, archive.file_name())]
        .into_iter()
        .chain(signature)
        .collect()
}

impl Layout {
    pub(super) fn pulled(manifest: OciImageManifest, digest: &str) -> Self {
        Self { manifest, sha256: sha256_of(digest) }
    }

    pub(super) fn new(layers: &[ImageLayer], release: &Release) -> Self {
        let annotations = [
            (ORG_OPENCONTAINERS_IMAGE_CREATED, format!("{}T00:00:00Z", release.date)),
            (ORG_OPENCONTAINERS_IMAGE_DESCRIPTION, release.description.clone()),
            (ORG_OPENCONTAINERS_IMAGE_VERSION, release.version.to_string()),
        ];
        let annotations = annotations.map(|(name, value)| (name.to_owned(), value)).into();
        let mut manifest = OciImageManifest::build(layers, &config(), Some(annotations));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
        let mut layout = Self { manifest, sha256: None };
        layout.set_release(release);
        layout
    }

    /// Returns the release as `harness publish` described it, if that is what the layers hold.
    pub(super) fn release(&self) -> Option<Release> {
        let release: Release = serde_json::from_str(self.annotation(RELEASE_ANNOTATION)?).ok()?;
        (release.sha256 == self.content()?.sha256).then_some(release)
    }

    pub(super) fn set_release(&mut self, release: &Release) {
        let release = Release { manifest_sha256: None, ..release.clone() };
        let json = serde_json::to_string(&release).unwrap_or_default();
        self.manifest
            .annotations
            .get_or_insert_default()
            .insert(RELEASE_ANNOTATION.to_owned(), json);
    }

    /// Finds the archive, or else the component of the standard layout for WebAssembly.
    pub(super) fn content(&self) -> Option<Content> {
        let is_archive =
            |it: &&OciDescriptor| it.media_type == ARCHIVE_TYPE || has_suffix(it, ".tar.gz");
        let is_wasm =
            |it: &&OciDescriptor| it.media_type.ends_with("wasm") || has_suffix(it, ".wasm");
        let archive = self.manifest.layers.iter().find(is_archive);
        let layer = archive.or_else(|| self.manifest.layers.iter().find(is_wasm))?;
        Some(Content {
            sha256: sha256_of(&layer.digest)?,
            size: layer.size.try_into().ok()?,
            is_bare_component: archive.is_none(),
        })
    }

    pub(super) fn signature(&self) -> Option<Digest> {
        sha256_of(&self.manifest.layers.iter().find(|layer| has_suffix(layer, SUFFIX))?.digest)
    }

    /// Returns the day on which it says that it was made, in UTC, or nothing.
    pub(super) fn date(&self) -> String {
        let created = self.annotation(ORG_OPENCONTAINERS_IMAGE_CREATED);
        let created = created.and_then(|text| text.parse::<jiff::Timestamp>().ok());
        created.map(|time| time.strftime("%Y-%m-%d").to_string()).unwrap_or_default()
    }

    pub(super) fn version(&self) -> Option<Version> {
        version_of(self.annotation(ORG_OPENCONTAINERS_IMAGE_VERSION)?)
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.manifest.annotations.as_ref()?.get(name).map(String::as_str)
    }
}

fn has_suffix(layer: &OciDescriptor, suffix: &str) -> bool {
    let title = layer.annotations.as_ref().and_then(|it| it.get(ORG_OPENCONTAINERS_IMAGE_TITLE));
    title.is_some_and(|title| title.ends_with(suffix))
}

fn sha256_of(digest: &str) -> Option<Digest> {
    digest.strip_prefix("sha256:")?.parse().ok()
}
