//! Serves the page's static files, which are embedded in the binary with no build step.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/", $name), include_str!(concat!("../assets/", $name)))),*]
    };
}

pub(crate) fn routes() -> Router {
    let files = embedded![
        "api.js",
        "completions.js",
        "composer.js",
        "conversation.css",
        "conversation.js",
        "dom.js",
        "entries.js",
        "folders.js",
        "icon.svg",
        "index.html",
        "main.js",
        "models.js",
        "packages.js",
        "page.css",
        "pictures.js",
        "sessions.js",
    ];
    files.into_iter().fold(Router::new(), |routes, (path, text)| {
        let (path, media_type) = match path.rsplit('.').next() {
            Some("html") => ("/", "text/html; charset=utf-8"),
            Some("css") => (path, "text/css; charset=utf-8"),
            Some("svg") => (path, "image/svg+xml"),
            _ => (path, "text/javascript; charset=utf-8"),
        };
        routes.route(path, get(([(CONTENT_TYPE, media_type)], text)))
    })
}
