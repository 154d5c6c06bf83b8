//! One conversation over ACP, whose user answers each permission request as a test tells them to.

use harness_test_support::{ModelServer, Scratch};
use serde_json::{Value, json};

use super::{Peer, obedient};
use crate::conversations::against;

pub struct Editor {
    peer: Peer,
    session: Value,
    pub model: ModelServer,
}

impl Editor {
    /// Opens the project as the editor's working folder.
    pub fn open(scratch: &Scratch) -> Self {
        Self::with_model(scratch, obedient())
    }

    pub fn with_model(scratch: &Scratch, model: ModelServer) -> Self {
        let mut peer = Peer::start(against(scratch, &model, &["acp"]).current_dir("/"));
        peer.ask("initialize", json!({"protocolVersion": 1}));
        let mut opened = peer.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
        Self { session: opened["result"]["sessionId"].take(), peer, model }
    }

    /// Sends a message. Returns the questions that it led to, and the response.
    pub fn say(&mut self, text: &str, answer: &str) -> (Vec<String>, Value) {
        let prompt = json!([{"type": "text", "text": text}]);
        self.peer.send("session/prompt", json!({"sessionId": self.session, "prompt": prompt}));
        let mut questions = Vec::new();
        loop {
            let message = self.peer.messages().find(|it| !it["id"].is_null()).unwrap();
            if message["method"].is_null() {
                return (questions, message);
            }
            let question = message["params"].to_string();
            assert!(
                !question.contains("to connect to"),
                "no command may leave the jail: {question}"
            );
            questions.push(question);
            let result = json!({"outcome": {"outcome": "selected", "optionId": answer}});
            self.peer.write(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
        }
    }

    /// Has the model make a call that must lead to one question. Returns that, and the result.
    #[track_caller]
    pub fn answers(&mut self, call: (&str, Value), answer: &str) -> (String, String) {
        let (questions, result) = self.call(call, answer);
        let [question] = questions.try_into().unwrap_or_else(|it| panic!("{it:?} for {result}"));
        (question, result)
    }

    /// Has the model make a call that must lead to no question, and returns its result.
    #[track_caller]
    pub fn unasked(&mut self, call: (&str, Value)) -> String {
        let (questions, result) = self.call(call, "reject_once");
        assert!(questions.is_empty(), "{questions:?}");
        result
    }

    pub fn set_mode(&mut self, mode: &str) {
        let set =
            self.peer.ask("session/set_mode", json!({"sessionId": self.session, "modeId": mode}));
        assert!(set["result"].is_object(), "{set}");
    }

    pub fn close(self) {
        assert_eq!(self.peer.end(), Some(0));
    }

    fn call(&mut self, (tool, arguments): (&str, Value), answer: &str) -> (Vec<String>, String) {
        let (questions, _) = self.say(&format!("{tool} {arguments}"), answer);
        (questions, self.model.last_request().results().pop().unwrap())
    }
}
