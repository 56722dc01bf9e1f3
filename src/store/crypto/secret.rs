//! What a user gives to open an encrypted store. It is never shown, and is wiped from memory when dropped.

use std::fmt;

use zeroize::Zeroizing;

use super::seal::Key;
use crate::base::error::{Error, ErrorKind, Result};
use crate::os::System;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A password, or the content of a key file. It is wiped from memory when dropped, and never shown.
#[derive(Clone)]
pub struct Secret(Zeroizing<Vec<u8>>);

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
        Ok(Self(Zeroizing::new(secret.to_vec())))
    }

    /// The text of a new key file.
    pub(crate) fn generate(system: &System) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(system.random_bytes::<32>()) + "\n")
    }

    pub(super) fn of_key(key: &Key) -> Self {
        Self(Zeroizing::new(hex::encode(&key[..]).into_bytes()))
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Sixty-four hexadecimal digits are a key already, and need no stretching.
    pub(super) fn as_key(&self) -> Option<Key> {
        hex::FromHex::from_hex(self.0.trim_ascii()).ok().map(Key::new)
    }
}
