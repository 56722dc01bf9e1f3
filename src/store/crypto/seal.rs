//! Sealing: encryption in an encrypted store, a checksum in a plain one.
//!
//! Each file has a key of its own, bound to a fresh salt, the store and the file's name, and each
//! frame's nonce is its offset. So no nonce repeats, and a frame that is moved to another place does not open.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use zeroize::Zeroizing;

use crate::format::store::frame::{self, FILE_KEY_CONTEXT, PLAIN_MASTER_KEY, TAG, checksum};
use crate::format::store::key::FINGERPRINT_PATH;
use crate::format::store::{KeyId, StoreId};

pub(crate) type Key = Zeroizing<[u8; 32]>;

/// What every seal in one store is derived from.
pub(crate) struct Sealer {
    pub store_id: StoreId,
    /// `None` in a plain store.
    pub master: Option<Key>,
    /// While the master key is being replaced, the one before it. It opens files, and seals none.
    pub previous: Option<Box<Sealer>>,
}

impl Sealer {
    pub fn new(store_id: StoreId, master: Option<Key>) -> Self {
        Self { store_id, master, previous: None }
    }

    /// Tells master keys apart, and gives nothing of them away.
    pub fn fingerprint(&self) -> KeyId {
        let key = self.file_key(FINGERPRINT_PATH, &[0; 32]);
        KeyId(std::array::from_fn(|at| key[at]))
    }

    pub fn is_encrypted(&self) -> bool {
        self.master.is_some()
    }

    pub fn file_key(&self, name: &str, salt: &[u8; 32]) -> Key {
        let mut hasher = blake3::Hasher::new_derive_key(FILE_KEY_CONTEXT);
        hasher.update(self.master.as_deref().unwrap_or(&PLAIN_MASTER_KEY));
        hasher.update(&self.store_id).update(salt).update(name.as_bytes());
        Key::new(hasher.finalize().into())
    }

    pub fn for_file(&self, name: &str, salt: &[u8; 32]) -> Seal {
        let key = self.file_key(name, salt);
        if !self.is_encrypted() {
            return Seal::Checksum(key);
        }
        let key = UnboundKey::new(&AES_256_GCM, &*key).expect("AES-256 takes 32 bytes");
        Seal::Cipher(LessSafeKey::new(key), self.previous.as_ref().map(|previous| previous.for_file(name, salt).into()))
    }
}

/// Seals and opens the frames of one file.
pub(crate) enum Seal {
    Checksum(Key),
    /// The key, and the seal that the file has if it is from before a rotation.
    Cipher(LessSafeKey, Option<Box<Seal>>),
}

impl Seal {
    /// Seals in place and appends the tag. Never call it twice with one offset, as that would repeat a nonce.
    pub fn seal(&self, offset: u64, bytes: &mut Vec<u8>) {
        match self {
            Self::Checksum(key) => bytes.extend(checksum(key, offset, bytes)),
            Self::Cipher(key, _) => key
                .seal_in_place_append_tag(nonce(offset), Aad::empty(), bytes)
                .expect("a frame is far below the cipher's limit"),
        }
    }

    /// Opens in place and drops the tag; `None` if anything is not as it was sealed.
    pub fn open(&self, offset: u64, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        if let Self::Cipher(_, Some(previous)) = self
            && let Some(opened) = previous.open(offset, bytes.clone())
        {
            return Some(opened);
        }
        let length = bytes.len().checked_sub(TAG)?;
        let is_sound = match self {
            Self::Checksum(key) => checksum(key, offset, &bytes[..length]) == bytes[length..],
            Self::Cipher(key, _) => key.open_in_place(nonce(offset), Aad::empty(), &mut bytes).is_ok(),
        };
        if !is_sound {
            return None;
        }
        bytes.truncate(length);
        Some(bytes)
    }
}

fn nonce(offset: u64) -> Nonce {
    Nonce::assume_unique_for_key(frame::nonce(offset))
}
