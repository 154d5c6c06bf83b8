//! The `browser` package, with real Chromium and pages on loopback.

use std::path::PathBuf;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::json;

use crate::conversations::assert_lacks;
use crate::fixtures::{assert_has, bare_home, build, install, picture};

static BROWSER: LazyLock<PathBuf> = LazyLock::new(|| build("packages/browser"));

const SCRIPTED: &str = r#"<title>Loading</title><body><div id="app"></div><p hidden>Unseen</p><script>
    alert("Hello");
    fetch("/words").then(reply => reply.text()).then(words => setTimeout(() => {
        document.title = "Tides";
        app.innerHTML = `<h1>Tides</h1><p>${words} <a href="more">More</a></p><div id="shade"></div>`;
        shade.attachShadow({mode: "open"}).innerHTML = "<p>In a shadow.</p>";
    }, 3000));
</script>"#;

fn with_browser() -> Scratch {
    let scratch = bare_home();
    add_to(&scratch);
    scratch
}

/// It may reach only 127.0.0.1, so that nothing Chromium does by itself makes the host look up a name.
pub fn add_to(scratch: &Scratch) {
    add_reaching(scratch, &["hosts=127.0.0.1"]);
}

pub fn add_reaching(scratch: &Scratch, rights: &[&str]) {
    install(scratch, BROWSER.to_str().unwrap()).ok();
    scratch.harness(&[&["grants", "narrow", "browser"], rights].concat()).ok();
}

fn html(text: &str) -> Response {
    Response::raw(200, text).header("content-type", "text/html")
}

fn browse(scratch: &Scratch, url: &str, opened: &ModelServer, mode: &str) -> Outcome {
    let arguments = json!({"url": url}).to_string();
    scratch.harness(&[
        "call",
        "browser_fetch",
        &arguments,
        "--allow-host",
        opened.address(),
        "--sandbox",
        mode,
    ])
}

#[test]
fn a_page_whose_text_a_script_writes_is_read() {
    let server = ModelServer::reacting(|request| match request.path.as_str() {
        "/old" => Response::raw(301, "").header("location", "/new/page"),
        "/words" => Response::raw(200, "The moon pulls the sea."),
        _ => html(SCRIPTED),
    });
    let (scratch, origin) = (with_browser(), format!("http://{}", server.address()));
    // Under Landlock, whole Chromium needs a newer kernel than the tests do.
    for (mode, setting) in [("namespaces", ""), ("landlock", "program = 'chromium-headless-shell'")]
    {
        scratch.configure(&format!("[packages.browser]\n{setting}"));
        let text = browse(&scratch, &format!("{origin}/old"), &server, mode).ok();
        assert!(text.starts_with("<untrusted_") && !text.contains("Unseen"), "{text}");
        assert_has(&text, &format!("Title: Tides\nURL: {origin}/new/page\n"));
        assert_has(&text, &format!("The moon pulls the sea. [More]({origin}/new/more)"));
        assert_has(&text, "In a shadow.");
    }
}

#[test]
fn what_is_left_out_is_said_and_a_fragment_or_full_page_reaches_it() {
    let text =
        "The moon pulls the sea, and the keepers wrote down how far it came each day. ".repeat(6);
    let page = format!(
        "<script type=application/ld+json>{{\"@type\": \"NewsArticle\"}}</script>\
         <article><h1>Tides</h1><p>{text}<h2 id=ebb>Ebb</h2><p>It falls.<h2>Flow</h2><p>{text}</article>\
         <div id=letters><h2>Letters</h2><p>Dear editor. {text}</div>"
    );
    let (scratch, server) = (with_browser(), ModelServer::reacting(move |_| html(&page)));
    let fetch = |fragment: &str, full_page: bool| {
        let url = format!("http://{}/{fragment}", server.address());
        let arguments = json!({"url": url, "full_page": full_page}).to_string();
        scratch
            .harness(&["call", "browser_fetch", &arguments, "--allow-host", server.address()])
            .ok()
    };
    let main = fetch("", false);
    assert_has(&main, "% left out; see full_page.]");
    assert_lacks(main, "Dear editor");
    assert_has(fetch("", true), "Dear editor");
    let section = fetch("#ebb", false);
    assert_has(&section, "#ebb\n\n## Ebb\n\nIt falls.\n</untrusted_");
    assert_has(&section, "[Only the section that the URL's fragment leads to.]");
}

#[test]
fn all_that_a_page_loads_meets_the_guard() {
    let inner = ModelServer::reacting(|_| html("Inside"));
    let at = inner.address().to_owned();
    let outer = ModelServer::reacting(move |request| match request.path.as_str() {
        "/away" => Response::raw(302, "").header("location", &format!("http://{at}/")),
        _ => html(&format!(
            r#"<p>Outside</p><iframe src="http://{at}/"></iframe><script src="https://{at}/a.js"></script>
            <script>fetch("http://{at}/", {{method: "POST"}}); new WebSocket("ws://{at}/");</script>"#
        )),
    });
    let (scratch, flag) = (with_browser(), format!("--allow-host {}", inner.address()));
    let browse = |url: String| browse(&scratch, &url, &outer, "auto");
    let text = browse(format!("http://{}/", outer.address())).ok();
    assert!(text.contains("Outside") && text.contains(&flag), "{text}");
    browse(format!("http://{}/away", outer.address())).fails(&flag);
    browse(format!("https://{}/", inner.address())).fails(&flag);
    browse("file:///etc/passwd".to_owned()).fails("is not an http or https URL");
    assert_eq!(inner.requests().len(), 0);
}

#[test]
fn what_goes_wrong_is_said() {
    let server = ModelServer::reacting(|request| match request.path.as_str() {
        "/file" => Response::raw(200, [0; 9]).header("content-type", "application/zip"),
        "/stuck" => html("<p>So far</p><script>setTimeout(() => { for (;;); }, 50)</script>"),
        "/paper" => Response::raw(200, "%PDF-1.4").header("content-type", "application/pdf"),
        "/onward" => html("<p>Soon</p><script>location = '/paper'</script>"),
        "/empty" => Response::raw(403, "").header("content-type", "text/html"),
        "/loop" => Response::raw(302, "").header("location", "/loop"),
        _ => Response::raw(404, "<p>No such page</p>").header("content-type", "text/html"),
    });
    let scratch = with_browser();
    let browse =
        |path| browse(&scratch, &format!("http://{}/{path}", server.address()), &server, "auto");
    assert_has(browse("gone").ok(), "The server answered 404.");
    browse("file").fails("is a file, and no page");
    browse("paper").fails("is a file, and no page");
    assert_has(browse("onward").ok(), "which is a file, for web_fetch");
    assert_has(format!("{:?}", browse("empty")), "The server answered 403");
    browse("loop").fails("redirects in a loop");
    let stuck = browse("stuck").ok();
    assert!(stuck.contains("still at work") && stuck.contains("So far"), "{stuck}");
    scratch.configure("[packages.browser]\nprogram = 'no-such-browser'");
    browse("gone").fails("apt install chromium");
}

#[test]
fn an_awkward_page_is_still_read() {
    let server = ModelServer::reacting(|request| match request.path.as_str() {
        "/open" => Response::raw(200, "a").then_stall(),
        "/polls" => html(
            "<script>fetch('/open').then(it => it.text()); setTimeout(() => document.write('Wanted'), 7000)</script>",
        ),
        "/refreshes" => html("<meta http-equiv=refresh content=1><p>Wanted</p>"),
        "/leaves" => html("<script>setTimeout(() => location = '/refreshes', 2000)</script>"),
        _ => html(&format!(
            "<img src='data:,{}'><form><input name=matches><input name=childNodes><p>Wanted</p></form>\
             <p style='visibility: hidden'>Unseen</p><iframe src=/refreshes></iframe>",
            "x".repeat(2_600_000)
        )),
    });
    let (scratch, origin) = (with_browser(), format!("http://{}", server.address()));
    let browse = |path| browse(&scratch, &format!("{origin}/{path}"), &server, "auto").ok();
    assert_has(browse("refreshes"), "Wanted");
    assert!(server.requests().iter().filter(|request| request.path == "/refreshes").count() <= 2);
    assert_has(browse("polls"), "Wanted");
    assert_has(browse("leaves"), "Wanted");
    let odd = browse("odd");
    assert!(odd.contains("Wanted") && !odd.contains("Unseen"), "{odd}");
    assert_has(odd, &format!("A frame, not read: {origin}/refreshes"));
}

#[test]
fn a_page_is_checked_by_its_screenshot_and_its_console() {
    let scratch = with_browser();
    let red = std::fs::read(picture(&scratch, "red.png")).unwrap();
    let server = ModelServer::reacting(move |request| {
        match request.path.as_str() {
        "/red.png" => Response::raw(200, red.clone()).header("content-type", "image/png"),
        "/" => html(
            "<body style='margin: 0; height: 5000px'><img src=red.png width=400><p>Shop</p>
            <script>console.log('Chatter'); console.error('No cart', {id: 7}); fetch('/gone')</script>
            <script>checkout()</script>
            <script>setTimeout(() => { for (let i = 0; i < 99; i++) console.error(i, 'x'.repeat(9999)) }, 5000)</script>",
        ),
        _ => Response::raw(404, ""),
    }
    });
    let fetch = |screenshot: bool, console: Option<bool>| {
        let url = format!("http://{}/", server.address());
        let arguments =
            json!({"url": url, "screenshot": screenshot, "console": console}).to_string();
        let call =
            ["call", "browser_fetch", &arguments, "--json", "--allow-host", server.address()];
        scratch.harness(&call).exits(0).json()["content"].take()
    };
    let content = fetch(true, None);
    let text = content[0]["text"].as_str().unwrap();
    let errors = text.split_once("Console errors:\n<untrusted_").unwrap().1;
    let errors = errors.split_once("</untrusted_").unwrap().0;
    for words in ["No cart {id: 7}", "ReferenceError: checkout is not defined", "404", "/gone"] {
        assert_has(errors, words);
    }
    assert!(
        text.len() < 12_000 && text.contains("And 82 more.") && !text.contains("Chatter"),
        "{text}"
    );
    assert_has(text, "1280x1560 pixels, the top of a page that is 5000 high");
    let bytes = STANDARD.decode(content[1]["data"].as_str().unwrap()).unwrap();
    let shot = image::load_from_memory(&bytes).unwrap().into_rgb8();
    assert_eq!((shot.dimensions(), shot.get_pixel(200, 100).0), ((1280, 1560), [200, 30, 30]));

    let plain = fetch(false, Some(false));
    assert_eq!(plain.as_array().unwrap().len(), 1);
    assert_lacks(plain.to_string(), "onsole");
}
