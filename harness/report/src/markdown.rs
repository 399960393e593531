//! The summary for a pull request or a CI job's page.

use itertools::Itertools;
use shakedown_journal::Outcome;

use crate::groups::{Group, groups};
use crate::report::Report;
use crate::status::Status;
use crate::summary::{caveats, heading, totals};
use crate::text::{clip, count, explain, one_line, plain};
use crate::{History, Trend};

/// GitHub takes 65,536 characters in a comment, and 1 MiB as a step's summary.
const MOST_BYTES: usize = 60_000;
/// So that one large group leaves room for the others.
const MOST_LINES: usize = 25;

pub(crate) fn render(report: &Report, history: &History) -> String {
    let mark = if report.status == Status::Passed { "✅" } else { "❌" };
    let mut text = format!("## {mark} shakedown: {}\n\n{}.\n", report.status.title(), one_line(&totals(report)));
    text.extend(caveats(report).iter().map(|caveat| format!("{caveat}\n")));

    let list = |title: &str, lines: Vec<String>| (!lines.is_empty()).then(|| format!("### {title}\n\n{}", few(&lines)));
    let leaks = report.leaks().map(|(resource, why, _)| format!("{resource}: {why}"));
    let fixed = report.entries.iter().filter(|entry| history.trend_of(entry) == Some(Trend::Fixed));
    let groups = groups(&report.entries);
    let sections = [
        list("Incomplete", report.gaps.clone()),
        list("Left behind", leaks.collect()),
        list("To remove what remains", report.clean_commands()),
    ];
    let sections = sections.into_iter().flatten().chain(groups.iter().map(|group| section(group, history)));
    for section in sections.chain(list("Fixed", fixed.map(|entry| entry.id().to_owned()).collect())) {
        if text.len() + section.len() > MOST_BYTES {
            return text + "\nThe rest is in `report.html`.\n";
        }
        text += &format!("\n{section}");
    }
    text
}

fn section(group: &Group, history: &History) -> String {
    // The heading holds values from the suite file.
    let title = one_line(&heading(group)).replace(|c: char| !c.is_alphanumeric() && !" ();,.-".contains(c), " ");
    let trends = group.entries.iter().filter_map(|entry| history.trend_of(entry)).filter(|t| *t != Trend::Fixed);
    let news = match trends.partition::<Vec<_>, _>(|trend| *trend == Trend::New) {
        (new, known) if new.is_empty() && known.is_empty() => String::new(),
        (_, known) if known.is_empty() => ": new".to_owned(),
        (new, _) if new.is_empty() => ": known".to_owned(),
        (new, _) => format!(": {} new", new.len()),
    };
    let mut text = format!("### {}{news}\n\n{}", clip(&title, 300), fenced(&clip(&explain(group.fault), 2000)));
    if group.outcome != Outcome::Skipped {
        text += &format!("\n{}", few(&group.entries.iter().map(|entry| entry.rerun()).collect_vec()));
    }
    text
}

fn few(lines: &[String]) -> String {
    let block = fenced(&lines.iter().take(MOST_LINES).map(|line| clip(line, 1000)).join("\n"));
    match lines.len().saturating_sub(MOST_LINES) {
        0 => block,
        more => format!("{block}\n{} in `report.html`.\n", count(more, "more line")),
    }
}

/// Inside a fence longer than any in it, text cannot be taken for markup, a link or a mention.
fn fenced(text: &str) -> String {
    let text = plain(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}text\n{text}\n{fence}\n")
}
