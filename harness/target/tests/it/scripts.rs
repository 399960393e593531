//! What a script is given, and what comes back.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use shakedown_target::{Cause, Output, Shell, Stream};

use crate::rig::{Rig, until};

#[tokio::test]
async fn both_streams_and_any_exit_status_come_back_exactly() {
    let rig = Rig::start();
    for node in rig.places() {
        for exit_code in [0, 1, 255] {
            let output = rig.run(node, &format!("printf 'a\\n\\001b'; printf c >&2; exit {exit_code}")).await;
            let (stdout, stderr) = (Stream::Whole("a\n\x01b".into()), Stream::Whole("c".into()));
            assert_eq!(output, Output { exit_code, stdout, stderr });
        }
        let killed = rig.run(node, "kill -KILL 0").await;
        assert_eq!((killed.exit_code, killed.stderr.shown()), (137, ""));
    }
}

#[tokio::test]
async fn bash_is_strict_and_numbers_the_scripts_own_lines() {
    let rig = Rig::start();
    for node in rig.places() {
        for script in [
            "false\necho on",
            "false | true\necho on",
            "echo \"$UNSET\"\necho on",
            "! true",
            "v=$(false; echo x)\necho on",
        ] {
            let output = rig.run(node, script).await;
            assert!(output.exit_code != 0 && output.stdout.shown().is_empty(), "{script}: {output:?}");
        }
        let mut command = rig.command("true\n\nno-such-program");
        command.env.insert("LINES_IN_IT".into(), "a\nb\nc".into());
        let output = rig.shell.run(node, &command).await.unwrap();
        assert!(output.stderr.shown().starts_with("step: line 3: no-such-program: command not found"), "{output:?}");
    }
}

#[tokio::test]
async fn any_text_reaches_a_script_unchanged() {
    let rig = Rig::start();
    let pieces = ["'", "\"", "\\", "$(false)", "`", "\n", "\r", "\t", " ", "!", "*", "é", "\x01", "\x7f", "$'", "-n"];
    let mut random = fastrand::Rng::with_seed(1);
    for node in rig.places() {
        for length in (0..20).chain([20_000]) {
            let text: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut command = rig.command("printf %s \"$TEXT\"; printenv TEXT");
            command.env.insert("TEXT".into(), text.clone());
            assert_eq!(rig.shell.run(node, &command).await.unwrap().stdout.shown(), format!("{text}{text}\n"));
        }
    }
}

#[tokio::test]
async fn what_bash_cannot_carry_is_refused() {
    let rig = Rig::start();
    for (name, value) in [("A;B", "x"), ("1A", "x"), ("", "x"), ("A", "x\0")] {
        let mut command = rig.command("true");
        command.env.insert(name.into(), value.into());
        let fault = rig.shell.run(None, &command).await.unwrap_err();
        assert_eq!((fault.cause, fault.summary.contains(&format!("`{name}`"))), (Cause::Input, true), "{fault:?}");
    }
}

#[tokio::test]
async fn no_process_list_shows_a_script_or_its_values() {
    let rig = Rig::start();
    for node in rig.places() {
        let mut command = rig.command("cat /proc/[0-9]*/cmdline 2>/dev/null || true # confidential-script");
        command.env.insert("VALUE".into(), "confidential-value".into());
        let list = rig.shell.run(node, &command).await.unwrap().stdout;
        assert!(list.shown().contains("payload"), "the list should show the supervisor");
        assert!(!list.shown().contains("confidential-script") && !list.shown().contains("confidential-value"));
    }
}

#[tokio::test]
async fn a_node_gives_the_login_environment_without_its_noise() {
    let rig = Rig::start();
    let profile = "echo welcome; echo warning >&2; cat >/dev/null; export FROM=profile BOTH=profile; set -e";
    fs::write(rig.sshd.home.join(".bash_profile"), profile).unwrap();
    let mut command = rig.command("echo $FROM $BOTH; exit 3");
    command.env.insert("BOTH".into(), "step".into());
    let output = rig.shell.run(Some(&rig.node), &command).await.unwrap();
    assert_eq!((output.exit_code, output.stdout.shown(), output.stderr.shown()), (3, "profile step\n", ""));
    assert_eq!(fs::read_to_string(&rig.log).unwrap(), "profile step\n");
}

#[tokio::test]
async fn the_runner_keeps_the_callers_path_and_works_in_the_folder_itself() {
    let rig = Rig::start();
    let expected = format!("{}\n{}\n", std::env::var("PATH").unwrap(), rig.scenario.display());
    assert_eq!(rig.output(None, "echo \"$PATH\"; pwd").await, expected);
    fs::remove_dir(&rig.scenario).unwrap();
    assert!(rig.shell.run(None, &rig.command("true")).await.unwrap_err().summary.ends_with("no such folder"));
}

#[tokio::test]
async fn the_folder_is_copied_once_and_again_when_it_is_gone() {
    let rig = Rig::start();
    let node = Some(&rig.node);
    let tool = rig.scenario.join("tool");
    fs::write(&tool, "#!/bin/sh\necho first").unwrap();
    fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(rig.output(node, "./tool; touch made").await, "first\n");
    fs::write(&tool, "#!/bin/sh\necho second").unwrap();
    assert_eq!(rig.output(node, "./tool; ls; rm -r \"$PWD\"").await, "first\nmade\ntool\n");
    assert_eq!(rig.output(node, "./tool; ls").await, "second\ntool\n");
}

#[tokio::test]
async fn a_script_that_reads_standard_input_finds_it_empty() {
    let rig = Rig::start();
    for node in rig.places() {
        assert_eq!(rig.output(node, "cat\nwc -c\necho end").await, "0\nend\n");
    }
}

#[tokio::test]
async fn a_background_child_holds_up_nothing_and_may_go_on_printing() {
    let rig = Rig::start();
    for node in rig.places() {
        let (go, done) = (rig.path("go"), rig.path("done"));
        let child = format!(
            "timeout 60 sh -ec 'until [ -e {go:?} ]; do sleep 0.2; done; seq 100000; seq 100000 >&2; echo >>{done:?}' &"
        );
        // More of them than sshd allows sessions.
        for _ in 0..12 {
            assert_eq!(rig.output(node, &format!("{child}\necho started")).await, "started\n");
        }
        fs::write(&go, "").unwrap();
        until("all have finished", || fs::read(&done).is_ok_and(|lines| lines.len() == 12)).await;
        for file in [go, done] {
            fs::remove_file(file).unwrap();
        }
    }
}

#[tokio::test]
async fn the_log_has_no_secrets_and_the_output_that_is_judged_is_true() {
    let rig = Rig::start();
    rig.context.secrets.add("hunter22");
    for node in rig.places() {
        assert_eq!(rig.output(node, "printf hun; sleep 0.1; printf 'ter22.'").await, "hunter22.");
    }
    assert_eq!(fs::read_to_string(&rig.log).unwrap(), "****.****.");
}

#[tokio::test]
async fn output_past_the_limit_is_whole_in_the_log_and_marked_as_cut_in_memory() {
    let rig = Rig::start();
    let script = |bytes: usize| format!("head -c {} /dev/zero; printf end", bytes - 3);
    let at_limit = rig.run(None, &script(Stream::LIMIT)).await.stdout;
    assert!(matches!(at_limit, Stream::Whole(text) if text.len() == Stream::LIMIT));
    let Stream::TooLong { bytes, tail } = rig.run(Some(&rig.node), &script(Stream::LIMIT + 1)).await.stdout else {
        panic!("it was taken as whole");
    };
    assert_eq!((bytes, tail.len(), tail.ends_with("end")), (Stream::LIMIT as u64 + 1, 64 << 10, true));
    assert_eq!(fs::metadata(&rig.log).unwrap().len(), 2 * Stream::LIMIT as u64 + 1);
}

#[tokio::test]
async fn commands_in_a_row_share_nothing_but_what_they_put_on_disk() {
    let rig = Rig::start();
    for node in rig.places() {
        let chatter = "timeout 3 sh -c 'while sleep 0.01; do echo out; echo err >&2; done' &";
        rig.run(node, chatter).await;
        for _ in 0..20 {
            let output = rig.run(node, "sleep 0.02; echo ${LEFT:-own}; export LEFT=over").await;
            assert_eq!((output.stdout.shown(), output.stderr.shown()), ("own\n", ""));
        }
    }
    rig.output(Some(&rig.node), "echo export NEW=seen >~/.bash_profile").await;
    assert_eq!(rig.output(Some(&rig.node), "echo $NEW").await, "seen\n");
}

#[tokio::test]
async fn a_command_whose_end_was_not_seen_has_no_exit_status() {
    let rig = Rig::start();
    for (node, cause) in rig.places().into_iter().zip([Cause::Connection, Cause::Infrastructure]) {
        assert_eq!(rig.shell.run(node, &rig.command("kill -KILL $PPID")).await.unwrap_err().cause, cause);
    }
    fs::write(rig.sshd.home.join(".bash_profile"), "echo not today >&2; exit 0").unwrap();
    let fault = rig.shell.run(Some(&rig.node), &rig.command("true")).await.unwrap_err();
    assert_eq!(fault.summary, "the login profile on head ended the shell: not today");
}

#[tokio::test]
async fn a_step_runs_whatever_the_profile_does() {
    let rig = Rig::start();
    for profile in [
        "readonly TMOUT=1; export TMOUT",
        "set -euo pipefail; shopt -s nullglob; export SHELLOPTS BASHOPTS; IFS=:; trap 'echo bye' EXIT; cd /",
        "readonly mark script folder status payload; cat() { :; }; export -f cat; read -r line || true",
        "exec zsh",
        "exec tcsh",
        "exec fish",
    ] {
        fs::write(rig.sshd.home.join(".bash_profile"), format!("export FROM_PROFILE=yes\n{profile}")).unwrap();
        let pause = if profile.contains("TMOUT") { "read -r _ < <(sleep 2; echo)" } else { ":" };
        let script = format!("{pause}; echo \"$FROM_PROFILE\"; [[ $PWD == */.shakedown/* ]]");
        assert_eq!(rig.output(Some(&rig.node), &script).await, "yes\n", "{profile}");
    }
}

#[tokio::test]
async fn commands_and_files_get_through_any_login_shell() {
    for shell in ["tcsh", "fish", "zsh"] {
        let rig = Rig::on(shakedown_testkit::Sshd::with_login_shell(shell));
        fs::write(rig.scenario.join("it's!"), "text").unwrap();
        assert_eq!(rig.output(Some(&rig.node), "cat it*\ncp it* ~/copy").await, "text", "{shell}");
        let missing = rig.shell.collect(&rig.node, &["cop*".into()], &rig.path("got")).await.unwrap();
        assert_eq!((missing.len(), fs::read_to_string(rig.path("got/copy")).unwrap()), (0, "text".into()), "{shell}");
    }
}

#[tokio::test]
async fn a_command_runs_although_its_log_cannot_be_made() {
    let rig = Rig::start();
    fs::create_dir(&rig.log).unwrap();
    assert_eq!(rig.output(None, "echo done").await, "done\n");
}
