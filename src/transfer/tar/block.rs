//! The unit of a tar archive.

/// Headers take one block, and data is padded to a whole number of them.
pub(super) const BLOCK: u64 = 512;

/// Two blocks of zeros mark the end of an archive.
pub(super) const END_MARK_SIZE: u64 = 2 * BLOCK;

/// How many bytes follow `size` bytes of data to fill their last block.
pub(super) fn padding(size: u64) -> u64 {
    size.wrapping_neg() % BLOCK
}
