//! On AWS, the machine has the tools, and each region the credentials and permissions, that its cells need.

use std::collections::BTreeSet;

use shakedown_scenario::{Deployment, StackTemplate};
use shakedown_suite::ReservationKind;
use shakedown_target::{AccountUse, INLINE_TEMPLATE_BYTES};

use crate::collector::Findings;
use crate::probes::Probe;
use crate::request::{Case, Request};

pub(super) fn cluster_tools(case: &Case<'_>, out: &mut Findings<'_>) {
    if case.runs_on_aws() && case.scenario.is_some_and(|scenario| scenario.needs.cluster) {
        out.probe(Probe::ClusterTools, || None);
    }
}

pub(super) fn credentials(case: &Case<'_>, out: &mut Findings<'_>) {
    if case.runs_on_aws() && !case.regions().is_empty() {
        out.probe(Probe::Credentials(case.regions()), || None);
    }
}

pub(super) fn permissions(case: &Case<'_>, out: &mut Findings<'_>) {
    if let Some(region) = case.regions().first().filter(|_| case.runs_on_aws()) {
        uses(case).into_iter().for_each(|what| out.probe(Probe::Permissions(region.clone(), what), || None));
    }
}

pub(super) fn metrics_permission(request: &Request<'_>, out: &mut Findings<'_>) {
    if let Some(region) = request.options.metrics_region.clone().filter(|_| request.aws().is_some()) {
        out.probe(Probe::Permissions(region, AccountUse::Metrics), || None);
    }
}

fn uses(case: &Case<'_>) -> BTreeSet<AccountUse> {
    let Some(scenario) = case.scenario else { return BTreeSet::new() };
    let (needs, given) = (&scenario.needs, &case.request.options.given);
    let mut known = case.rehearsal.deployments.iter().flat_map(|it| &it.template);
    let uploads = needs.bucket || known.any(|it| !it.parts.is_empty() || it.body.len() > INLINE_TEMPLATE_BYTES);
    let built_in = [
        ("vpc.yaml", needs.network && !given.network),
        ("subnets.yaml", needs.network && !given.network),
        ("bucket.yaml", uploads && !given.bucket),
    ];
    let built_in = built_in.into_iter().filter(|(_, is_made)| *is_made);
    let built_in: Vec<_> = built_in.flat_map(|(name, _)| case.request.project.template(name, None)).collect();
    let declared = case.rehearsal.deployments.iter().filter(|it| !given.stacks.contains(&it.stack));
    let all_have_a_role = case.request.options.has_stack_role;
    let has_a_role = |it: &&Deployment| all_have_a_role || scenario.stacks[&it.stack].role.is_some();
    // Under a role of its own, CloudFormation needs nothing of the caller's for a stack's resources.
    let templates = declared.clone().filter(|it| !has_a_role(it)).flat_map(|it| &it.template);
    let templates = templates.chain(built_in.iter().filter(|_| !all_have_a_role)).flat_map(|it| it.with_nested());

    let makes_a_cluster = needs.cluster && !given.cluster;
    let parts = case.cell.place.reservation().filter(|_| !given.cluster).map_or(&[][..], |request| &request.parts);
    let uses = [
        (
            AccountUse::Stacks,
            declared.clone().count() + built_in.len() > 0 || makes_a_cluster || scenario.external.is_some(),
        ),
        (AccountUse::StackUpdates, declared.clone().any(|it| it.is_an_update)),
        (AccountUse::StackRoles, declared.clone().any(|it| has_a_role(&it))),
        (AccountUse::Zones, needs.zone || needs.zone_list || needs.instance_facts || !parts.is_empty()),
        (AccountUse::KeyPairs, needs.key_pair && !given.key_pair),
        (AccountUse::Objects, uploads),
        (AccountUse::Images, needs.ami),
        (AccountUse::Reservations, parts.iter().any(|part| part.kind != ReservationKind::Block)),
        (AccountUse::PlacementGroups, parts.iter().any(|part| part.kind == ReservationKind::Grouped)),
        (AccountUse::Clusters, makes_a_cluster),
    ];
    let uses = uses.into_iter().filter_map(|(what, is_used)| is_used.then_some(what));
    uses.chain(templates.flat_map(uses_of_template)).collect()
}

fn uses_of_template(template: &StackTemplate) -> impl Iterator<Item = AccountUse> {
    let declares = &template.declares;
    let reads_ssm = template.body.contains("{{resolve:ssm")
        || declares.parameters.values().any(|parameter| parameter.type_name.starts_with("AWS::SSM::Parameter"));
    let resources = declares.resources.values().map(|resource| AccountUse::Resource(resource.type_name.clone()));
    resources
        .chain(declares.has_transform.then_some(AccountUse::Transforms))
        .chain(reads_ssm.then_some(AccountUse::SsmParameters))
}
