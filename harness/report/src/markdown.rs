//! The summary for a pull request or a CI job's page.

use itertools::Itertools;
use shakedown_journal::Outcome;

use crate::groups::{Group, groups};
use crate::report::Report;
use crate::status::Status;
use crate::summary::{caveats, heading, news, totals};
use crate::text::{clip, count, explain, one_line, plain};
use crate::{History, Trend};

/// GitHub takes 65,536 characters in a comment, and 1 MiB as a step's summary.
const MOST_BYTES: usize = 60_000;
/// So that one large group leaves room for the others.
const MOST_LINES: usize = 25;

pub(crate) fn render(report: &Report, history: &History) -> String {
    let mark = match report.status {
        Status::Passed => "✅",
        Status::Running | Status::PartlyPassed => "⚠️",
        _ => "❌",
    };
    let mut text = format!("## {mark} shakedown: {}\n\n{}.\n", report.status.title(), one_line(&totals(report)));
    text.extend(caveats(report).iter().map(|caveat| format!("{}\n", escaped(caveat))));

    let list = |title: &str, lines: Vec<String>| (!lines.is_empty()).then(|| format!("### {title}\n\n{}", few(&lines)));
    let leaks = report.leaks().map(|(resource, why, _)| format!("{resource}: {why}"));
    let fixed = report.entries.iter().filter(|entry| history.trend_of(entry) == Some(Trend::Fixed));
    let groups = groups(&report.entries);
    let sections = [
        list("Expired", report.expired.clone()),
        list("Incomplete", report.gaps.clone()),
        list("Left behind", leaks.collect()),
        list("To remove what remains", report.clean_commands()),
    ];
    let sections = sections.into_iter().flatten().chain(by_owner(&groups, history));
    for section in sections.chain(list("Fixed", fixed.map(|entry| entry.id().to_owned()).collect())) {
        if text.len() + section.len() > MOST_BYTES {
            return text + "\nThe rest is in `report.html`.\n";
        }
        text += &format!("\n{section}");
    }
    text
}

/// Under a heading for each owner, if any cell has one.
fn by_owner(groups: &[Group], history: &History) -> Vec<String> {
    let owners = groups.iter().flat_map(|group| &group.entries).map(|entry| entry.record.owner.as_ref());
    let owners = owners.unique().sorted_by_key(|owner| (owner.is_none(), *owner)).collect_vec();
    let mut sections = vec![];
    for &owner in &owners {
        let heading = owner.map_or("## No owner\n".into(), |owner| format!("## Owner: {}\n", escaped(owner)));
        sections.extend((owners != [None]).then_some(heading));
        sections.extend(groups.iter().filter_map(|group| group.owned_by(owner)).map(|group| section(&group, history)));
    }
    sections
}

/// For a line that holds values from the user's files.
fn escaped(text: &str) -> String {
    let is_markup = |c: char| "\\`*[]<>&~|#".contains(c);
    one_line(text).chars().flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c])).collect()
}

fn section(group: &Group, history: &History) -> String {
    // The heading holds values from the suite file.
    let title = one_line(&heading(group, None)).replace(|c: char| !c.is_alphanumeric() && !" ();,.-".contains(c), " ");
    let news = news(group, history).map_or(String::new(), |news| format!(": {news}"));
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
