//! Each gets a clear message, and the typed text is kept.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use harness_test_support::{Browser, ModelServer, Response};

use super::{Chatting, Ui};
use crate::chat::{held_back, users_messages};
use crate::conversations::{answering, last_text};
use crate::fixtures::with_workspace;

#[test]
fn a_paste_of_5_mb_and_a_file_that_is_no_picture() {
    let (scratch, server) = (with_workspace(), answering());
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.write("Kept")
        .paste("writeText('0123456789'.repeat(500000))")
        .shows("#problem", "5.0 MB of text is more than the 1 MiB")
        .holds("Kept");
    page.pick_files("#files", &[&scratch.write("notes.png", "only text")])
        .shows("#problem", "notes.png is not a picture");
    page.drop_files(&[
        &scratch.write("huge.png", [&b"\x89PNG\r\n\x1a\n"[..], &vec![0; 40 << 20]].concat())
    ])
    .shows("#problem", "larger than the 25 MiB");
    page.drop_files(&[&scratch.project]).shows("#problem", "not a folder");
    page.holds("Kept")
        .hides("#pictures li", "")
        .paste("writeText(' and more')")
        .press("Enter")
        .says("Done.")
        .hides("#problem", "");
    assert_eq!(last_text(&server.last_request()), "Kept and more");
}

#[test]
fn a_folder_that_vanished() {
    let scratch = with_workspace();
    scratch.write("../other/a", "");
    let server = ModelServer::scripted([Response::answer("Done.")]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    std::fs::remove_dir(&scratch.project).unwrap();
    page.write("Kept").press("Enter").shows("#problem", "project is gone").holds("Kept");
    page.click("#pick-folder", "")
        .shows("#folder-notes", "cannot be opened")
        .click("#folder-list button", "other");
    page.hides("#folder-list", "other")
        .click("#use-folder", "")
        .shows("#folder", "~/other")
        .holds("Kept")
        .press("Enter")
        .says("Done.");
}

/// A tunnel to `target`, with its connections. While those are `None`, it hangs up on each new one.
fn tunnel(target: String) -> (String, Arc<Mutex<Option<Vec<TcpStream>>>>) {
    let (listener, open) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Some(Vec::new()))));
    let ends = (listener.local_addr().unwrap().to_string(), Arc::clone(&open));
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            if let (Some(open), Ok(far)) = (&mut *open.lock().unwrap(), TcpStream::connect(&target))
            {
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || {
                        (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))
                    });
                }
                open.push(near);
            }
        }
    });
    ends
}

#[test]
fn a_dropped_connection() {
    let (scratch, (server, release)) =
        (with_workspace(), held_back(["Meanwhile.", "Again."].map(Response::answer)));
    let ui = Ui::start(&scratch, &server);
    let (address, connections) = tunnel(ui.address().to_owned());
    let page = Browser::open(&ui.url.replace(ui.address(), &address));
    page.shows("#figures", "jail").send("One").shows("#activity", "Thinking");

    connections
        .lock()
        .unwrap()
        .take()
        .unwrap()
        .iter()
        .for_each(|it| _ = it.shutdown(Shutdown::Both));
    drop(release);
    page.shows("#connection", "connection to harness is lost")
        .write("Kept")
        .press("Enter")
        .shows("#problem", "cannot be reached")
        .holds("Kept");
    *connections.lock().unwrap() = Some(Vec::new());
    page.hides("#connection", "").says("Meanwhile.").press("Enter").says("Again.");
    assert_eq!(users_messages(&server.last_request()), ["One", "Kept"]);
}
