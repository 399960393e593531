//! Files to and from a node, as tar archives.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Output, Stdio};

use super::connection::Connection;
use super::quote;
use crate::{Cause, Fault, Node, Phase, Problem, Result, Secrets, copy_without_secrets};

/// Unpacks `item` beside its destination `$1`, so that a folder that is new appears whole or not at all.
const RECEIVE: &str = r#"
mkdir -p -- "$(dirname -- "$1")" && scratch=$(mktemp -d -- "$(dirname -- "$1")/.shakedown-XXXXXX") || exit 1
trap 'rm -rf -- "$scratch"' EXIT
tar -xpmof - -C "$scratch" && chmod -R u+w "$scratch" || exit 1
if [[ -d $scratch/item ]]; then
  mv -T -- "$scratch/item" "$1" 2>/dev/null || [[ $2 == once && -d $1 ]] || cp -RT -- "$scratch/item" "$1"
else
  mv -T -- "$scratch/item" "$1"
fi"#;

/// Packs what the globs match, and names by its position each that matches nothing. tar's 1 means that a file grew.
const SEND: &str = r#"
IFS= found=() position=0
shopt -s globstar
for glob; do
  count=${#found[@]}
  for path in $glob; do [[ -e $path ]] && found+=("$path"); done
  ((${#found[@]} > count)) || echo "unmatched $position" >&2
  ((position += 1))
done
printf '\0'
((${#found[@]})) || exit 0
tar -chPf - --hard-dereference -- "${found[@]}" || (($? == 1))"#;

/// What to do with a folder that is there already.
pub(super) enum Existing {
    Overwrite,
    /// Another node that shares the home folder got there first.
    Keep,
}

impl Connection {
    pub(super) async fn upload(&self, node: &Node, from: &Path, to: &str, existing: Existing) -> Result<()> {
        let mode = match existing {
            Existing::Overwrite => "always",
            Existing::Keep => "once",
        };
        let remote = format!("set -- {} {mode}{RECEIVE}", in_home(to)?);
        let (source, script) = (from.to_owned(), remote.clone());
        let archive = blocking(move || pack(file_with(&script)?, &source))
            .await
            .map_err(|error| Fault::new(Cause::Input, format!("cannot read {}: {error}", from.display())))?;
        let action = format!("copy {} to {to} on {}", from.display(), node.name);
        let output = self.exchange(&remote, archive, Stdio::null(), &action).await?;
        succeeded(&output, &action)
    }

    pub(super) async fn collect(
        &self,
        node: &Node,
        globs: &[String],
        into: &Path,
        secrets: &Secrets,
    ) -> Result<Vec<String>> {
        let action = format!("collect files from {}", node.name);
        let cannot = |error| Fault::cannot(&action, error);
        let quoted = globs.iter().map(|glob| in_home(glob)).collect::<Result<Vec<_>>>()?.join(" ");
        let remote =
            format!("$(sudo -n true 2>/dev/null && echo sudo -n) bash --norc -p -c {} collect {quoted}", quote(SEND));
        let archive = tempfile::tempfile().map_err(cannot)?;
        let output = self
            .exchange(
                &remote,
                file_with(&remote).map_err(cannot)?,
                archive.try_clone().map_err(cannot)?.into(),
                &action,
            )
            .await?;
        // What could be read is worth having even if the rest could not.
        let (into, secrets) = (into.to_owned(), secrets.clone());
        blocking(move || unpack(archive, &into, &secrets)).await.map_err(cannot)?;
        succeeded(&output, &action)?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let positions = stderr.lines().filter_map(|line| line.strip_prefix("unmatched ")?.parse::<usize>().ok());
        Ok(positions.filter_map(|position| globs.get(position).cloned()).collect())
    }

    /// `stdin` begins with `remote`. That never exits 255, so this status is ssh's own.
    async fn exchange(&self, remote: &str, mut stdin: File, stdout: Stdio, action: &str) -> Result<Output> {
        stdin.rewind().map_err(|error| Fault::cannot(action, error))?;
        let _session = self.sessions.acquire().await;
        let child = self.session(remote).stdin(stdin).stdout(stdout).stderr(Stdio::piped()).spawn();
        let output = async { child?.wait_with_output().await }.await.map_err(|error| Fault::cannot(action, error))?;
        match output.status.code() {
            Some(255) | None => Err(self.fault(&format!("cannot {action}"), "the connection was lost")),
            Some(_) => Ok(output),
        }
    }
}

fn succeeded(output: &Output, action: &str) -> Result<()> {
    if output.status.success() {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let reason = stderr.lines().find(|line| !line.starts_with("unmatched ")).unwrap_or("tar failed");
    Err(Phase::Running.fault(Problem::WrongAnswer, format!("cannot {action}: {reason}")).detail(stderr.trim()))
}

/// A session starts in the user's home.
fn in_home(path: &str) -> Result<String> {
    if path.is_empty() || path.contains('\0') {
        return Err(Fault::new(Cause::Input, format!("{path:?} is not a path")));
    }
    Ok(quote(path.strip_prefix("~/").unwrap_or(path)))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn file_with(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes()).map(|()| file)
}

fn pack(onto: File, from: &Path) -> io::Result<File> {
    let mut archive = tar::Builder::new(onto);
    if fs::metadata(from)?.is_dir() {
        archive.append_dir_all("item", from)?;
    } else {
        archive.append_path_with_name(from, "item")?;
    }
    archive.into_inner()
}

/// Writes regular files only, and only below `into`, whatever the node sent.
fn unpack(mut archive: File, into: &Path, secrets: &Secrets) -> io::Result<()> {
    archive.rewind()?;
    let mut archive = io::BufReader::new(archive);
    // The user's shell may have printed a greeting.
    io::BufRead::skip_until(&mut archive, 0)?;
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let below: PathBuf = entry.path()?.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let path = into.join(below);
        fs::remove_file(&path).ok();
        copy_without_secrets(entry, &path, secrets)?;
    }
    Ok(())
}
