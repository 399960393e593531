//! What a template's text tells about deleting its stack, so that a plain stack costs no further call.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::content::EMPTIED_FIRST;
use super::poller::Family;

#[derive(Clone, Copy, Debug)]
pub struct TemplateShape {
    pub family: Option<Family>,
    /// Deleting the stack may leave some of its resources.
    pub may_retain: bool,
    pub may_hold_content: bool,
}

impl TemplateShape {
    pub const UNKNOWN: Self = Self { family: None, may_retain: true, may_hold_content: true };
    pub const CLUSTER: Self = Self { family: Some(Family::Cluster), ..Self::UNKNOWN };

    /// A word in a comment counts too, which costs a call and no more.
    pub fn of(template: &str) -> Self {
        // The last three bring in resources that the text does not show.
        let retaining = ["Retain", "AWS::CloudFormation::Stack", "Transform", "::MODULE"];
        let mut policies =
            template.split("DeletionPolicy").skip(1).map(|it| it.trim_start_matches([':', ' ', '"', '\'']));
        let mut hasher = DefaultHasher::new();
        template.hash(&mut hasher);
        Self {
            family: Some(Family::Template(hasher.finish())),
            may_retain: retaining.iter().any(|word| template.contains(word))
                || policies.any(|it| !it.starts_with("Delete")),
            may_hold_content: EMPTIED_FIRST.iter().any(|kind| template.contains(kind)),
        }
    }
}
