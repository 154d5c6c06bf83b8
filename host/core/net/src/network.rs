//! A session's HTTP clients. Each [`Route`] has clients of its own, which enforce the decision of
//! the access check when they connect.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;
use url::Url;

use crate::error::PrivateAddress;
use crate::{HostPort, Outgoing, address};

/// Concurrency is limited because each request may hold a whole response in memory.
const MAX_CONCURRENT_REQUESTS: usize = 16;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Lookup = dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The size limit of one response, both before and after decoding.
    pub response_mib: usize,
    /// The time limit of one request, from its start to the end of its response.
    pub timeout: Duration,
}

/// The HTTP clients, limits and allowlist that a session's packages share.
pub struct Network {
    /// The places that the user allowed with `--allow-host`, which may be private.
    pub(crate) allowlist: Vec<HostPort>,
    pub(crate) limits: Limits,
    pub(crate) resolver: PublicResolver,
    pub(crate) request_slots: Semaphore,
    pub(crate) proxies: OnceLock<Matcher>,
    /// If set, it answers every request, and no connection is made.
    pub(crate) stub: Option<Arc<dyn Stub>>,
    /// The clients, indexed by route and then by whether they are for https. Each is built lazily.
    clients: [[OnceLock<Result<reqwest::Client, String>>; 2]; 3],
}

/// Stands in for every server, in a package's tests.
pub trait Stub: fmt::Debug + Send + Sync {
    /// Gets a request that passed the access check, with its secrets. The error says why no response comes.
    fn answer(&self, request: &Outgoing) -> Result<http::Response<bytes::Bytes>, String>;
}

/// How a request that passed the access check reaches its host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// Connects directly, to exactly the addresses that were checked to be public.
    Public,
    /// Connects directly to any address, because the user explicitly allowed the place.
    Allowlisted,
    /// Connects through the user's proxy.
    Proxied,
}

/// A DNS resolver that fails unless all of a name's addresses are public.
#[derive(Clone)]
pub(crate) struct PublicResolver(pub(crate) Arc<Lookup>);

impl Network {
    /// Creates the network. No client is built and no connection is opened until the first request.
    pub fn new(allowlist: Vec<HostPort>, limits: Limits) -> Self {
        let lookup = |name: &str| {
            Ok(std::net::ToSocketAddrs::to_socket_addrs(&(name, 0))?.map(|it| it.ip()).collect())
        };
        Self {
            allowlist,
            limits,
            resolver: PublicResolver(Arc::new(lookup)),
            request_slots: Semaphore::new(MAX_CONCURRENT_REQUESTS),
            proxies: OnceLock::new(),
            stub: None,
            clients: Default::default(),
        }
    }

    #[must_use]
    pub fn with_stub(self, stub: Option<Arc<dyn Stub>>) -> Self {
        Self { stub, ..self }
    }

    /// Returns the user's proxy for a place, from environment variables such as `HTTPS_PROXY`.
    /// Loopback is never proxied.
    pub(crate) fn proxy_for(&self, place: &HostPort, is_https: bool) -> Option<Intercept> {
        let uri = format!("{}://{place}/", if is_https { "https" } else { "http" }).parse().ok()?;
        self.proxies.get_or_init(Matcher::from_env).intercept(&uri).filter(|_| !place.is_loopback())
    }

    pub(crate) fn client(&self, route: Route, url: &Url) -> Result<&reqwest::Client, String> {
        let build = || {
            let builder = crate::client::client_for_scheme(url.scheme());
            let builder = match route {
                Route::Public => builder.no_proxy().dns_resolver(self.resolver.clone()),
                Route::Allowlisted => builder.no_proxy(),
                Route::Proxied => builder,
            };
            builder.build().map_err(|error| crate::client::root_cause(&error))
        };
        let client = &self.clients[route as usize][usize::from(url.scheme() == "https")];
        client.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

impl PublicResolver {
    pub(crate) async fn addresses(self, name: String) -> Result<Vec<IpAddr>, BoxError> {
        let addresses = tokio::task::spawn_blocking(move || (self.0)(&name)).await??;
        match addresses.iter().find(|it| !address::is_public(**it)) {
            Some(private) => Err(PrivateAddress(*private).into()),
            None => Ok(addresses),
        }
    }
}

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = self.clone().addresses(name.as_str().to_owned());
        Box::pin(async {
            Ok(Box::new(addresses.await?.into_iter().map(|it| SocketAddr::new(it, 0))) as Addrs)
        })
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Network").field("opened", &self.allowlist).finish_non_exhaustive()
    }
}
