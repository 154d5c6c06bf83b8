//! Implements `hosts` and `secrets`: passes each outgoing `wasi:http` request to the package's
//! [`Permit`].

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use harness_net::{Gate, Outgoing, Permit};
use http_body_util::{BodyExt, Full};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::call::{Call, Context};
use crate::clock::Clock;

/// The most response data that one call may receive. The host buffers each response until the guest
/// has read it.
const RECEIVED_MIB: usize = 512;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(crate) struct Hosts {
    access: Option<(Arc<Permit>, UntimedGate)>,
    context: Arc<dyn Context>,
    received: Arc<AtomicUsize>,
}

/// A gate whose questions to the user do not count towards the call's timeout.
#[derive(Clone)]
struct UntimedGate {
    gate: Arc<dyn Gate>,
    clock: Clock,
}

impl Hosts {
    pub(crate) fn new(call: &Call, clock: Clock) -> Self {
        let gate = call.gate.clone().map(|gate| UntimedGate { gate, clock });
        Self {
            access: call.permit.clone().zip(gate),
            context: Arc::clone(&call.context),
            received: Arc::default(),
        }
    }
}

#[async_trait::async_trait]
impl Gate for UntimedGate {
    async fn admit(&self, request: &mut Outgoing) -> Result<(), String> {
        self.clock.pause_for(self.gate.admit(request)).await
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
        let access = self.access.clone();
        let received = Arc::clone(&self.received);
        let context = Arc::clone(&self.context);
        let url = request.uri().to_string();
        Box::new(async move {
            let Some((permit, gate)) = access else {
                context.report_refusal(&format!("It was granted no hosts, and asked for {url}"));
                return Err(Error::HttpRequestDenied);
            };
            let response = permit.send(request, &gate).await.map_err(|error| {
                if error.is_refusal() {
                    context.report_refusal(&error.to_string());
                }
                error_with_message(error.to_string())
            })?;
            if response.status().is_success() {
                context.report_fetch(url);
            }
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

/// Wraps a message that tells how to fix the problem. `InternalError` is the only error code of
/// `wasi:http` that can carry one.
fn error_with_message(message: String) -> Error {
    Error::InternalError(Some(message))
}
