//! Text as people read it.

use std::borrow::Cow;
use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::Fault;

/// `text` without what would drive a terminal or break XML: escape sequences, control characters and noncharacters.
pub fn plain(text: &str) -> Cow<'_, str> {
    let unfit = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !text.contains(unfit) {
        return text.into();
    }
    // Line by line, so that a sequence without an end cannot swallow the rest of a log.
    let strip = |line| strip_ansi_escapes::strip_str(line).replace(unfit, "");
    text.replace("\r\n", "\n").replace('\t', "    ").split(['\n', '\r']).map(strip).join("\n").into()
}

/// [`plain`], on one line.
pub(crate) fn one_line(text: &str) -> String {
    plain(text).replace('\n', " ")
}

/// At most `most` bytes of `text`, and a mark if there was more.
pub(crate) fn clip(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(most)]).into() }
}

pub(crate) fn indent(text: &str, by: usize) -> String {
    text.lines().map(|line| format!("{:by$}{line}", "")).join("\n")
}

/// `4.2s`, `3m 07s` or `2h 05m`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `1 cell`, `2 cells`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// All that a fault says, and the later ones of its attempt.
pub(crate) fn explain(fault: &Fault) -> String {
    fault.all().map(explain_one).join("\n\nalso: ")
}

fn explain_one(fault: &Fault) -> String {
    let location = fault.location.as_ref().map_or_else(String::new, |location| format!("at {location}"));
    [&fault.summary, &location, &fault.detail].iter().map(|part| part.trim_end()).filter(|p| !p.is_empty()).join("\n")
}
