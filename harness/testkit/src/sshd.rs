//! OpenSSH's server, for the user who runs the tests.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::server::Server;

pub struct Sshd {
    pub user: String,
    pub port: u16,
    /// A private key that it accepts.
    pub key: PathBuf,
    /// Stands in for the user's own home folder, which is left alone.
    pub home: PathBuf,
    /// The public keys that it accepts. More may be appended.
    pub authorized: PathBuf,
    server: Server,
    _folder: TempDir,
}

impl Sshd {
    /// Listens on a free port of 127.0.0.1, and forwards connections to that address only.
    pub fn start() -> Self {
        Self::with_login_shell("sh")
    }

    pub fn with_login_shell(shell: &str) -> Self {
        // Run by root, sshd insists on this folder. Anybody else may not make it, and does not need it.
        fs::create_dir_all("/run/sshd").ok();
        let folder = tempfile::tempdir().unwrap();
        let [key, host_key, home, authorized, config, log] =
            ["key", "host", "home", "key.pub", "config", "log"].map(|name| folder.path().join(name));
        generate(&key);
        generate(&host_key);
        fs::create_dir(&home).unwrap();
        let settings = format!(
            "HostKey {}\nAuthorizedKeysFile {}\nSetEnv HOME={}\nStrictModes no\nPidFile none\nLogLevel VERBOSE\n\
             PasswordAuthentication no\nPermitOpen 127.0.0.1:*\n\
             ForceCommand cd && exec {shell} -c \"$SSH_ORIGINAL_COMMAND\"\n",
            host_key.display(),
            authorized.display(),
            home.display(),
        );
        fs::write(&config, settings).unwrap();

        // sshd cannot choose a port itself, and another test may take the one that was free a moment ago.
        let start = || {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.args(["-D", "-e", "-o", &format!("ListenAddress=127.0.0.1:{port}"), "-f"]).arg(&config);
            Server::start(&mut sshd, &log, "Server listening").map(|(server, _)| (server, port))
        };
        let (server, port) = start().or_else(|_| start()).unwrap_or_else(|log| panic!("sshd did not start:\n{log}"));
        let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap().trim().into();
        Self { user, port, key, home, authorized, server, _folder: folder }
    }

    /// `USER@127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("{}@127.0.0.1:{}", self.user, self.port)
    }

    /// Accepts the key of `other` too.
    pub fn trust(&self, other: &Self) {
        let keys = [&self.authorized, &other.authorized].map(|file| fs::read_to_string(file).unwrap());
        fs::write(&self.authorized, keys.concat()).unwrap();
    }

    pub fn logins(&self) -> usize {
        self.server.log().matches("Accepted publickey").count()
    }
}

fn generate(key: &Path) {
    let status = Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(key).status();
    assert!(status.expect("these tests need ssh-keygen: install openssh-client").success());
}
