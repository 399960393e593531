//! A command, as the text that runs it under the supervisor. That is the same on a node and on the runner.

use super::quote;
use crate::{Cause, Command, Fault, Result};

pub(super) const SWEEP: &str = include_str!("sweep.sh");
const SUPERVISE: &str = include_str!("supervise.sh");
/// The exit status of a supervisor that got to its end, which a login profile that exits is unlikely to have.
const SUPERVISED: u8 = 86;

pub(super) enum Place<'a> {
    /// The caller's environment is the login environment already, and a profile would only undo its `PATH`.
    Runner,
    /// With the folder's path in the user's home.
    Node(&'a str),
}

impl Place<'_> {
    /// POSIX shell that runs one payload after another from its standard input, each in a new bash.
    pub(super) fn interpreter(&self) -> String {
        let login = if let Self::Runner = self { "" } else { "-l" };
        // A login profile may read standard input, so the payload is moved out of its way.
        let bash =
            format!(r#"bash {login} -c "LC_ALL=C read -rN $size -u 3 payload && eval \"\$payload\"" 3<&0 </dev/null"#);
        format!("while read -r size; do {bash}; [ $? = {SUPERVISED} ] || break; done")
    }
}

pub(super) struct Script {
    pub(super) mark: String,
    /// Goes through standard input, which no process list shows.
    pub(super) payload: String,
}

impl Script {
    pub(super) fn new(command: &Command, place: &Place<'_>, mark: String) -> Result<Self> {
        let mut exports = String::new();
        for (name, value) in &command.env {
            let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                return Err(Fault::new(Cause::Input, format!("`{name}` is not a name for an environment variable")));
            }
            exports += &format!("export {name}={}; ", one_line(value, &format!("the value of `{name}`"))?);
        }
        // On one line, so that bash's line numbers are the script's.
        let script = format!("set -euo pipefail; {exports}eval {}", one_line(&command.script, "the script")?);
        let (folder, sudo) = match place {
            Place::Runner => (quote(&command.folder.to_string_lossy()), ""),
            Place::Node(folder) => (format!("~/{folder}"), "sudo"),
        };
        let supervise = format!("supervise {mark} {folder} {} '{sudo}'", quote(&script));
        let text = format!("set +eux\n{SWEEP}{SUPERVISE}{supervise}\nend() {{ return {SUPERVISED}; }}; end\n");
        Ok(Self { mark, payload: format!("{}\n{text}", text.len()) })
    }
}

/// Quotes text for bash without a line break.
fn one_line(text: &str, what: &str) -> Result<String> {
    if text.contains('\0') {
        return Err(Fault::new(Cause::Input, format!("{what} holds a NUL byte, which bash cannot carry")));
    }
    Ok(quote(text).replace('\n', r"'$'\n''"))
}
