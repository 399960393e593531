//! The twin format, and the shipped twins against their templates.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use shakedown_cloudformation::Template;
use shakedown_local::Twin;
use shakedown_target::{Cause, StackSpec, Stacks, TemplateSource};

use crate::rig::{Rig, templates};

#[test]
fn each_twin_has_the_parameters_and_the_outputs_of_its_template() {
    let mut compared = 0;
    for path in fs::read_dir(templates()).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(stem) = path.to_str().unwrap().strip_suffix(".local.yaml") else { continue };
        let twin = Twin::parse(&fs::read_to_string(&path).unwrap(), &path).unwrap();
        let template = Template::parse(&fs::read_to_string(format!("{stem}.yaml")).unwrap(), stem).unwrap();
        let ours: BTreeMap<_, _> = twin
            .parameters
            .iter()
            .map(|name| (name, false))
            .chain(twin.defaults.keys().map(|name| (name, true)))
            .collect();
        let theirs = template.parameters.iter().map(|(name, parameter)| (name, parameter.default.is_some())).collect();
        assert_eq!(ours, theirs, "{stem}: the parameters, and whether each has a default");
        let sorted = |names: Vec<&String>| names.into_iter().cloned().collect::<std::collections::BTreeSet<_>>();
        assert_eq!(sorted(twin.outputs.keys().collect()), sorted(template.outputs.keys().collect()), "{stem}");
        compared += 1;
    }
    assert!(compared >= 5);
}

#[test]
fn a_wrong_twin_is_refused_at_its_line() {
    for (twin, message) in [
        ("description: d\noutput: {}", "output"),
        ("description: d\nfolders: [../up]", "`../up` must start with a letter"),
        ("description: d\nnetworks: [a, a]", "`a` is listed twice"),
        ("containers:\n  c: {folders: [data], run: 'true'}", "the twin has no folder `data`"),
        ("containers:\n  c: {env: {A=B: c}, run: 'true'}", "`A=B` must start with a letter"),
        ("containers:\n  c: {}", "run"),
    ] {
        let fault = Twin::parse(twin, Path::new("t")).unwrap_err();
        assert!(fault.message.contains(message) && fault.location.as_ref().unwrap().line == 2, "{fault}");
    }
}

#[tokio::test]
async fn parameters_are_checked_as_cloudformation_would_and_a_url_has_no_twin() {
    let rig = Rig::new().await;
    let twin = "parameters: [Needed]\ndefaults: {Optional: ''}";
    for (given, reason) in
        [(&[][..], "parameter `Needed` must have a value"), (&[("Other", "x")], "no parameter `Other`")]
    {
        let fault = rig.local.submit_stack(&rig.stack_spec("s", twin, given)).await.unwrap_err().fault;
        assert!(fault.cause == Cause::Stack && fault.summary.ends_with(reason), "{fault:?}");
    }
    let spec =
        StackSpec { template: TemplateSource::Url("https://a.invalid/t".into()), ..rig.stack_spec("s", "", &[]) };
    assert_eq!(rig.local.submit_stack(&spec).await.unwrap_err().fault.cause, Cause::Lacking);
}
