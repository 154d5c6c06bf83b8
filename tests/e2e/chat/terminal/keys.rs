//! `harness setup`, while a chat is open.

use harness_test_support::Terminal;

use super::{READY, SIZE};
use crate::chat::{NEW_KEY, OLD_KEY, keyed_server, run_setup};
use crate::fixtures::with_workspace;

#[test]
fn a_new_key_is_used_at_once_and_a_new_model_or_server_only_when_asked() {
    let (scratch, (server, accepted)) = (with_workspace(), keyed_server());
    run_setup(&scratch, &server, OLD_KEY, "small");
    let chat = Terminal::start(&mut scratch.command(&[]), SIZE);
    *accepted.lock().unwrap() = NEW_KEY;
    chat.shows(READY).send("One").shows("401").shows(READY);
    run_setup(&scratch, &server, NEW_KEY, "large");
    chat.send("Two").shows("I am small.").shows("/model vllm/large").shows(READY);

    let (other, _) = keyed_server();
    run_setup(&scratch, &other, OLD_KEY, "large");
    let asked = other.requests().len();
    chat.send("/reasoning low").send("Three").shows(other.address());
    chat.until("two answers", |screen| screen.contents().matches("I am small.").count() == 2);
    assert_eq!(other.requests().len(), asked);
    chat.shows(READY).send("/model vllm/large").send("Four").shows("I am large.").shows(READY);
    assert_eq!(other.last_request().body()["model"], "large");

    scratch.configure("model = ");
    chat.send("Five").shows("your changed settings are not used");
    chat.until("two answers", |screen| screen.contents().matches("I am large.").count() == 2);
}
