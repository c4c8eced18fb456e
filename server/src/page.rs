//! The web page's files, which are built into the binary as they are written.

use axum::{
    Router,
    http::{HeaderValue, header},
    response::Response,
    routing::get,
};

/// The page loads only its own files, runs no inline script, and shows in no other site's frame.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!("../page/src/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    "api.js",
    "cell.js",
    "controls.js",
    "cycles.js",
    "dom.js",
    "edits.js",
    "events.js",
    "format.js",
    "grid.js",
    "icon.svg",
    "icons.js",
    "index.html",
    "keys.js",
    "layout.js",
    "main.js",
    "messages.js",
    "pager.js",
    "parts.js",
    "route.js",
    "session.js",
    "sidebar.js",
    "states.js",
    "styles/base.css",
    "styles/frame.css",
    "styles/graph.css",
    "styles/tables.css",
    "views/canvas.js",
    "views/compare.js",
    "views/diagram.js",
    "views/function.js",
    "views/graph.js",
    "views/plot.js",
    "views/run-lines.js",
    "views/runs.js",
    "views/sign-in.js",
    "views/sql.js",
    "views/table.js",
    "views/versions.js",
];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, text)| {
        let media_type = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let route = format!("/{}", path.trim_end_matches("index.html"));
        router.route(&route, get(([(header::CONTENT_TYPE, media_type)], text)))
    })
}

/// Adds what a browser is to be told of every answer.
pub(crate) async fn with_policy(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
