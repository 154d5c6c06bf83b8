//! Implements `hosts` and `secrets`: passes each outgoing `wasi:http` request to the package's
//! [`Permit`](harness_net::Permit).

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use harness_net::{Gate, HostPort, Outgoing};
use http_body_util::{BodyExt, Full};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::call::Call;
use crate::clock::Clock;
use crate::trace::Need;

/// The most response data that one call may receive. The host buffers each response until the guest
/// has read it.
const RECEIVED_MIB: usize = 512;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(crate) struct Hosts {
    call: Arc<Call>,
    clock: Clock,
    received: Arc<AtomicUsize>,
}

/// The call's gate. Its questions to the user do not count towards the call's timeout.
struct UntimedGate<'a> {
    gate: &'a dyn Gate,
    call: &'a Call,
    clock: Clock,
}

impl Hosts {
    pub(crate) fn new(call: &Call, clock: Clock) -> Self {
        // A pending request must not keep the channel for other tools open.
        let call = Arc::new(Call { tools: None, commands: None, ..call.clone() });
        Self { call, clock, received: Arc::default() }
    }
}

#[async_trait::async_trait]
impl Gate for UntimedGate<'_> {
    async fn admit(&self, request: &mut Outgoing) -> Result<(), String> {
        self.clock.pause_for(self.gate.admit(request)).await?;
        for name in &request.key_names {
            let describe = || format!("send {name} to {}", request.place);
            self.call.trace(Need::Secret(name.clone()), describe, None);
        }
        Ok(())
    }

    async fn observe(&self, request: &Outgoing, response: &http::Response<Bytes>) {
        self.gate.observe(request, response).await;
    }
}

impl WasiHttpHooks for Hosts {
    /// Sends a request with the host's timeout. The guest's own timeouts are ignored.
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _body_read: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let call = Arc::clone(&self.call);
        let clock = self.clock.clone();
        let received = Arc::clone(&self.received);
        Box::new(async move {
            let response = send(&call, clock, request).await?;
            let bytes = response.body().len();
            if received.fetch_add(bytes, Ordering::Relaxed) + bytes > RECEIVED_MIB << 20 {
                return Err(error_with_message(format!(
                    "This call reached its limit of {RECEIVED_MIB} MiB of responses."
                )));
            }
            let response =
                response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }
}

/// Sends a request if the call may, and reports what came of it.
async fn send(
    call: &Call,
    clock: Clock,
    request: http::Request<WasiBody>,
) -> Result<http::Response<Bytes>, Error> {
    let url = request.uri().to_string();
    let method = request.method().clone();
    let trace = |outcome: String, refusal: Option<&String>| {
        refusal.iter().for_each(|refusal| call.context.report_refusal(refusal));
        if let Some(place) = url.parse().ok().and_then(|url| HostPort::of(&url)) {
            call.trace(Need::Host(place), || format!("{method} {url}{outcome}"), refusal);
        }
    };
    let Some((permit, gate)) = call.permit.as_ref().zip(call.gate.as_deref()) else {
        trace(String::new(), Some(&format!("It was granted no hosts, and asked for {url}")));
        return Err(Error::HttpRequestDenied);
    };
    let response = permit.send(request, &UntimedGate { gate, call, clock }).await;
    match &response {
        Ok(response) => trace(format!(": {}", response.status()), None),
        Err(error) if error.is_refusal() => trace(String::new(), Some(&error.to_string())),
        Err(error) => trace(format!(": {error}"), None),
    }
    let response = response.map_err(|error| error_with_message(error.to_string()))?;
    if response.status().is_success() {
        call.context.report_fetch(url.clone());
    }
    Ok(response)
}

/// Wraps a message that tells how to fix the problem. `InternalError` is the only error code of
/// `wasi:http` that can carry one.
fn error_with_message(message: String) -> Error {
    Error::InternalError(Some(message))
}
