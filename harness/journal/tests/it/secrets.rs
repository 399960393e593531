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
