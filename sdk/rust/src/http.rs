//! A blocking client on `wasi:http`. Needs the `hosts` capability.
//!
//! The host checks the address, adds the package's secrets, decompresses the body, and bounds its
//! size and time. An error is ready for the model. A status such as 404 is no error.
//!
//! ```no_run
//! use harness_sdk::http::{Request, Url};
//!
//! # fn main() -> harness_sdk::Result<()> {
//! let url = Url::parse("https://api.example.com/notes")?;
//! let response = Request::get(url).header("accept", "application/json").follow()?;
//! assert!(response.is_success());
//! # Ok(())
//! # }
//! ```

use url::Position;
pub use url::Url;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};
use wasip2::io::streams::StreamError;

use crate::{Error, Result, bail};

const MAX_REDIRECTS: usize = 10;
/// The most that WASI takes in one blocking write.
const WRITE_BYTES: usize = 4096;
const READ_BYTES: u64 = 1 << 20;
/// The headers that go along to another origin. Any other may be a credential.
const HARMLESS_HEADERS: [&str; 5] =
    ["accept", "accept-language", "content-type", "range", "user-agent"];

/// A request that is yet to be sent.
#[derive(Debug, Clone)]
pub struct Request {
    method: String,
    url: Url,
    /// With names in lower case.
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// A whole response.
#[derive(Debug, Clone)]
pub struct Response {
    /// What answered: after redirects, the last URL.
    pub url: Url,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// A request with any method, such as "PUT". The body may be empty.
    pub fn new(method: &str, url: Url, body: impl Into<Vec<u8>>) -> Self {
        Self { method: method.to_ascii_uppercase(), url, headers: Vec::new(), body: body.into() }
    }

    /// A GET request.
    pub fn get(url: Url) -> Self {
        Self::new("GET", url, [])
    }

    /// A POST request. Say what the body is with a `content-type` [header](Self::header).
    pub fn post(url: Url, body: impl Into<Vec<u8>>) -> Self {
        Self::new("POST", url, body)
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    /// Sends it once, and gives a redirect as it came. Fails if the URL is not plain HTTP or HTTPS,
    /// the host refuses it, or no whole response comes.
    pub fn send(&self) -> Result<Response> {
        let request = self.outgoing()?;
        let body = request.body().map_err(|()| "The request has no body to write.")?;
        let pending = outgoing_handler::handle(request, None).map_err(explain)?;
        let written = write(body, &self.body);
        pending.subscribe().block();
        let outcome = pending.get().and_then(Result::ok).ok_or("No response came.")?;
        // A refusal also breaks the write, and is the better account of it.
        let response = outcome.map_err(explain)?;
        written?;
        let text = |(name, value): (_, Vec<u8>)| (name, String::from_utf8_lossy(&value).into());
        let headers = response.headers().entries().into_iter().map(text).collect();
        let (url, status) = (self.url.clone(), response.status());
        Ok(Response { url, status, headers, body: read(&response)? })
    }

    /// Like [`send`](Self::send), but follows up to 10 redirects, and fails on more. Another origin
    /// gets none of your headers but `accept`, `accept-language`, `content-type`, `range` and
    /// `user-agent`.
    pub fn follow(self) -> Result<Response> {
        self.follow_checking(|_| Ok(()))
    }

    /// Like [`follow`](Self::follow), but `check` can refuse each URL, the first too, before it is
    /// asked for.
    pub fn follow_checking(mut self, check: impl Fn(&Url) -> Result<()>) -> Result<Response> {
        let mut asked = Vec::new();
        while asked.len() <= MAX_REDIRECTS {
            check(&self.url)?;
            let response = self.send()?;
            let (301..=303 | 307 | 308, Some(location)) =
                (response.status, response.header("location"))
            else {
                return Ok(response);
            };
            asked.push((self.method.clone(), self.url.clone()));
            self.redirect(response.status, location)?;
            if asked.iter().any(|(method, url)| (method, url) == (&self.method, &self.url)) {
                bail!("{} redirects in a loop. It may need cookies or a login.", asked[0].1);
            }
        }
        bail!("{} redirects more than {MAX_REDIRECTS} times.", asked[0].1)
    }

    fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let next = self.url.join(location);
        let next =
            next.map_err(|error| format!("{} redirects to a bad URL: {error}.", self.url))?;
        if next.origin() != self.url.origin() {
            self.headers.retain(|(name, _)| HARMLESS_HEADERS.contains(&name.as_str()));
        }
        if status == 303 && self.method != "HEAD" || status < 303 && self.method == "POST" {
            self.method = "GET".to_owned();
            self.body.clear();
            self.headers.retain(|(name, _)| !name.starts_with("content-"));
        }
        self.url = next;
        Ok(())
    }

    fn outgoing(&self) -> Result<OutgoingRequest> {
        let url = &self.url;
        let scheme = match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            other => bail!("Only http and https URLs can be fetched, not {other}."),
        };
        if !url.username().is_empty() || url.password().is_some() {
            bail!("A URL with a user name or a password cannot be fetched.");
        }
        let fields = Fields::new();
        let has_length = self.headers.iter().any(|(name, _)| name == "content-length");
        let length = (!has_length && !matches!(self.method.as_str(), "GET" | "HEAD"))
            .then(|| ("content-length".to_owned(), self.body.len().to_string()));
        for (name, value) in self.headers.iter().chain(&length) {
            let added = fields.append(name, value.as_bytes());
            added.map_err(|_| format!("The header {name} is invalid, or is the host's to set."))?;
        }
        let request = OutgoingRequest::new(fields);
        request
            .set_method(&Method::Other(self.method.clone()))
            .and(request.set_scheme(Some(&scheme)))
            .and(request.set_authority(Some(&url[Position::BeforeHost..Position::AfterPort])))
            .and(
                request.set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery])),
            )
            .map_err(|()| format!("{} {url} is not a valid request.", self.method))?;
        Ok(request)
    }
}

impl Response {
    /// The first header of that name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

fn write(body: OutgoingBody, bytes: &[u8]) -> Result<()> {
    let stream = body.write().map_err(|()| "The request's body was already written.")?;
    for piece in bytes.chunks(WRITE_BYTES) {
        stream.blocking_write_and_flush(piece).map_err(explain_stream)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None).map_err(explain)
}

fn read(response: &IncomingResponse) -> Result<Vec<u8>> {
    let body = response.consume().map_err(|()| "The response was already read.")?;
    let stream = body.stream().map_err(|()| "The response was already read.")?;
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(READ_BYTES) {
            Ok(piece) => bytes.extend(piece),
            Err(StreamError::Closed) => return Ok(bytes),
            Err(error) => return Err(explain_stream(error)),
        }
    }
}

fn explain(code: ErrorCode) -> Error {
    match code {
        ErrorCode::InternalError(Some(message)) => message.into(),
        ErrorCode::HttpRequestDenied => {
            "This package may not use the network: it was granted no `hosts`.".into()
        }
        other => format!("The request failed: {other}.").into(),
    }
}

fn explain_stream(error: StreamError) -> Error {
    let code = match &error {
        StreamError::LastOperationFailed(cause) => wasip2::http::types::http_error_code(cause),
        StreamError::Closed => None,
    };
    code.map_or_else(|| "The connection broke off.".into(), explain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirected(status: u16, location: &str) -> Request {
        let mut request = Request::post(Url::parse("https://a.test/x/y").unwrap(), "body")
            .header("X-Token", "key")
            .header("Content-Type", "text/plain");
        request.redirect(status, location).unwrap();
        request
    }

    fn names(request: &Request) -> Vec<&str> {
        request.headers.iter().map(|(name, _)| name.as_str()).collect()
    }

    #[test]
    fn see_other_turns_a_post_into_a_get() {
        let request = redirected(303, "../z");
        assert_eq!((request.method.as_str(), request.url.as_str()), ("GET", "https://a.test/z"));
        assert_eq!((names(&request), request.body.len()), (vec!["x-token"], 0));
    }

    #[test]
    fn another_origin_gets_the_body_but_no_credential() {
        for location in ["//b.test/", "http://a.test/", "https://a.test:8443/"] {
            let request = redirected(307, location);
            assert_eq!((request.method.as_str(), &request.body[..]), ("POST", &b"body"[..]));
            assert_eq!(names(&request), ["content-type"]);
        }
    }
}
