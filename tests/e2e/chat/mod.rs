//! The chat, through a real terminal and in real Chromium.

mod page;
mod screenshots;
pub mod terminal;

use std::sync::{Arc, Mutex, mpsc};

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};
use serde_json::{Value, json};

pub use self::terminal::READY;
use crate::conversations::{edit, write};

pub const OLD_KEY: &str = "sk-old-0123456789abcdefghij";
pub const NEW_KEY: &str = "sk-new-0123456789abcdefghij";
const FIVE_LINE_FORMULA: &str = "$$\ny = a x^2\n- b x\n+ c\n$$";
const SIX_COLUMNS: &str = "| Name | Language | Licence | Strength | Weakness | 说明 |\n|-|-|-|-|-|-|\n\
    | ripgrep | Rust | MIT or Unlicense | It is fast on a very large tree | It has no mode for POSIX | 默认跳过被忽略的文件 |";

/// Streams `text`, and then nothing until the client hangs up.
fn unfinished(text: &str) -> Response {
    Response::events([json!({"choices": [{"index": 0, "delta": {"content": text}}]})]).then_stall()
}

/// An answer that tells what it cost.
fn counted(text: &str, input_tokens: u64, cached_tokens: u64) -> Response {
    with_usage(json!({"content": text}), input_tokens, cached_tokens)
}

fn with_usage(delta: Value, input_tokens: u64, cached_tokens: u64) -> Response {
    let usage = json!({"prompt_tokens": input_tokens, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": cached_tokens}});
    let chunk =
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}], "usage": usage});
    Response::events([chunk.to_string(), "[DONE]".to_owned()])
}

fn question() -> Response {
    Response::call("ask_user", json!({"question": "Which colour?", "options": ["red", "blue"]}))
}

fn wanting_network(command: &str) -> Response {
    Response::call("run_command", json!({"command": command, "network": true}))
}

/// Gives these responses in order, but the first only once the sender is dropped.
fn held_back(responses: impl IntoIterator<Item = Response>) -> (ModelServer, mpsc::Sender<()>) {
    let ((release, released), responses) = (mpsc::channel(), Vec::from_iter(responses));
    let released = Arc::new(Mutex::new(released));
    let server = ModelServer::reacting(move |request| {
        let _ = released.lock().unwrap().recv();
        responses[request.number].clone()
    });
    (server, release)
}

/// Lists two models, and answers with the name of the one that was asked.
fn with_two_models() -> ModelServer {
    ModelServer::reacting(|request| match request.body()["model"].as_str() {
        Some(model) => Response::answer(&format!("I am {model}.")),
        None => Response::raw(
            200,
            json!({"data": [{"id": "scripted"}, {"id": "larger-one"}]}).to_string(),
        ),
    })
}

/// Writes the user's last message into `log.txt` and into a file of that name, and then says so.
fn writing_its_message() -> ModelServer {
    ModelServer::reacting(|request| {
        let messages = users_messages(request);
        let is_word = |text: &&str| !text.contains(' ');
        let mut words = messages.iter().filter_map(Value::as_str).filter(is_word).rev();
        let word = words.next().unwrap();
        let logged = words.next().map_or(write("log.txt", word), |old| edit("log.txt", old, word));
        match request.messages().pop().unwrap()["role"].as_str() {
            Some("tool") => Response::answer(&format!("Wrote {word}.")),
            _ => Response::calls([logged, write(word, word)]),
        }
    })
}

/// Serves `small` and `large` to those who have the accepted key, which is [`OLD_KEY`] at first.
/// Like some providers, it quotes a key that it refuses.
pub fn keyed_server() -> (ModelServer, Arc<Mutex<&'static str>>) {
    let accepted = Arc::new(Mutex::new(OLD_KEY));
    let key = Arc::clone(&accepted);
    let server = ModelServer::reacting(move |request| {
        let given = request.headers.get("authorization").cloned().unwrap_or_default();
        let list = json!({"data": [{"id": "small"}, {"id": "large"}]});
        match request.body()["model"].as_str() {
            _ if !given.ends_with(*key.lock().unwrap()) => {
                Response::error(401, &format!("Bad key: {given}"))
            }
            Some(model) => Response::answer(&format!("I am {model}.")),
            None => Response::raw(200, list.to_string()),
        }
    });
    (server, accepted)
}

/// Runs `harness setup`, with `server` as the provider `vllm`.
pub fn run_setup(scratch: &Scratch, server: &ModelServer, key: &str, model: &str) {
    let answers =
        scratch.write("../answers", format!("vllm\n{}\n{key}\n{model}\n", server.base_url()));
    Outcome::of(scratch.command(&["setup"]).stdin(std::fs::File::open(answers).unwrap())).ok();
}

fn users_messages(request: &Request) -> Vec<Value> {
    let messages = request.messages().into_iter().filter(|message| message["role"] == "user");
    let is_typed =
        |content: &Value| !content.as_str().is_some_and(|it| it.starts_with("From the harness"));
    messages.map(|mut message| message["content"].take()).filter(is_typed).collect()
}
