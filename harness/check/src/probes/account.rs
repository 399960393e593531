//! Asks whether this machine and its credentials can do what cells need.

use itertools::Itertools;
use shakedown_input::Diagnostic;
use shakedown_target::AccountUse;

use super::lookups::Lookups;
use crate::finding::{Level, Options, Verdict};

pub(super) async fn cluster_tools(lookups: &Lookups<'_>) -> Verdict {
    Some((Level::Error, Diagnostic::new(lookups.cluster_tools().await.err()?.to_string())))
}

/// A cell can run in any of the regions, so one with good credentials is enough.
pub(super) async fn credentials(regions: &[String], lookups: &Lookups<'_>) -> Verdict {
    let mut first = None;
    for region in regions {
        first = first.or(Some(lookups.credentials(region).await.err()?));
    }
    let help = "sign in with `aws login` or `aws sso login`, or set AWS_PROFILE. A region that is not enabled for the \
                account, or that is in another partition, needs a `--credential` of its own";
    Some((Level::Error, Diagnostic::new(first?.to_string()).help(help)))
}

pub(super) async fn permissions(region: &str, what: &AccountUse, lookups: &Lookups<'_>, options: &Options) -> Verdict {
    lookups.credentials(region).await.ok()?;
    let denials = match lookups.denials(region, what).await {
        Ok(denials) => denials,
        Err(failure) => {
            let unchecked = Diagnostic::new(format!("the permissions were not checked: {failure}"));
            let help = "allow iam:SimulatePrincipalPolicy and iam:GetRole";
            return options.every_cell.then(|| (Level::Info, unchecked.help(help)));
        }
    };
    let lacks = denials.iter().map(|denial| format!("{} ({})", denial.actions.join(", "), denial.purpose));
    let fault = Diagnostic::new(format!("{} is not allowed {}", denials.first()?.principal, lacks.format("; ")));
    let help = "add them to its policy, as in docs/iam.md. If IAM's simulation is wrong about that, pass \
                `--suppress-validators type:PermissionsValidator`";
    Some((if denials.iter().any(|denial| denial.is_fatal) { Level::Error } else { Level::Warning }, fault.help(help)))
}
