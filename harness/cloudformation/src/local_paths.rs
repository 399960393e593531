//! The properties that may name a local file, as `aws cloudformation package` has them, and what takes their place.

use shakedown_input::yaml::{Content, Node};

use self::Form::{Fields, HttpsUrl, S3Url};
use self::Wrapping::{AsItIs, Snippet, Template, Zip};
use crate::template::{literal, resource_bodies};

/// What is made of a file before it goes up. A folder is always zipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapping {
    AsItIs,
    /// It is zipped, unless it is a zip file.
    Zip,
    /// A nested template, which is packaged too.
    Template,
    /// What `AWS::Include` brings.
    Snippet,
}

/// How a property names an object.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    S3Url,
    HttpsUrl,
    /// A map with these keys, for the bucket and the key.
    Fields([&'static str; 2]),
}

const PLAIN: Form = Fields(["Bucket", "Key"]);
const PREFIXED: Form = Fields(["S3Bucket", "S3Key"]);
const SAM_FUNCTION: &str = "AWS::Serverless::Function";

const PROPERTIES: [(&str, &str, Wrapping, Form); 20] = [
    ("AWS::ApiGateway::RestApi", "BodyS3Location", AsItIs, PLAIN),
    ("AWS::ApiGatewayV2::Api", "BodyS3Location", AsItIs, PLAIN),
    ("AWS::AppSync::FunctionConfiguration", "CodeS3Location RequestMappingTemplateS3Location", AsItIs, S3Url),
    ("AWS::AppSync::FunctionConfiguration", "ResponseMappingTemplateS3Location", AsItIs, S3Url),
    ("AWS::AppSync::GraphQLSchema", "DefinitionS3Location", AsItIs, S3Url),
    ("AWS::AppSync::Resolver", "CodeS3Location RequestMappingTemplateS3Location", AsItIs, S3Url),
    ("AWS::AppSync::Resolver", "ResponseMappingTemplateS3Location", AsItIs, S3Url),
    ("AWS::CloudFormation::Stack", "TemplateURL", Template, HttpsUrl),
    ("AWS::CodeCommit::Repository", "Code.S3", Zip, PLAIN),
    ("AWS::ElasticBeanstalk::ApplicationVersion", "SourceBundle", AsItIs, PREFIXED),
    ("AWS::Glue::Job", "Command.ScriptLocation", AsItIs, S3Url),
    ("AWS::Lambda::Function", "Code", Zip, PREFIXED),
    ("AWS::Lambda::LayerVersion", "Content", Zip, PREFIXED),
    ("AWS::Serverless::Api", "DefinitionUri", AsItIs, S3Url),
    ("AWS::Serverless::Application", "Location", Template, HttpsUrl),
    (SAM_FUNCTION, "CodeUri", Zip, S3Url),
    ("AWS::Serverless::HttpApi", "DefinitionUri", AsItIs, S3Url),
    ("AWS::Serverless::LayerVersion", "ContentUri", Zip, S3Url),
    ("AWS::Serverless::StateMachine", "DefinitionUri", AsItIs, PLAIN),
    ("AWS::StepFunctions::StateMachine", "DefinitionS3Location", AsItIs, PLAIN),
];

/// Where a file has been put.
#[derive(Clone, Debug)]
pub struct Uploaded {
    pub bucket: String,
    pub key: String,
    /// Not signed.
    pub url: String,
}

/// A value that names a local file.
pub(crate) struct LocalPath<'a> {
    pub value: &'a mut Node,
    pub written: String,
    pub wrapping: Wrapping,
    form: Form,
    /// What a nested template is given.
    pub parameters: serde_json::Value,
}

impl LocalPath<'_> {
    pub fn replace(self, Uploaded { bucket, key, url }: &Uploaded) {
        let at = &self.value.location.clone();
        *self.value = match self.form {
            S3Url => Node::quoted(&format!("s3://{bucket}/{key}"), at),
            HttpsUrl => Node::quoted(url, at),
            Fields(names) => {
                let entry = |(name, text): (_, &String)| (Node::plain(name, at), Node::quoted(text, at));
                Node::new(Content::Map(names.into_iter().zip([bucket, key]).map(entry).collect()), at)
            }
        };
    }
}

/// Calls `visit` for each, always in the same order.
pub(crate) fn visit_local_paths(root: &mut Node, visit: &mut dyn FnMut(LocalPath<'_>)) {
    visit_includes(root, visit);
    let has_global_code = root.path(&["Globals", "Function", "CodeUri"]).is_some();
    for (kind, globals) in root.get_mut("Globals").into_iter().flat_map(Node::entries_mut) {
        visit_properties(&format!("AWS::Serverless::{kind}"), globals, None, visit);
    }
    for body in root.get_mut("Resources").map(resource_bodies).unwrap_or_default() {
        let kind = body.get("Type").and_then(literal).unwrap_or_default().to_owned();
        // The CDK writes where its own tool would publish an asset, and notes here where the asset is.
        let noted = |key| body.path(&["Metadata", key]).and_then(literal).map(str::to_owned);
        let asset = noted("aws:asset:property").zip(noted("aws:asset:path"));
        let Some(properties) = body.get_mut("Properties") else { continue };
        let has_code =
            ["CodeUri", "InlineCode", "ImageUri", "PackageType"].iter().any(|it| properties.get(it).is_some());
        if kind == SAM_FUNCTION && !has_code && !has_global_code {
            properties.set("CodeUri", Node::plain(".", &properties.location));
        }
        visit_properties(&kind, properties, asset.as_ref(), visit);
    }
}

fn visit_properties(
    kind: &str,
    properties: &mut Node,
    asset: Option<&(String, String)>,
    visit: &mut dyn FnMut(LocalPath<'_>),
) {
    for &(_, names, wrapping, form) in PROPERTIES.iter().filter(|(own, ..)| *own == kind) {
        for name in names.split(' ') {
            let parameters = properties.get("Parameters").filter(|_| wrapping == Template).map(Node::to_json);
            let Some(value) = name.split('.').try_fold(&mut *properties, Node::get_mut) else { continue };
            let asset = asset.filter(|(property, _)| property == name).map(|(_, path)| path.as_str());
            if let Some(written) = asset.or(local(value)).map(str::to_owned) {
                visit(LocalPath { value, written, wrapping, form, parameters: parameters.unwrap_or_default() });
            }
        }
    }
}

fn visit_includes(node: &mut Node, visit: &mut dyn FnMut(LocalPath<'_>)) {
    if node.get("Name").and_then(literal) != Some("AWS::Include") {
        return node.children_mut().into_iter().for_each(|child| visit_includes(child, visit));
    }
    if let Some(value) = node.get_mut("Parameters").and_then(|parameters| parameters.get_mut("Location"))
        && let Some(written) = local(value).map(str::to_owned)
    {
        visit(LocalPath { value, written, wrapping: Snippet, form: S3Url, parameters: Default::default() });
    }
}

fn local(value: &Node) -> Option<&str> {
    literal(value).filter(|text| !text.is_empty() && !["://", "{{resolve:", "${"].iter().any(|it| text.contains(it)))
}

/// Takes out the CDK's demand that the account be bootstrapped. Its assets go to the run's bucket instead.
pub(crate) fn drop_bootstrap_check(root: &mut Node) -> bool {
    let Some(rules) = root.get_mut("Rules").filter(|it| it.get("CheckBootstrapVersion").is_some()) else {
        return false;
    };
    rules.remove("CheckBootstrapVersion");
    root.get_mut("Parameters").into_iter().for_each(|parameters| parameters.remove("BootstrapVersion"));
    true
}
