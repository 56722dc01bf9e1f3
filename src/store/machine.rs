//! What tells this machine from every other to a store: a key in its state directory, made when it is first needed.
//!
//! A host label would not do, since users set it and copy it. The files that go with the key lie beside it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use zeroize::Zeroizing;

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::format::store::State;
use crate::format::store::writers::MachineKey;
use crate::os::{File, Lock, System};

const KEY_FILE: &str = "machine.key";
const SEED_BYTES: usize = 32;

/// More than a ledger can take, which holds a whole state.
const MAX_NOTE: u64 = 256 << 20;

/// A lock is held for a few requests.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub(super) struct ThisMachine {
    system: System,
    state_dir: PathBuf,
}

impl ThisMachine {
    pub fn new(system: &System, state_dir: &Path) -> Self {
        Self { system: system.clone(), state_dir: state_dir.to_owned() }
    }

    /// Makes the key if there is none.
    pub fn key(&self) -> Result<MachineKey> {
        let path = self.state_dir.join(KEY_FILE);
        if self.key_pair()?.is_none() {
            match self.system.disk.save_new(&path, &self.system.random_bytes::<SEED_BYTES>()) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                saved => saved.at("write", &path)?,
            }
        }
        Ok(self.existing_key_pair()?.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes"))
    }

    pub fn has_key(&self, key: &MachineKey) -> bool {
        self.key_pair().is_ok_and(|pair| pair.is_some_and(|pair| pair.public_key().as_ref() == key))
    }

    pub fn is_trusted_in(&self, state: &State) -> bool {
        state.trusted_machine().is_some_and(|trusted| self.has_key(&trusted.key))
    }

    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        Ok(self.existing_key_pair()?.sign(message).as_ref().to_vec())
    }

    fn existing_key_pair(&self) -> Result<Ed25519KeyPair> {
        self.key_pair()?.ok_or_else(|| self.key_is_damaged())
    }

    fn key_pair(&self) -> Result<Option<Ed25519KeyPair>> {
        let Some(seed) = self.read(KEY_FILE)?.map(Zeroizing::new) else { return Ok(None) };
        Ed25519KeyPair::from_seed_unchecked(&seed).map(Some).map_err(|_| self.key_is_damaged())
    }

    fn key_is_damaged(&self) -> Error {
        Error::new(ErrorKind::Invalid, format!("{} is damaged", escape_path(&self.state_dir.join(KEY_FILE))))
            .with_hint("remove it; this machine then counts as a new one")
    }

    /// Reads a file in the state directory.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.state_dir.join(name);
        self.system.disk.read(&path, MAX_NOTE).optional().at("read", &path)
    }

    pub fn save(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.state_dir.join(name);
        self.system.disk.save(&path, bytes).at("write", &path)
    }

    /// Waits until no other thread or process has the file `name`, and keeps them out until the result is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        let path = self.state_dir.join(name).with_extension("lock");
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            unreachable!("it has just been joined")
        };
        let file =
            self.system.disk.make_private_dirs(folder).and_then(|dir| dir.open_or_create(name)).at("lock", &path)?;
        while !file.try_lock(Lock::Exclusive).at("lock", &path)? {
            self.system.check_interrupt()?;
            std::thread::sleep(LOCK_POLL_INTERVAL);
        }
        Ok(file)
    }
}

/// The name, in the state directory, of the file in `folder` that is about what these bytes identify.
pub(super) fn note_name(folder: &str, subject: &[&[u8]]) -> String {
    format!("{folder}/{:.32}", blake3::hash(&subject.concat()).to_hex())
}

pub(super) fn is_signed_by(key: &MachineKey, message: &[u8], signature: &[u8]) -> bool {
    UnparsedPublicKey::new(&ED25519, key).verify(message, signature).is_ok()
}
