//! Files with secrets that a later run must read. Run folders get published, so the key lies in the user's cache.

use std::io::{self, Write};
use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use shakedown_target::cache;

const KEY_FILE: &str = "kept-cells.key";

pub(crate) fn write(path: &Path, mut bytes: Vec<u8>) -> io::Result<()> {
    let nonce = key()?.seal_in_place_append_tag(Aad::empty(), &mut bytes).map_err(io::Error::other)?;
    std::fs::write(path, [nonce.as_ref(), &bytes[..]].concat())
}

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let foreign = || io::Error::other("it is damaged, or was written by another user or on another machine");
    let mut bytes = std::fs::read(path)?;
    let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>().ok_or_else(foreign)?;
    Ok(key()?.open_in_place(Nonce::from(&*nonce), Aad::empty(), sealed).map_err(|_| foreign())?.to_vec())
}

fn key() -> io::Result<RandomizedNonceKey> {
    let folder = cache("").map_err(io::Error::other)?;
    let path = folder.join(KEY_FILE);
    if !path.exists() {
        std::fs::create_dir_all(&folder)?;
        let (mut draft, mut key) = (tempfile::NamedTempFile::new_in(&folder)?, [0; 32]);
        aws_lc_rs::rand::fill(&mut key).map_err(io::Error::other)?;
        draft.write_all(&key)?;
        // If another run was quicker, its key is the one.
        draft.persist_noclobber(&path).ok();
    }
    RandomizedNonceKey::new(&AES_256_GCM, &std::fs::read(path)?).map_err(io::Error::other)
}
