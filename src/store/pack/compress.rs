//! The inside of a frame: bytes stored raw, compressed, or compressed against a base.
//!
//! The last byte says which, so that raw data never has to move.

use std::cell::RefCell;

use serde::Deserialize;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::format::codec::MAX_OBJECT;
use crate::format::store::frame::{MAX_WINDOW_LOG, RAW, TAG, ZSTD};

/// The smallest window that zstd accepts, as a power of two.
const MIN_WINDOW_LOG: u32 = 10;

/// A delta is harder to read and keeps its base alive, so it has to be this many times smaller than the alternative.
const MIN_DELTA_GAIN: usize = 2;

/// A delta that is this many times smaller than its object is taken without trying how well that compresses alone.
const CLEAR_DELTA_GAIN: usize = 32;

/// A smaller block is compressed so quickly that it is not worth sampling first.
const MIN_SAMPLED_BLOCK: usize = 256 << 10;

/// One sample of `SAMPLE_BYTES` is taken in every `SAMPLE_STRIDE` bytes, so that little text can hide between two.
const SAMPLE_STRIDE: usize = 16 << 10;
const SAMPLE_BYTES: usize = 256;

/// 256 random bytes take about 162 different values, give or take 5. This is five times that spread lower.
const MIN_VALUES_IN_NOISE: usize = 136;

/// How hard to compress new data. Every setting can be read back alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compression {
    /// The least time, for somewhat more bytes.
    Fast,
    /// What suits most data.
    #[default]
    Default,
    /// The fewest bytes, for several times the time.
    Max,
}

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

impl Compression {
    /// Every setting.
    pub const ALL: &[Self] = &[Self::Fast, Self::Default, Self::Max];

    /// Its name in the config.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fast => "fast",
            Self::Default => "default",
            Self::Max => "max",
        }
    }

    fn level(self) -> i32 {
        match self {
            Self::Fast => 1,
            Self::Default => 3,
            Self::Max => 15,
        }
    }

    /// Replaces `inside` by `plain`, compressed against `base`. Returns whether that is smaller than `plain`.
    fn try_zstd(self, plain: &[u8], base: &[u8], inside: &mut Vec<u8>) -> bool {
        inside.clear();
        // There is room for the last byte and the tag as well, so that sealing does not move the buffer.
        let room = zstd_safe::compress_bound(plain.len()) + 1 + TAG;
        if inside.capacity() < room {
            // To grow it would copy all of it, and so take memory for the larger part that is never used.
            *inside = Vec::with_capacity(room + room / 8);
        }
        // The window has to reach from the end of the data back to the start of the base.
        let window_log = (plain.len() + base.len()).next_power_of_two().ilog2().clamp(MIN_WINDOW_LOG, MAX_WINDOW_LOG);
        let written = COMPRESSOR.with_borrow_mut(|context| {
            context.set_parameter(CParameter::CompressionLevel(self.level()))?;
            context.set_parameter(CParameter::WindowLog(window_log))?;
            context.compress_with_prefix(inside, plain, base)
        });
        inside.push(ZSTD);
        written.is_ok_and(|size| size < plain.len())
    }

    /// Turns `plain` into the inside of a frame. Returns the buffer that holds it: `spare` if compressing paid.
    pub(super) fn compress_with_spare<'a>(self, plain: &'a mut Vec<u8>, spare: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
        let is_worth_trying = self == Self::Max || !looks_random(plain);
        if is_worth_trying && self.try_zstd(plain, &[], spare) {
            return spare;
        }
        plain.push(RAW);
        plain
    }

    /// Turns `plain` into the inside of a frame.
    pub(crate) fn compress(self, mut plain: Vec<u8>) -> Vec<u8> {
        std::mem::take(self.compress_with_spare(&mut plain, &mut Vec::new()))
    }

    /// Replaces `inside` by `plain` as a delta on `base`. Returns whether that delta is worth storing.
    pub(crate) fn try_delta(self, plain: &[u8], base: &[u8], inside: &mut Vec<u8>) -> bool {
        if !self.try_zstd(plain, base, inside) || inside.len() > plain.len() / MIN_DELTA_GAIN {
            return false;
        }
        if inside.len() > plain.len() / CLEAR_DELTA_GAIN {
            let mut alone = Vec::new();
            if Self::Fast.try_zstd(plain, &[], &mut alone) && inside.len() > alone.len() / MIN_DELTA_GAIN {
                return false;
            }
        }
        // Every delta is decoded once before it is stored, so that a fault in making it cannot cost the object.
        let without_last_byte = &inside[..inside.len() - 1];
        decode_zstd(without_last_byte, base).is_some_and(|decoded| decoded == plain)
    }
}

/// The content of an opened frame; `None` if it is malformed. `base` is empty unless the frame is a delta.
pub(in crate::store) fn decompress(mut inside: Vec<u8>, base: &[u8]) -> Option<Vec<u8>> {
    match inside.pop()? {
        RAW if inside.len() <= MAX_OBJECT => Some(inside),
        ZSTD => decode_zstd(&inside, base),
        _ => None,
    }
}

fn decode_zstd(compressed: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    let Ok(Some(size)) = zstd_safe::get_frame_content_size(compressed) else { return None };
    if size > MAX_OBJECT as u64 {
        return None;
    }
    let mut plain = Vec::with_capacity(size as usize);
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress_using_dict(&mut plain, compressed, base)).ok()?;
    Some(plain)
}

/// Whether samples from all over a large block each hold as many different bytes as noise does.
fn looks_random(bytes: &[u8]) -> bool {
    bytes.len() >= MIN_SAMPLED_BLOCK && bytes.chunks_exact(SAMPLE_STRIDE).all(|part| is_noise(&part[..SAMPLE_BYTES]))
}

fn is_noise(sample: &[u8]) -> bool {
    let mut seen = [false; 1 << u8::BITS];
    for &byte in sample {
        seen[usize::from(byte)] = true;
    }
    seen.iter().filter(|seen| **seen).count() >= MIN_VALUES_IN_NOISE
}
