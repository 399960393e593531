//! A command, as the text that runs it under the supervisor. That is the same on a node and on the runner.

use super::quote;
use crate::blame::NOT_ON_THE_RUNNER;
use crate::{Cause, Command, Fault, Result};

pub(super) const SWEEP: &str = include_str!("sweep.sh");
const SUPERVISE: &str = include_str!("supervise.sh");
/// A failure inside `$( )` counts too. Bash before 4.4, as on Amazon Linux 2, has no option for that.
const STRICT: &str =
    "set -euo pipefail; shopt -s inherit_errexit 2>/dev/null || { set -E; trap '((BASH_SUBSHELL == 0)) || exit' ERR; }";

pub(super) enum Host<'a> {
    /// The caller's environment is the login environment already, and a profile would only undo its `PATH`.
    Runner,
    /// With the folder's path in the user's home.
    Node(&'a str),
}

/// A command line that runs the first `length` bytes of its standard input in a bash that no profile has touched.
///
/// It means the same to sh, zsh, csh and fish, any of which may be the user's login shell. `TMOUT` would end `read`.
pub(super) fn plain_bash(length: usize) -> String {
    format!("exec /usr/bin/env -u TMOUT bash --norc -p -c '{}'", read_and_run(length))
}

pub(super) fn read_and_run(length: usize) -> String {
    format!(r#"LC_ALL=C read -rN {length} payload && eval "$payload""#)
}

pub(super) struct Script {
    pub(super) mark: String,
    /// Goes through standard input, which no process list shows.
    pub(super) payload: String,
}

impl Script {
    pub(super) fn new(command: &Command, host: &Host<'_>, mark: String) -> Result<Self> {
        let mut exports = String::new();
        for (name, value) in &command.env {
            let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                return Err(Fault::new(Cause::Input, format!("`{name}` is not a name for an environment variable")));
            }
            exports += &format!("export {name}={}; ", one_line(value, &format!("the value of `{name}`"))?);
        }
        let (folder, runner_only, is_node) = match host {
            Host::Runner => {
                let say = format!(r#"echo "$0: line ${{BASH_LINENO[0]}}: $1: {NOT_ON_THE_RUNNER}" >&2"#);
                let handler = format!(
                    "command_not_found_handle() {{ {say}; return 127; }}; export -f command_not_found_handle; "
                );
                (quote(&command.folder.to_string_lossy()), handler, "''")
            }
            Host::Node(folder) => (format!("~/{folder}"), String::new(), "yes"),
        };
        // On one line, so that bash's line numbers are the script's.
        let script = format!("{STRICT}; {runner_only}{exports}eval {}", one_line(&command.script, "the script")?);
        let payload = format!("{SWEEP}{SUPERVISE}supervise {mark} {folder} {} {is_node}\n", quote(&script));
        Ok(Self { mark, payload })
    }
}

/// Quotes text for bash without a line break.
fn one_line(text: &str, what: &str) -> Result<String> {
    if text.contains('\0') {
        return Err(Fault::new(Cause::Input, format!("{what} holds a NUL byte, which bash cannot carry")));
    }
    Ok(quote(text).replace('\n', r"'$'\n''"))
}
