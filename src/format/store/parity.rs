//! A file in `parity/`: a record from which a damaged pack can be made whole again, and then a checksum.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::error::{Error, ErrorKind, Result};
use crate::format::codec;

/// The length of the checksum of a shard, and of a whole file of parity.
pub(crate) const CHECKSUM_BYTES: usize = 8;

/// The unit of [`Parity`].
const PARTS_PER_PERCENT: u32 = 100;

/// Beyond this, a second store is the better use of the space.
const MAX_PERCENT: f64 = 50.0;

/// How much parity is stored, as a share of the data. It is parsed from text such as `2%`; `0` is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Parity(u32);

impl Parity {
    /// What trees and records get, whatever the store's setting.
    pub(crate) const FOR_STRUCTURE: Self = Self(2 * PARTS_PER_PERCENT);

    /// The share, in percent.
    pub fn percent(self) -> f64 {
        f64::from(self.0) / f64::from(PARTS_PER_PERCENT)
    }

    pub(crate) fn is_none(self) -> bool {
        self.0 == 0
    }

    /// This share of `count`, rounded up.
    pub(crate) fn of(self, count: usize) -> usize {
        (count as f64 * self.percent().min(MAX_PERCENT) / 100.0).ceil() as usize
    }
}

impl FromStr for Parity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.strip_suffix('%').unwrap_or(text).parse::<f64>() {
            Ok(percent) if (0.0..=MAX_PERCENT).contains(&percent) => {
                Ok(Self((percent * f64::from(PARTS_PER_PERCENT) - 1e-6).ceil() as u32))
            }
            _ => Err(Error::new(ErrorKind::Usage, "parity is a share from 0% to 50%, such as 2%")),
        }
    }
}

impl fmt::Display for Parity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.percent())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Protection {
    /// The pack's own bytes, where it is so small that a code would take no less.
    Copy(ByteBuf),
    ReedSolomon(Shards),
}

/// The recovery shards for a pack that is cut into shards of equal size. The last is padded with zeros.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shards {
    pub shard_size: u32,
    /// The [`checksum`] of each of the pack's shards, one after the other.
    pub checksums: ByteBuf,
    /// The recovery shards, one after the other.
    pub recovery: ByteBuf,
}

impl Protection {
    pub fn to_file(&self) -> Vec<u8> {
        let mut bytes = codec::encode(self);
        bytes.extend(checksum(&bytes));
        bytes
    }

    /// `None` if the file is damaged.
    pub fn from_file(bytes: &[u8]) -> Option<Self> {
        let (body, sum) = bytes.split_last_chunk()?;
        if checksum(body) != *sum {
            return None;
        }
        codec::decode(body, "").ok()
    }
}

/// It only tells which bytes are damaged. What parity gives back is trusted no more than the pack itself.
pub(crate) fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}
