//! Converts `.taskcat.yml`.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use shakedown_cloudformation::Template;
use shakedown_input::yaml::Node;
use shakedown_input::{Diagnostic, read_text};

use super::placeholders::{self, Placeholders};
use super::{NewTest, STACK, Starter, filled, literal, plain_name, real, without_empty};

/// The keys that are converted, or that only concern taskcat's own bucket and names.
const HANDLED: [&str; 16] = [
    "artifact_regions",
    "az_blacklist",
    "build_submodules",
    "lambda_source_path",
    "lambda_zip_path",
    "name",
    "owner",
    "package_lambda",
    "parameters",
    "regions",
    "role_name",
    "s3_enable_sig_v2",
    "s3_regional_buckets",
    "shorten_stack_name",
    "tags",
    "template",
];
/// Each with what takes its place.
const REMEDIES: [(&str, &str); 4] = [
    ("auth", "set AWS_PROFILE, or give `--credential` for a region"),
    ("s3_bucket", "give `--bucket-name`, or let the run make a bucket"),
    ("prehooks", "write them as steps before a `create_stack`"),
    ("posthooks", "write them as steps"),
];
/// What taskcat does not upload.
const NOT_UPLOADED: [&str; 5] = [".*", "*.md", "/functions/source", "/venv", "/taskcat_outputs"];
const BUILD: &str = "\
mkdir -p \"$BUILT\"
cp -RL \"$SOURCE/.\" \"$BUILT\"
python3 -m pip install --quiet --upgrade --requirement \"$BUILT/requirements.txt\" --target \"$BUILT\"
";

/// One test, with the sections that it inherits from.
struct Config<'a> {
    /// The project's.
    folder: &'a Path,
    name: &'a str,
    general: Option<&'a Node>,
    project: Option<&'a Node>,
    test: Option<&'a Node>,
}

pub(super) fn convert(starter: &mut Starter, path: &Path, root: &Node) -> Result<(), Diagnostic> {
    let (folder, general, project) = (path.parent().unwrap_or(path), root.get("general"), root.get("project"));
    let unnamed = || Diagnostic::new("the project has no `name`").at(&project.unwrap_or(root).location);
    let name = root.path(&["project", "name"]).and_then(Node::text).ok_or_else(unnamed)?;
    starter.suite = plain_name(name);

    let tests = root.get("tests").into_iter().flat_map(Node::entries).map(|(name, _, test)| (name, Some(test)));
    let tests = Some(tests.collect_vec()).filter(|tests| !tests.is_empty()).unwrap_or(vec![("default", None)]);
    let sections = [general, project].into_iter().chain(tests.iter().map(|(_, test)| *test)).flatten();
    for (key, place, _) in sections.flat_map(Node::entries).filter(|(key, ..)| !HANDLED.contains(key)) {
        let remedy = REMEDIES.iter().find(|(known, _)| *known == key).map(|(_, remedy)| format!(": {remedy}"));
        starter.left_to_do.insert(format!("`{key}` ({}){}", place.location, remedy.unwrap_or_default()));
    }
    if folder.join(".taskcat_overrides.yml").exists() {
        starter.left_to_do.insert(".taskcat_overrides.yml: read such values with `environ()`".into());
    }
    for (test_name, test) in tests {
        let converted = Config { folder, name, general, project, test }.convert(starter, test_name)?;
        if starter.tests.insert(plain_name(test_name), converted).is_some() {
            let twice = Diagnostic::new(format!("two tests would both be named `{}`", plain_name(test_name)));
            return Err(twice.at(&test.unwrap_or(root).location));
        }
    }
    Ok(())
}

impl<'a> Config<'a> {
    fn get(&self, key: &str) -> Option<&'a Node> {
        [self.test, self.project, self.general]
            .into_iter()
            .flatten()
            .find_map(|it| it.get(key).filter(|it| !it.is_null()))
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.text()
    }

    fn list(&self, key: &str) -> Vec<&'a str> {
        self.get(key).into_iter().flat_map(Node::items).filter_map(Node::text).collect()
    }

    /// For `parameters` and `tags`, of which the wider section wins.
    fn merged(&self, key: &str) -> IndexMap<&'a str, &'a Node> {
        let maps = [self.test, self.project, self.general].into_iter().flatten().filter_map(|it| it.get(key));
        maps.flat_map(Node::entries).map(|(name, _, value)| (name, value)).collect()
    }

    fn is_off(&self, key: &str) -> bool {
        self.text(key).is_some_and(|text| ["false", "no", "off"].contains(&text.to_lowercase().as_str()))
    }

    fn convert(&self, starter: &mut Starter, test: &str) -> Result<NewTest, Diagnostic> {
        let missing = |key: &str| {
            let fault = Diagnostic::new(format!("the test `{test}` has no `{key}`"));
            self.test.or(self.project).map_or(fault.clone(), |section| fault.at(&section.location))
        };
        let template = self.folder.join(self.text("template").ok_or_else(|| missing("template"))?);
        let regions = Some(self.list("regions")).filter(|it| !it.is_empty()).ok_or_else(|| missing("regions"))?;
        let written = self.parameters(&Template::parse(&read_text(&template)?, &template)?)?;
        let mut placeholders = Placeholders::new(self.name, test, &written);
        let parameters: Value = written.keys().map(|name| (name, placeholders.convert(name))).collect();
        let Placeholders { mut vars, mut steps, unconverted, .. } = placeholders;
        starter.left_to_do.extend(unconverted.into_iter().map(|what| format!("{what} of the test `{test}`")));

        let shunned = self.list("az_blacklist");
        if !shunned.is_empty() {
            let usable = format!(
                "dict(zone_ids | zip(zones)) | items | rejectattr(0, 'in', {}) | map('last') | list",
                json!(shunned)
            );
            vars.insert("zones".into(), filled(&usable).into());
        }
        let (name, mut files) = (plain_name(test), Map::new());
        if parameters.to_string().contains(&filled("bucket.name")) {
            files = self.files(starter, &name, &mut steps);
        } else if self.folder.join(self.lambda_paths().0).is_dir() || self.folder.join("submodules").is_dir() {
            starter
                .left_to_do
                .insert(format!("the files of the test `{test}`, which no `$[taskcat_autobucket]` leads to"));
        }
        if !steps.is_empty() {
            steps.push(json!({ "create_stack": STACK }));
        }
        let tags: Value =
            self.merged("tags").into_iter().map(|(key, it)| (key, literal(it.text().unwrap_or_default()))).collect();
        let stack = without_empty(json!({
            "template": starter.way_from(&name, &template),
            "role": self.text("role_name").map(literal),
            "tags": tags,
            "parameters": parameters,
        }));
        let scenario =
            without_empty(json!({ "vars": vars, "files": files, "stacks": { STACK: stack }, "steps": steps }));
        Ok(NewTest { dimensions: json!({ "regions": regions }), scenario })
    }

    /// The items of each that the template declares. taskcat fills in placeholders in its defaults too.
    fn parameters(&self, template: &Template) -> Result<IndexMap<String, Vec<String>>, Diagnostic> {
        let (given, mut parameters) = (self.merged("parameters"), IndexMap::new());
        for (name, declared) in &template.parameters {
            let item = |item: &Node| item.text().map(str::to_owned).ok_or_else(|| item.expected("a value"));
            match given.get(name.as_str()) {
                Some(value) => {
                    let items = value.as_list().unwrap_or(std::slice::from_ref(value));
                    parameters.insert(name.clone(), items.iter().map(item).try_collect()?);
                }
                None => parameters.extend(
                    declared.default.clone().filter(|it| placeholders::is_in(it)).map(|it| (name.clone(), vec![it])),
                ),
            }
        }
        Ok(parameters)
    }

    /// Where the functions' folders are, and where their packages go.
    fn lambda_paths(&self) -> (&'a str, &'a str) {
        let path = |key, default| self.text(key).unwrap_or(default).trim_start_matches("./").trim_end_matches('/');
        (path("lambda_source_path", "lambda_functions/source"), path("lambda_zip_path", "lambda_functions/packages"))
    }

    /// The project's tree below its name, with a package for each function. `steps` gains those that build one.
    fn files(&self, starter: &mut Starter, test: &str, steps: &mut Vec<Value>) -> Map<String, Value> {
        let (sources, packages) = self.lambda_paths();
        let mut exclude = NOT_UPLOADED.map(String::from).to_vec();
        exclude.push(format!("/{sources}"));
        let mut files = Map::new();
        for (module, function) in self.functions(Path::new("")) {
            let source = self.folder.join(&module).join(sources).join(&function);
            let package = module.join(packages).join(function.file_stem().unwrap_or_default()).join("lambda.zip");
            let (name, mut path) = (format!("lambda_{}", files.len() + 1), starter.way_from(test, &source));
            if source.join("Dockerfile").is_file() {
                starter.left_to_do.insert(format!(
                    "the Dockerfile in {}: build {} first",
                    source.display(),
                    package.display()
                ));
                continue;
            }
            if source.join("requirements.txt").is_file() {
                let from = pathdiff::diff_paths(real(&source), &starter.folder).unwrap_or_default();
                let from = format!("{}/{}", filled("project_dir"), literal(&from.to_string_lossy()));
                path = format!("built/{name}");
                let title = literal(&format!("build {}", function.display()));
                steps.push(json!({ "name": title, "env": { "SOURCE": from, "BUILT": path }, "run": BUILD }));
            }
            exclude.push(format!("/{}", globset::escape(&package.to_string_lossy())));
            files.insert(
                name,
                json!({ "path": path, "zip": true, "key": format!("{}/{}", self.name, package.display()) }),
            );
        }
        let tree = json!({ "path": starter.way_from(test, self.folder), "key": format!("{}/", self.name), "exclude": exclude });
        [("project".into(), tree)].into_iter().chain(files).collect()
    }

    /// Each with the submodule that holds it, from the project's folder.
    fn functions(&self, module: &Path) -> Vec<(PathBuf, PathBuf)> {
        let folders_in = |name: &str| {
            let entries = std::fs::read_dir(self.folder.join(module).join(name)).into_iter().flatten().flatten();
            entries.filter(|entry| entry.path().is_dir()).map(|entry| PathBuf::from(entry.file_name())).sorted()
        };
        let own = folders_in(self.lambda_paths().0).map(|function| (module.to_owned(), function));
        let submodules = folders_in("submodules").filter(|_| !self.is_off("build_submodules"));
        let below = submodules.flat_map(|name| self.functions(&module.join("submodules").join(name)));
        own.chain(below).filter(|_| !self.is_off("package_lambda")).collect()
    }
}
