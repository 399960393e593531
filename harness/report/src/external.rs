//! The JUnit that an external command writes.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use roxmltree::{Document, Node};
use shakedown_journal::{Cause, Fault, Outcome, Secrets};

use crate::text::{clip, one_line};

/// The end of a traceback says the most. The whole of it stays in the command's own file.
const MOST_DETAIL: usize = 16 << 10;
/// Of that, what a verdict has, and so the console.
const LINES_SHOWN: usize = 25;
const SUITES: [&str; 2] = ["testsuite", "testsuites"];
/// The attributes that a verdict rests on.
const VERDICT_ATTRIBUTES: [&str; 6] = ["status", "result", "tests", "failures", "errors", "time"];

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    pub time: Option<Duration>,
    /// Without one, it passed.
    pub fault: Option<Fault>,
    pub properties: Vec<(String, String)>,
    pub output: String,
}

/// The test cases in a JUnit file, of which there is at least one.
pub fn read(path: &Path) -> Result<Vec<Case>, Fault> {
    let unusable = |why: String| Fault::cannot(format_args!("read the results in {}", path.display()), why);
    let bytes = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let text = String::from_utf8_lossy(&bytes);
    if text.trim().is_empty() {
        return Err(unusable("the file is empty".into()));
    }
    let document = Document::parse(&text).map_err(|error| unusable(error.to_string()))?;
    // pytest leaves a test case without a name for a test that was interrupted.
    let (named, cut_short): (Vec<_>, Vec<_>) = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
        .partition(|node| node.has_attribute("name"));
    let mut cases = named.into_iter().map(case).collect_vec();
    if cases.is_empty() {
        return Err(unusable("it has no test case".into()));
    }
    let claims = |name| document.descendants().any(|node| node.attribute(name).is_some_and(|number| number != "0"));
    // Maven and Ant write what broke outside any test straight into the suite.
    let in_suite = |node: &Node| node.parent().is_some_and(|parent| SUITES.contains(&parent.tag_name().name()));
    for node in
        document.descendants().filter(|node| in_suite(node) && ["error", "failure"].contains(&node.tag_name().name()))
    {
        let cause = if node.has_tag_name("failure") { Cause::Step } else { Cause::Infrastructure };
        cases.push(Case { name: "the suite".into(), fault: Some(fault(node, cause)), ..case(node) });
    }
    let all_green = !cases.iter().any(|case| matches!(outcome(case), Outcome::Failed | Outcome::Error));
    if all_green && (claims("failures") || claims("errors")) {
        return Err(unusable("it counts failures or errors that none of its test cases shows".into()));
    }
    for suite in document.descendants().filter(|node| SUITES.contains(&node.tag_name().name())) {
        let shown = suite.descendants().filter(|node| node.has_tag_name("testcase")).count();
        // pytest counts a test whose teardown broke twice, but then there is an error to show.
        if let Some(counted) = suite.attribute("tests").and_then(|count| count.trim().parse::<usize>().ok())
            && all_green
            && shown < counted
        {
            return Err(unusable(format!("it counts {counted} tests, but has only {shown}")));
        }
    }
    cases.extend(cut_short.into_iter().map(|node| Case {
        name: "unnamed".into(),
        fault: Some(Fault::new(Cause::Interrupted, "the command stopped in the middle of a test")),
        ..case(node)
    }));
    Ok(cases)
}

/// The first failure, else the first error, else a skip if all were skipped.
pub fn verdict(cases: &[Case]) -> Option<Fault> {
    let having = |wanted| cases.iter().filter(move |case| outcome(case) == wanted);
    let mut red = having(Outcome::Failed).chain(having(Outcome::Error));
    match (red.next(), cases.first()) {
        (Some(first), _) => {
            let later = red.filter_map(|case| {
                let fault = shortened(case.fault.clone()?);
                Some(Fault { summary: format!("{}: {fault}", case.name), ..fault })
            });
            Some(later.fold(shortened(first.fault.clone()?), Fault::and))
        }
        (None, None) => Some(Fault::new(Cause::Infrastructure, "the command reported no test case")),
        (None, Some(first)) => first.fault.clone().filter(|_| having(Outcome::Passed).next().is_none()),
    }
}

fn shortened(fault: Fault) -> Fault {
    let left_out = fault.detail.lines().count().saturating_sub(LINES_SHOWN);
    let note = (left_out > 0).then(|| format!("[{left_out} earlier lines are in the JUnit report]"));
    Fault { detail: note.as_deref().into_iter().chain(fault.detail.lines().skip(left_out)).join("\n"), ..fault }
}

pub(crate) fn outcome(case: &Case) -> Outcome {
    case.fault.as_ref().map_or(Outcome::Passed, Fault::outcome)
}

fn case(node: Node) -> Case {
    let child = |tag| node.children().find(|child| child.has_tag_name(tag));
    let attribute = |node: Node, name| node.attribute(name).unwrap_or_default().to_owned();
    // pytest writes `error` when a fixture broke, so the test itself has given no verdict.
    let kinds = [("failure", Cause::Step), ("error", Cause::Infrastructure), ("skipped", Cause::NotApplicable)];
    let properties = node.descendants().filter(|node| node.has_tag_name("property"));
    Case {
        name: attribute(node, "name"),
        time: node.attribute("time").and_then(|time| Duration::try_from_secs_f64(time.parse().ok()?).ok()),
        fault: kinds
            .into_iter()
            .find_map(|(tag, cause)| Some(fault(child(tag)?, cause)))
            .or_else(|| stated_fault(node)),
        properties: properties.map(|node| (attribute(node, "name"), attribute(node, "value"))).collect(),
        output: ["system-out", "system-err"].into_iter().filter_map(child).map(text_of).join("\n"),
    }
}

/// GoogleTest, CTest, Bazel and Ginkgo say in an attribute how a case ended. A word that we do not know is no pass.
fn stated_fault(case: Node) -> Option<Fault> {
    ["result", "status"].into_iter().find_map(|attribute| {
        let word = case.attribute(attribute)?;
        let cause = match word.to_lowercase().replace([' ', '_', '-'], "").as_str() {
            "" | "run" | "pass" | "passed" | "success" | "successful" | "succeeded" | "ok" | "completed" => {
                return None;
            }
            "fail" | "failed" | "failure" | "timeout" | "timedout" | "panicked" => Cause::Step,
            "skip" | "skipped" | "disabled" | "ignored" | "pending" | "suppressed" => Cause::NotApplicable,
            _ => Cause::Infrastructure,
        };
        Some(Fault::new(
            cause,
            format!("the {attribute} of {} is `{word}`", case.attribute("name").unwrap_or("a case")),
        ))
    })
}

/// A JUnit file with the secrets taken out of its texts. Its markup stays, whatever letters a secret has.
pub fn without_secrets(xml: &str, secrets: &Secrets) -> String {
    fn write(node: Node, secrets: &Secrets, out: &mut String) {
        let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        if !node.is_element() {
            return out.extend(node.text().filter(|_| node.is_text()).map(|text| escape(&secrets.redact(text))));
        }
        *out += &format!("<{}", node.tag_name().name());
        for attribute in node.attributes().filter(|attribute| attribute.namespace().is_none()) {
            let (name, value) = (attribute.name(), attribute.value());
            let value = if VERDICT_ATTRIBUTES.contains(&name) { value.into() } else { secrets.redact(value) };
            *out += &format!(" {name}=\"{}\"", escape(&value).replace('"', "&quot;").replace('\n', "&#10;"));
        }
        out.push('>');
        node.children().for_each(|child| write(child, secrets, out));
        *out += &format!("</{}>", node.tag_name().name());
    }
    let Ok(document) = Document::parse(xml) else { return secrets.redact(xml) };
    let mut redacted = String::new();
    write(document.root_element(), secrets, &mut redacted);
    redacted
}

fn fault(node: Node, cause: Cause) -> Fault {
    let text = text_of(node);
    let mut lines = node.attribute("message").into_iter().flat_map(str::lines).chain(text.lines().rev());
    let summary = one_line(lines.find(|line| !line.trim().is_empty()).unwrap_or(node.tag_name().name()));
    // A pytest traceback ends in `FILE:LINE: EXCEPTION`.
    let last_word = text.lines().last().and_then(|line| line.split_once(": "));
    let is_place = |place: &&str| place.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    let location = last_word.map(|(place, _)| place).filter(is_place).map(str::to_owned);
    let mut fault = Fault { location, ..Fault::new(cause, clip(summary.trim(), 300)).detail(&text) };
    // A traceback of pytest's quotes the test's source. The lines with what went wrong begin with `E`.
    let errors = text.lines().filter(|line| line.starts_with("E ")).join("\n");
    fault.more.output.extend((!errors.is_empty()).then_some(errors));
    fault
}

fn text_of(node: Node) -> String {
    let text: String = node.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
    text[text.ceil_char_boundary(text.len().saturating_sub(MOST_DETAIL))..].trim_end().to_owned()
}
