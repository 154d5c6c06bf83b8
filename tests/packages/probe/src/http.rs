//! Requests by standard `wasi:http`.

use std::io::{self, Read};

use harness_sdk::Result;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

/// Follows redirects, and reports all of each response. `options` may be a method, a `Name: value`, or
/// how many MiB to post.
pub fn fetch(url: &str, options: &str) -> Result<String> {
    let (scheme, rest) = url.split_once("://").ok_or("no scheme")?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (headers, body_mib) = (Fields::new(), options.parse::<u64>().ok());
    let method = match options.split_once(": ") {
        Some((name, value)) => headers.append(name, value.as_bytes()).map(|()| Method::Get)?,
        None if options.is_empty() => Method::Get,
        None if body_mib.is_some() => Method::Post,
        None => Method::Other(options.to_owned()),
    };
    let request = OutgoingRequest::new(headers);
    request
        .set_scheme(Some(&if scheme == "https" { Scheme::Https } else { Scheme::Http }))
        .and(request.set_method(&method))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(&format!("/{path}"))))
        .map_err(|()| "bad URL")?;
    let body = body_mib.and_then(|_| request.body().ok());
    let pending = outgoing_handler::handle(request, None)?;
    if let Some((body, mib)) = body.zip(body_mib) {
        // If it is refused meanwhile, the response says why.
        let _ = io::copy(
            &mut io::repeat(0).take(mib << 20),
            &mut body.write().map_err(|()| "no body")?,
        );
        let _ = OutgoingBody::finish(body, None);
    }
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
