//! Runs cfn-lint, where it is installed, once over all the templates.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use shakedown_input::{Diagnostic, Location};
use shakedown_target::process;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::finding::Level;

pub(crate) struct Linter {
    templates: Vec<PathBuf>,
    found: OnceCell<Result<Vec<Match>, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Match {
    filename: Option<PathBuf>,
    level: String,
    message: String,
    rule: serde_json::Value,
    location: serde_json::Value,
}

impl Linter {
    pub fn new(templates: Vec<PathBuf>) -> Self {
        Self { templates, found: OnceCell::new() }
    }

    /// Its errors, as warnings, since its schemas lag behind AWS. Its own warnings are only advice on style and safety.
    pub async fn findings(&self, template: &Path) -> Vec<(Level, Diagnostic)> {
        let all = match self.found.get_or_init(|| self.run()).await {
            Ok(all) => all,
            Err(reason) => return vec![(Level::Warning, Diagnostic::new(format!("cannot run cfn-lint: {reason}")))],
        };
        let real = template.canonicalize().ok();
        let is_its = |it: &&Match| it.filename.as_ref().and_then(|name| name.canonicalize().ok()) == real;
        let finding = |it: &Match| {
            let [line, column] =
                ["LineNumber", "ColumnNumber"].map(|key| it.location["Start"][key].as_u64().unwrap_or(1));
            let rule = it.rule["Id"].as_str().unwrap_or_default();
            let help = format!("if cfn-lint is wrong, add {rule} to `ignore_checks` in .cfnlintrc");
            let fault = Diagnostic::new(format!("{rule}: {}", it.message)).help(help);
            (Level::Warning, fault.at(&Location::new(template, line as u32, column as u32)))
        };
        all.iter().filter(|it| it.level == "Error").filter(is_its).map(finding).collect()
    }

    async fn run(&self) -> Result<Vec<Match>, String> {
        let mut command = Command::new("cfn-lint");
        command.args(["--format", "json", "--"]).args(&self.templates);
        let output = match process::capture(&mut command, None).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(vec![]),
            output => output.map_err(|error| error.to_string())?,
        };
        let last_words =
            |_| String::from_utf8_lossy(&output.stderr).trim().lines().last().unwrap_or("it gave no JSON").to_owned();
        let is_silent = output.status.success() && output.stdout.trim_ascii().is_empty();
        let found: Vec<Match> =
            if is_silent { vec![] } else { serde_json::from_slice(&output.stdout).map_err(last_words)? };
        match found.iter().find(|it| it.filename.is_none()) {
            Some(about_itself) => Err(about_itself.message.clone()),
            None => Ok(found),
        }
    }
}
