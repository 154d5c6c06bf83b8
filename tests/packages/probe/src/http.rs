//! Requests by standard `wasi:http`.

use std::io::Read;

use harness_sdk::Result;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingRequest, Scheme};

/// Follows redirects, and reports all of each response. `options` may be a method, or a `Name: value`.
pub fn fetch(url: &str, options: &str) -> Result<String> {
    let (scheme, rest) = url.split_once("://").ok_or("no scheme")?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let headers = Fields::new();
    let method = match options.split_once(": ") {
        Some((name, value)) => headers.append(name, value.as_bytes()).map(|()| Method::Get)?,
        None if options.is_empty() => Method::Get,
        None => Method::Other(options.to_owned()),
    };
    let request = OutgoingRequest::new(headers);
    request
        .set_scheme(Some(&if scheme == "https" { Scheme::Https } else { Scheme::Http }))
        .and(request.set_method(&method))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(&format!("/{path}"))))
        .map_err(|()| "bad URL")?;
    let pending = outgoing_handler::handle(request, None)?;
    pending.subscribe().block();
    let response = match pending.get().and_then(std::result::Result::ok).ok_or("no response")? {
        Err(ErrorCode::InternalError(Some(message))) => return Err(message.into()),
        response => response?,
    };

    let mut report = format!("{}\n", response.status());
    for (name, value) in response.headers().entries() {
        let value = String::from_utf8(value)?;
        report += &format!("{name}: {value}\n");
        if name == "location" {
            return Ok(report + &fetch(&value, options)?);
        }
    }
    let body = response.consume().map_err(|()| "no body")?;
    body.stream().map_err(|()| "no body")?.read_to_string(&mut report)?;
    Ok(report)
}
