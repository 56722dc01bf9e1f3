//! The inside of a frame: bytes stored raw, compressed, or compressed against a base.
//!
//! The last byte says which, so that raw data never has to move.

use std::cell::RefCell;

use serde::Deserialize;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::seal::TAG;
use crate::format::codec::MAX_OBJECT;

const RAW: u8 = 0;
const ZSTD: u8 = 1;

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

    /// Writes the compressed form of `plain` to `packed`, if that is the smaller one.
    fn shrink(self, plain: &[u8], base: &[u8], packed: &mut Vec<u8>) -> bool {
        packed.clear();
        packed.reserve(zstd_safe::compress_bound(plain.len()) + 1 + TAG);
        let written = COMPRESSOR.with_borrow_mut(|context| {
            // The window has to reach from the end of the data back to the start of the base.
            let window = (plain.len() + base.len()).next_power_of_two().ilog2().clamp(10, 27);
            context.set_parameter(CParameter::CompressionLevel(self.level()))?;
            context.set_parameter(CParameter::WindowLog(window))?;
            context.compress_with_prefix(packed, plain, base)
        });
        packed.push(ZSTD);
        written.is_ok_and(|size| size < plain.len())
    }

    /// Turns `plain` into the inside of a frame, in whichever of the two buffers is cheaper.
    pub(super) fn pack<'a>(self, plain: &'a mut Vec<u8>, spare: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
        if (self == Self::Max || !looks_random(plain)) && self.shrink(plain, &[], spare) {
            return spare;
        }
        plain.push(RAW);
        plain
    }

    pub(super) fn packed(self, mut plain: Vec<u8>) -> Vec<u8> {
        std::mem::take(self.pack(&mut plain, &mut Vec::new()))
    }

    /// Writes `plain` as a delta on `base`, if that saves at least half and decodes to `plain` again.
    pub(super) fn delta(self, plain: &[u8], base: &[u8], packed: &mut Vec<u8>) -> bool {
        if !self.shrink(plain, base, packed) || packed.len() > plain.len() / 2 {
            return false;
        }
        if packed.len() > plain.len() / 32 {
            let mut alone = Vec::new();
            if Self::Fast.shrink(plain, &[], &mut alone) && packed.len() > alone.len() / 2 {
                return false;
            }
        }
        expand(&packed[..packed.len() - 1], base).is_some_and(|decoded| decoded == plain)
    }
}

/// The plain bytes of an opened frame. `base` is empty unless the frame is a delta.
pub(super) fn unpack(mut inside: Vec<u8>, base: &[u8]) -> Option<Vec<u8>> {
    match inside.pop()? {
        RAW if inside.len() <= MAX_OBJECT => Some(inside),
        ZSTD => expand(&inside, base),
        _ => None,
    }
}

fn expand(compressed: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(compressed).ok()?.filter(|size| *size <= MAX_OBJECT as u64)?;
    let mut plain = Vec::with_capacity(size as usize);
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress_using_dict(&mut plain, compressed, base)).ok()?;
    Some(plain)
}

/// Whether samples from all over a large block each hold as many different bytes as noise does.
fn looks_random(bytes: &[u8]) -> bool {
    const STRIDE: usize = 16 << 10;
    // 256 random bytes take about 162 different values, give or take 5.
    let noisy = |part: &[u8]| {
        let mut seen = [false; 256];
        part.iter().take(256).for_each(|byte| seen[usize::from(*byte)] = true);
        seen.iter().filter(|seen| **seen).count() >= 136
    };
    bytes.len() >= 256 << 10 && bytes.chunks_exact(STRIDE).all(noisy)
}
