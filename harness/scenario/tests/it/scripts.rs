//! A step's bash, held against what bash itself does with it.

use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use shakedown_scenario::Script;

fn passes(script: &str) -> bool {
    let bash = Command::new("bash").args(["-euo", "pipefail", "-O", "inherit_errexit", "-c", script]).output();
    bash.unwrap().status.success()
}

/// Each holds a check that fails.
const CHECKS: [&str; 12] = [
    "! true",
    "! grep -q a <<< a",
    "! echo a | grep -q a",
    "! grep -q a <<END\na\nEND\n#",
    "! { true; } >/dev/null",
    "! if true; then :; fi",
    "! (( 1 ))",
    "! [[ a ]]",
    "false || ! true",
    "grep -q a <<< b && grep -q b <<< b",
    "export v=$(false)",
    "declare -r w=\"x$(false; echo y)\" z=1",
];
const AROUND: [&str; 13] = [
    "@\ntrue",
    "true\n@",
    "cat <<END\n! text\nEND\n@",
    "true # wait a while\n@",
    "true # and if\n@\n# done",
    "if true; then\n@\nfi",
    "if false; then :; else\n@\nfi",
    "for i in 1 2; do\n[ $i = 2 ] || {\n@\n}\ndone",
    "case a in a)\n@\n;; b) :;; esac",
    "{\n@\n}",
    "(\n@\n)",
    "f() {\n@\n}\nf",
    "out=$(\n@\n)",
];

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 600, ..Config::default() })]

    #[test]
    fn a_script_with_a_check_that_fails_is_refused_or_fails(
        check in prop::sample::select(&CHECKS[..]),
        around in prop::collection::vec(prop::sample::select(&AROUND[..]), 0..4),
    ) {
        let source = around.iter().fold(check.to_owned(), |inner, outer| outer.replace('@', &inner));
        prop_assert!(!Script::new(source.clone()).is_ok_and(|script| passes(&script.strict)), "{source}");
    }
}

#[test]
fn a_check_whose_status_counts_is_accepted_and_runs_as_it_was_written() {
    for source in [
        "echo a\n! false\n# the end",
        "! false || exit 1\necho a",
        "! grep -q x <<END || exit 1\na\nEND\necho a",
        "if ! false; then :; elif ! false; then :; fi\necho a",
        "while ! true; do :; done\nuntil ! false; do :; done\necho a",
        "! true && exit 1\necho a",
        "absent() { ! false; }\nabsent\necho a",
        "( ! false )\necho a",
        "! false\nstatus=$?\nexit $status",
        "if true; then\n  ! false\nfi",
        "[ ! -e /absent ]\n[[ ! -e /absent ]]\nfind /dev/null \\\n  ! -name a\necho a",
        "[ -e /absent ] && echo found\ncommand -v absent && absent\ntest a && test b || exit 1\necho a",
        "cat <<END\n! a comment\nEND\necho '\n! text\n'",
        "v=1\nf() { local v=$(echo \"$v 2\") w=$(echo \\*) x=3; [ \"$v $w $x\" = '1 2 * 3' ]; }\nf",
        "export a=$(echo 1)$(echo 2) && bash -c '[ $a = 12 ]'\n[ $LINENO = 2 ]",
    ] {
        let script = Script::new(source.into()).unwrap_or_else(|why| panic!("{source}\n{why}"));
        assert!(passes(source) && passes(&script.strict), "{}", script.strict);
    }
}

#[test]
fn a_script_that_bash_cannot_read_is_refused() {
    let why = Script::new("echo a\nif true; then echo b".into()).unwrap_err();
    assert!(why.starts_with("bash cannot read the script"), "{why}");
}
