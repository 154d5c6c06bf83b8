//! `hosts` and `secrets`: hands each outgoing `wasi:http` request to the package's [`Permit`].

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness_net::Permit;
use http_body_util::{BodyExt, Full};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

/// The host holds each response until the guest has read it.
const RECEIVED_MIB: usize = 512;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(crate) struct Hosts {
    permit: Option<Arc<Permit>>,
    received: Arc<AtomicUsize>,
}

impl Hosts {
    pub(crate) fn new(permit: Option<Arc<Permit>>) -> Self {
        Self { permit, received: Arc::default() }
    }
}

impl WasiHttpHooks for Hosts {
    /// A guest's own timeouts are passed over for the host's one.
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _body_read: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let (permit, received) = (self.permit.clone(), Arc::clone(&self.received));
        Box::new(async move {
            let permit = permit.ok_or(Error::HttpRequestDenied)?;
            let response = permit.send(request).await.map_err(|error| said(error.to_string()))?;
            let bytes = response.body().len();
            if received.fetch_add(bytes, Ordering::Relaxed) + bytes > RECEIVED_MIB << 20 {
                return Err(said(format!(
                    "This call reached its limit of {RECEIVED_MIB} MiB of responses."
                )));
            }
            let response =
                response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }
}

/// No other code of `wasi:http` can carry a message, and the message names the fix.
fn said(message: String) -> Error {
    Error::InternalError(Some(message))
}
