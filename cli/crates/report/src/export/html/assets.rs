//! The files of `page/`, which every page carries.

use std::collections::BTreeMap;

pub const TEMPLATE: &str = include_str!("page/page.html");
pub const STYLES: &str = concat!(
    include_str!("page/page.css"),
    include_str!("page/tables.css"),
    include_str!("page/diff.css"),
    include_str!("page/charts.css")
);

macro_rules! modules {
    ($($name:literal)*) => {
        [$((concat!("#", $name), include_str!(concat!("page/", $name, ".js")))),*]
    };
}

/// Tells the browser that the module `#dom` is `dom.js`, which it gives as a `data:` address.
pub fn import_map() -> serde_json::Value {
    let modules = modules!(
        "address" "calls" "charts" "detail" "diff" "dom" "ending" "keys" "main" "overview" "phases"
        "search" "steps" "table" "timeline" "words"
    );
    let imports = BTreeMap::from(modules.map(|(name, source)| {
        // These are all the characters that such an address does not keep.
        let source = source
            .replace('%', "%25")
            .replace('#', "%23")
            .replace('\n', "%0A");
        (name, format!("data:text/javascript;charset=utf-8,{source}"))
    }));
    serde_json::json!({ "imports": imports })
}
