//! A registry in a namespace of an OCI registry: a repository for each package, and a tag for each version.
//!
//! A file is always fetched by its digest, which the lock file has, so a moved tag cannot change it.

mod connection;
mod layout;
mod pull;
mod push;

use std::sync::Arc;

use harness_packaging::{Location, OciNamespace, PackageName};
use oci_client::Reference;
use tokio::sync::OnceCell;

use self::connection::Connection;
use crate::Selector;
use crate::context::Context;
use crate::failure::Failure;

pub(crate) struct Oci {
    namespace: OciNamespace,
    context: Arc<Context>,
    connection: OnceCell<Result<Connection, Failure>>,
}

impl Oci {
    pub(crate) fn new(namespace: &OciNamespace, context: Arc<Context>) -> Self {
        Self { namespace: namespace.clone(), context, connection: OnceCell::new() }
    }

    async fn connection(&self) -> Result<&Connection, Failure> {
        let connect = || async {
            let host = self.repository("").resolve_registry().to_owned();
            let root = self.root();
            let open = || async { Connection::open(&host, self.context.auth(&root).await).await };
            self.context.with_retries(&root.to_string(), open).await
        };
        self.connection.get_or_init(connect).await.as_ref().map_err(Failure::clone)
    }

    fn root(&self) -> Location {
        Location::Oci(self.namespace.clone())
    }

    /// Refers to a repository for a request that concerns none of its tags.
    fn repository(&self, name: &str) -> Reference {
        let OciNamespace { host, prefix } = &self.namespace;
        Reference::with_tag(host.clone(), format!("{prefix}{name}"), layout::LATEST.to_owned())
    }

    fn reference(&self, name: &PackageName, selector: &Selector) -> Reference {
        let OciNamespace { host, prefix } = &self.namespace;
        let (host, repository) = (host.clone(), format!("{prefix}{name}"));
        match selector {
            Selector::Tag(tag) => Reference::with_tag(host, repository, tag.clone()),
            Selector::Digest(it) => {
                Reference::with_digest(host, repository, format!("sha256:{it}"))
            }
        }
    }
}
