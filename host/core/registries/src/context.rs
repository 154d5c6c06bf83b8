//! What the clients of all kinds of registry share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use harness_base::{blocking, lock};
use harness_config::{HomePaths, Secrets};
use harness_fs::Digest;
use harness_packaging::Location;
use tokio::sync::OnceCell;

use crate::Reporter;
use crate::credentials::{self, Auth};
use crate::failure::Failure;
use crate::subprocess::Programs;

pub(crate) struct Context {
    pub(crate) offline: bool,
    pub(crate) keys: Secrets,
    pub(crate) programs: Programs,
    pub(crate) reporter: Reporter,
    /// How many downloads are under way.
    pub(crate) downloads: AtomicUsize,
    cache: PathBuf,
    auths: Mutex<HashMap<Location, Arc<OnceCell<Auth>>>>,
}

impl Context {
    pub(crate) fn new(
        home: &HomePaths,
        writable: Vec<PathBuf>,
        offline: bool,
        reporter: Reporter,
    ) -> Self {
        Self {
            offline,
            keys: home.stored_keys(),
            programs: Programs::outside(writable),
            reporter,
            downloads: AtomicUsize::new(0),
            cache: home.indexes(),
            auths: Mutex::default(),
        }
    }

    pub(crate) fn require_network(&self) -> Result<(), Failure> {
        if self.offline { Err(Failure::Offline) } else { Ok(()) }
    }

    /// Returns where the last copy of a listing is kept. `address` identifies the listing.
    pub(crate) fn copy_of_listing(&self, address: &str) -> PathBuf {
        self.cache.join(format!("{}.toml", Digest::of(address.as_bytes())))
    }

    pub(crate) fn mirror_of_repository(&self, root: &Location) -> PathBuf {
        self.cache.join(format!("git-{}", Digest::of(root.to_string().as_bytes())))
    }

    /// Returns the user's credential for a registry, which is looked up once.
    pub(crate) async fn auth(&self, root: &Location) -> Auth {
        let cell = Arc::clone(lock(&self.auths).entry(root.clone()).or_default());
        let find = || async {
            let (place, keys, programs) = (root.clone(), self.keys.clone(), self.programs.clone());
            let found = blocking(move || Ok(credentials::find(place, &keys, &programs))).await;
            found.unwrap_or_else(|error| Auth::without_credential(root.clone(), error.to_string()))
        };
        cell.get_or_init(find).await.clone()
    }

    /// Has its registry get this credential, whatever else the user has for it.
    pub(crate) fn set_auth(&self, auth: Auth) {
        lock(&self.auths).insert(auth.root.clone(), Arc::new(auth.into()));
    }
}
