//! A scripted model that first judges each request as the providers would: against the request
//! types of their official SDKs, and by their documented rules. The judge is in `strict/`.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::Value;

use crate::{Dialect, ModelServer, Request, Response, Said};

/// The SDKs are slow to import, so one process serves every test. It ends with its stdin.
static JUDGE: LazyLock<Mutex<(ChildStdin, BufReader<ChildStdout>)>> = LazyLock::new(|| {
    let mut python = Command::new("python-with-sdks");
    python.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/strict")]);
    python.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = python.spawn().expect("`scripts/test` installs python-with-sdks");
    let pipes = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    std::thread::spawn(move || child.wait());
    Mutex::new(pipes)
});

/// Speaks every dialect, by the request's route. It derefs to its [`ModelServer`].
#[derive(Debug)]
pub struct StrictServer {
    server: ModelServer,
    log: Arc<Mutex<Log>>,
}

#[derive(Debug, Default)]
struct Log {
    accepted: Vec<Request>,
    refused: Vec<(Request, Refusal)>,
}

/// What a provider answers to a request that breaks a rule.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub status: u16,
    pub body: Value,
}

impl Refusal {
    /// Returns the refusal that this request gets, or `None` if it is accepted.
    pub fn of(dialect: Dialect, request: &Value) -> Option<Self> {
        let (input, output) = &mut *JUDGE.lock().unwrap();
        input.write_all(format!("{} {request}\n", dialect.name()).as_bytes()).unwrap();
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        let mut verdict: Value = serde_json::from_str(&line).expect("a verdict; see its stderr");
        Some(Self { status: verdict["status"].as_u64()? as u16, body: verdict["body"].take() })
    }

    pub fn message(&self) -> &str {
        self.body["error"]["message"].as_str().unwrap()
    }
}

impl StrictServer {
    /// Passes the requests that it accepts to `script`, numbered as if there were no others.
    pub fn reacting(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        // Otherwise the first request could time out while the judge starts.
        Refusal::of(Dialect::Chat, &serde_json::json!({}));
        let log = Arc::<Mutex<Log>>::default();
        let shared = Arc::clone(&log);
        let server = ModelServer::unchecked(move |request| {
            // A request with no body asks about the models, which this server does not describe.
            if request.bytes.is_empty() {
                return Response::error(404, "Not found");
            }
            let refusal = Refusal::of(Dialect::of(request), &request.body());
            let mut log = shared.lock().unwrap();
            if let Some(refusal) = refusal {
                log.refused.push((request.clone(), refusal.clone()));
                return Response::raw(refusal.status, refusal.body.to_string());
            }
            let request = Request { number: log.accepted.len(), ..request.clone() };
            log.accepted.push(request.clone());
            drop(log);
            script(&request)
        });
        Self { server, log }
    }

    /// Says these things in order, in whichever dialect it is asked, and then "Done."
    pub fn saying(script: impl IntoIterator<Item = Said>) -> Self {
        let script: Vec<_> = script.into_iter().collect();
        Self::reacting(move |request| {
            Dialect::of(request).stream(script.get(request.number).unwrap_or(&Said::text("Done.")))
        })
    }

    /// Returns the requests that it accepted.
    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().accepted.clone()
    }

    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("an accepted request")
    }

    pub fn refused(&self) -> Vec<(Request, Refusal)> {
        self.log.lock().unwrap().refused.clone()
    }

    /// The harness recovers from many refusals, so a run's success does not show this.
    #[track_caller]
    pub fn assert_accepted_all(&self) {
        let refused = self.refused();
        let said: Vec<_> = refused.iter().map(|(it, why)| (&it.path, why.message())).collect();
        assert!(said.is_empty() && !self.requests().is_empty(), "refused: {said:#?}");
    }
}

impl std::ops::Deref for StrictServer {
    type Target = ModelServer;

    fn deref(&self) -> &ModelServer {
        &self.server
    }
}
