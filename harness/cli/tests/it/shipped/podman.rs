//! The scenarios that the local target can rehearse, through the real binary: healthy, and with their subject broken.

use regex::Regex;
use shakedown_journal::{CellRecord, Fate, Outcome, StepStatus};

use super::{edit, failed, steps, verdict};
use crate::project::Project;

const EFS: &str = "storage/test_efs.py::test_multiple_efs";
const UPDATE: &str = "update/test_update.py::test_queue_parameters_update";
const PROXY: &str = "proxy/test_proxy.py::test_proxy";
const PREINSTALL: &str = "create/test_create.py::test_cluster_creation_with_problematic_preinstall_script";
const REPLACE: &str = "cfn-init/test_cfn_init.py::test_replace_compute_on_failure";
const ARGS: &str = "cfn-init/test_cfn_init.py::test_install_args_quotes";

/// One test of configs/pr.yaml, in a copy of the repository.
struct Rehearsal {
    project: Project,
    test: &'static str,
    variant: &'static str,
}

impl Rehearsal {
    fn of(test: &'static str) -> Self {
        Self { project: Project::shipped(), test, variant: "" }
    }

    fn variant(self, variant: &'static str) -> Self {
        Self { variant, ..self }
    }

    fn path(&self, file: &str) -> String {
        format!("suites/{}/{file}", self.test.replace(".py::", "/"))
    }

    #[track_caller]
    fn edit(self, file: &str, from: &str, to: &str) -> Self {
        edit(&self.project, self.path(file), from, to);
        self
    }

    /// Gives the node or queue whose settings include the line `beside` an OnNodeConfigured script.
    fn action(self, beside: &str, script: &str) -> Self {
        self.project.write(&self.path("action.sh"), format!("#!/bin/bash\nset -eu\n{script}"));
        let indent = Regex::new("^ *").unwrap().find(beside).unwrap().as_str();
        let action = "CustomActions: {OnNodeConfigured: {Script: '{{ files.action.s3 }}'} }";
        self.edit("scenario.yaml", "\ncluster:", "\nfiles: {action: action.sh}\ncluster:").edit(
            "pcluster.config.yaml",
            beside,
            &format!("{indent}{action}\n{beside}"),
        )
    }

    fn run(self) -> CellRecord {
        let ran = self.project.run(&format!("run -c configs/pr.yaml '{}*{}*'", self.test, self.variant));
        assert!([0, 1].contains(&ran.status), "{}\n{}", ran.stdout, ran.stderr);
        let mut run = self.project.journal();
        assert!(run.resources.iter().all(|resource| matches!(resource.fate, Fate::Removed(_))));
        assert_eq!(run.cells.len(), 1);
        run.cells.remove(0)
    }

    /// Returns the steps that were skipped.
    #[track_caller]
    fn passes(self) -> Vec<String> {
        let cell = self.run();
        assert_eq!(cell.verdict().0, Outcome::Passed, "{}", verdict(&cell));
        steps(&cell, StepStatus::Skipped).into_iter().map(str::to_owned).collect()
    }

    #[track_caller]
    fn fails(self, step: Option<&str>, saying: &str) {
        if let Err(wrong) = failed(&self.run(), step, saying) {
            panic!("{wrong}");
        }
    }
}

/// After a reboot, the head node loses the IAM file system and then does `afterwards`.
fn efs_whose_mount(afterwards: &str) -> Rehearsal {
    let hook = "/var/lib/cloud/scripts/per-boot/unmount";
    let script = format!("#!/bin/bash\ndir=/existing_efs_mount_dir_2\numount $dir\n({afterwards}) &");
    Rehearsal::of(EFS).action("  Imds:", &format!("echo '{script}' > {hook}\nchmod +x {hook}"))
}

/// It arrives only after the scenario has once looked for it in vain, however slow the machine.
fn efs_whose_mount_is_late() -> Rehearsal {
    efs_whose_mount("until [[ -e /tmp/looked ]]; do sleep 0.2; done; sleep 3; mount $dir").edit(
        "mounted.yaml",
        r#"run: findmnt --mountpoint "$DIR""#,
        r#"run: findmnt --mountpoint "$DIR" || { touch /tmp/looked; false; }"#,
    )
}

const IAM_IS_MOUNTED: Option<&str> = Some("/existing_efs_mount_dir_2 is mounted");

#[test]
fn efs_passes_when_a_mount_arrives_late() {
    let cell = efs_whose_mount_is_late().run();
    assert_eq!(cell.verdict().0, Outcome::Passed, "{}", verdict(&cell));
    assert!(cell.attempts[0].steps.iter().any(|step| Some(&*step.name) == IAM_IS_MOUNTED && step.tries > 1));
}

#[test]
fn efs_with_one_look_fails_when_a_mount_arrives_late() {
    let naive = efs_whose_mount_is_late().edit("mounted.yaml", "eventually: {within: 5m, every: 2s}", "");
    naive.fails(IAM_IS_MOUNTED, "tries: 1");
}

#[test]
fn efs_fails_when_a_mount_never_arrives() {
    efs_whose_mount("true").edit("mounted.yaml", "within: 5m", "within: 6s").fails(IAM_IS_MOUNTED, "exited 1");
}

/// Nodes of queue2 with the new AMI take this long to boot.
fn update_with_a_boot_of(seconds: u32) -> Rehearsal {
    Rehearsal::of(UPDATE).variant("TERMINATE").action("      Image:", &format!("sleep {seconds}"))
}

#[test]
fn the_update_passes_under_drain() {
    let skipped = Rehearsal::of(UPDATE).variant("DRAIN").passes();
    let on_aws = [
        "copy the cluster's AMI",
        "measure the root volume",
        "Chef logged the strategy and queue1 alone",
        "the new node's volume is 5 GiB larger",
        "Chef logged queue2",
        "queue2 has the new AMI",
        "queue1 has the old one",
    ];
    assert_eq!(skipped, [&on_aws[..], &["under TERMINATE", "no node failed to boot"]].concat());
}

#[test]
fn the_update_passes_under_terminate_with_a_boot_of_1_s() {
    update_with_a_boot_of(1).passes();
}

#[test]
fn the_update_passes_under_terminate_with_a_boot_of_30_s() {
    update_with_a_boot_of(30).passes();
}

#[test]
fn the_update_with_one_look_for_configuring_fails_with_a_boot_of_1_s() {
    let naive = r#"
      - use: job.yaml
        with: {job: "{{ job2 }}"}
        expect: result.state in ["CONFIGURING", "RUNNING"]
        eventually: {within: 5m, every: 1s}
      - run: sleep 20
      - {name: one look, use: job.yaml, with: {job: "{{ job2 }}"}, expect: result.state == "CONFIGURING"}
      - name: it runs again
"#;
    update_with_a_boot_of(1)
        .edit("scenario.yaml", "\n      - name: it runs again\n", naive)
        .fails(Some("one look"), "RUNNING");
}

#[test]
fn the_update_fails_when_it_replaces_the_other_queue_too() {
    let both = Rehearsal::of(UPDATE).variant("DRAIN").edit("pcluster.config.yaml", r#"queue == "queue1" and "#, "");
    both.fails(Some("that of queue2 is not"), "result.queue2 == before.queue2");
}

#[test]
fn the_proxy_passes() {
    assert_eq!(Rehearsal::of(PROXY).passes(), ["the head node has no address of its own on the internet"]);
}

#[test]
fn the_proxy_fails_when_the_compute_nodes_are_not_told_of_it() {
    let setting = "        Proxy:\n          HttpProxyAddress: {{ stacks.proxy.ProxyAddress }}\n";
    let step = "the nodes get out through the proxy (compute)";
    Rehearsal::of(PROXY).edit("pcluster.config.yaml", setting, "").fails(Some(step), "curl: (");
}

#[test]
fn the_problematic_preinstall_passes() {
    let skipped = Rehearsal::of(PREINSTALL).passes();
    assert_eq!(
        skipped,
        ["cfn-init's log names the script", "the wait condition's event gives the return code, and not the URL"]
    );
}

#[test]
fn the_problematic_preinstall_fails_when_the_cluster_comes_up() {
    Rehearsal::of(PREINSTALL).edit("pre_install.sh", "exit 1", "exit 0").fails(None, "was expected to fail");
}

#[test]
fn the_problematic_preinstall_fails_when_the_cause_is_another() {
    let later = Rehearsal::of(PREINSTALL).edit("pcluster.config.yaml", "OnNodeStart", "OnNodeConfigured");
    later.fails(Some("the description has that one failure"), "OnNodeConfiguredExecutionFailure");
}

#[test]
fn the_replacement_passes() {
    assert_eq!(Rehearsal::of(REPLACE).passes(), ["it is terminated, and not just stopped"]);
}

#[test]
fn the_replacement_fails_when_the_node_stays() {
    let stays = Rehearsal::of(REPLACE).edit("post_install.sh", "exit 1", "exit 0");
    stays.edit("scenario.yaml", "within: 5m", "within: 10s").fails(Some("the instance is removed"), "ids[0] not in");
}

#[test]
fn the_arguments_pass() {
    assert_eq!(Rehearsal::of(ARGS).passes(), [""; 0]);
}

#[test]
fn the_arguments_fail_when_they_are_split() {
    let split = Rehearsal::of(ARGS).edit("pcluster.config.yaml", r#""R curl wget""#, r#""R", "curl", "wget""#);
    split.fails(None, "Failed to execute OnNodeStart script");
}
