//! A frame, the unit that packs, segments and log entries are sealed in: an inside, and then a tag.
//!
//! The last byte of the inside says how the bytes before it give the frame's content.

use crate::format::codec::MAX_OBJECT;

/// The last byte of an inside whose other bytes are the content.
pub(crate) const RAW: u8 = 0;

/// The last byte of an inside whose other bytes are one zstd frame.
pub(crate) const ZSTD: u8 = 1;

/// A zstd window has at most 2 to this power bytes, 128 MiB, which spans the largest object and the largest base.
pub(crate) const MAX_WINDOW_LOG: u32 = 27;

/// The length of the tag, which is AES-GCM's in an encrypted store and a [`checksum`] in a plain one.
pub(crate) const TAG: usize = 16;

/// The longest frame that a reader takes: the largest content, and ample room for what surrounds it.
pub(crate) const MAX_FRAME: usize = MAX_OBJECT + 4096;

/// The size of the little-endian number that gives a frame's length, where a file states it.
pub(crate) const LENGTH_BYTES: usize = size_of::<u32>();

/// The context under which BLAKE3 derives a file's key.
pub(crate) const FILE_KEY_CONTEXT: &str = "snapkeep 1 file key";

/// What stands for the master key when a plain store derives a file's key.
pub(crate) const PLAIN_MASTER_KEY: [u8; 32] = [0; 32];

/// The AES-GCM nonce of the frame that starts at `offset` in its file.
pub(crate) fn nonce(offset: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[..size_of::<u64>()].copy_from_slice(&offset.to_le_bytes());
    nonce
}

/// The tag of `bytes` in a plain store. It covers their position, so that they do not pass in another place.
pub(crate) fn checksum(key: &[u8; 32], position: u64, bytes: &[u8]) -> [u8; TAG] {
    let hash = blake3::Hasher::new_keyed(key).update(bytes).update(&position.to_le_bytes()).finalize();
    std::array::from_fn(|at| hash.as_bytes()[at])
}
