//! A scripted model on loopback. It is written on bare sockets so that it can misbehave at will.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::Response;
use crate::response::End;

type Script = dyn Fn(&Request) -> Response + Send + Sync;

/// A script, and how many requests it has had.
#[derive(Clone)]
pub(crate) struct Service(Arc<Script>, Arc<AtomicUsize>);

#[derive(Debug)]
pub struct ModelServer {
    address: String,
    service: Service,
    /// Is `None` if the server keeps none.
    requests: Option<Arc<Mutex<Vec<Request>>>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub bytes: Vec<u8>,
}

impl ModelServer {
    /// Gives these responses in order.
    pub fn scripted(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses: Vec<_> = responses.into_iter().collect();
        Self::reacting(move |request| {
            responses
                .get(request.number)
                .cloned()
                .unwrap_or_else(|| Response::error(400, "the script has ended"))
        })
    }

    /// Like a real provider, it refuses a request in which a call lacks its result.
    pub fn reacting(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = Arc::clone(&requests);
        let server = Self::unchecked(move |request| {
            seen.lock().unwrap().push(request.clone());
            if request.pairs_calls_with_results() {
                script(request)
            } else {
                Response::error(400, "a call and its result are not paired")
            }
        });
        Self { requests: Some(requests), ..server }
    }

    /// Neither parses nor keeps requests, and so stays out of a benchmark's way.
    pub fn unchecked(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let service = Service(Arc::new(script), Arc::default());
        let shared = service.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let service = shared.clone();
                std::thread::spawn(move || {
                    stream.set_nodelay(true).and_then(|()| service.serve(stream))
                });
            }
        });
        Self { address, service, requests: None }
    }

    pub(crate) fn service(&self) -> Service {
        self.service.clone()
    }

    /// Such as `127.0.0.1:4000`.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests
            .as_ref()
            .expect("an unchecked server keeps no requests")
            .lock()
            .unwrap()
            .clone()
    }

    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("a request")
    }
}

impl Request {
    pub fn body(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    pub fn messages(&self) -> Vec<Value> {
        self.body()["messages"].as_array().cloned().unwrap_or_default()
    }

    /// The text of each tool result, in order.
    pub fn results(&self) -> Vec<String> {
        let results = self.messages().into_iter().filter(|message| message["role"] == "tool");
        results.map(|result| result["content"].as_str().unwrap().to_owned()).collect()
    }

    pub fn tool_names(&self) -> Vec<String> {
        let tools = self.body()["tools"].as_array().cloned().unwrap_or_default();
        tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The names of the tools that it defines, and then of those in the system prompt's index.
    pub fn offered_tools(&self) -> Vec<String> {
        let system = self.messages()[0]["content"].as_str().unwrap_or_default().to_owned();
        let section = system.split_once("\n# More tools\n").map_or("", |(_, section)| section);
        let lines = section.trim().lines().skip(2).take_while(|line| !line.is_empty());
        let indexed = lines.map(|line| line.split(['(', ':']).next().unwrap().to_owned());
        self.tool_names().into_iter().chain(indexed).collect()
    }

    fn pairs_calls_with_results(&self) -> bool {
        let mut awaited = VecDeque::new();
        let is_in_turn = |(kind, id)| match kind {
            "call" => {
                awaited.push_back(id);
                true
            }
            _ => awaited.pop_front() == Some(id),
        };
        // In chat completions, not even a picture may come between them.
        let messages = self.messages();
        let follows_its_call =
            |pair: &[Value]| pair[1]["role"] != "tool" || pair[0]["role"] != "user";
        self.exchanges().into_iter().all(is_in_turn)
            && awaited.is_empty()
            && messages.windows(2).all(follows_its_call)
    }
}

impl Service {
    pub(crate) fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let Response { status, headers, pieces, end } =
                (self.0)(&read_request(&mut reader, &self.1)?);
            let headers: String =
                headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let stream = reader.get_mut();
            stream.write_all(
                format!(
                    "HTTP/1.1 {status} Scripted\r\ntransfer-encoding: chunked\r\n{headers}\r\n"
                )
                .as_bytes(),
            )?;
            let mut send_pieces = || {
                pieces.iter().filter(|piece| !piece.is_empty()).try_for_each(|piece| {
                    stream.write_all(
                        &[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat(),
                    )
                })
            };
            send_pieces()?;
            match end {
                End::Clean => stream.write_all(b"0\r\n\r\n")?,
                End::Cut => return Ok(()),
                End::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
                End::Never => loop {
                    send_pieces()?;
                },
            }
        }
    }
}

impl std::fmt::Debug for Service {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Service").finish_non_exhaustive()
    }
}

fn read_request(reader: &mut impl BufRead, count: &AtomicUsize) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let text = |header: &httparse::Header<'_>| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    };
    let headers: BTreeMap<_, _> = parsed.headers.iter().map(text).collect();

    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let mut bytes = Vec::with_capacity(length);
    reader.take(length as u64).read_to_end(&mut bytes)?;
    Ok(Request {
        number: count.fetch_add(1, Ordering::Relaxed),
        path: parsed.path.unwrap_or_default().to_owned(),
        headers,
        bytes,
    })
}
