//! What must stay for a stack that is tagged `DO-NOT-DELETE`. With no journal, only the stacks can say what they use.

use super::stack::Stack;
use crate::api::Api;

/// CloudFormation shows this in place of a `NoEcho` parameter's value.
const HIDDEN: &str = "****";
/// A shorter output, such as a port or `true`, would be found in any template.
const SHORTEST_ID: usize = 6;

/// A stack that must stay.
pub struct ProtectedStack<'a> {
    pub stack: &'a Stack,
    pub run: &'a str,
    /// Its parameters and its template. `None` if they do not show all that it uses.
    text: Option<String>,
}

impl ProtectedStack<'_> {
    /// Whether it may use a key pair or a placement group.
    pub fn may_use(&self, name: &str, run: &str) -> bool {
        self.text.as_ref().map_or(self.run == run, |text| text.contains(name))
    }

    fn may_be_built_on(&self, other: &Stack, run: &str) -> bool {
        let Some(text) = &self.text else {
            return run == self.run && !other.is_cluster() && other.created <= self.stack.created;
        };
        let outputs = other.outputs.values().flat_map(|value| value.split(',')).filter(|id| id.len() >= SHORTEST_ID);
        let is_word = |c: char| c.is_ascii_alphanumeric();
        let mentions = |name: &str| {
            let whole = |(at, _): (usize, &str)| {
                !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word)
            };
            text.match_indices(name).any(whole)
        };
        outputs.chain(other.exports.iter().chain([&other.name]).map(String::as_str)).any(mentions)
    }
}

/// The protected ones among these stacks, each with its run, and those that they are built on.
pub(super) async fn spared_among<'a>(api: &Api, stacks: Vec<(&'a Stack, &'a str)>) -> Vec<ProtectedStack<'a>> {
    let (mut found, mut others): (Vec<_>, Vec<_>) = stacks.into_iter().partition(|(stack, _)| stack.tags.protect());
    let mut spared = vec![];
    while let Some((stack, run)) = found.pop() {
        // A cluster keeps its configuration in S3.
        let is_legible = !stack.is_cluster() && !stack.parameter_values.iter().any(|value| value == HIDDEN);
        let template = if is_legible { stack.template(api).await } else { None };
        let user =
            ProtectedStack { stack, run, text: template.map(|text| text + "\n" + &stack.parameter_values.join("\n")) };
        found.extend(others.extract_if(.., |(other, run)| user.may_be_built_on(other, run)));
        spared.push(user);
    }
    spared
}
