//! A step's bash, and the slips in it that would let it pass without checking anything.

use std::cell::RefCell;
use std::process::{Command, Stdio};

use shakedown_input::Diagnostic;
use tree_sitter::{Node, Parser, Tree};

/// Commands that are run only for their exit status.
const CHECKS: [&str; 7] = ["test", "[", "grep", "egrep", "fgrep", "cmp", "diff"];
const COMPOUND: [&str; 7] = ["{", "((", "if", "for", "while", "until", "case"];

thread_local! {
    static PARSER: RefCell<Parser> = {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the library");
        parser.into()
    };
}

#[derive(Clone, Debug)]
pub struct Script {
    /// As it was written.
    pub source: String,
    /// What is run. It has the same lines, and fails where the other would hide a failure.
    pub strict: String,
}

impl Script {
    pub fn new(source: String) -> Result<Self, String> {
        if source.trim().is_empty() {
            return Err("the script is empty".into());
        }
        let (tree, negated) = parse(&source).ok_or("the script cannot be read")?;
        let root = tree.root_node();
        // The grammar does not know all of bash, so bash has the last word.
        if root.has_error() {
            refuse_bad_syntax(&source)?;
        }
        let nodes = descendants(root);
        nodes.iter().try_for_each(|node| refuse_ignored_check(*node, negated.contains(&node.start_byte()), &source))?;
        Ok(Self { strict: with_checked_declarations(&nodes, &source), source })
    }

    /// `is_known` tells the names that expressions see where the script stands. Other braces, as in
    /// `podman ps --format '{{.Names}}'` or `{{range .Mounts}}`, are the script's own.
    pub(crate) fn unfilled(&self, is_known: impl Fn(&str) -> bool) -> Option<Diagnostic> {
        let rests = self.source.split("{{").skip(1);
        let mut names = rests.filter_map(|rest| rest.trim_start().split(['.', ' ', '}', '|', '[']).next());
        let name = names.find(|name| is_known(name) && *name != "range")?;
        let fault = Diagnostic::new(format!("`{{{{ {name} }}}}` is not filled in inside a script"));
        Some(fault.help("pass the value in `env`, and use it as \"$NAME\""))
    }
}

/// The grammar has no `!` before a compound command, so that is read without it. Returns where each of those starts.
fn parse(source: &str) -> Option<(Tree, Vec<usize>)> {
    let (mut text, mut negated) = (source.to_owned(), vec![]);
    loop {
        let tree = PARSER.with_borrow_mut(|parser| parser.parse(&text, None))?;
        let compound = descendants(tree.root_node()).into_iter().filter(|node| node.kind() == "!").find_map(|sign| {
            let rest = text[sign.end_byte()..].trim_start();
            COMPOUND.contains(&rest.split_whitespace().next()?).then(|| (sign.byte_range(), text.len() - rest.len()))
        });
        let Some((sign, start)) = compound else { return Some((tree, negated)) };
        text.replace_range(sign, " ");
        negated.push(start);
    }
}

fn refuse_bad_syntax(source: &str) -> Result<(), String> {
    let checked = Command::new("bash").args(["-p", "-n", "-O", "extglob", "-c", source]).stdin(Stdio::null()).output();
    let Some(refused) = checked.ok().filter(|output| !output.status.success()) else { return Ok(()) };
    let reason = String::from_utf8_lossy(&refused.stderr);
    Err(format!(
        "bash cannot read the script: {}",
        reason.lines().next().unwrap_or_default().trim_start_matches("bash: -c: ")
    ))
}

/// In the order in which they start.
fn descendants(root: Node<'_>) -> Vec<Node<'_>> {
    let (mut all, mut waiting) = (vec![], vec![root]);
    while let Some(node) = waiting.pop() {
        all.push(node);
        waiting.extend(parts(node).into_iter().rev());
    }
    all
}

fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

/// `-e` does not stop for a negated command, nor for any command of an `&&` list but the last.
fn refuse_ignored_check(node: Node<'_>, after_a_negation: bool, source: &str) -> Result<(), String> {
    let is_compound = node.kind().ends_with("_statement") || node.kind() == "test_command";
    let is_negated = node.kind() == "negated_command" || after_a_negation && is_compound;
    let why = match (node.kind(), &parts(node)[..]) {
        _ if is_negated => "can never fail the step: bash's `-e` ignores a negated command",
        ("list", [_, and, last]) if and.kind() == "&&" && is_check(*last, source) => {
            "does not fail the step when its first command fails: bash's `-e` ignores that before `&&`"
        }
        _ => return Ok(()),
    };
    if status_counts(node, source) {
        return Ok(());
    }
    let line = source[node.byte_range()].lines().next().unwrap_or_default();
    Err(format!("`{line}` in line {} of the script {why}. Add `|| exit 1`", node.start_position().row + 1))
}

fn is_check(node: Node<'_>, source: &str) -> bool {
    match node.kind() {
        "test_command" => true,
        "command" => {
            let words: Vec<_> = parts(node).iter().map(|word| &source[word.byte_range()]).collect();
            let is_quiet = |word: &&str| word.starts_with('-') && word.contains('q');
            CHECKS.contains(&words[0]) && (!words[0].ends_with("grep") || words.iter().any(is_quiet))
        }
        "pipeline" => parts(node).pop().is_some_and(|last| is_check(last, source)),
        "redirected_statement" => is_check(parts(node)[0], source),
        _ => false,
    }
}

/// Whether a failure that `-e` ignores is still looked at, or ends something whose failure is not ignored.
fn status_counts(mut node: Node<'_>, source: &str) -> bool {
    while let Some(parent) = node.parent() {
        let siblings = parts(parent);
        let after = siblings.iter().skip_while(|sibling| **sibling != node).skip(1);
        let next = after.copied().find(|sibling| sibling.kind() != ";");
        match (parent.kind(), next.map(|next| next.kind())) {
            // The grammar puts the rest of the line that starts a here-document inside that document.
            ("redirected_statement", _) if siblings.iter().flat_map(|it| parts(*it)).any(|it| it.kind() == "||") => {
                return true;
            }
            ("heredoc_redirect" | "pipeline" | "redirected_statement" | "negated_command", _) => {}
            (_, Some("||" | "then")) => return true,
            ("while_statement", Some("do_group")) => return true,
            // It chooses whether something is done, as an `if` does.
            ("list", Some("&&")) if !siblings.last().is_some_and(|last| is_mere_word(*last, source)) => return true,
            ("list", _) => {}
            ("program", None) | ("subshell" | "command_substitution", Some(")" | "`")) => return true,
            ("function_definition", _) => return true,
            // Only the last round of a loop gives it its status.
            ("do_group", Some("done")) => return false,
            (_, None | Some("}" | "fi" | "esac" | "else_clause" | "elif_clause" | ";;")) => {}
            ("case_statement" | "if_statement", _)
                if node.kind().ends_with("_clause") || node.kind() == "case_item" => {}
            _ => return next.is_some_and(|next| reads_status(next, source)),
        }
        node = parent;
    }
    true
}

/// Whether a command only checks or says something, so that nothing is gained by leaving it out.
fn is_mere_word(node: Node<'_>, source: &str) -> bool {
    let name = source[node.byte_range()].split_whitespace().next().unwrap_or_default();
    is_check(node, source)
        || node.kind() == "negated_command"
        || node.kind() == "command" && ["echo", "printf"].contains(&name)
}

fn reads_status(statement: Node<'_>, source: &str) -> bool {
    let is_status = |node: &Node<'_>| node.kind() == "special_variable_name" && &source[node.byte_range()] == "?";
    ["exit", "return"].contains(&&source[statement.byte_range()]) || descendants(statement).iter().any(is_status)
}

/// `export v=$(false)` has the status of `export`. So the value is first given to a variable of its own.
fn with_checked_declarations(nodes: &[Node<'_>], source: &str) -> String {
    let (mut strict, mut copied) = (String::new(), 0);
    for declaration in nodes.iter().filter(|node| node.kind() == "declaration_command" && !node.has_error()) {
        let runs_a_command = |value: &Node<'_>| {
            value.kind() != "array" && descendants(*value).iter().any(|node| node.kind() == "command_substitution")
        };
        let values = parts(*declaration).into_iter().filter_map(|assignment| assignment.child_by_field_name("value"));
        let values: Vec<_> = values.filter(runs_a_command).collect();
        if values.is_empty() || declaration.start_byte() < copied {
            continue;
        }
        let (mut before, mut rest, mut position) = (String::new(), String::new(), declaration.start_byte());
        for (number, value) in values.iter().enumerate() {
            before += &format!("_shakedown_{number}={}; ", &source[value.byte_range()]);
            rest += &format!("{}\"$_shakedown_{number}\"", &source[position..value.start_byte()]);
            position = value.end_byte();
        }
        rest += &source[position..declaration.end_byte()];
        strict += &format!("{}{{ {before}{rest}; }}", &source[copied..declaration.start_byte()]);
        copied = declaration.end_byte();
    }
    strict + &source[copied..]
}
