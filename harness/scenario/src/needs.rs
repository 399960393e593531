//! What a scenario refers to, so that nothing else is created or looked up for it.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_input::Location;
use shakedown_input::jinja::syntax::Words;

use crate::{Project, Scenario, Share};

#[derive(Debug, Default)]
pub struct Needs {
    pub network: bool,
    pub bucket: bool,
    pub key_pair: bool,
    pub zone: bool,
    /// The account's own name for the zone, which takes a call.
    pub zone_name: bool,
    /// All the zones of the region.
    pub zone_list: bool,
    pub account_id: bool,
    pub instance_facts: bool,
    /// The addresses that may open SSH.
    pub allowed_cidr: bool,
    pub cluster: bool,
    pub ami: bool,
    pub stack_info: bool,
    /// The part of `stack_info` that takes a listing.
    pub stack_resources: bool,
    pub stacks: IndexMap<String, StackNeeds>,
    /// By a step's place, the `files` that are read again before it, since an earlier step may have made them.
    pub files_of_step: HashMap<Location, BTreeSet<String>>,
    /// Those of them that set-up can do without.
    pub late_files: BTreeSet<String>,
}

/// What must be there before a stack is created.
#[derive(Debug, Default)]
pub struct StackNeeds {
    /// Those whose outputs it uses, and its `depends_on`.
    pub stacks: BTreeSet<String>,
    pub network: bool,
    pub bucket: bool,
}

impl Needs {
    /// Adds what it takes to give this name a value.
    pub(crate) fn add_name(&mut self, name: &str) {
        match name {
            "network" => self.network = true,
            "bucket" => self.bucket = true,
            "key_name" | "key_path" => self.key_pair = true,
            "az_id" => self.zone = true,
            "availability_zone" => self.zone_name = true,
            "zones" | "zone_ids" | "excluded_zone_ids" => self.zone_list = true,
            "ami" => self.ami = true,
            "stack_info" => self.stack_info = true,
            "account_id" => self.account_id = true,
            "instance_facts" => self.instance_facts = true,
            "ssh_allowed_cidr" => self.allowed_cidr = true,
            _ => {}
        }
    }

    /// Adds what the scenario's templates may read, and what it needs without naming it.
    pub(crate) fn add_implied(&mut self, scenario: &Scenario, project: &Project) {
        for template in scenario.configs.values() {
            self.add_template(&template.text, project);
        }
        for template in scenario.jinja_templates.values() {
            Words::of(&template.text).names.iter().for_each(|name| self.add_name(name));
        }
        self.ami &= !scenario.own_names.contains("ami");
        self.key_pair |= self.cluster || !scenario.nodes.is_empty();
        self.bucket |= !scenario.files.is_empty();
        self.zone |= self.network || self.zone_name || scenario.stacks.values().any(|stack| stack.share == Share::Zone);
    }

    /// A template's names are checked by rendering it. Here any word of its Jinja counts as one.
    fn add_template(&mut self, text: &str, project: &Project) {
        let words = Words::of(text);
        words.names.iter().for_each(|name| self.add_name(name));
        self.stack_resources |= words.has_any(&["stack_info"]);
        if words.reads_files() {
            [self.network, self.key_pair, self.instance_facts, self.zone_name, self.allowed_cidr] = [true; 5];
            [self.zone_list, self.account_id] = [true; 2];
        }
        // A configuration that turns out to leave its subnets to the run gets the network when it is rendered.
        let left_to_the_run = project.cluster_format.needs_of_template(&words.plain);
        self.key_pair |= left_to_the_run.key_pair;
        self.network |= left_to_the_run.network || words.has_any(&project.network_stand_in().names().collect_vec());
    }
}
