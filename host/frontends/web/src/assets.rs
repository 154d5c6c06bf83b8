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
        "attention.js",
        "base.css",
        "calls.css",
        "completions.js",
        "composer.css",
        "composer.js",
        "conversation.css",
        "conversation.js",
        "copy.js",
        "dialogs.css",
        "dialogs.js",
        "dom.js",
        "draft.js",
        "entries.js",
        "folders.js",
        "frame.css",
        "history-search.js",
        "history.js",
        "icon.svg",
        "index.html",
        "leave.js",
        "main.js",
        "mode.js",
        "models.js",
        "outbox.js",
        "packages.js",
        "pictures.js",
        "prose.css",
        "reply.js",
        "sessions.js",
        "setup.js",
        "status.js",
        "storage.js",
        "theme.js",
        "timers.js",
        "touch.js",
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
