use crate::Fixture;

fn fixture(cluster: &str, head: &str, queue: &str) -> Fixture {
    let config = format!(
        "HeadNode:\n  CustomActions: {head}\nScheduling:\n  SlurmQueues:\n{{% for n in [1, 2] %}}\n    \
         - CustomActions: {queue}\n{{% endfor %}}"
    );
    let scenario = format!("cluster: {{config: c.yaml, {cluster}}}\nsteps: [{{run: 'true'}}]");
    Fixture::new(&["regions: [us-east-1, eu-west-1], oss: [rhel8]"], &scenario).beside("c.yaml", &config)
}

fn script(url: &str) -> String {
    format!("{{OnNodeStart: {{Script: '{url}'}} }}")
}

#[test]
fn a_url_of_the_wrong_form_is_an_error() {
    for (url, expected) in [
        ("http://host/a", "must start with"),
        ("/opt/a.sh", "must start with"),
        ("http://{{ bucket }}/a", "must start with"),
        ("https://", "is malformed"),
        ("https://a b/c", "is malformed"),
        ("s3://bucket", "`s3://BUCKET/KEY`"),
        ("s3:///key", "`s3://BUCKET/KEY`"),
    ] {
        let checked = fixture("", &script(url), "{}").check().finds(&[expected]);
        assert!(
            checked.text.starts_with("ERROR AsyncTimedUrlValidator") && checked.text.contains("c.yaml:2:"),
            "{url}"
        );
    }
}

#[test]
fn a_bad_url_in_the_sequences_of_queues_is_reported_once_at_its_line_in_the_template() {
    let sequence = "{OnNodeConfigured: {Sequence: [{Script: 's3://{{ bucket }}/a'}, {Script: 'ftp://h/a'}, {Script: 'ftp://h/a'}]} }";
    fixture("", "{}", sequence).check().finds(&["`ftp://h/a` must start with `https://` or `s3://`\n  c.yaml:6:"]);
}

#[test]
fn a_custom_action_has_a_script_or_a_sequence() {
    for (head, queue, expected) in [
        ("{OnNodeStart: {Args: [a]} }", "{}", "either `Script` or `Sequence`"),
        ("{OnNodeStart: {Script: 's3://{{ bucket }}/a', Sequence: []} }", "{}", "and not both"),
        ("{OnNodeStart: {Sequence: [{Args: [a]}]} }", "{}", "a URL under each `Script`"),
        ("{OnNodeStrat: {Sequence: []} }", "{}", "did you mean `OnNodeStart`?"),
        (
            "{OnNodeUpdated: {Sequence: []} }",
            "{OnNodeUpdated: {Sequence: []} }",
            "not a custom action here\n  c.yaml:6",
        ),
    ] {
        fixture("", head, queue).check().finds(&[expected]);
    }
}

#[test]
fn the_local_target_says_that_it_did_not_try_s3() {
    fixture("", &script("s3://bucket/key"), "{}")
        .check()
        .finds(&["INFO AsyncTimedUrlValidator: `s3://bucket/key` was not"]);
}

#[test]
fn a_finding_shows_neither_the_query_nor_the_user_of_a_url() {
    let checked = fixture("", &script("http://me:hunter2@host/a?sig=hunter2"), "{}").check();
    let checked = checked.finds(&["`http://host/a?…` must"]);
    assert!(!format!("{} {:?}", checked.text, checked.report.findings).contains("hunter2"), "{}", checked.text);
}

#[test]
fn scripts_and_packages_are_suppressed_apart() {
    let mut both = fixture("", &script("ftp://h/script"), "{}");
    both.install.cookbook_url = Some("ftp://h/cookbook".into());
    for (kind, left) in [("type:UrlValidator", "h/script"), ("type:AsyncTimedUrlValidator", "h/cookbook")] {
        both.options.suppress = vec![kind.parse().unwrap()];
        both.check().finds(&[left]);
    }
    fixture("suppress_validators: [ALL]", &script("ftp://h/script"), "{}").check().finds(&[]);
}
