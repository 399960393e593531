//! The slips in a bash script that would let it pass without checking anything.

use std::collections::BTreeSet;

use itertools::Itertools;
use shakedown_input::Diagnostic;

/// `known` are the names that expressions see where the script stands.
pub(crate) fn trap(script: &str, known: &BTreeSet<String>) -> Option<Diagnostic> {
    unfilled(script, known).or_else(|| ignored_negation(script))
}

/// Other braces, as in `podman ps --format '{{.Names}}'` or `{{range .Mounts}}`, are the script's own.
fn unfilled(script: &str, known: &BTreeSet<String>) -> Option<Diagnostic> {
    let mut names =
        script.split("{{").skip(1).filter_map(|rest| rest.trim_start().split(['.', ' ', '}', '|', '[']).next());
    let name = names.find(|name| known.contains(*name) && *name != "range")?;
    let fault = Diagnostic::new(format!("`{{{{ {name} }}}}` is not filled in inside a script"));
    Some(fault.help("pass the value in `env`, and use it as \"$NAME\""))
}

/// `set -e` does not stop for a negated command, so only the script's last one counts.
fn ignored_negation(script: &str) -> Option<Diagnostic> {
    let continues = |line: &str| ["\\", "&&", "|", "if", "while", "until"].iter().any(|ending| line.ends_with(ending));
    // What follows `<<` may be another language's text.
    let lines = script.lines().map(str::trim).take_while_inclusive(|line| !line.contains("<<"));
    let lines = [""].into_iter().chain(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    let (_, line, _) = lines.tuple_windows().find(|(before, line, after)| {
        let is_a_condition =
            ["||", "&&", "; then", "; do"].iter().any(|sign| line.contains(sign)) || ["then", "do"].contains(after);
        line.starts_with("! ") && !continues(before) && !continues(line) && !is_a_condition
    })?;
    let fault = Diagnostic::new(format!("`{line}` can never fail the step: bash's `-e` ignores a negated command"));
    Some(fault.help("add `|| exit 1`, or match in `expect`"))
}
