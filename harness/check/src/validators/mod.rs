//! The list of validators. A synchronous one reports; an asynchronous one leaves a [`Probe`].

mod boot_order;
mod dimensions;
mod offers;
mod reservations;
mod scenario;
mod templates;
mod urls;

use shakedown_input::Diagnostic;
use shakedown_scenario::{Scenario, StackTemplate};

use crate::framework::{Case, Out, Request};
use crate::lookups::Lookups;
use crate::{Level, Options};

/// What a validator looks at.
pub(crate) enum Check {
    Cell(fn(&Case<'_>, &mut Out<'_>)),
    /// A stack that some cell needs, by its name: once, however many do.
    Stack(fn(&Scenario, &str, &StackTemplate, &mut Out<'_>)),
    /// The command line.
    Run(fn(&Request<'_>, &mut Out<'_>)),
}

/// The URL validators have the types that `pcluster` gives its own.
pub(crate) const VALIDATORS: [(&str, Check); 20] = [
    ("RegionValidator", Check::Cell(dimensions::region)),
    ("InstanceTypeValidator", Check::Cell(dimensions::instance_type)),
    ("OsValidator", Check::Cell(dimensions::os)),
    ("SchedulerValidator", Check::Cell(dimensions::scheduler)),
    ("RepeatedKeyValidator", Check::Run(scenario::repeated_keys)),
    ("WatchesValidator", Check::Cell(scenario::watches)),
    ("ScenarioValidator", Check::Cell(scenario::soundness)),
    ("ReservationValidator", Check::Cell(reservations::fit)),
    ("CustomActionValidator", Check::Cell(urls::shapes)),
    ("TemplateLimitsValidator", Check::Stack(templates::limits)),
    ("TemplateParametersValidator", Check::Stack(templates::parameter_names)),
    ("TemplateParametersValidator", Check::Cell(templates::parameter_values)),
    ("SnapshotValidator", Check::Stack(templates::snapshots)),
    ("WaitConditionValidator", Check::Stack(boot_order::route_first)),
    (urls::SCRIPTS, Check::Cell(urls::scripts)),
    (urls::SCRIPTS, Check::Run(urls::script_flags)),
    (urls::PACKAGES, Check::Cell(urls::packages)),
    (urls::PACKAGES, Check::Run(urls::package_flags)),
    ("ZoneValidator", Check::Cell(offers::zone)),
    ("InstanceOfferingValidator", Check::Cell(offers::instance_types)),
];

/// A question whose answer may need the network.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Probe {
    Url(urls::Readable),
    Zone(offers::ZoneExists),
    Offer(offers::Offered),
}

type Verdict = Option<(Level, Diagnostic)>;

impl Probe {
    pub async fn run(&self, lookups: &Lookups<'_>, options: &Options) -> Verdict {
        match self {
            Self::Url(probe) => probe.run(lookups, options).await,
            Self::Zone(probe) => probe.run(lookups).await,
            Self::Offer(probe) => probe.run(lookups).await,
        }
    }
}
