//! Reads and writes registries: folders, web servers, git repositories and OCI registries.
//!
//! [`Registries`] hides which kind an address is, and sends each the user's credential for it. Internal
//! to `harness`: this API may change in any release.

mod context;
mod credentials;
mod failure;
mod folder;
mod git;
mod login;
#[cfg_attr(not(feature = "oci"), path = "oci/left_out.rs")]
mod oci;
mod pages;
mod publication;
mod publish;
mod read;
mod reference;
mod reporter;
mod signature;
mod subprocess;
mod transfer;
mod web;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use harness_base::{Result, lock};
use harness_config::HomePaths;
use harness_packaging::{Location, PackageName};
use tokio::sync::OnceCell;

use crate::context::Context;
pub use crate::credentials::Credential;
pub use crate::failure::is_denial;
pub use crate::login::Login;
pub use crate::publication::Publication;
pub use crate::publish::{PublishOptions, check_writable};
pub use crate::read::Listing;
pub use crate::reference::{Reference, Selector};
pub use crate::reporter::{Report, Reporter};
pub use crate::transfer::concurrently;

/// The registries that one command uses. It connects to each when it is first needed.
pub struct Registries {
    context: Arc<Context>,
    clients: Mutex<HashMap<Location, Arc<Client>>>,
    /// Each listing is read once, even if that fails. An OCI registry has one for each name.
    listings: Mutex<HashMap<ListingKey, ListingCell>>,
    /// The listings that were read from this machine alone.
    last_known: Mutex<HashMap<ListingKey, Listing>>,
}

type ListingKey = (Location, Option<PackageName>);
type ListingCell = Arc<OnceCell<Result<Arc<Listing>>>>;

enum Client {
    Files(Files),
    Oci(Box<oci::Oci>),
}

/// A registry that is an index and its archives, as files.
enum Files {
    Folder(PathBuf),
    Web(web::Web),
    Git(Box<git::Git>),
}

impl Registries {
    /// `writable` has the folders that tools may write, from which no program is run. With `offline`,
    /// only what is on this machine is read.
    pub fn new(
        home: &HomePaths,
        writable: Vec<PathBuf>,
        offline: bool,
        reporter: Reporter,
    ) -> Self {
        Self {
            context: Arc::new(Context::new(home, writable, offline, reporter)),
            clients: Mutex::default(),
            listings: Mutex::default(),
            last_known: Mutex::default(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.context.offline
    }

    fn client(&self, root: &Location) -> Arc<Client> {
        let connect = || {
            let context = Arc::clone(&self.context);
            Arc::new(match root {
                Location::Folder(folder) => Client::Files(Files::Folder(folder.clone())),
                Location::Url(url) => Client::Files(Files::Web(web::Web::new(url, context))),
                Location::Git(remote) => {
                    Client::Files(Files::Git(git::Git::new(remote, context).into()))
                }
                Location::Oci(namespace) => Client::Oci(oci::Oci::new(namespace, context).into()),
            })
        };
        Arc::clone(lock(&self.clients).entry(root.clone()).or_insert_with(connect))
    }
}

impl fmt::Debug for Registries {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Registries").finish_non_exhaustive()
    }
}
