//! The files in `synthetic/`: invented replies that stand in for AWS, and the cases played against them.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use shakedown_input::yaml;

/// One scenario's file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    pub test: String,
    /// `regions`, `instances` and so on, with one value each.
    pub cell: BTreeMap<String, String>,
    /// Expressions, evaluated in order for each call. Replies see them by name, and cases change them.
    pub facts: IndexMap<String, String>,
    /// The first that fits a call answers it.
    pub replies: Vec<Reply>,
    /// Whenever a call holds a key, a later one must hold its value.
    pub undoes: BTreeMap<String, String>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// A part of the script, of `METHOD URL`, or of the name of a call to the target.
    pub to: String,
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// A template of the output.
    pub text: String,
    /// A template of YAML, which is given as JSON.
    pub json: Option<String>,
    /// An exit code or an HTTP status. From the target, anything but 0 is the stack's or the cluster's failure.
    pub code: u16,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub cell: BTreeMap<String, String>,
    /// The end of the cell's id, where the scenario has variants.
    pub variant: String,
    pub facts: IndexMap<String, String>,
    /// These come before the script's.
    pub replies: Vec<Reply>,
    /// Turn the scenario into its naive form.
    pub edits: Vec<Edit>,
    /// With neither this nor `skips`, the cell must pass.
    pub fails: Option<Failure>,
    pub skips: bool,
    /// Texts that some call must hold, and that none may.
    pub calls: Vec<String>,
    pub never_calls: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// In the scenario's folder.
    pub file: String,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// The name of a step that fails. Without one, the set-up does.
    pub step: Option<String>,
    pub saying: String,
}

impl Script {
    /// The file `name`, over the files that scenarios share.
    pub fn read(name: &str) -> Self {
        let read = |name: &str| -> Self {
            let path = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join(format!("harness/cli/tests/it/shipped/synthetic/{name}.yaml"));
            let text = std::fs::read_to_string(&path).unwrap();
            assert!(text.starts_with("# SYNTHETIC"), "{} is not labelled as synthetic", path.display());
            yaml::from_str(&text, &path).unwrap_or_else(|error| panic!("{error}"))
        };
        let mut script = read(name);
        for shared in ["shared/api", "shared/image", "shared/cluster"] {
            let mut shared = read(shared);
            shared.facts.extend(script.facts);
            script.facts = shared.facts;
            script.replies.extend(shared.replies);
            script.undoes.extend(shared.undoes);
        }
        script
    }

    /// As this case has it.
    pub fn with(&self, case: &Case) -> Self {
        let mut script = self.clone();
        script.cell.extend(case.cell.clone());
        for (name, expression) in &case.facts {
            let replaced = script.facts.insert(name.clone(), expression.clone());
            assert!(replaced.is_some(), "the case `{}` sets the unknown fact `{name}`", case.name);
        }
        script.replies.splice(..0, case.replies.clone());
        script
    }
}
