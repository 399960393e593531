//! A twin's bucket: a volume with two files an object, named by a hash since a key may hold anything.

use shakedown_containers::{Folder, Podman, digest};
use shakedown_target::{Result, StoredObject};

use crate::lacking;

/// `.invalid` never resolves.
const HOST: &str = ".s3.shakedown.invalid";
pub(crate) const PREFIX: &str = "bucket";

pub(crate) struct Bucket<'a> {
    name: &'a str,
    folder: Folder,
}

impl<'a> Bucket<'a> {
    pub(crate) async fn find(podman: &Podman, name: &'a str) -> Result<Option<Self>> {
        let volume = if name.starts_with(PREFIX) { podman.volume(name).await? } else { None };
        Ok(volume.map(|volume| Self { name, folder: Folder::new(volume.mountpoint) }))
    }

    pub(crate) async fn require(podman: &Podman, name: &'a str) -> Result<Self> {
        let bucket = Self::find(podman, name).await?;
        bucket.ok_or_else(|| lacking(format_args!("the bucket `{name}`, which no twin made")))
    }

    pub(crate) fn put(&self, key: &str, body: &[u8]) -> Result<StoredObject> {
        self.folder.write(&format!("{}.key", file(key)), key)?;
        self.folder.write(&file(key), body)?;
        let path: Vec<_> = key.split('/').map(|part| url::form_urlencoded::byte_serialize(part.as_bytes())).collect();
        let path: Vec<String> = path.into_iter().map(|part| part.collect::<String>().replace('+', "%20")).collect();
        let url = format!("https://{}{HOST}/{}", self.name, path.join("/"));
        Ok(StoredObject { s3: format!("s3://{}/{key}", self.name), https: url.clone(), url, https_lifetime: None })
    }

    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        std::fs::read(self.folder.path(&file(key))).ok()
    }

    pub(crate) fn remove_below(&self, prefix: &str) -> Result<()> {
        for name in self.folder.list("") {
            if let Some(object) = name.strip_suffix(".key")
                && self.folder.read(&name).is_some_and(|key| key.starts_with(prefix))
            {
                self.folder.remove(object)?;
                self.folder.remove(&name)?;
            }
        }
        Ok(())
    }
}

fn file(key: &str) -> String {
    digest(&[key], 64)
}

/// The bucket and the key in an `s3` URL, or in an `https` URL of [`Bucket::put`].
pub(crate) fn locate(url: &str) -> Option<(&str, String)> {
    if let Some(path) = url.strip_prefix("s3://") {
        return path.split_once('/').map(|(bucket, key)| (bucket, key.into()));
    }
    let (host, path) = url.strip_prefix("https://")?.split_once('/')?;
    let (key, _) = url::form_urlencoded::parse(path.split('?').next()?.as_bytes()).next()?;
    Some((host.strip_suffix(HOST)?, key.into()))
}
