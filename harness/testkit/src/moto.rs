//! moto, an emulator of AWS.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::server::Server;

pub struct Moto {
    /// `http://127.0.0.1:PORT`.
    pub endpoint: String,
    server: Server,
    _folder: TempDir,
}

impl Moto {
    pub const ACCOUNT: &str = "123456789012";
    pub const ACCESS_KEY: &str = "DUMMYACCESSKEY";
    pub const SECRET_KEY: &str = "dummy-secret-key";

    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/serve_moto.py"));
        command.args(["--host", "127.0.0.1", "--port", "0"]).env("AWS_EC2_METADATA_DISABLED", "true");
        let started = Server::start(&mut command, &folder.path().join("log"), "Running on ");
        let (server, endpoint) = started.unwrap_or_else(|log| panic!("moto did not start:\n{log}"));
        Self { endpoint, server, _folder: folder }
    }

    /// Points a child's AWS clients here, with dummy credentials and none of the user's settings.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let variables = [
            ("AWS_ENDPOINT_URL", self.endpoint.as_str()),
            ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false"),
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY),
            ("AWS_SESSION_TOKEN", ""),
            ("AWS_REGION", "us-east-1"),
            ("AWS_DEFAULT_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("NO_PROXY", "127.0.0.1"),
            ("no_proxy", "127.0.0.1"),
        ];
        variables.map(|(name, value)| (name, value.to_owned())).into()
    }

    /// The reply to one call by boto3, such as `call("us-east-1", "cloudformation", "describe_stacks", json!({}))`.
    pub fn call(&self, region: &str, service: &str, method: &str, arguments: Value) -> Value {
        let script = "import boto3, json, sys; region, service, method, arguments = sys.argv[1:]; \
            print(json.dumps(getattr(boto3.client(service, region), method)(**json.loads(arguments)), default=str))";
        let mut python = Command::new("python3");
        python.args(["-c", script, region, service, method, &arguments.to_string()]).envs(self.env());
        let output = python.env_remove("AWS_PROFILE").output().expect("these tests need python3 with boto3");
        assert!(output.status.success(), "{service} {method}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The names of the stacks that are not deleted.
    pub fn stacks(&self, region: &str) -> Vec<String> {
        let reply = self.call(region, "cloudformation", "describe_stacks", serde_json::json!({}));
        reply["Stacks"].as_array().unwrap().iter().map(|stack| stack["StackName"].as_str().unwrap().into()).collect()
    }

    /// A line for each request, and the tracebacks of moto's own errors.
    pub fn log(&self) -> String {
        self.server.log()
    }
}
