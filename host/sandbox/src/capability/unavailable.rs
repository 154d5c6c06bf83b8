//! The imports that this host grants to no one: `tools` and outgoing `wasi:http`. They
//! link, so that a package that merely imports them runs, and each call of them fails.

use wasmtime::Result;
use wasmtime_wasi_http::{Error as HttpError, RequestOptions, WasiBody, WasiHttpHooks};

use crate::bindings::tools;
use crate::instance::Instance;

type Reply<T> = Result<Result<T, String>>;

fn refuse<T>(capability: &str) -> Reply<T> {
    Ok(Err(format!(
        "The `{capability}` capability was not granted: this release of harness does not provide it."
    )))
}

impl tools::Host for Instance {
    fn list_tools(&mut self) -> Reply<Vec<tools::Tool>> {
        refuse("tools")
    }

    fn call(&mut self, _name: String, _arguments: String) -> Reply<Vec<tools::Part>> {
        refuse("tools")
    }
}

pub(crate) struct NoHosts;

type Pending<T> = Box<dyn Future<Output = Result<T, HttpError>> + Send>;

impl WasiHttpHooks for NoHosts {
    fn send_request(
        &mut self,
        _request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _body_read: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        Box::new(async { Err(HttpError::HttpRequestDenied) })
    }
}
