//! Reads a scenario's files, and writes logs.

use std::io::{self, Write};
use std::path::Path;

use shakedown_journal::Fault;
use shakedown_target::Result;
use walkdir::WalkDir;

const SCRIPT_ENDINGS: [&str; 5] = ["sh", "bash", "sbatch", "slurm", "env"];
/// A larger file is taken for data, and is not read.
const LARGEST_SCRIPT: u64 = 4 << 20;

/// Links are followed, since their targets would not be on the node.
pub(crate) fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = match entry {
            Err(dangling) if dangling.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound) => {
                continue;
            }
            entry => entry?,
        };
        let (copy, about) = (to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?), entry.metadata()?);
        // One that is there may be read-only.
        std::fs::remove_file(&copy).ok();
        if about.is_dir() {
            std::fs::create_dir_all(copy)?;
        } else if about.is_file() && about.len() > LARGEST_SCRIPT {
            std::fs::copy(entry.path(), copy)?;
        } else if about.is_file() {
            std::fs::write(&copy, read_clean(entry.path())?)?;
            std::fs::set_permissions(copy, about.permissions())?;
        }
    }
    Ok(())
}

/// A file's bytes. A script loses what Windows adds to it, with which bash would ignore its `set -e`.
pub(crate) fn read_clean(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let lines = || text.split_inclusive(|byte| *byte == b'\n');
    let is_script = text.starts_with(b"#!")
        || path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
        || lines().any(|line| line.starts_with(b"set -"));
    // An installer may be a script with an archive at its end.
    if !is_script || text.contains(&0) {
        return Ok(bytes);
    }
    Ok(lines()
        .flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]))
        .flatten()
        .copied()
        .collect())
}

pub(crate) fn append(log: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::options().append(true).create(true).open(log);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(cannot_write(log))
}

pub(crate) fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Fault {
    move |error| Fault::cannot(format_args!("write {}", path.display()), error)
}
