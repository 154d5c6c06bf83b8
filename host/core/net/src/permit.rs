//! Checks which hosts a package may reach, and sends its requests.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Body;
use url::Url;

use crate::network::{BoxError, Route};
use crate::{Error, HostPort, Key, Network, address, decode};

const MAX_REQUEST_MIB: usize = 16;

/// One package's network access: the hosts that it may reach, and the secrets sent to them.
#[derive(Debug, Clone)]
pub struct Permit {
    pub network: Arc<Network>,
    /// The host patterns of the package's manifest, narrowed to what the user granted.
    pub hosts: Vec<String>,
    /// The places of the URLs that the user configured for this package, which may be private.
    pub own: Vec<HostPort>,
    pub keys: Vec<Key>,
}

impl Permit {
    /// Returns the places that the package may reach even if they are private.
    pub fn opened(&self) -> impl Iterator<Item = &HostPort> {
        self.own.iter().chain(self.network.allowlist.iter().filter(|place| self.is_granted(place)))
    }

    /// Sends one request, and returns the whole response, decoded. A redirect is not followed.
    pub async fn send(
        &self,
        request: Request<impl Body<Data = Bytes, Error: Into<BoxError>>>,
    ) -> Result<Response<Bytes>, Error> {
        let invalid = || {
            Error::Invalid(
                "only an http or https URL with no user or password can be fetched".to_owned(),
            )
        };
        let url = Url::parse(&request.uri().to_string()).map_err(|_| invalid())?;
        let place =
            HostPort::of(&url).filter(|_| url.username().is_empty() && url.password().is_none());
        let place = place.ok_or_else(invalid)?;
        if [Method::CONNECT, Method::TRACE]
            .iter()
            .any(|it| it.as_str().eq_ignore_ascii_case(request.method().as_str()))
        {
            return Err(Error::Invalid(format!("the method {} is not sent", request.method())));
        }
        let _slot = self.network.request_slots.acquire().await;
        let timeout = self.network.limits.timeout;
        let exchange = tokio::time::timeout(timeout, self.exchange(request, url, &place)).await;
        exchange.map_err(|_| Error::TooSlow { place, seconds: timeout.as_secs() })?
    }

    /// Performs the access check. Returns how to reach `place`, or fails if the package may not.
    pub(crate) async fn route(&self, place: &HostPort, is_https: bool) -> Result<Route, Error> {
        let is_proxied = || self.network.proxy_for(place, is_https).is_some();
        if self.opened().any(|opened| opened == place) {
            return Ok(if is_proxied() { Route::Proxied } else { Route::Allowlisted });
        } else if !self.is_granted(place) {
            return Err(Error::NotGranted(place.clone()));
        }
        let name = place.host.to_string();
        if place
            .address()
            .map_or_else(|| address::is_local_name(&name), |it| !address::is_public(it))
        {
            return Err(Error::Private { place: place.clone(), address: None });
        } else if !is_proxied() {
            return Ok(Route::Public);
        }
        // The proxy makes the connection, and may be the only one that can resolve the name. An
        // https host that the user granted by name needs no check, since its certificate identifies
        // it.
        let is_verified_by_tls = is_https && self.hosts.iter().any(|host| place.is(host));
        if place.address().is_none()
            && !is_verified_by_tls
            && let Err(error) = self.network.resolver.clone().addresses(name).await
            && let private @ Error::Private { .. } = Error::unreachable(place, &*error)
        {
            return Err(private);
        }
        Ok(Route::Proxied)
    }

    fn is_granted(&self, place: &HostPort) -> bool {
        self.hosts.iter().any(|pattern| place.matches(pattern))
    }

    async fn exchange(
        &self,
        request: Request<impl Body<Data = Bytes, Error: Into<BoxError>>>,
        url: Url,
        place: &HostPort,
    ) -> Result<Response<Bytes>, Error> {
        let is_https = url.scheme() == "https";
        let is_allowlisted = self.opened().any(|it| it == place);
        let client = self.network.client(self.route(place, is_https).await?, &url);
        let client = client.map_err(|cause| Error::Unreachable { place: place.clone(), cause })?;

        // The body is read only once the request has a slot, or every queued request could hold
        // one.
        let (mut parts, body) = request.into_parts();
        let body = Limited::new(body, MAX_REQUEST_MIB << 20)
            .collect()
            .await
            .map_err(|error| {
                Error::Invalid(format!(
                    "a request's body must be whole, and at most {MAX_REQUEST_MIB} MiB: {error}"
                ))
            })?
            .to_bytes();
        let keys = self.keys.iter().filter(|key| key.is_for(place, is_https, is_allowlisted));
        keys.for_each(|key| key.add_to(&mut parts.headers));
        for name in [
            header::HOST,
            header::CONTENT_LENGTH,
            header::TRANSFER_ENCODING,
            header::PROXY_AUTHORIZATION,
        ] {
            parts.headers.remove(name);
        }
        // A range of encoded bytes could not be decoded.
        let accepted =
            if parts.headers.contains_key(header::RANGE) { "identity" } else { decode::ACCEPTED };
        parts.headers.insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static(accepted));
        let has_body = ![Method::GET, Method::HEAD].contains(&parts.method) || !body.is_empty();
        let is_head = parts.method == Method::HEAD;
        let request = client.request(parts.method, url).headers(parts.headers);
        let response = if has_body { request.body(body) } else { request }.send().await;
        let mut response = response.map_err(|error| Error::unreachable(place, &error))?;

        let status = response.status();
        let mut headers = response.headers().clone();
        let mut body = self.read_body(&mut response, place).await?;
        self.keys.iter().for_each(|key| key.redact(&mut headers, &mut body));
        if !is_head {
            headers.remove(header::CONTENT_ENCODING);
            headers.remove(header::TRANSFER_ENCODING);
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }

    async fn read_body(
        &self,
        response: &mut reqwest::Response,
        place: &HostPort,
    ) -> Result<Bytes, Error> {
        let mib = self.network.limits.response_mib;
        let too_large = || Error::TooLarge { place: place.clone(), mib };
        let damaged = |cause| Error::Damaged { place: place.clone(), cause };
        if response.content_length().is_some_and(|length| length > (mib << 20) as u64) {
            return Err(too_large());
        }
        let mut body = Vec::new();
        let was_cut =
            |error| damaged(format!("it was cut off: {}", crate::client::root_cause(&error)));
        while let Some(piece) = response.chunk().await.map_err(was_cut)? {
            if body.len() + piece.len() > mib << 20 {
                return Err(too_large());
            }
            body.extend_from_slice(&piece);
        }
        let encodings = response.headers().get_all(header::CONTENT_ENCODING).iter();
        let encodings = encodings.filter_map(|it| it.to_str().ok()).collect::<Vec<_>>().join(",");
        let decoding =
            tokio::task::spawn_blocking(move || decode::decode(body, &encodings, mib << 20));
        let decoded = decoding.await.map_err(|panic| damaged(panic.to_string()))?;
        decoded
            .map_err(|error| damaged(format!("it cannot be decoded: {error}")))?
            .map(Bytes::from)
            .ok_or_else(too_large)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::time::Duration;

    use hyper_util::client::proxy::matcher::Matcher;

    use super::*;
    use crate::Limits;
    use crate::network::PublicResolver;

    /// Every name resolves to `addresses`, or with none, not at all.
    fn permit(addresses: &'static [&str], proxies: Matcher) -> Permit {
        let mut network =
            Network::new(Vec::new(), Limits { response_mib: 1, timeout: Duration::from_secs(30) });
        network.proxies = proxies.into();
        network.resolver = PublicResolver(Arc::new(move |_| match addresses {
            [] => Err(std::io::Error::other("no such name")),
            _ => Ok(addresses.iter().map(|it| it.parse().unwrap()).collect()),
        }));
        Permit {
            network: Arc::new(network),
            hosts: vec!["*".into()],
            own: Vec::new(),
            keys: Vec::new(),
        }
    }

    #[tokio::test]
    async fn a_name_that_leads_to_a_private_address_is_never_connected_to() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let place = format!("rebound.example:{}", server.local_addr().unwrap().port());
        for addresses in [&["127.0.0.1"][..], &["::ffff:127.0.0.1"], &["127.0.0.1", "11.0.0.1"]] {
            let permit = permit(addresses, Matcher::builder().build());
            let request = Request::get(format!("http://{place}/"))
                .body(http_body_util::Empty::new())
                .unwrap();
            let tunnel = permit.connect(&place.parse().unwrap()).await.map(drop);
            for refusal in [permit.send(request).await.map(drop), tunnel] {
                let refusal = refusal.unwrap_err().to_string();
                assert!(refusal.contains(&format!("--allow-host {place}.")), "{refusal}");
            }
        }
        assert!(server.accept().is_err());
    }

    #[tokio::test]
    async fn behind_a_proxy_a_name_is_judged_as_far_as_it_can_be() {
        for (addresses, place, is_allowed) in [
            (&["11.0.0.1"][..], "a.example:443", true),
            (&[], "a.example:443", true),
            (&["10.0.0.1"], "a.example:443", false),
            (&[], "wiki:443", false),
            (&[], "db.internal:443", false),
            (&[], "10.0.0.1:443", false),
        ] {
            let permit = permit(addresses, Matcher::builder().all("http://127.0.0.1:1").build());
            let route = permit.route(&place.parse().unwrap(), true).await;
            assert_eq!(route.ok(), is_allowed.then_some(Route::Proxied), "{place}");
        }
    }
}
