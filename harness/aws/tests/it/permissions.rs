//! What the simulation of the caller's policies finds.

use shakedown_target::{Account, AccountUse};

use crate::credentials::under_role;
use crate::fake::{Cloud, DENIAL, Mishap, Rule};
use crate::*;

#[tokio::test(start_paused = true)]
async fn only_an_essential_action_that_nothing_can_allow_is_fatal() {
    let cloud = Cloud::new();
    cloud.world().policy.extend([
        ("cloudformation:DeleteStack", Rule::Denied),
        ("cloudformation:DescribeEvents", Rule::Denied),
        ("cloudformation:CreateStack", Rule::OnlyOn(":stack/sd-")),
        ("ec2:CreateTags", Rule::OnlyIf("ec2:CreateAction")),
        ("iam:PassRole", Rule::Denied),
    ]);
    let aws = cloud.aws();
    let denied = async |what| {
        let denials = aws.denials(REGION, &what).await.unwrap();
        denials.into_iter().map(|denial| (denial.actions.join(" "), denial.is_fatal)).collect::<Vec<_>>()
    };
    let stacks = [("cloudformation:DeleteStack".into(), true), ("cloudformation:DescribeEvents".into(), false)];
    assert_eq!(denied(AccountUse::Stacks).await, stacks);
    assert_eq!(denied(AccountUse::KeyPairs).await, [("ec2:CreateTags".into(), false)]);
    assert_eq!(denied(AccountUse::Resource("AWS::IAM::Role".into())).await, [("iam:PassRole".into(), false)]);
    let calls = cloud.world().calls.len();
    assert_eq!((denied(AccountUse::Zones).await, cloud.world().calls.len()), (vec![], calls));
    assert_eq!(
        cloud.world().last("SimulatePrincipalPolicy").get("ContextEntries.member.1.ContextKeyValues.member.1"),
        REGION
    );
}

#[tokio::test(start_paused = true)]
async fn a_session_is_simulated_as_its_role_with_its_path_if_that_can_be_read() {
    for (mishaps, role) in [(vec![], "role/team/tests"), (vec![DENIAL], "role/tests")] {
        let cloud = Cloud::new();
        cloud.world().befall("GetRole", mishaps);
        under_role(&cloud).0.denials(REGION, &AccountUse::Stacks).await.unwrap();
        let principal = cloud.world().last("SimulatePrincipalPolicy").get("PolicySourceArn").to_owned();
        assert_eq!(principal, format!("arn:aws:iam::222222222222:{role}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_simulation_that_fails_is_asked_for_once_and_is_no_outage() {
    let cloud = Cloud::new();
    cloud.world().befall("SimulatePrincipalPolicy", [Mishap::Refusal(500, "ServiceFailure", "Oops")]);
    let aws = cloud.aws();
    for what in [AccountUse::Stacks, AccountUse::Zones] {
        assert_has(aws.denials(REGION, &what).await.unwrap_err(), &["cannot simulate", "Oops"]);
    }
    assert_eq!(aws.outage(REGION).await, None);
    assert_eq!(cloud.world().count("SimulatePrincipalPolicy"), 1);
}
