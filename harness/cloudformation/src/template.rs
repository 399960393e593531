//! What a CloudFormation template declares.

use std::path::Path;

use indexmap::IndexMap;
use shakedown_input::yaml::{self, Node};
use shakedown_input::{Diagnostic, Location};

use crate::Parameter;

/// Stands for the entries, or for the rest of an entry, that a macro brings.
const TRANSFORM: &str = "Fn::Transform";

#[derive(Clone, Debug)]
pub struct Template {
    pub parameters: IndexMap<String, Parameter>,
    /// Those that are written out.
    pub resources: IndexMap<String, Resource>,
    pub outputs: IndexMap<String, Output>,
    /// Whether a loop or a macro may give it more.
    pub may_have_more_outputs: bool,
    /// Whether a macro or a transform of AWS's changes it before it is deployed.
    pub has_transform: bool,
    /// Whether one of those is the user's own, which may make anything of it.
    pub has_own_macro: bool,
    /// In bytes.
    pub size: usize,
    pub root: Node,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub location: Location,
    /// Such as `AWS::EC2::Instance`.
    pub type_name: String,
    /// The map that holds `Type`, `Properties` and `DependsOn`.
    pub body: Node,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub location: Location,
    /// Whether a `Condition` decides if the stack has it.
    pub conditional: bool,
}

impl Template {
    /// Reads a template in YAML or JSON.
    pub fn parse(text: &str, file: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        Self::read(yaml::parse(text, file)?, text.len()).map_err(|fault| fault.quoting(text))
    }

    /// The types of its instances, as far as they are written out or are parameters.
    pub fn instance_types<'a>(&'a self, given: impl Fn(&str) -> Option<&'a str>) -> impl Iterator<Item = &'a str> {
        let instances = self.resources.values().filter(|resource| resource.type_name == "AWS::EC2::Instance");
        instances.filter_map(move |instance| {
            let written = instance.body.path(&["Properties", "InstanceType"])?;
            let Some(name) = reference(written) else { return literal(written) };
            given(name).or(self.parameters.get(name)?.default.as_deref())
        })
    }

    fn read(root: Node, size: usize) -> Result<Self, Diagnostic> {
        root.as_map().ok_or_else(|| root.expected("a CloudFormation template"))?;
        root.refuse_repeated_keys()?;
        let has_transform = root.get("Transform").is_some() || root.descendants().any(is_transformed);
        let is_empty = root.get("Resources").is_none_or(|resources| resources.entries().next().is_none());
        if is_empty && !is_transformed(&root) {
            return Err(Diagnostic::new("the template has no `Resources`").at(&root.location));
        }
        let parameters = section(&root, "Parameters", |location, body| Ok(Some(Parameter::read(location, body))))?;
        let resources = section(&root, "Resources", |location, body| match body.get("Type").and_then(Node::as_str) {
            Some(type_name) => Ok(Some(Resource { location, type_name: type_name.to_owned(), body: body.clone() })),
            None if is_transformed(body) || body.get("Type").is_some() || has_own_macro(&root) => Ok(None),
            None => Err(Diagnostic::new("the resource has no `Type`").at(&location)),
        })?;
        let outputs = section(&root, "Outputs", |location, body| {
            Ok(Some(Output { location, conditional: body.get("Condition").is_some() }))
        })?;
        let is_open = |outputs: &Node| is_transformed(outputs) || outputs.entries().any(|(name, ..)| is_function(name));
        let may_have_more_outputs =
            root.get("Outputs").is_some_and(is_open) || is_transformed(&root) || has_own_macro(&root);
        Ok(Self {
            parameters,
            resources,
            outputs,
            may_have_more_outputs,
            has_transform,
            has_own_macro: has_own_macro(&root),
            size,
            root,
        })
    }
}

fn is_function(key: &str) -> bool {
    key.starts_with("Fn::")
}

fn is_transformed(node: &Node) -> bool {
    node.tag.as_deref() == Some("!Transform") || node.get(TRANSFORM).is_some()
}

/// Whether the whole template passes through a macro that may make anything of it.
fn has_own_macro(root: &Node) -> bool {
    let is_ours = |name: &str| name.starts_with("AWS::") && name != "AWS::Include";
    root.get("Transform").is_some_and(|all| {
        all.as_list().unwrap_or(std::slice::from_ref(all)).iter().any(|one| !one.as_str().is_some_and(is_ours))
    })
}

/// The text of a scalar that no function computes.
pub(crate) fn literal(node: &Node) -> Option<&str> {
    node.as_str().filter(|_| node.tag.is_none())
}

/// The bodies in a `Resources` section, and in its loops.
pub(crate) fn resource_bodies(section: &mut Node) -> Vec<&mut Node> {
    let mut bodies = vec![];
    for (name, body) in section.entries_mut() {
        match name.starts_with("Fn::ForEach::") {
            true => bodies.extend(body.children_mut().pop().into_iter().flat_map(resource_bodies)),
            false => bodies.push(body),
        }
    }
    bodies
}

/// The text of a changed template, in the language that it was written in.
pub(crate) fn write(root: &Node, original: &str) -> String {
    match serde_json::from_str::<serde::de::IgnoredAny>(original) {
        Ok(_) => yaml::without_spelling(root.to_json_as_typed()).to_string(),
        Err(_) => yaml::tree_to_string(root),
    }
}

/// The name in a `Ref`, in either of its forms.
fn reference(node: &Node) -> Option<&str> {
    match node.tag.as_deref() {
        Some("!Ref") => node.as_str(),
        _ => node.get("Ref")?.as_str(),
    }
}

fn section<T>(
    root: &Node,
    name: &str,
    read: impl Fn(Location, &Node) -> Result<Option<T>, Diagnostic>,
) -> Result<IndexMap<String, T>, Diagnostic> {
    let mut found = IndexMap::new();
    let Some(section) = root.get(name).filter(|it| !it.is_null() && it.tag.is_none()) else { return Ok(found) };
    section.as_map().ok_or_else(|| section.expected(format_args!("a map under `{name}`")))?;
    // `Fn::ForEach` and `Fn::Transform` expand only inside CloudFormation.
    for (name, key, body) in section.entries().filter(|(name, ..)| !is_function(name)) {
        body.as_map().ok_or_else(|| body.expected(format_args!("a map under `{name}`")))?;
        found.extend(read(key.location.clone(), body)?.map(|it| (name.to_owned(), it)));
    }
    Ok(found)
}
