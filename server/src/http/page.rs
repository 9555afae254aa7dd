//! The console's files, which are compiled into the binary.

macro_rules! embed {
    ($($path:literal)*) => {
        &[$(($path, include_str!(concat!("../../../console/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed! {
    "advice.js" "connection.js" "dom.js" "format.js" "highlight.js" "icon.svg" "icons.js" "index.html" "login.js"
    "main.js" "parts.js" "route.js" "session.js"
    "editor/browser.js" "editor/grid.js" "editor/input.js" "editor/results.js" "editor/view.js"
    "history/table.js" "history/view.js"
    "profile/details.js" "profile/explorer.js" "profile/graph.js" "profile/layout.js" "profile/model.js"
    "profile/tree.js" "profile/view.js" "profile/viewport.js"
    "style/base.css" "style/editor.css" "style/history.css" "style/parts.css" "style/profile.css"
};

/// The media type and the content of the file at a URL's path.
pub fn file(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Some((kind, content))
}
