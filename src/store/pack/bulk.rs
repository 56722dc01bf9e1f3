//! Reading many objects: in pack order, on all cores, each block about once, and neighbours in one request.
//!
//! This is only the fast way. An object that it fails on is read again by [`Reader::get`], which decides its fate.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use tracing::{debug, trace};

use super::compress::decompress;
use super::layout::open_frame;
use super::reader::Reader;
use super::spans::Spans;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::format::store::Row;
use crate::store::index::{Chains, Index};
use crate::store::storage::{REQUESTS_IN_FLIGHT, Storage};

/// How many bytes of decoded deltas a thread gathers before it hands them over, which bounds its memory.
const MAX_DELTA_BYTES: usize = 2 << 20;

/// The objects that rest on one block stay in one run, unless their deltas make it larger than this.
const MAX_RUN_BYTES: u64 = 8 << 20;

/// A stage ends once its deltas have this many stored bytes, which are in memory together.
const MAX_STAGE_BYTES: u64 = 128 << 20;

/// Objects, each with its position in the list that was asked for, or why it could not be read.
pub(crate) type Batch<'a> = [(usize, Result<&'a [u8]>)];

/// How far reads are merged. A run is the objects that one thread fetches together.
struct Coalescing {
    /// A run takes in another block as long as it needs fewer stored bytes than this.
    run_bytes: u64,
    /// Two frames are fetched in one request if no more unwanted bytes than this lie between them.
    max_skipped: u64,
}

impl Coalescing {
    /// On a disk a request is cheap: each block is a run of its own, and no more than a page is read for nothing.
    const FAST_STORE: Self = Self { run_bytes: 0, max_skipped: 4096 };

    /// Over a network, a round trip costs more than some unwanted bytes do.
    const SLOW_STORE: Self = Self { run_bytes: 2 << 20, max_skipped: 128 << 10 };

    /// Runs grow, up to a limit, as long as there are enough of them to have all requests in flight.
    fn for_slow_store(objects: &[Located<'_>]) -> Self {
        let blocks = objects.chunk_by(|a, b| a.block() == b.block());
        let bytes: u64 = blocks.map(|group| u64::from(group[0].chain[0].length)).sum();
        let run_bytes = (bytes / REQUESTS_IN_FLIGHT as u64).clamp(Self::SLOW_STORE.run_bytes, MAX_RUN_BYTES);
        Self { run_bytes, ..Self::SLOW_STORE }
    }
}

/// An object that was asked for and is present.
struct Located<'a> {
    /// Its position in the list that was asked for.
    position: usize,
    chain: Vec<&'a Row>,
}

impl Located<'_> {
    /// The pack and the offset of the block that its chain starts in.
    fn block(&self) -> (u32, u32) {
        (self.chain[0].pack, self.chain[0].offset)
    }
}

/// Where a row's object is stored: its pack, its block's offset, and its start in that block.
fn place_of(row: &&Row) -> (u32, u32, u32) {
    (row.pack, row.offset, row.start)
}

impl Reader {
    /// Gives every object in `ids` to `take`, checked, from several threads and in no particular order.
    /// An error from `take` stops the reading.
    pub fn get_many(&self, ids: &[ObjectId], take: impl Fn(&Batch<'_>) -> Result<()> + Sync) -> Result<()> {
        let storage = self.store().storage();
        let index = self.index();
        let chains = Chains::look_up(&index, ids)?;
        let mut located = Vec::with_capacity(ids.len());
        let mut unread = Vec::new();
        for position in 0..ids.len() {
            match chains.get(position) {
                Some(chain) => located.push(Located { position, chain }),
                None => unread.push(position),
            }
        }
        // Deltas whose chains begin alike stand together, so that what they share is decoded once.
        located.par_sort_unstable_by(|a, b| {
            a.chain.iter().map(place_of).cmp(b.chain.iter().map(place_of)).then(a.position.cmp(&b.position))
        });

        let coalescing = if storage.is_slow() { Coalescing::for_slow_store(&located) } else { Coalescing::FAST_STORE };
        let runs = split_into_runs(&located, &coalescing);
        trace!(objects = ids.len(), runs = runs.len(), "reading objects in bulk");
        let unread = Mutex::new(unread);
        let mut rest = runs.as_slice();
        while !rest.is_empty() {
            let (count, gathered) =
                if storage.is_slow() { gather_deltas(storage, &index, rest)? } else { (rest.len(), Spans::default()) };
            let (stage, later) = rest.split_at(count);
            work_in_order(storage, stage, |run| {
                let frames = Frames::fetch(storage, &index, run, &coalescing, &gathered)?;
                let groups: Vec<_> = run.chunk_by(|a, b| a.block() == b.block()).collect();
                groups.into_par_iter().try_for_each(|group| {
                    let failed = frames.hand_over(ids, group, &take)?;
                    lock(&unread).extend(failed);
                    Ok(())
                })
            })?;
            rest = later;
        }

        // What is left is read one object at a time, which tries every copy and looks at the log again.
        let unread = std::mem::take(&mut *lock(&unread));
        if !unread.is_empty() {
            debug!(objects = unread.len(), "reading singly what could not be read in bulk");
        }
        work_in_order(storage, &unread, |&position| {
            let object = self.get(&ids[position]);
            take(&[(position, object.as_deref().map_err(Error::clone))])
        })
    }
}

/// Works through `items` from the front on every thread, so that the disk sees one sweep. An error stops all threads.
fn work_in_order<T: Sync>(storage: &Storage, items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work_until_done = || -> Result<()> {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            storage.system.check_interrupt()?;
            work(item)?;
        }
        Ok(())
    };
    storage.overlapped(|| {
        let workers = rayon::current_num_threads().min(items.len());
        (0..workers).into_par_iter().with_max_len(1).try_for_each(|_| {
            let outcome = work_until_done();
            if outcome.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            outcome
        })
    })
}

/// The deltas of one run lie all over the store, a few in each night's pack. So a slow store's are fetched for many runs
/// at once, which are a stage. Returns how many of the first runs that is, and their deltas.
fn gather_deltas(storage: &Storage, index: &Index, runs: &[&[Located<'_>]]) -> Result<(usize, Spans)> {
    let mut places = HashSet::new();
    let mut rows = Vec::new();
    let mut bytes = 0;
    let mut count = 0;
    while count < runs.len() && bytes < MAX_STAGE_BYTES {
        for row in runs[count].iter().flat_map(|object| &object.chain[1..]) {
            if places.insert(place_of(row)) {
                bytes += u64::from(row.length);
                rows.push(*row);
            }
        }
        count += 1;
    }
    rows.sort_unstable_by_key(place_of);
    let in_each_pack: Vec<&[&Row]> = rows.chunk_by(|a, b| a.pack == b.pack).collect();
    let frames = Mutex::new(Vec::new());
    work_in_order(storage, &in_each_pack, |rows| {
        let mut rows = rows.iter().peekable();
        for mut span in Spans::plan(rows.clone().copied().collect(), Coalescing::SLOW_STORE.max_skipped).0 {
            span.fetch(storage, index)?;
            // Only the frames are kept, and not what lies between them.
            while let Some(row) = rows.next_if(|row| span.covers(row)) {
                lock(&frames).extend(span.cut_out(row));
            }
        }
        Ok(())
    })?;
    Ok((count, Spans::sorted(std::mem::take(&mut *lock(&frames)))))
}

/// Cuts objects that are sorted by their blocks into runs.
fn split_into_runs<'a>(objects: &'a [Located<'a>], coalescing: &Coalescing) -> Vec<&'a [Located<'a>]> {
    let mut runs = Vec::new();
    let mut start = 0;
    let mut bytes = 0;
    for (at, object) in objects.iter().enumerate() {
        let is_in_new_block = at == start || objects[at - 1].block() != object.block();
        let limit = if is_in_new_block { coalescing.run_bytes } else { MAX_RUN_BYTES };
        if at > start && bytes >= limit {
            runs.push(&objects[start..at]);
            start = at;
            bytes = 0;
        }
        // A block that several objects share is counted for the first of them only.
        let uncounted = if is_in_new_block { &object.chain[..] } else { &object.chain[1..] };
        bytes += uncounted.iter().map(|row| u64::from(row.length)).sum::<u64>();
    }
    if start < objects.len() {
        runs.push(&objects[start..]);
    }
    runs
}

/// The stored bytes that one run needs.
struct Frames<'a> {
    storage: &'a Storage,
    index: &'a Index,
    spans: Spans,
    /// Those that were fetched for its whole stage.
    gathered: &'a Spans,
}

impl<'a> Frames<'a> {
    fn fetch(
        storage: &'a Storage,
        index: &'a Index,
        run: &[Located<'_>],
        coalescing: &Coalescing,
        gathered: &'a Spans,
    ) -> Result<Self> {
        let rows = run.iter().flat_map(|object| &object.chain).filter(|row| gathered.frame(row).is_none());
        let mut spans = Spans::plan(rows.copied().collect(), coalescing.max_skipped);
        for span in &mut spans.0 {
            span.fetch(storage, index)?;
        }
        Ok(Self { storage, index, spans, gathered })
    }

    /// Gives `take` the objects of `group`, whose chains all start in one block.
    /// Returns the positions of those that could not be decoded or do not have their id.
    fn hand_over(
        &self,
        ids: &[ObjectId],
        group: &[Located<'_>],
        take: &impl Fn(&Batch<'_>) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let block = self.decode(group[0].chain[0], &[]).unwrap_or_default();
        let mut failed = Vec::new();
        let mut whole = Vec::new();
        let mut deltas = DecodedDeltas::default();
        let mut last_chain = Vec::new();
        for &Located { position, ref chain } in group {
            if let [row] = &chain[..] {
                match row.object_in(&block) {
                    Some(bytes) if ObjectId::of(bytes) == ids[position] => whole.push((position, Ok(bytes))),
                    _ => failed.push(position),
                }
                continue;
            }
            match self.decode_delta(chain, &block, &mut last_chain) {
                Some(bytes) if ObjectId::of(&bytes) == ids[position] => deltas.push(position, bytes),
                _ => failed.push(position),
            }
            if deltas.bytes >= MAX_DELTA_BYTES {
                std::mem::take(&mut deltas).hand_over(take)?;
            }
        }
        if !whole.is_empty() {
            take(&whole)?;
        }
        deltas.hand_over(take)?;
        Ok(failed)
    }

    /// Decodes the last object of a chain of two rows or more, given the decoded block of its first.
    /// `decoded` holds the deltas of the chain before, and is left holding this one's.
    fn decode_delta(&self, chain: &[&Row], block: &[u8], decoded: &mut Vec<DecodedLink>) -> Option<Rc<Vec<u8>>> {
        let is_shared =
            |(link, rows): &(&DecodedLink, &[&Row])| link.places == [place_of(&rows[0]), place_of(&rows[1])];
        let shared = decoded.iter().zip(chain.windows(2)).take_while(is_shared).count();
        decoded.truncate(shared);
        for rows in chain.windows(2).skip(shared) {
            let base = match decoded.last() {
                Some(link) => &link.bytes,
                None => chain[0].object_in(block)?,
            };
            let bytes = Rc::new(self.decode(rows[1], base)?);
            decoded.push(DecodedLink { places: [place_of(&rows[0]), place_of(&rows[1])], bytes });
        }
        Some(decoded.last()?.bytes.clone())
    }

    /// The content of a row's block.
    fn decode(&self, row: &Row, base: &[u8]) -> Option<Vec<u8>> {
        let sealed = self.gathered.frame(row).or_else(|| self.spans.frame(row))?;
        let inside = open_frame(self.storage, self.index.pack_name(row), row, sealed.to_vec()).ok()?;
        decompress(inside, base)
    }
}

/// One delta of a chain, decoded.
struct DecodedLink {
    /// Where its base is stored, and where it is.
    places: [(u32, u32, u32); 2],
    bytes: Rc<Vec<u8>>,
}

/// Objects that were stored as deltas and wait to be handed over, each with its position.
#[derive(Default)]
struct DecodedDeltas {
    objects: Vec<(usize, Rc<Vec<u8>>)>,
    bytes: usize,
}

impl DecodedDeltas {
    fn push(&mut self, position: usize, object: Rc<Vec<u8>>) {
        self.bytes += object.len();
        self.objects.push((position, object));
    }

    fn hand_over(self, take: &impl Fn(&Batch<'_>) -> Result<()>) -> Result<()> {
        if self.objects.is_empty() {
            return Ok(());
        }
        let batch: Vec<_> = self.objects.iter().map(|(position, bytes)| (*position, Ok(bytes.as_slice()))).collect();
        take(&batch)
    }
}
