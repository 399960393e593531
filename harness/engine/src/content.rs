//! What goes into a bucket: a text, a file, or a zip of files. It is read only when it has to go up.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::GlobSet;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use shakedown_cloudformation::{DeletionPolicies, made_deletable};
use walkdir::{DirEntry, WalkDir};
use zip::write::SimpleFileOptions;

use crate::files::read_clean;

const TEMPLATE_ENDINGS: [&str; 5] = ["yaml", "yml", "json", "template", "cfn"];

/// Files by their paths in a folder, in order.
pub(crate) type Tree = Vec<(String, PathBuf)>;

#[derive(Clone)]
pub(crate) enum Content {
    Text(Arc<str>),
    /// Byte for byte.
    File(PathBuf),
    /// One of a scenario's `files`, which may be a script, or a template that a stack will nest.
    Cleaned(PathBuf, DeletionPolicies),
    Zip(Tree),
}

/// The digests of files, by their paths, lengths and times of change.
#[derive(Default)]
pub(crate) struct Digests(Mutex<HashMap<(PathBuf, [i64; 3]), String>>);

impl Content {
    /// A zip of the folder or the file, unless it is a zip already. `reports` is left out.
    pub fn zipped(path: &Path, exclude: &GlobSet, reports: &Path) -> io::Result<Self> {
        let mut start = vec![];
        if path.is_dir() {
            return Ok(Self::Zip(tree(path, exclude, reports)?));
        }
        std::fs::File::open(path)?.take(2).read_to_end(&mut start)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(if start == b"PK" { Self::File(path.into()) } else { Self::Zip(vec![(name, path.into())]) })
    }

    /// Equal only for equal bytes.
    pub fn digest(&self, known: &Digests) -> io::Result<String> {
        Ok(match self {
            Self::Text(text) => digest(text.as_bytes()),
            Self::File(path) => known.of(path)?,
            Self::Cleaned(path, policies) => digest(format!("{} {policies:?}", known.of(path)?)),
            Self::Zip(files) => {
                let line = |(name, path): &(_, PathBuf)| Ok(format!("{name:?} {} {}", mode(path)?, known.of(path)?));
                digest(files.iter().map(line).collect::<io::Result<String>>()?)
            }
        })
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.as_bytes().into()),
            Self::File(path) => std::fs::read(path),
            Self::Cleaned(path, policies) => {
                let (bytes, ending) = (read_clean(path)?, path.extension().unwrap_or_default());
                let may_change =
                    *policies == DeletionPolicies::Delete && TEMPLATE_ENDINGS.iter().any(|it| ending == *it);
                let text = str::from_utf8(&bytes).ok().filter(|_| may_change);
                Ok(text.and_then(|text| made_deletable(text.trim_start_matches('\u{feff}'))).map_or(bytes, Into::into))
            }
            Self::Zip(files) => {
                let mut zip = zip::ZipWriter::new(Cursor::new(vec![]));
                for (name, path) in files {
                    zip.start_file(name, SimpleFileOptions::default().unix_permissions(mode(path)?))?;
                    io::copy(&mut std::fs::File::open(path)?, &mut zip)?;
                }
                Ok(zip.finish()?.into_inner())
            }
        }
    }
}

impl Digests {
    fn of(&self, path: &Path) -> io::Result<String> {
        let about = path.metadata()?;
        let key = (path.to_owned(), [about.size() as i64, about.ctime(), about.ctime_nsec()]);
        if let Some(known) = self.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let found = digest(std::fs::read(path)?);
        Ok(self.0.lock().entry(key).or_insert(found).clone())
    }
}

pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Lambda runs as another user, so everybody may read.
fn mode(path: &Path) -> io::Result<u32> {
    Ok(if path.metadata()?.mode() & 0o111 == 0 { 0o644 } else { 0o755 })
}

/// The folder `reports` is left out, since it holds the run's key, and so is Git's own.
pub(crate) fn tree(folder: &Path, exclude: &GlobSet, reports: &Path) -> io::Result<Tree> {
    let identity = |about: std::fs::Metadata| (about.dev(), about.ino());
    let reports = reports.metadata().ok().map(identity);
    let relative = |entry: &DirEntry| entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
    let is_left_out = |entry: &DirEntry| {
        let is_reports = entry.file_type().is_dir() && entry.metadata().ok().map(identity) == reports;
        entry.depth() > 0 && (is_reports || entry.file_name() == ".git" || exclude.is_match(relative(entry)))
    };
    let mut files = vec![];
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|it| !is_left_out(it))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                files.push((relative(&entry).display().to_string(), entry.into_path()))
            }
            Err(error) if error.io_error().is_none_or(|error| error.kind() != io::ErrorKind::NotFound) => {
                return Err(error.into());
            }
            _ => {}
        }
    }
    if files.is_empty() { Err(io::Error::other("the folder has no files")) } else { Ok(files) }
}
