//! Answers a case's web requests, in place of every server.

use std::sync::Mutex;

use bytes::Bytes;
use harness_base::{Result, lock};
use harness_net::{Outgoing, Stub};
use http::{Response, header};
use serde_json::Value;
use url::Url;

use crate::case::{Case, Exchange};

#[derive(Debug)]
pub(crate) struct StubbedWeb {
    routes: Vec<Route>,
    log: Mutex<Log>,
}

#[derive(Debug)]
struct Route {
    exchange: Exchange,
    url: Url,
    response: Response<Bytes>,
}

#[derive(Debug, Default)]
struct Log {
    /// The positions of the routes that have answered.
    used: Vec<usize>,
    /// Why each of the other requests got no answer.
    unanswered: Vec<String>,
}

impl StubbedWeb {
    pub(crate) fn new(case: &Case) -> Result<Self> {
        let routes = case.http.iter().map(|exchange| Route::new(case, exchange));
        Ok(Self { routes: routes.collect::<Result<_>>()?, log: Mutex::default() })
    }

    /// Describes each request that was not expected, or else each that was expected and not made.
    pub(crate) fn problems(&self) -> Vec<String> {
        let log = lock(&self.log);
        if !log.unanswered.is_empty() {
            return log.unanswered.clone();
        }
        let unused = self.routes.iter().enumerate().filter(|(at, _)| !log.used.contains(at));
        unused.map(|(_, route)| format!("It did not request {}.", route.exchange.url)).collect()
    }
}

impl Stub for StubbedWeb {
    /// Routes for the same request answer in their order, and the last one goes on answering.
    fn answer(&self, request: &Outgoing) -> Result<Response<Bytes>, String> {
        let mut log = lock(&self.log);
        let at_url =
            || self.routes.iter().enumerate().filter(|(_, it)| is_same_url(&it.url, &request.url));
        let fitting = || at_url().filter(|(_, route)| route.objection_to(request).is_none());
        if let Some((at, route)) =
            fitting().find(|(at, _)| !log.used.contains(at)).or(fitting().next_back())
        {
            log.used.push(at);
            return Ok(route.response.clone());
        }
        let objection = at_url().find_map(|(_, route)| route.objection_to(request));
        let objection = objection.unwrap_or_else(|| "no [[case.http]] has that URL".to_owned());
        log.unanswered
            .push(format!("It sent {} {}, but {objection}.", request.method, request.url));
        Err(objection)
    }
}

impl Route {
    fn new(case: &Case, exchange: &Exchange) -> Result<Self> {
        let url = Url::parse(&exchange.url);
        let url = url
            .map_err(|error| case.invalid(format_args!("{:?} is no URL: {error}", exchange.url)))?;
        let mut response = Response::builder().status(exchange.status.unwrap_or(200));
        for (name, value) in &exchange.headers {
            response = response.header(name, value);
        }
        let has_type =
            response.headers_ref().is_some_and(|it| it.contains_key(header::CONTENT_TYPE));
        if exchange.json.is_some() && !has_type {
            response = response.header(header::CONTENT_TYPE, "application/json");
        }
        let body = exchange.body.as_ref().map(|body| case.read(body)).transpose()?;
        let body = body.or(exchange.json.as_ref().map(|json| json.to_string().into()));
        let response = response.body(body.unwrap_or_default().into());
        let response = response
            .map_err(|error| case.invalid(format_args!("the response of {url} has an {error}")))?;
        Ok(Self { exchange: exchange.clone(), url, response })
    }

    /// Says how a request for this URL differs from the expected one, if it does.
    fn objection_to(&self, request: &Outgoing) -> Option<String> {
        let Exchange { method, request_headers, request_body, request_json, .. } = &self.exchange;
        let sent =
            |name: &str| request.headers.get(name).map(|it| String::from_utf8_lossy(it.as_bytes()));
        let body = String::from_utf8_lossy(&request.body);
        let json = serde_json::from_str::<Value>(&body).ok();
        if let Some(method) =
            method.as_ref().filter(|it| !it.eq_ignore_ascii_case(request.method.as_str()))
        {
            Some(format!("the case expects {method}"))
        } else if let Some((name, value)) =
            request_headers.iter().find(|(name, it)| sent(name).as_deref() != Some(it))
        {
            let found = sent(name).map_or("missing".to_owned(), |found| format!("{found:?}"));
            Some(format!("its header {name} is {found}, and the case expects {value:?}"))
        } else if request_body.as_ref().is_some_and(|it| *it != body)
            || (request_json.is_some() && *request_json != json)
        {
            Some(format!("its body is not the expected one: {body}"))
        } else {
            None
        }
    }
}

/// The order and the encoding of a query's parameters do not matter.
fn is_same_url(one: &Url, other: &Url) -> bool {
    let parts = |url: &Url| {
        let mut query: Vec<_> = url.query_pairs().into_owned().collect();
        query.sort();
        (url.origin(), url.path().to_owned(), query)
    };
    parts(one) == parts(other)
}
