use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use shakedown_journal::Secrets;

fn hiding(values: &[&str]) -> Secrets {
    let secrets = Secrets::default();
    values.iter().for_each(|value| secrets.add(value));
    secrets
}

fn streamed<'a>(secrets: &Secrets, pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut stream = secrets.stream();
    let mut bytes: Vec<u8> = pieces.into_iter().flat_map(|piece| stream.push(piece)).collect();
    bytes.extend(stream.finish());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_secret_is_hidden_wherever_the_output_is_cut() {
    let cases = (r#"[A-Zé.*+?()\[\\"$]{4,20}"#, prop::collection::vec("[a-z \n]{1,9}", 2..5), 1..12usize);
    let outcome = TestRunner::deterministic().run(&cases, |(secret, around, size)| {
        let output = around.join(&secret);
        prop_assert_eq!(streamed(&hiding(&[&secret]), output.as_bytes().chunks(size)), around.join("****"));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_secret_is_hidden_wherever_an_endless_line_is_cut() {
    let secrets = hiding(&["swordfish"]);
    let output = "swordfish,".repeat(8000);
    for at in 40_000..40_010 {
        let (first, second) = output.as_bytes().split_at(at);
        assert!(!secrets.stream().push(first).is_empty(), "an endless line must not be held whole");
        assert!(streamed(&secrets, [first, second]) == "****,".repeat(8000), "cut at {at}");
    }
}

#[test]
fn a_secret_is_hidden_line_by_line_quoted_and_when_another_begins_it() {
    let secrets = hiding(&["first line\n  second line\n", "say \"hi\"", "word", "wordplay", "abc"]);
    assert_eq!(secrets.redact("second line; first line"), "****; ****");
    assert_eq!(secrets.redact(r#"{"a": "say \"hi\""}"#), r#"{"a": "****"}"#);
    assert_eq!(secrets.redact("wordplay word abc"), "**** **** abc");
}

#[test]
fn a_presigned_url_loses_what_grants_access() {
    let url =
        "https://b.example/k?X-Amz-Credential=AKIA%2F1&X-Amz-Expires=60&X-Amz-Security-Token=t&X-Amz-Signature=0f next";
    assert_eq!(
        Secrets::default().redact(url),
        "https://b.example/k?X-Amz-Credential=****&X-Amz-Expires=60&X-Amz-Security-Token=****&X-Amz-Signature=**** next"
    );
}

#[test]
fn a_secret_learnt_later_is_hidden_in_streams_that_are_already_open() {
    let secrets = hiding(&["swordfish"]);
    let mut stream = secrets.stream();
    assert_eq!(stream.push(b"swordfish\nhalibut"), b"****\n");
    secrets.clone().add("halibut");
    assert_eq!(stream.finish(), b"****");
}

/// Python's own encoders and bash's write it, so that this does not rest on our idea of them.
#[test]
fn a_secret_is_hidden_however_it_is_quoted() {
    const ENCODERS: &str = r#"
import html, json, shlex, subprocess, sys, urllib.parse as url, xml.sax.saxutils as xml
def bash(form, text, locale="C.UTF-8"):
    return subprocess.check_output(["bash", "-c", form, "-", text], text=True, env={"LC_ALL": locale})
for s in sys.argv[1:]:
    print(json.dumps(s), json.dumps(s, ensure_ascii=False), json.dumps(json.dumps(s)), repr(s), ascii(s), repr(s.encode()),
          html.escape(s), xml.quoteattr(s), xml.escape(xml.escape(s)), s.encode("ascii", "xmlcharrefreplace").decode(),
          url.quote(s), url.quote_plus(s), url.quote(url.quote(s, safe="")), shlex.quote(s),
          bash('printf %q "$1"', s), bash('printf %q "$1"', s, "C"), bash('printf %s "${1@Q}"', s))
"#;
    let mut runner = TestRunner::deterministic();
    let signs = r#"Hunter[ -/:-@\[-`{-~é€😀\t]{1,4}Two9[&'"\\%]?"#;
    let all: Vec<_> =
        (0..100).map(|_| proptest::strategy::ValueTree::current(&signs.new_tree(&mut runner).unwrap())).collect();
    let printed = std::process::Command::new("python3").args(["-c", ENCODERS]).args(&all).output().unwrap();
    let printed = String::from_utf8(printed.stdout).unwrap();
    assert_eq!(printed.lines().count(), all.len());
    for (secret, line) in all.iter().zip(printed.lines()) {
        let shown = hiding(&[secret]).redact(line);
        assert!(!shown.contains("Hunter") && !shown.contains("Two9"), "{secret:?} in {shown}");
    }
}
