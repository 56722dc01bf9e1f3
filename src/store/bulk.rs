//! Reading many objects: in pack order, on all cores, each block about once, and neighbours in one request.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::compress;
use super::index::{Chain, Index, unless_damaged};
use super::pack::Row;
use super::reader::{Reader, member};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::{Folder, ObjectId};

/// How many bytes of decoded deltas are gathered before they are handed over.
const MAX_DELTA_BYTES: usize = 2 << 20;

/// Objects, each with its position in the list that was asked for, or why it could not be read.
pub(crate) type Batch<'a> = [(usize, Result<&'a [u8]>)];

/// What one fetch may take in: stored bytes that are wanted, and unwanted ones between two neighbours.
struct Appetite {
    run: u64,
    gap: u64,
}

struct Wanted {
    position: usize,
    chain: Chain,
}

impl Wanted {
    fn block(&self) -> (u32, u32) {
        (self.chain[0].pack, self.chain[0].offset)
    }
}

impl Reader {
    /// Gives every object in `ids` to `take`, checked, from several threads and in no particular order.
    /// An error from `take` stops the reading.
    pub fn get_many(&self, ids: &[ObjectId], take: impl Fn(&Batch<'_>) -> Result<()> + Sync) -> Result<()> {
        let index = self.index();
        let chains: Vec<Option<Chain>> = ids.par_iter().map(|id| index.chain(id)).collect::<Result<_>>()?;
        let (mut wanted, mut doubtful) = (Vec::with_capacity(ids.len()), Vec::new());
        for (position, chain) in chains.into_iter().enumerate() {
            match chain {
                Some(chain) => wanted.push(Wanted { position, chain }),
                None => doubtful.push(position),
            }
        }
        wanted.sort_unstable_by_key(|one| (one.block(), one.chain[0].start, one.position));

        let remote = self.store().backend().is_remote();
        let appetite = if remote { Appetite { run: 2 << 20, gap: 128 << 10 } } else { Appetite { run: 0, gap: 4096 } };
        let runs = runs(&wanted, &appetite);
        let doubtful = Mutex::new(doubtful);
        self.in_order(&runs, |run| {
            let frames = Frames::fetch(self, &index, run, &appetite)?;
            for group in run.chunk_by(|a, b| a.block() == b.block()) {
                let failed = self.decode_group(ids, &frames, group, &take)?;
                lock(&doubtful).extend(failed);
            }
            Ok(())
        })?;

        // These get the patient treatment: every copy, and a second look at the log.
        let doubtful = std::mem::take(&mut *lock(&doubtful));
        self.in_order(&doubtful, |&position| {
            take(&[(position, self.get(&ids[position]).as_deref().map_err(Error::clone))])
        })
    }

    /// Works through `items` from the front on every thread, so that the disk sees one sweep.
    fn in_order<T: Sync>(&self, items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        let next = AtomicUsize::new(0);
        let worker = |_| {
            while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                let done = self.store().system().check_interrupt().and_then(|()| work(item));
                done.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
            }
            Ok(())
        };
        let workers = || (0..rayon::current_num_threads().min(items.len())).into_par_iter().with_max_len(1);
        self.store().overlapped(|| workers().try_for_each(worker))
    }

    /// Hands over the objects that rest on one block. Returns the positions of those that failed.
    fn decode_group(
        &self,
        ids: &[ObjectId],
        frames: &Frames<'_>,
        group: &[Wanted],
        take: &impl Fn(&Batch<'_>) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let block = frames.decode(&group[0].chain[0], &[]).unwrap_or_default();
        let (mut failed, mut whole, mut deltas, mut delta_bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let hand_over = |deltas: &[(usize, Vec<u8>)]| {
            take(&deltas.iter().map(|(position, bytes)| (*position, Ok(bytes.as_slice()))).collect::<Vec<_>>())
        };
        for Wanted { position, chain } in group {
            let right = |bytes: &[u8]| ObjectId::of(bytes) == ids[*position];
            let first = member(&chain[0], &block);
            if chain.len() == 1 {
                match first.filter(|bytes| right(bytes)) {
                    Some(bytes) => whole.push((*position, Ok(bytes))),
                    None => failed.push(*position),
                }
                continue;
            }
            let second = first.and_then(|base| frames.decode(&chain[1], base));
            let last = chain[2..].iter().fold(second, |base, row| frames.decode(row, &base?));
            match last.filter(|bytes| right(bytes)) {
                Some(bytes) => {
                    delta_bytes += bytes.len();
                    deltas.push((*position, bytes));
                }
                None => failed.push(*position),
            }
            if delta_bytes >= MAX_DELTA_BYTES {
                hand_over(&std::mem::take(&mut deltas))?;
                delta_bytes = 0;
            }
        }
        if !whole.is_empty() {
            take(&whole)?;
        }
        if !deltas.is_empty() {
            hand_over(&deltas)?;
        }
        Ok(failed)
    }
}

/// Cuts sorted objects into the stretches that are fetched together.
fn runs<'a>(wanted: &'a [Wanted], appetite: &Appetite) -> Vec<&'a [Wanted]> {
    /// Deltas may make one block's run longer than the appetite, but not without end.
    const MAX_RUN: u64 = 8 << 20;
    let (mut runs, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (at, one) in wanted.iter().enumerate() {
        let new_block = at == start || wanted[at - 1].block() != one.block();
        if at > start && bytes >= if new_block { appetite.run } else { MAX_RUN } {
            runs.push(&wanted[start..at]);
            (start, bytes) = (at, 0);
        }
        bytes += one.chain.iter().skip(usize::from(!new_block)).map(|row| u64::from(row.length)).sum::<u64>();
    }
    runs.extend(Some(&wanted[start..]).filter(|rest| !rest.is_empty()));
    runs
}

/// The stored bytes that one run needs.
struct Frames<'a> {
    reader: &'a Reader,
    index: &'a Index,
    /// Sorted by pack and offset.
    spans: Vec<(u32, u64, Vec<u8>)>,
}

impl<'a> Frames<'a> {
    fn fetch(reader: &'a Reader, index: &'a Index, run: &[Wanted], appetite: &Appetite) -> Result<Self> {
        let mut rows: Vec<&Row> = run.iter().flat_map(|one| &one.chain).collect();
        rows.sort_unstable_by_key(|row| (row.pack, row.offset));
        let mut spans: Vec<(&Row, Range<u64>)> = Vec::new();
        for row in rows {
            match spans.last_mut() {
                Some((first, span)) if first.pack == row.pack && row.frame().start <= span.end + appetite.gap => {
                    span.end = span.end.max(row.frame().end);
                }
                _ => spans.push((row, row.frame())),
            }
        }
        let read = |(row, span): (&Row, Range<u64>)| {
            let bytes = reader.store().backend().read(&Folder::Packs.path(&index.pack(row).0), span.clone());
            let bytes = match bytes {
                // A disk's bad sector spoils only what lies on it, and another copy may do.
                Err(_) if !reader.store().backend().is_remote() => None,
                other => unless_damaged(other)?,
            };
            Ok((row.pack, span.start, bytes.unwrap_or_default()))
        };
        Ok(Self { reader, index, spans: spans.into_iter().map(read).collect::<Result<_>>()? })
    }

    fn decode(&self, row: &Row, base: &[u8]) -> Option<Vec<u8>> {
        let after = self.spans.partition_point(|(pack, start, _)| (*pack, *start) <= (row.pack, row.offset.into()));
        let (_, start, bytes) = &self.spans[after.checked_sub(1)?];
        let sealed = bytes.get((u64::from(row.offset) - start) as usize..)?.get(..row.length as usize)?;
        compress::unpack(self.reader.store().open_frame(&self.index.pack(row).0, row, sealed.to_vec()).ok()?, base)
    }
}
