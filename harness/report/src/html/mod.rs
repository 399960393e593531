//! `report.html`: the files in `page/` around the data of a report.

mod data;

use std::io::{self, Write};
use std::path::Path;

use regex::Regex;

use crate::History;
use crate::report::Report;

const STYLE: &str = include_str!("../../page/style.css");
const FRAME: &str = include_str!("../../page/frame.html");
/// Each after those that it imports. One file cannot hold several modules, so they are joined into one.
const SCRIPTS: [&str; 10] = [
    include_str!("../../page/base.js"),
    include_str!("../../page/view.js"),
    include_str!("../../page/filters.js"),
    include_str!("../../page/numbers.js"),
    include_str!("../../page/usage.js"),
    include_str!("../../page/cell.js"),
    include_str!("../../page/groups.js"),
    include_str!("../../page/matrix.js"),
    include_str!("../../page/timeline.js"),
    include_str!("../../page/main.js"),
];

/// `into` is the page's folder, where its links start.
pub(crate) fn write(report: &Report, history: &History, into: &Path, out: &mut dyn Write) -> io::Result<()> {
    let (head, tail) = FRAME.split_once("<!-- content -->").expect("the frame has a place for the content");
    // Without a `<`, no text can end the element that holds it.
    let data = serde_json::to_string(&data::page(report, history, into))?.replace('<', "\\u003c");
    writeln!(out, "{}", head.replace("<!-- style -->", &format!("<style>\n{STYLE}</style>")))?;
    writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
    let imports = Regex::new("(?m)^import [^;]*;").expect("the pattern is valid");
    write!(out, "<script type=\"module\">\n{}</script>{tail}", imports.replace_all(&SCRIPTS.concat(), ""))
}
