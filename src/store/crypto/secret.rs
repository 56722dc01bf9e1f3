//! What a user gives to open an encrypted store. It is never shown, and is wiped from memory when dropped.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use zeroize::Zeroizing;

use super::seal::Key;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::os::System;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A password, or the content of a key file. It is wiped from memory when dropped, and never shown.
#[derive(Clone)]
pub struct Secret {
    bytes: Zeroizing<Vec<u8>>,
    /// The keys that it has been stretched to. Clones share them, so each takes its time only once.
    stretched: Arc<Mutex<HashMap<Stretching, Key>>>,
}

/// All that a stretched key depends on, beside the secret.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Stretching {
    pub salt: Vec<u8>,
    pub costs: [u32; 3],
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl Secret {
    /// Ignores what editors and shells add: a byte-order mark and final line ends.
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let bytes = Zeroizing::new(bytes);
        let mut secret = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
        while let [rest @ .., b'\r' | b'\n'] = secret {
            secret = rest;
        }
        if secret.is_empty() {
            return Err(Error::new(ErrorKind::Key, "the key or password is empty"));
        }
        Ok(Self::of_bytes(secret.to_vec()))
    }

    fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes: Zeroizing::new(bytes), stretched: Arc::default() }
    }

    /// The text of a new key file.
    pub(crate) fn generate(system: &System) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(system.random_bytes::<32>()) + "\n")
    }

    pub(super) fn of_key(key: &Key) -> Self {
        Self::of_bytes(hex::encode(&key[..]).into_bytes())
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What `stretch` gives, which is called only the first time.
    pub(super) fn stretched(&self, how: Stretching, stretch: impl FnOnce() -> Result<Key>) -> Result<Key> {
        if let Some(key) = lock(&self.stretched).get(&how) {
            return Ok(key.clone());
        }
        let key = stretch()?;
        lock(&self.stretched).insert(how, key.clone());
        Ok(key)
    }

    /// Sixty-four hexadecimal digits are a key already, and need no stretching.
    pub(super) fn as_key(&self) -> Option<Key> {
        hex::FromHex::from_hex(self.bytes.trim_ascii()).ok().map(Key::new)
    }
}
