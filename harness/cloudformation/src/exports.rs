//! The names that a stack exports and imports, as far as they follow from its parameters.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use shakedown_input::yaml::Node;

use crate::{PartContent, StackTemplate};

/// Templates can nest the same template many times over at each level.
const MOST_STACKS: usize = 2500;

#[derive(Debug, Default)]
pub struct Links {
    pub exports: BTreeSet<String>,
    pub imports: BTreeSet<String>,
    stacks_seen: usize,
}

type Names = BTreeMap<String, String>;

impl StackTemplate {
    pub fn may_import(&self) -> bool {
        self.with_nested().iter().any(|template| template.body.contains("ImportValue"))
    }

    /// `given` has its parameters, and any of the names that begin with `AWS::`.
    pub fn links(&self, given: Names) -> Links {
        let mut links = Links::default();
        self.add_links(given, &mut links);
        links
    }

    fn add_links(&self, mut names: Names, links: &mut Links) {
        links.stacks_seen += 1;
        for (name, parameter) in &self.declares.parameters {
            if let Some(default) = &parameter.default {
                names.entry(name.clone()).or_insert_with(|| default.clone());
            }
        }
        let root = &self.declares.root;
        let outputs = root.get("Outputs").into_iter().flat_map(Node::entries);
        let exported = outputs.filter_map(|(.., output)| output.path(&["Export", "Name"]));
        links.exports.extend(exported.filter_map(|name| text(&name.to_json(), &names)));
        let imports =
            |node: &&Node| node.tag.as_deref() == Some("!ImportValue") || node.get("Fn::ImportValue").is_some();
        let imported = root.descendants().filter(imports);
        links.imports.extend(imported.filter_map(|node| text(&node.to_json()["Fn::ImportValue"], &names)));
        for part in &self.parts {
            let PartContent::Nested(nested, given) = &part.content else { continue };
            let given = given.as_object().into_iter().flatten();
            let given =
                given.map(|(key, value)| (key.clone(), text(value, &names).unwrap_or_else(|| value.to_string())));
            let inherited = names.iter().filter(|(name, _)| name.starts_with("AWS::") && *name != "AWS::StackName");
            if links.stacks_seen < MOST_STACKS {
                nested.add_links(given.chain(inherited.map(|(name, it)| (name.clone(), it.clone()))).collect(), links);
            }
        }
    }
}

/// `None` if it depends on anything but `names`.
fn text(value: &Value, names: &Names) -> Option<String> {
    let Value::Object(function) = value else {
        return Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    };
    match function.iter().next().map(|(name, argument)| (name.as_str(), argument))? {
        ("Ref", name) => names.get(name.as_str()?).cloned(),
        ("Fn::Join", both) => {
            let parts: Option<Vec<_>> = both[1].as_array()?.iter().map(|part| text(part, names)).collect();
            Some(parts?.join(both[0].as_str()?))
        }
        ("Fn::Sub", argument) => {
            let mut pieces = argument.as_str().or(argument[0].as_str())?.split("${");
            let start = pieces.next()?.to_owned();
            pieces.try_fold(start, |done, piece| {
                let (name, rest) = piece.split_once('}')?;
                let filled = argument[1].get(name).map_or_else(|| names.get(name).cloned(), |own| text(own, names))?;
                Some(done + &filled + rest)
            })
        }
        _ => None,
    }
}
