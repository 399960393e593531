//! What the emulated target keeps in the user's cache: the image, and Python packages for it and for the runner.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use shakedown_containers::{Folder, Podman, digest, host, image, require, stdout_of};
use shakedown_target::{Cause, Fault, Result, process};
use tokio::process::Command;

/// The node package needs Slurm 23.11 or later, which Debian 12 has not.
const IMAGE: [&str; 2] = ["--include=supervisor", "trixie"];
const IMAGE_PYTHON: &str = "--python-version=3.13";
/// Both the runner and the instances get these. ParallelCluster imports `pkg_resources`, which later setuptools lack.
const CLIENTS: [&str; 3] = ["awscli==1.46.3", "boto3==1.45.11", "setuptools==80.10.2"];
/// `pcluster` imports `six` without asking for it.
const ON_THE_RUNNER: [&str; 3] = ["aws-parallelcluster==3.16.1", "six", "wheel"];
/// Pinned, since the emulator reaches into the first three.
const IN_THE_IMAGE: [&str; 4] = ["moto[server]==5.2.7", "werkzeug==3.1.9", "cfn-lint==1.64.0", "retrying==1.4.2"];
const NODE_PACKAGE: &str = "aws-parallelcluster-node==3.16.1";
/// Lets the runner's own Python import boto3, if it has none itself.
const FALLBACK: &str = "import glob, os, sys\n\
                        sys.path += glob.glob(os.path.dirname(__file__) + '/../venv/lib/*/site-packages')\n";

/// A folder of the cache, whether or not it is filled yet.
#[derive(Clone)]
pub(crate) struct Tools {
    name: String,
    folder: PathBuf,
    /// The user's own `pcluster`.
    own_cli: Option<String>,
}

impl Tools {
    pub fn find(own_cli: Option<String>) -> Self {
        let recipe = [&CLIENTS[..], &ON_THE_RUNNER, &IN_THE_IMAGE, &[NODE_PACKAGE]].concat();
        let name = format!("emulated/{}", digest(&recipe, 16));
        Self { folder: shakedown_target::cache(&name).unwrap_or_default(), name, own_cli }
    }

    /// For the image's Python.
    pub fn packages(&self) -> PathBuf {
        self.folder.join("packages")
    }

    pub fn released_node_package(&self) -> PathBuf {
        self.folder.join("node")
    }

    /// Holds `aws` and `pcluster`, and what the runner's Python needs to find boto3.
    pub fn for_runner(&self) -> PathBuf {
        self.folder.join(format!("runner-{}", digest(&[&self.cli().to_string_lossy()], 16)))
    }

    pub fn cli(&self) -> PathBuf {
        let Some(own) = &self.own_cli else { return self.folder.join("venv/bin/pcluster") };
        let path = host::program(own).filter(|_| !own.contains('/')).unwrap_or(own.into());
        std::path::absolute(&path).unwrap_or(path)
    }

    /// Gives the name of the image.
    pub async fn install(&self, podman: &Podman) -> Result<String> {
        ["python3", "nsenter"].into_iter().try_for_each(require)?;
        if let Some(own) = self.own_cli.as_ref().filter(|_| !self.cli().is_file()) {
            return Err(Fault::new(Cause::Input, format!("there is no `{own}`, which [aws] names as `pcluster`")));
        }
        Ok(tokio::try_join!(image::prepare(podman, &IMAGE, None), self.install_packages())?.0)
    }

    async fn install_packages(&self) -> Result<()> {
        let (folder, _lock) = host::lock_cache(&self.name).await?;
        let folder = Folder::new(folder);
        // An environment breaks when the Python that it was made with is upgraded.
        let mut probe = Command::new(folder.path("venv/bin/python"));
        if !folder.has("installed") || run("start Python", probe.args(["-I", "-c", "import six"])).await.is_err() {
            tracing::warn!(
                "installing moto and ParallelCluster in {}, once; it takes a minute or two",
                self.folder.display()
            );
            ["installed", "venv", "packages", "node"].into_iter().try_for_each(|name| folder.remove(name))?;
            let mut python = Command::new("python3");
            run("make a Python environment", python.args(["-m", "venv"]).arg(folder.path("venv"))).await?;
            let (packages, node) = (self.packages(), self.released_node_package());
            let for_image = [&[IMAGE_PYTHON, "--only-binary=:all:"][..], &CLIENTS, &IN_THE_IMAGE].concat();
            let for_runner = [CLIENTS, ON_THE_RUNNER].concat();
            tokio::try_join!(self.pip("moto", Some(&packages), &for_image), self.pip("pcluster", None, &for_runner))?;
            self.pip("the node package", Some(&node), &["--no-deps", NODE_PACKAGE]).await?;
            folder.write("installed", "")?;
        }
        let runner = Folder::new(self.for_runner());
        if !runner.has("sitecustomize.py") {
            runner.remove("")?;
            runner.make("", 0o755)?;
            let link = |to: PathBuf, name| symlink(to, runner.path(name));
            let linked = link(self.cli(), "pcluster").and_then(|()| link(folder.path("venv/bin/aws"), "aws"));
            linked.map_err(|error| Fault::cannot("link `aws` and `pcluster`", error))?;
            runner.write("sitecustomize.py", FALLBACK)?;
        }
        Ok(())
    }

    /// Into the runner's environment, or into a folder that every user of a container can read.
    pub async fn pip(&self, what: &str, into: Option<&Path>, arguments: &[&str]) -> Result<()> {
        let mut pip = Command::new("sh");
        pip.args(["-c", r#"umask 022 && exec "$@""#, "pip"]).arg(self.folder.join("venv/bin/python"));
        pip.args(["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input", "--no-user"]);
        if let Some(folder) = into {
            fs::create_dir_all(folder).map_err(|error| Fault::cannot(format_args!("install {what}"), error))?;
            pip.args(["--no-compile", "--target"]).arg(folder);
        }
        run(&format!("install {what}"), pip.args(arguments)).await?;
        into.map_or(Ok(()), |folder| Folder::new(folder).make("", 0o755))
    }
}

pub(crate) async fn run(action: &str, command: &mut Command) -> Result<()> {
    stdout_of(action, process::capture(command, None).await).map(drop)
}
