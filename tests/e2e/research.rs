//! The `web`, `pdf` and `workspace` packages together, with a scripted model.

use base64::Engine;
use harness_test_support::{ModelServer, Response};
use serde_json::json;

use crate::fixtures::{assert_has, with_workspace};
use crate::pdf::and_pdf;
use crate::pdf::writer::Pdf;
use crate::web::and_web;

/// The word of `text` that ends in `end`, from where `start` first stands in it.
fn word(text: &str, start: &str, end: &str) -> String {
    let before = &text[..text.find(end).unwrap_or_else(|| panic!("no {end} in {text}"))];
    let last = before.rsplit(char::is_whitespace).next().unwrap();
    format!("{}{end}", &last[last.find(start).unwrap()..])
}

/// Each step takes its argument from the result before it.
#[test]
fn a_search_leads_to_a_page_a_pdf_and_its_figure_which_reaches_the_model() {
    let site = ModelServer::reacting(|request| match request.path.as_str() {
        "/papers/tides.html" => {
            Response::raw(200, "<title>Tides</title><p>See <a href='full.pdf'>the paper</a>.</p>")
                .header("content-type", "text/html")
        }
        "/papers/full.pdf" => Response::raw(200, Pdf::with_figure().bytes()),
        _ => Response::raw(404, ""),
    });
    let hit = json!({"results": [{"title": "Tides", "url": format!("http://{}/papers/tides.html", site.address()), "content": "On tides."}]});
    let search = ModelServer::reacting(move |_| Response::raw(200, hit.to_string()));
    let model = ModelServer::reacting(|request| {
        let last = request.results().pop().unwrap_or_default();
        match request.number {
            0 => Response::call("web_search", json!({"query": "tides"})),
            1 => Response::call("web_fetch", json!({"url": word(&last, "http", "tides.html")})),
            2 => Response::call("web_fetch", json!({"url": word(&last, "http", "full.pdf")})),
            3 => Response::call("read_pdf", json!({"path": word(&last, "/", "full.pdf")})),
            4 => Response::call("read_image", json!({"path": word(&last, "/", ".png")})),
            _ => Response::answer("Seen."),
        }
    });

    let scratch = and_pdf(and_web(with_workspace()));
    scratch.configure(&format!("[packages.web]\nsearxng_url = 'http://{}'", search.address()));
    assert_eq!(scratch.run(&model, &["--allow-host", site.address()]).ok(), "Seen.\n");
    assert_has(&search.last_request().path, "q=tides");

    let request = model.last_request();
    let message = request.messages().pop().unwrap();
    let url = message["content"]
        .as_array()
        .unwrap()
        .iter()
        .find_map(|part| part["image_url"]["url"].as_str());
    let sent =
        base64::engine::general_purpose::STANDARD.decode(url.unwrap().split_once(',').unwrap().1);
    let figure = image::open(word(&request.results()[3], "/", ".png")).unwrap();
    assert_eq!(image::load_from_memory(&sent.unwrap()).unwrap().to_rgb8(), figure.to_rgb8());
}
