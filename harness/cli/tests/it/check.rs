use std::io::{BufRead, BufReader, ErrorKind};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Stdio};

use itertools::Itertools;
use serde_json::json;
use shakedown_testkit::Moto;

use crate::project::Project;

const STEPS: &str = "steps: [{run: 'true'}]\n";
const CHECK: &str = "check -c suite.yaml";
/// moto has no policy simulation.
const WITHOUT_IAM: &str = "--suppress-validators type:PermissionsValidator";

/// A project whose one test has these scripts, in a `Sequence` on the head node.
fn with_scripts(project: Project, urls: &[String]) -> Project {
    let scripts = urls.iter().map(|url| format!("        - Script: {url}\n")).join("");
    let config = format!("HeadNode:\n  CustomActions:\n    OnNodeStart:\n      Sequence:\n{scripts}");
    project.suite(&["t"], "regions: [us-east-1, us-west-2], oss: [rhel9]").write("suites/s/test_a/t/c.yaml", config);
    project.scenario("t", &format!("cluster: {{config: c.yaml}}\n{STEPS}"));
    project
}

struct ScriptServer {
    child: Child,
    lines: BufReader<ChildStdout>,
    address: String,
}

impl ScriptServer {
    /// The server, and a project that trusts it.
    fn start() -> (Self, Project) {
        let project = Project::new().env([("SSL_CERT_FILE", "cert.pem"), ("NO_PROXY", "127.0.0.1")]);
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
            -subj /CN=scripts -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        let made = project.program("openssl").args(certificate.split(' ')).output().expect("openssl is needed");
        assert!(made.status.success(), "{made:?}");
        let mut python = project.program("python3");
        python.args(["-c", include_str!("script_server.py")]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = python.spawn().expect("python3 is needed");
        let (mut lines, mut port) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        lines.read_line(&mut port).unwrap();
        (Self { child, lines, address: format!("127.0.0.1:{}", port.trim()) }, project)
    }

    fn url(&self, path: &str) -> String {
        format!("https://{}/{path}", self.address)
    }

    /// Stops it, and gives the paths that were asked for.
    fn requests(mut self) -> Vec<String> {
        self.child.kill().unwrap();
        (&mut self.lines).lines().map(Result::unwrap).sorted().collect()
    }
}

impl Drop for ScriptServer {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn all_findings_are_reported_together_and_fail_by_their_level() {
    let project = Project::new();
    project.suite(&["t", "gone"], "regions: [us-east-1], oss: [rhle9]").scenario("t", "stpes: []");
    let ran = project.run(CHECK).exits(2).says("ERROR OsValidator: `rhle9` is not a known OS\n  suite.yaml:5:");
    ran.says("did you mean `steps`?").says("s/test_a.py::gone has no scenario");
    assert!(!project.root().join("reports").exists());

    project.suite(&["t"], "regions: [c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS]").scenario("t", STEPS);
    project.run(CHECK).exits(0).says("WARNING ReservationValidator");
    let at_warning = format!("{CHECK} --validation-failure-level WARNING");
    project.run(&at_warning).exits(2);
    project.run(&format!("{at_warning} --suppress-validators type:Other type:ReservationValidator")).exits(0);
}

#[test]
fn three_hundred_urls_cost_thirty_requests_that_are_in_flight_together() {
    let (server, project) = ScriptServer::start();
    let urls = (0..300).map(|index| server.url(&format!("together/{}", index % 30))).collect_vec();
    with_scripts(project, &urls).run(CHECK).exits(0).says("No findings");
    assert_eq!(server.requests().len(), 30);
}

#[test]
fn only_a_lost_connection_is_retried_and_no_signature_is_shown() {
    let (server, project) = ScriptServer::start();
    let moved = format!("moved/{}/missing/b", server.address);
    let urls =
        ["missing/a?X-Amz-Signature=abc123", "drop/a?sig=abc123", "silent/a", &moved].map(|path| server.url(path));
    let ran = with_scripts(project, &urls).run(CHECK).exits(0);
    let ran = ran.says("/missing/a?…` cannot be read: HTTP 404 Not Found\n  suites/s/test_a/t/c.yaml:5:");
    let ran = ran.says("(4 attempts)").says("no answer within 5 s").says("/missing/b` cannot be read: HTTP 404");
    assert!(!format!("{ran:?}").contains("abc123"), "{ran:?}");
    let counts = server.requests().into_iter().dedup_with_count().map(|(count, _)| count).collect_vec();
    assert_eq!(counts, [4, 1, 1, 1, 1]);
}

#[test]
fn strict_makes_an_unreadable_url_an_error() {
    let (server, project) = ScriptServer::start();
    let project = with_scripts(project, &[server.url("missing/a")]);
    project.run(&format!("{CHECK} --strict")).exits(2).says("ERROR AsyncTimedUrlValidator");
    project.run(&format!("{CHECK} --strict --suppress-validators type:AsyncTimedUrlValidator")).exits(0);
    assert_eq!(server.requests(), ["/missing/a"]);
}

#[test]
fn an_untrusted_certificate_is_not_retried() {
    let ((server, _), (_, other)) = (ScriptServer::start(), ScriptServer::start());
    let ran = with_scripts(other, &[server.url("ok/a")]).run(CHECK).exits(0).says("certificate");
    assert!(!ran.stdout.contains("attempts"), "{ran:?}");
}

#[test]
fn the_local_target_contacts_no_aws_endpoint_even_when_redirected() {
    // Whatever left for another host would have to come here.
    let trap = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", trap.local_addr().unwrap());
    let (server, project) = ScriptServer::start();
    let project = project.env(["HTTPS_PROXY", "AWS_ENDPOINT_URL"].map(|name| (name, &address)));
    let urls = ["s3://bucket/a".into(), "https://b.s3.amazonaws.com/a".into(), server.url("moved/s3.amazonaws.com/a")];
    let ran = with_scripts(project, &urls).run(CHECK).exits(0);
    assert_eq!(ran.stdout.matches("was not tried").count(), 3, "{ran:?}");
    trap.set_nonblocking(true).unwrap();
    assert_eq!(trap.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn on_aws_objects_are_looked_up_once_each() {
    let moto = Moto::start();
    moto.call("us-east-1", "s3", "create_bucket", json!({"Bucket": "scripts"}));
    moto.call("us-east-1", "s3", "put_object", json!({"Bucket": "scripts", "Key": "here.sh"}));
    let urls = ["here.sh", "gone.sh", "here.sh", "gone.sh"].map(|key| format!("s3://scripts/{key}"));
    let project = with_scripts(Project::new().env(moto.env()), &urls);
    let ran = project.run(&format!("{CHECK} --target aws {WITHOUT_IAM}")).exits(0);
    ran.says("WARNING AsyncTimedUrlValidator: `s3://scripts/gone.sh` cannot be read").says("Findings: 1,");
    assert_eq!(moto.log().matches("HEAD /scripts/").count(), 2, "{}", moto.log());
}

#[test]
fn on_aws_the_zone_must_exist_and_offer_the_instance_type() {
    let moto = Moto::start();
    let project = Project::new().env(moto.env());
    project.scenario("t", &format!("peak_instances: 1\n{STEPS}"));
    let check = |dimensions| {
        project.suite(&["t"], dimensions).run(&format!("{CHECK} --target aws --reserve-in us-east-1 {WITHOUT_IAM}"))
    };
    check("regions: [use1-az1, c5_xlarge_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS], instances: [c5.xlarge]")
        .exits(0)
        .says("No findings");
    check("regions: [us-east-1], instances: [c5.hugelarge]").exits(2).says("c5.hugelarge is not offered in us-east-1");
    check("regions: [use1-az3], instances: [c7i.xlarge]")
        .exits(2)
        .says("not offered in use1-az3")
        .says("it is in use1-");
    check("regions: [z9_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS]").exits(2).says("z9.large is not offered");
    check("regions: [use1-az9]").exits(2).says("no zone `use1-az9`");
}
