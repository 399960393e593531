//! A test that deploys one template, with a guess for each parameter that needs a value.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, json};
use shakedown_cloudformation::{Overlay, Parameter, StackTemplate};
use shakedown_input::Diagnostic;

use super::{NewTest, STACK, Starter, filled, literal, plain_name, without_empty};

const TEST: &str = "deploys";
const INSTANCE: &str = "t3.micro";
/// What a parameter of the type `String` stands for, by a word in its name.
const TYPES_BY_NAME: [(&str, &str); 7] = [
    ("subnetid", "AWS::EC2::Subnet::Id"),
    ("vpcid", "AWS::EC2::VPC::Id"),
    ("keyname", "AWS::EC2::KeyPair::KeyName"),
    ("keypair", "AWS::EC2::KeyPair::KeyName"),
    ("availabilityzone", "AWS::EC2::AvailabilityZone::Name"),
    ("imageid", "AWS::EC2::Image::Id"),
    ("amiid", "AWS::EC2::Image::Id"),
];
/// A word in a name, a sample of the value that suits it, and its expression if it is not that very text.
const TEXTS: [(&str, &str, Option<&str>); 14] = [
    ("sshlocation", "192.0.2.1/32", Some("ssh_allowed_cidr")),
    ("cidr", "10.0.0.0/16", None),
    ("email", "nobody@example.com", None),
    ("instancetype", INSTANCE, None),
    ("domain", "example.com", None),
    ("zonename", "example.com", None),
    ("url", "https://example.com", None),
    ("user", "shakedown", None),
    ("", "sd-k3x9q2-1", Some("unique")),
    ("", "sdk3x9q21", Some("unique | replace('-', '')")),
    ("", "shakedown", None),
    ("", "10.0.0.0/16", None),
    ("", "nobody@example.com", None),
    ("", "123456789012", Some("account_id")),
];

pub(super) fn convert(starter: &mut Starter, path: &Path, text: &str) -> Result<(), Diagnostic> {
    let template = StackTemplate::new(path, text, &Overlay::default())?;
    starter.suite = plain_name(&path.file_stem().unwrap_or_default().to_string_lossy());
    let (mut guesser, mut parameters) = (Guesser::default(), Map::new());
    let lacks_a_value = |it: &Parameter| it.default.as_ref().is_none_or(|default| it.breach(default).is_some());
    for (name, parameter) in template.declares.parameters.iter().filter(|(_, it)| lacks_a_value(it)) {
        match guesser.guess(&name.to_lowercase(), parameter) {
            Some(value) => drop(parameters.insert(name.clone(), value.into())),
            None => starter.left_to_do.extend([format!("a value for the parameter `{name}` ({})", parameter.location)]),
        }
    }
    let mut dimensions = json!({ "regions": ["us-east-1"] });
    if guesser.needs_an_image {
        (dimensions["instances"], dimensions["oss"]) = (json!([INSTANCE]), json!(["alinux2023"]));
    }
    let stack = without_empty(json!({ "template": starter.way_from(TEST, path), "parameters": parameters }));
    let scenario = without_empty(json!({
        "description": "The stack comes up. Add `steps` to check what it does.",
        "second_zone": guesser.needs_a_second_zone,
        "stacks": { STACK: stack },
    }));
    starter.tests.insert(TEST.into(), NewTest { dimensions, scenario });
    Ok(())
}

#[derive(Default)]
struct Guesser {
    /// How many parameters have had each list. Two subnets or zones are most often meant to differ.
    turns: HashMap<&'static str, usize>,
    needs_a_second_zone: bool,
    needs_an_image: bool,
}

impl Guesser {
    /// `name` is in lower case.
    fn guess(&mut self, name: &str, parameter: &Parameter) -> Option<String> {
        let fits = |sample: &str| parameter.breach(sample).is_none();
        if let Some(first) = parameter.allowed_values.first() {
            return Some(literal(first));
        }
        let by_name = TYPES_BY_NAME.iter().find(|(word, _)| name.contains(word)).map(|(_, kind)| *kind);
        let expression = match by_name.filter(|_| parameter.item_type() == "String").unwrap_or(parameter.item_type()) {
            "AWS::EC2::VPC::Id" => "network.vpc_id".into(),
            "AWS::EC2::KeyPair::KeyName" => "key_name".into(),
            "AWS::EC2::AvailabilityZone::Name" => self.next_of("zones", parameter),
            "AWS::EC2::Subnet::Id" => {
                let list =
                    if name.contains("private") { "network.private_subnet_ids" } else { "network.public_subnet_ids" };
                self.needs_a_second_zone |= parameter.is_list() || self.turns.contains_key(list);
                self.next_of(list, parameter)
            }
            "AWS::EC2::Image::Id" => {
                self.needs_an_image = true;
                "ami".into()
            }
            "Number" => {
                return [parameter.min_value.unwrap_or(1.0).to_string(), "0".into()].into_iter().find(|it| fits(it));
            }
            "String" if name.contains("password") || parameter.no_echo && !name.contains("user") => {
                password(parameter)?
            }
            "String" => {
                let (_, sample, expression) =
                    TEXTS.iter().find(|(word, sample, _)| name.contains(word) && fits(sample))?;
                return Some(expression.map_or(sample.to_string(), filled));
            }
            _ => return None,
        };
        Some(filled(&expression))
    }

    fn next_of(&mut self, list: &'static str, parameter: &Parameter) -> String {
        let turn = *self.turns.entry(list).and_modify(|turn| *turn += 1).or_default();
        if parameter.is_list() { format!("{list}[:2]") } else { format!("{list}[{}]", turn % 2) }
    }
}

fn password(parameter: &Parameter) -> Option<String> {
    let length = parameter.max_length.unwrap_or(24.0).min(24.0).max(parameter.min_length.unwrap_or_default()) as usize;
    let fits = |kinds: &str| parameter.breach(&kinds.chars().cycle().take(length).collect::<String>()).is_none();
    let ways = [("aB3", ""), ("aB3#", ", special='#'")];
    let (_, special) = ways.into_iter().find(|(kinds, _)| (4..=4096).contains(&length) && fits(kinds))?;
    Some(format!("random_password({length}{special})"))
}
