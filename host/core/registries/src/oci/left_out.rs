//! Stands in for the client of OCI registries in a build without the cargo feature `oci`.

use std::sync::Arc;

use harness_fs::Digest;
use harness_packaging::{Archive, OciNamespace, PackageName, Release};
use semver::Version;

use crate::context::Context;
use crate::failure::Failure;
use crate::{Publication, Selector};

pub(crate) struct Oci;

macro_rules! left_out {
    ($(fn $name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        pub(crate) async fn $name(&self, $(_: $parameter),*) -> Result<$result, Failure> {
            Err(Failure::with_fix(
                "OCI registries are not in this build, as they need the cargo feature `oci`",
                "Install harness-cli again with `--features oci`, or with its default features.",
            ))
        }
    )*};
}

impl Oci {
    pub(crate) fn new(_: &OciNamespace, _: Arc<Context>) -> Self {
        Self
    }

    left_out! {
        fn names() -> Vec<PackageName>;
        fn index(&PackageName) -> Vec<u8>;
        fn release(&PackageName, &Selector) -> Release;
        fn release_of_version(&PackageName, &Version) -> Release;
        fn blob(&PackageName, Digest, &str, u64) -> Vec<u8>;
        fn signature(&PackageName, &Version, Digest) -> Vec<u8>;
        fn check_access() -> ();
        fn publish(&Release, &Archive, Option<&[u8]>) -> Publication;
        fn set_yanked(&PackageName, &Version, Option<&str>) -> ();
    }
}
