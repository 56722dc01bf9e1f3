//! The Reed-Solomon code. Any shards of a pack can be rebuilt, as long as they are no more than its recovery shards.

use reed_solomon_simd::engine::{DefaultEngine, Engine, Naive};
use reed_solomon_simd::rate::{HighRateDecoder, HighRateEncoder, RateDecoder, RateEncoder};

use crate::format::store::Parity;
use crate::format::store::parity::{CHECKSUM_BYTES, Protection, Shards, checksum};

/// Damage of this length is always mended, wherever it starts.
const SECTOR: usize = 4096;

/// Smaller shards would make the checksums outweigh what they save.
const SMALLEST_SHARD: usize = 1024;

/// Shards grow so that a pack has no more than this many, which bounds the size of its checksums.
const MOST_SHARDS: usize = 2048;

/// The fast engine first fills megabytes of tables, which only a pack of this size repays.
const WORTH_THE_TABLES: usize = 8 << 20;

/// The file of parity for a pack.
pub(in crate::store) fn protect(pack: &[u8], parity: Parity) -> Vec<u8> {
    let shard_size = pack.len().div_ceil(MOST_SHARDS).next_power_of_two().max(SMALLEST_SHARD);
    let shards = pack.len().div_ceil(shard_size);
    let recovery_shards = parity.of(shards).max(SECTOR.div_ceil(shard_size) + 1);
    if shards <= recovery_shards + 1 {
        return Protection::Copy(pack.to_vec().into()).to_file();
    }
    let shards = if pack.len() < WORTH_THE_TABLES {
        encode(pack, shard_size, recovery_shards, Naive::new())
    } else {
        encode(pack, shard_size, recovery_shards, DefaultEngine::new())
    };
    Protection::ReedSolomon(shards.expect("the counts and the size of the shards are within the code's limits"))
        .to_file()
}

fn encode(
    pack: &[u8],
    shard_size: usize,
    recovery_shards: usize,
    engine: impl Engine,
) -> Result<Shards, reed_solomon_simd::Error> {
    let mut encoder = HighRateEncoder::new(pack.len().div_ceil(shard_size), recovery_shards, shard_size, engine, None)?;
    let mut checksums = Vec::new();
    let mut padded = Vec::new();
    for shard in pack.chunks(shard_size) {
        padded.clear();
        padded.extend_from_slice(shard);
        padded.resize(shard_size, 0);
        checksums.extend(checksum(&padded));
        encoder.add_original_shard(&padded)?;
    }
    let recovery: Vec<u8> = encoder.encode()?.recovery_iter().collect::<Vec<_>>().concat();
    Ok(Shards { shard_size: shard_size as u32, checksums: checksums.into(), recovery: recovery.into() })
}

/// Whether the shards are laid out for a pack of this size. The file is not trusted, so this bounds their memory too.
pub(super) fn fits(shards: &Shards, pack_size: u64) -> bool {
    let shard_size = u64::from(shards.shard_size);
    (1..=pack_size).contains(&shard_size)
        && shards.checksums.len() as u64 == pack_size.div_ceil(shard_size) * CHECKSUM_BYTES as u64
        && shards.recovery.len() as u64 <= pack_size
}

/// Rebuilds the damaged shards of `pack`, for which `shards` [fit](fits). `None` if too many are damaged.
pub(super) fn mend(mut pack: Vec<u8>, size: usize, shards: &Shards) -> Option<Vec<u8>> {
    let shard_size = shards.shard_size as usize;
    let count = size.div_ceil(shard_size);
    pack.truncate(size);
    pack.resize(count * shard_size, 0);
    let recovery = shards.recovery.chunks_exact(shard_size);
    let mut decoder = HighRateDecoder::new(count, recovery.len(), shard_size, DefaultEngine::new(), None).ok()?;
    for (index, shard) in recovery.enumerate() {
        decoder.add_recovery_shard(index, shard).ok()?;
    }
    let checksums = shards.checksums.chunks_exact(CHECKSUM_BYTES);
    for (index, (shard, expected)) in pack.chunks_exact(shard_size).zip(checksums).enumerate() {
        if checksum(shard) == expected {
            decoder.add_original_shard(index, shard).ok()?;
        }
    }
    for (index, shard) in decoder.decode().ok()?.restored_original_iter() {
        pack[index * shard_size..][..shard_size].copy_from_slice(shard);
    }
    pack.truncate(size);
    Some(pack)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    fn mended(damaged: &[u8], size: usize, file: &[u8]) -> Option<Vec<u8>> {
        match Protection::from_file(file).unwrap() {
            Protection::Copy(bytes) => Some(bytes.into_vec()),
            Protection::ReedSolomon(shards) => {
                assert!(fits(&shards, size as u64));
                mend(damaged.to_vec(), size, &shards)
            }
        }
    }

    #[test]
    fn any_sector_of_a_pack_of_any_size_is_mended() {
        for size in [1, 4097, 6144, 6145, 50_000, 2_100_000, WORTH_THE_TABLES + 5] {
            let pack = noise(size as u64, size);
            let file = protect(&pack, "0.01%".parse().unwrap());
            for start in [0, 1023, size / 2 + 1, size.saturating_sub(SECTOR)] {
                let mut damaged = pack.clone();
                damaged[start.min(size)..size.min(start + SECTOR)].fill(0);
                assert!(mended(&damaged, size, &file) == Some(pack.clone()), "{size} bytes, from {start}");
            }
        }
    }

    #[test]
    fn parity_mends_its_share_and_no_more() {
        let pack = noise(1, 1_024_000);
        let file = protect(&pack, "2%".parse().unwrap());
        assert!(file.len() < pack.len() * 3 / 100);
        assert!(mended(&pack[..pack.len() - 20 * 1024], pack.len(), &file) == Some(pack.clone()));
        assert!(mended(&pack[..pack.len() - 21 * 1024], pack.len(), &file).is_none());
    }
}
