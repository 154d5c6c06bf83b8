//! A session's connections. Which client a request gets is what holds it to the guard's decision.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;
use url::Url;

use crate::error::PrivateAddress;
use crate::{Place, address};

/// Each may hold a whole response in memory.
const REQUESTS_AT_ONCE: usize = 16;

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;
type Lookup = dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Of one response, before and after decoding.
    pub response_mib: usize,
    /// For one request, from its start to the end of its response.
    pub timeout: Duration,
}

pub struct Network {
    /// What the user opened, private or not.
    pub(crate) opened: Vec<Place>,
    pub(crate) limits: Limits,
    pub(crate) resolver: PublicResolver,
    pub(crate) turns: Semaphore,
    pub(crate) proxies: OnceLock<Matcher>,
    /// By route, and by whether it is for https. Each is made on its first use.
    clients: [[OnceLock<Result<reqwest::Client, String>>; 2]; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// To the very addresses that were found to be public.
    Public,
    /// Wherever the name leads.
    Opened,
    /// Through the user's proxy.
    Proxied,
}

/// Gives the addresses of a name only if all of them are public.
#[derive(Clone)]
pub(crate) struct PublicResolver(pub(crate) Arc<Lookup>);

impl Network {
    /// Opens nothing yet.
    pub fn new(opened: Vec<Place>, limits: Limits) -> Self {
        let lookup = |name: &str| {
            Ok(std::net::ToSocketAddrs::to_socket_addrs(&(name, 0))?.map(|it| it.ip()).collect())
        };
        Self {
            opened,
            limits,
            resolver: PublicResolver(Arc::new(lookup)),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            proxies: OnceLock::new(),
            clients: Default::default(),
        }
    }

    /// The user's proxy for a place, by the usual variables.
    pub(crate) fn proxy_for(&self, place: &Place, is_https: bool) -> Option<Intercept> {
        let uri = format!("{}://{place}/", if is_https { "https" } else { "http" }).parse().ok()?;
        self.proxies.get_or_init(Matcher::from_env).intercept(&uri).filter(|_| !place.is_loopback())
    }

    pub(crate) fn client(&self, route: Route, url: &Url) -> Result<&reqwest::Client, String> {
        let build = || {
            let builder = harness_http::client_for_scheme(url.scheme());
            let builder = match route {
                Route::Public => builder.no_proxy().dns_resolver(self.resolver.clone()),
                Route::Opened => builder.no_proxy(),
                Route::Proxied => builder,
            };
            builder.build().map_err(|error| harness_http::root_cause(&error))
        };
        let client = &self.clients[route as usize][usize::from(url.scheme() == "https")];
        client.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

impl PublicResolver {
    pub(crate) async fn addresses(self, name: String) -> Result<Vec<IpAddr>, Failure> {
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
        formatter.debug_struct("Network").field("opened", &self.opened).finish_non_exhaustive()
    }
}
