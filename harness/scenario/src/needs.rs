//! What a scenario refers to, so that nothing else is created or looked up for it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_input::Diagnostic;

use crate::expression::Words;
use crate::{Project, Scenario, Share};

#[derive(Debug, Default)]
pub struct Needs {
    pub(crate) names: BTreeSet<String>,
    pub cluster: bool,
    /// For each stack, the stacks whose outputs it uses, and the names that it reads. Each comes after those stacks.
    pub stacks: IndexMap<String, (BTreeSet<String>, BTreeSet<String>)>,
}

impl Needs {
    pub fn name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub(crate) fn order_stacks(&mut self, scenario: &Scenario) -> Result<(), Diagnostic> {
        let (mut waiting, sorted) = (std::mem::take(&mut self.stacks), &mut self.stacks);
        while let Some(ready) =
            waiting.values().position(|(after, _)| after.iter().all(|name| sorted.contains_key(name)))
        {
            sorted.extend(waiting.shift_remove_index(ready));
        }
        let Some((first, _)) = waiting.first() else { return Ok(()) };
        let message = format!("the stacks `{}` wait for each other's outputs: a cycle", waiting.keys().join("`, `"));
        Err(Diagnostic::new(message).at(&scenario.stacks[first].location))
    }

    /// Adds what the scenario's templates may read, and what it needs without naming it.
    pub(crate) fn add_implied(&mut self, scenario: &Scenario, project: &Project) {
        for template in scenario.configs.values() {
            self.add_template(&template.text, project);
        }
        let shares_by_zone = scenario.stacks.values().any(|stack| stack.share == Share::Zone);
        self.add([
            ("key_name", self.cluster || !scenario.nodes.is_empty() || self.name("key_path")),
            ("bucket", !scenario.files.is_empty()),
            ("az_id", shares_by_zone || self.name("availability_zone")),
        ]);
    }

    /// A template's names are checked by rendering it. Here any word of its Jinja counts as one.
    fn add_template(&mut self, text: &str, project: &Project) {
        let words = Words::of(text);
        let has_other_files = words.reads_files();
        let uncommented = words.plain.lines().map(|line| line.split('#').next().unwrap_or_default()).join("\n");
        let is_cluster = uncommented.contains("HeadNode");
        let names_network = words.has_any(&project.network_placeholders().names().collect_vec());
        self.add(
            ["network", "key_name", "instance_facts", "availability_zone", "ssh_allowed_cidr"]
                .map(|name| (name, has_other_files)),
        );
        // The run fills in both where a cluster's configuration is silent. One that turns out to lack the head node's
        // subnet gets the network when it is rendered.
        let lacks_subnets = is_cluster && !uncommented.contains("SubnetId");
        self.add([("key_name", is_cluster), ("network", names_network || lacks_subnets)]);
        self.names.extend(words.names);
    }

    fn add<const N: usize>(&mut self, names: [(&str, bool); N]) {
        self.names.extend(names.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name.to_owned()));
    }
}
