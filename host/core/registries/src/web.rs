//! Downloads the files of a registry from a web server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::stream;
use harness_base::lock;
use harness_net::client::{client_for, retry_after};
use harness_packaging::Location;
use reqwest::{Client, Response, StatusCode, header};
use url::{Origin, Url};

use crate::context::Context;
use crate::credentials::Auth;
use crate::failure::Failure;
use crate::transfer::READ_TIMEOUT;

const REDIRECTS: usize = 10;

pub(crate) struct Web {
    root: Url,
    context: Arc<Context>,
    /// One client for each origin, so that downloads reuse its connections.
    clients: Mutex<HashMap<Origin, Client>>,
}

impl Web {
    pub(crate) fn new(root: &Url, context: Arc<Context>) -> Self {
        Self { root: root.clone(), context, clients: Mutex::default() }
    }

    pub(crate) async fn file(&self, path: &str, max_mib: u64) -> Result<Vec<u8>, Failure> {
        let url = self.root.join(path).map_err(Failure::refused)?;
        let download = || async {
            let response = self.open(url.clone()).await?;
            let total = response.content_length();
            let body = stream::try_unfold(response, |mut response| async {
                response.chunk().await.map(|piece| piece.map(|piece| (piece, response)))
            });
            self.context.receive(url.as_str(), total, max_mib, body).await
        };
        self.context.with_retries(url.as_str(), download).await
    }

    /// Sends the request, and follows redirects. Once one leaves the registry's origin, no later request
    /// has the credential, even if it comes back.
    async fn open(&self, mut url: Url) -> Result<Response, Failure> {
        let mut auth = self.context.auth(&Location::Url(self.root.clone())).await;
        for _ in 0..=REDIRECTS {
            let mut request = self.client(&url)?.get(url.clone());
            if let Some(credential) = &auth.credential {
                request = credential.add_to(request);
            }
            let response = request.send().await.map_err(|error| Failure::of_request(&error))?;
            let status = response.status();
            let location = response.headers().get(header::LOCATION);
            let target = location.and_then(|it| url.join(it.to_str().ok()?).ok());
            let Some(target) = target.filter(|_| status.is_redirection()) else {
                return checked(response, &auth).await;
            };
            // The rest of the URL may hold a token of the server's.
            let origin = target.origin().ascii_serialization();
            if ![url.scheme(), "https"].contains(&target.scheme()) {
                return Err(Failure::refused(format_args!(
                    "it redirects to {origin}, which is less safe"
                )));
            } else if target.origin() != url.origin() {
                let why = format!("it redirects to {origin}, and no credential follows a redirect");
                auth = Auth::without_credential(auth.root, why);
            }
            url = target;
        }
        Err(Failure::refused(format_args!("it redirects more than {REDIRECTS} times")))
    }

    fn client(&self, url: &Url) -> Result<Client, Failure> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&url.origin()) {
            return Ok(client.clone());
        }
        let client = client_for(url).read_timeout(READ_TIMEOUT).build();
        let client = client.map_err(|error| Failure::of_request(&error))?;
        Ok(clients.entry(url.origin()).or_insert(client).clone())
    }
}

async fn checked(mut response: Response, auth: &Auth) -> Result<Response, Failure> {
    let status = response.status();
    let answered = format!("the server answered {status}");
    match status {
        StatusCode::OK => Ok(response),
        StatusCode::NOT_FOUND | StatusCode::GONE => Err(Failure::Missing),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            let start = response.chunk().await.ok().flatten().unwrap_or_default();
            let challenge = response.headers().get(header::WWW_AUTHENTICATE);
            let said = [challenge.map_or(&[][..], |it| it.as_bytes()), &start].concat();
            Err(auth.denied(&answered, &String::from_utf8_lossy(&said)))
        }
        _ => Err(Failure::of_status(status.as_u16(), answered, retry_after(response.headers()))),
    }
}
