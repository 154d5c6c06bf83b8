//! Checks which hosts a package may reach, and sends its requests.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Body;
use url::Url;

use crate::network::{BoxError, Route};
use crate::{Error, Gate, HostPort, Key, Network, Outgoing, address, decode};

const MAX_REQUEST_MIB: usize = 16;

/// One package's network access: the hosts that it may reach, and the secrets sent to them.
#[derive(Debug, Clone)]
pub struct Permit {
    pub network: Arc<Network>,
    /// The host patterns of the package's manifest, narrowed to what the user granted.
    pub hosts: Vec<String>,
    /// Whether the user agreed to the names in `hosts`, and not only to a `*` that a project cut down.
    pub has_users_hosts: bool,
    /// The places of the URLs that the user configured for this package, which may be private.
    pub own: Vec<HostPort>,
    pub keys: Vec<Key>,
}

impl Permit {
    /// Returns the places that the package may reach even if they are private.
    pub fn opened(&self) -> impl Iterator<Item = &HostPort> {
        self.own.iter().chain(self.network.allowlist.iter().filter(|place| self.is_granted(place)))
    }

    /// Sends one request if `gate` admits it, and returns the whole response, decoded. A redirect is
    /// not followed.
    pub async fn send(
        &self,
        request: Request<impl Body<Data = Bytes, Error: Into<BoxError>>>,
        gate: &(impl Gate + ?Sized),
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
        self.check(&place)?;
        // The body is read only once the request has a slot, or every queued request could hold
        // one.
        let _slot = self.network.request_slots.acquire().await;
        let (parts, body) = request.into_parts();
        let body = self.within_timeout(&place, whole_body(body)).await?;
        let mut request = Outgoing {
            key_names: self.keys_for(&url, &place).map(|key| key.name.clone()).collect(),
            method: parts.method,
            headers: parts.headers,
            url,
            place,
            body,
        };
        gate.admit(&mut request).await.map_err(Error::Withheld)?;
        let response = self.within_timeout(&request.place, self.exchange(request.clone())).await?;
        gate.observe(&request, &response).await;
        Ok(response)
    }

    /// Performs the part of the access check that needs no DNS query, since a query carries data too.
    pub fn check(&self, place: &HostPort) -> Result<(), Error> {
        let is_private = place
            .address()
            .map_or_else(|| address::is_local_name(&place.host()), |it| !address::is_public(it));
        if self.is_opened(place) {
            Ok(())
        } else if !self.is_granted(place) {
            Err(Error::NotGranted(place.clone()))
        } else if is_private {
            Err(Error::Private { place: place.clone(), address: None })
        } else {
            Ok(())
        }
    }

    /// Performs the whole access check. Returns how to reach `place`, or fails if the package may not.
    pub(crate) async fn route(&self, place: &HostPort, is_https: bool) -> Result<Route, Error> {
        self.check(place)?;
        if self.network.stub.is_some() {
            return Err(Error::Invalid("a test makes no connections".to_owned()));
        }
        match (self.is_opened(place), self.network.proxy_for(place, is_https)) {
            (true, None) => return Ok(Route::Allowlisted),
            (false, None) => return Ok(Route::Public),
            (true, Some(_)) => return Ok(Route::Proxied),
            (false, Some(_)) => {}
        }
        // The proxy makes the connection, and may be the only one that can resolve the name. An
        // https host that the user granted by name needs no check, since its certificate identifies
        // it.
        let is_verified_by_tls =
            is_https && self.has_users_hosts && self.hosts.iter().any(|host| place.is(host));
        if place.address().is_none()
            && !is_verified_by_tls
            && let Err(error) = self.network.resolver.clone().addresses(place.host()).await
            && let private @ Error::Private { .. } = Error::unreachable(place, &*error)
        {
            return Err(private);
        }
        Ok(Route::Proxied)
    }

    fn is_granted(&self, place: &HostPort) -> bool {
        self.hosts.iter().any(|pattern| place.matches(pattern))
    }

    fn is_opened(&self, place: &HostPort) -> bool {
        self.opened().any(|opened| opened == place)
    }

    fn keys_for(&self, url: &Url, place: &HostPort) -> impl Iterator<Item = &Key> {
        let is_https = url.scheme() == "https";
        self.keys.iter().filter(move |key| key.is_for(place, is_https, self.is_opened(place)))
    }

    pub(crate) async fn within_timeout<T>(
        &self,
        place: &HostPort,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let timeout = self.network.limits.timeout;
        let ended = tokio::time::timeout(timeout, work).await;
        ended.map_err(|_| Error::TooSlow { place: place.clone(), seconds: timeout.as_secs() })?
    }

    async fn exchange(&self, mut request: Outgoing) -> Result<Response<Bytes>, Error> {
        let Outgoing { url, place, headers, .. } = &mut request;
        self.keys_for(url, place).for_each(|key| key.add_to(headers));
        let is_head = request.method == Method::HEAD;
        let response = match &self.network.stub {
            Some(stub) => (stub.answer(&request))
                .map_err(|cause| Error::Unreachable { place: request.place, cause })?,
            None => self.fetch(request).await?,
        };
        let (mut head, mut body) = response.into_parts();
        self.keys.iter().for_each(|key| key.redact(&mut head.headers, &mut body));
        if !is_head {
            head.headers.remove(header::CONTENT_ENCODING);
            head.headers.remove(header::TRANSFER_ENCODING);
            head.headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        Ok(Response::from_parts(head, body))
    }

    async fn fetch(&self, request: Outgoing) -> Result<Response<Bytes>, Error> {
        let Outgoing { method, url, ref place, mut headers, body, .. } = request;
        let client = self.network.client(self.route(place, url.scheme() == "https").await?, &url);
        let client = client.map_err(|cause| Error::Unreachable { place: place.clone(), cause })?;

        for name in [
            header::HOST,
            header::CONTENT_LENGTH,
            header::TRANSFER_ENCODING,
            header::PROXY_AUTHORIZATION,
        ] {
            headers.remove(name);
        }
        // A range of encoded bytes could not be decoded.
        let accepted =
            if headers.contains_key(header::RANGE) { "identity" } else { decode::ACCEPTED };
        headers.insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static(accepted));
        let has_body = ![Method::GET, Method::HEAD].contains(&method) || !body.is_empty();
        // Some servers refuse a POST with no length, which reqwest leaves out for an empty body.
        if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
            headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        let request = client.request(method, url).headers(headers);
        let response = if has_body { request.body(body) } else { request }.send().await;
        let mut response = response.map_err(|error| Error::unreachable(place, &error))?;

        let head = (response.status(), response.headers().clone());
        let mut whole = Response::new(self.read_body(&mut response, place).await?);
        (*whole.status_mut(), *whole.headers_mut()) = head;
        Ok(whole)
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

async fn whole_body(body: impl Body<Data = Bytes, Error: Into<BoxError>>) -> Result<Bytes, Error> {
    let collected = Limited::new(body, MAX_REQUEST_MIB << 20).collect().await;
    collected.map(|it| it.to_bytes()).map_err(|error| {
        Error::Invalid(format!(
            "a request's body must be whole, and at most {MAX_REQUEST_MIB} MiB: {error}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::time::Duration;

    use hyper_util::client::proxy::matcher::Matcher;

    use super::*;
    use crate::Limits;
    use crate::network::PublicResolver;

    struct Open;

    #[async_trait::async_trait]
    impl Gate for Open {
        async fn admit(&self, _: &mut Outgoing) -> Result<(), String> {
            Ok(())
        }

        async fn observe(&self, _: &Outgoing, _: &Response<Bytes>) {}
    }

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
            has_users_hosts: true,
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
            let permit = permit(addresses, Matcher::builder().build_lossy());
            let request = Request::get(format!("http://{place}/"))
                .body(http_body_util::Empty::new())
                .unwrap();
            let tunnel = permit.connect(&place.parse().unwrap()).await.map(drop);
            for refusal in [permit.send(request, &Open).await.map(drop), tunnel] {
                let refusal = refusal.unwrap_err().to_string();
                assert!(refusal.contains(&format!("--allow-host {place}.")), "{refusal}");
            }
        }
        assert!(server.accept().is_err());
    }

    #[tokio::test]
    async fn a_name_is_not_looked_up_before_the_gate_admits_its_request() {
        struct Closed;

        #[async_trait::async_trait]
        impl Gate for Closed {
            async fn admit(&self, _: &mut Outgoing) -> Result<(), String> {
                Err("No.".into())
            }

            async fn observe(&self, _: &Outgoing, _: &Response<Bytes>) {}
        }

        // A lookup would find the name private, which is another refusal.
        let permit =
            permit(&["10.0.0.1"], Matcher::builder().all("http://127.0.0.1:1").build_lossy());
        let request = || Request::get("http://a.example/").body(http_body_util::Empty::new());
        let open = permit.send(request().unwrap(), &Open).await;
        assert!(matches!(open, Err(Error::Private { .. })), "{open:?}");
        let closed = permit.send(request().unwrap(), &Closed).await;
        assert!(matches!(closed, Err(Error::Withheld(_))), "{closed:?}");
    }

    #[tokio::test]
    async fn behind_a_proxy_only_a_host_that_the_user_named_may_have_a_private_address() {
        for has_users_hosts in [true, false] {
            let any =
                permit(&["10.0.0.1"], Matcher::builder().all("http://127.0.0.1:1").build_lossy());
            let named = Permit { hosts: vec!["a.example".into()], has_users_hosts, ..any };
            let route = named.route(&"a.example:443".parse().unwrap(), true).await;
            assert_eq!(route.is_ok(), has_users_hosts);
        }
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
            let permit =
                permit(addresses, Matcher::builder().all("http://127.0.0.1:1").build_lossy());
            let route = permit.route(&place.parse().unwrap(), true).await;
            assert_eq!(route.ok(), is_allowed.then_some(Route::Proxied), "{place}");
        }
    }
}
