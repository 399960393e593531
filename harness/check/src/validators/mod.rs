//! The list of validators. A synchronous one reports; an asynchronous one leaves a [`Probe`].

mod account;
mod boot_order;
mod dimensions;
mod offers;
mod reservations;
mod scenario;
mod templates;
mod urls;

use shakedown_scenario::StackTemplate;

use crate::collector::Findings;
use crate::request::{Case, Request};

/// What a validator looks at.
pub(crate) enum Check {
    Cell(fn(&Case<'_>, &mut Findings<'_>)),
    /// A template that some cell needs, nested or not: once, however many do.
    Template(fn(&StackTemplate, &mut Findings<'_>)),
    /// The command line.
    Run(fn(&Request<'_>, &mut Findings<'_>)),
}

/// The URL validators have the types that `pcluster` gives its own.
pub(crate) const VALIDATORS: &[(&str, Check)] = &[
    ("RegionValidator", Check::Cell(dimensions::region)),
    ("InstanceTypeValidator", Check::Cell(dimensions::instance_type)),
    ("OsValidator", Check::Cell(dimensions::os)),
    ("SchedulerValidator", Check::Cell(dimensions::scheduler)),
    ("RepeatedKeyValidator", Check::Run(scenario::repeated_keys)),
    ("WatchesValidator", Check::Cell(scenario::watches)),
    ("ScenarioValidator", Check::Cell(scenario::soundness)),
    ("ReservationValidator", Check::Cell(reservations::fit)),
    ("CapacityBlockValidator", Check::Cell(reservations::blocks)),
    ("CustomActionValidator", Check::Cell(urls::shapes)),
    ("TemplateLimitsValidator", Check::Template(templates::limits)),
    ("TemplateParametersValidator", Check::Cell(templates::parameter_names)),
    ("TemplateParametersValidator", Check::Cell(templates::parameter_values)),
    ("TemplateFilesValidator", Check::Cell(templates::files)),
    ("CfnLintValidator", Check::Cell(templates::lint)),
    ("WaitConditionValidator", Check::Template(boot_order::route_first)),
    (urls::SCRIPTS, Check::Cell(urls::scripts)),
    (urls::SCRIPTS, Check::Run(urls::script_flags)),
    (urls::PACKAGES, Check::Cell(urls::packages)),
    (urls::PACKAGES, Check::Run(urls::package_flags)),
    ("PclusterValidator", Check::Cell(account::cluster_tools)),
    ("CredentialsValidator", Check::Cell(account::credentials)),
    ("PermissionsValidator", Check::Cell(account::permissions)),
    ("PermissionsValidator", Check::Run(account::metrics_permission)),
    ("ZoneValidator", Check::Cell(offers::zone)),
    ("InstanceOfferingValidator", Check::Cell(offers::instance_types)),
];
