//! What a CloudFormation template declares.

use std::path::Path;

use indexmap::IndexMap;

use crate::yaml::{self, Node};
use crate::{Diagnostic, Location};

#[derive(Clone, Debug)]
pub struct Template {
    pub parameters: IndexMap<String, Parameter>,
    pub resources: IndexMap<String, Resource>,
    pub outputs: IndexMap<String, Output>,
    /// Whether a macro or a transform of AWS's changes it before it is deployed.
    pub has_transform: bool,
    /// Where the document starts.
    pub location: Location,
    /// In bytes.
    pub size: usize,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub location: Location,
    /// The text as typed. Without one, the parameter must be given.
    pub default: Option<String>,
    /// Such as `String` or `List<Number>`.
    pub type_name: String,
    /// Whether the value is a secret.
    pub no_echo: bool,
    /// Empty if any value will do.
    pub allowed_values: Vec<String>,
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
    pub fn instance_types<'a>(&'a self, given: &'a IndexMap<String, String>) -> impl Iterator<Item = &'a str> {
        let instances = self.resources.values().filter(|resource| resource.type_name == "AWS::EC2::Instance");
        instances.filter_map(|instance| {
            let written = instance.body.path(&["Properties", "InstanceType"])?;
            let Some(name) = reference(written) else { return written.as_str().filter(|_| written.tag.is_none()) };
            given.get(name).or(self.parameters.get(name)?.default.as_ref()).map(String::as_str)
        })
    }

    fn read(root: Node, size: usize) -> Result<Self, Diagnostic> {
        root.as_map().ok_or_else(|| root.expected("a CloudFormation template"))?;
        root.refuse_repeated_keys()?;
        if root.get("Resources").is_none_or(|resources| resources.entries().next().is_none()) {
            return Err(Diagnostic::new("the template has no `Resources`").at(&root.location));
        }
        let parameters = section(&root, "Parameters", |location, body| {
            let text = |node: &Node| node.text().map(str::to_owned);
            let allowed = body.get("AllowedValues").map(Node::items).unwrap_or_default();
            Ok(Parameter {
                location,
                type_name: body.get("Type").and_then(text).unwrap_or_default(),
                default: body.get("Default").map(|default| text(default).unwrap_or_default()),
                no_echo: body.get("NoEcho").and_then(Node::as_str).is_some_and(|is| is.eq_ignore_ascii_case("true")),
                allowed_values: allowed.iter().filter_map(text).collect(),
            })
        })?;
        let resources = section(&root, "Resources", |location, body| match body.get("Type").and_then(Node::as_str) {
            Some(type_name) => Ok(Resource { location, type_name: type_name.to_owned(), body: body.clone() }),
            None => Err(Diagnostic::new("the resource has no `Type`").at(&location)),
        })?;
        let outputs = section(&root, "Outputs", |location, body| {
            Ok(Output { location, conditional: body.get("Condition").is_some() })
        })?;
        let transforms = |node: &Node| node.tag.as_deref() == Some("!Transform") || node.get("Fn::Transform").is_some();
        let has_transform = root.get("Transform").is_some() || root.descendants().any(transforms);
        Ok(Self { parameters, resources, outputs, has_transform, location: root.location, size })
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
    read: impl Fn(Location, &Node) -> Result<T, Diagnostic>,
) -> Result<IndexMap<String, T>, Diagnostic> {
    let Some(section) = root.get(name).filter(|section| !section.is_null()) else { return Ok(IndexMap::new()) };
    section.as_map().ok_or_else(|| section.expected(format_args!("a map under `{name}`")))?;
    section
        .entries()
        // `Fn::ForEach` and `Fn::Transform` expand only inside CloudFormation.
        .filter(|(name, ..)| !name.starts_with("Fn::"))
        .map(|(name, key, body)| {
            body.as_map().ok_or_else(|| body.expected(format_args!("a map under `{name}`")))?;
            Ok((name.to_owned(), read(key.location.clone(), body)?))
        })
        .collect()
}
