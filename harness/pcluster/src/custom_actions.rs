//! The scripts that a configuration's nodes run.

use shakedown_input::Diagnostic;
use shakedown_input::yaml::Node;

/// A queue has only the first two.
pub(crate) const EVENTS: [&str; 3] = ["OnNodeStart", "OnNodeConfigured", "OnNodeUpdated"];

/// One entry of a `CustomActions`.
pub(crate) struct CustomAction<'a> {
    event: &'a str,
    key: &'a Node,
    body: &'a Node,
    of_queue: bool,
}

pub(crate) fn custom_actions(config: &Node) -> impl Iterator<Item = CustomAction<'_>> {
    let list = |path: &[&str]| config.path(path).map(Node::items).unwrap_or_default();
    let others = config.get("HeadNode").into_iter().chain(list(&["LoginNodes", "Pools"])).map(|node| (node, false));
    let nodes = others.chain(list(&["Scheduling", "SlurmQueues"]).iter().map(|queue| (queue, true)));
    nodes.flat_map(|(node, of_queue)| {
        let actions = node.get("CustomActions").into_iter().flat_map(Node::entries);
        actions.map(move |(event, key, body)| CustomAction { event, key, body, of_queue })
    })
}

impl<'a> CustomAction<'a> {
    /// The maps that each hold a `Script`.
    pub fn items(&self) -> &'a [Node] {
        self.body.get("Sequence").map_or(std::slice::from_ref(self.body), Node::items)
    }

    pub fn mistake(&self) -> Option<Diagnostic> {
        let Self { event, key, body, of_queue } = *self;
        let events = &EVENTS[..if of_queue { 2 } else { 3 }];
        let fault = |what: &str| Diagnostic::new(format!("`{event}` {what}")).at(&key.location);
        if !events.contains(&event) {
            return Some(
                fault("is not a custom action here")
                    .help(format!("use one of {}", events.join(", ")))
                    .suggest(event, events),
            );
        }
        match (body.get("Script"), body.get("Sequence")) {
            (Some(_), Some(_)) | (None, None) => Some(fault("needs either `Script` or `Sequence`, and not both")),
            (_, Some(sequence)) if sequence.as_list().is_none() => Some(fault("needs a list under `Sequence`")),
            _ => {
                let item = self.items().iter().find(|item| item.get("Script").and_then(Node::as_str).is_none())?;
                Some(fault("needs a URL under each `Script`").at(&item.location))
            }
        }
    }
}
