//! Lines and rows that lie in several pieces: telling from a few bytes of each piece whether the whole may match, and
//! putting those together that may.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::matcher::{MAX_CLUE, Matcher};
use super::units::{UnitId, Units};
use crate::base::error::Result;
use crate::base::threads::lock;

/// How much of each end of a fragment is kept: all that a clue which crosses it can lie in.
const EDGE: usize = MAX_CLUE - 1;

/// Stitches of about this many bytes are in memory together.
const BYTES_AT_ONCE: usize = 64 << 20;

/// What is remembered of a stretch of a unit whose line or row goes on elsewhere.
pub(super) struct Fragment {
    start: u32,
    size: u32,
    pub has_clue: bool,
    /// Its first and its last bytes. If it is shorter than they are, both start with all of it.
    head: [u8; EDGE],
    tail: [u8; EDGE],
}

impl Fragment {
    pub fn new(unit: &[u8], range: Range<usize>, has_clue: bool) -> Self {
        let bytes = &unit[range.clone()];
        let edge = bytes.len().min(EDGE);
        let mut head = [0; EDGE];
        head[..edge].copy_from_slice(&bytes[..edge]);
        let mut tail = [0; EDGE];
        tail[..edge].copy_from_slice(&bytes[bytes.len() - edge..]);
        Self { start: range.start as u32, size: bytes.len() as u32, has_clue, head, tail }
    }

    pub fn size(&self) -> usize {
        self.size as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Piece {
    unit: UnitId,
    start: u32,
    size: u32,
}

/// A line or a row, as far as its fragments have been met.
#[derive(Default)]
pub(super) struct Stitch {
    pub pieces: Vec<Piece>,
    pub size: usize,
    pub has_clue: bool,
    /// The last bytes so far.
    seam: Vec<u8>,
}

impl Stitch {
    pub fn clear(&mut self) {
        self.pieces.clear();
        self.size = 0;
        self.has_clue = false;
        self.seam.clear();
    }

    /// Adds a fragment, or its first `most` bytes. Nothing may follow one that is cut short.
    pub fn push(&mut self, matcher: &Matcher, unit: UnitId, fragment: &Fragment, most: usize) {
        let size = fragment.size().min(most);
        if size == 0 {
            return;
        }
        self.has_clue |= fragment.has_clue;
        let edge = size.min(EDGE);
        if !self.has_clue && self.size > 0 {
            let before = self.seam.len();
            self.seam.extend_from_slice(&fragment.head[..edge]);
            self.has_clue = matcher.has_clue(&self.seam);
            self.seam.truncate(before);
        }
        self.seam.extend_from_slice(&fragment.tail[..edge]);
        self.seam.drain(..self.seam.len().saturating_sub(EDGE));
        self.pieces.push(Piece { unit, start: fragment.start, size: size as u32 });
        self.size += size;
    }
}

/// The distinct stitches that may match. `Note` is what the one who searches them has to know of each.
pub(super) struct Candidates<Note> {
    numbers: HashMap<(Vec<Piece>, Note), usize>,
}

impl<Note: Eq + std::hash::Hash + Sync> Candidates<Note> {
    pub fn new() -> Self {
        Self { numbers: HashMap::new() }
    }

    /// Returns its place among the results of [`Self::search`].
    pub fn add(&mut self, pieces: Vec<Piece>, note: Note) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry((pieces, note)).or_insert(next)
    }

    /// Reads each, and returns what `search` makes of its bytes.
    pub fn search<T: Send>(
        self,
        units: &Units<'_>,
        search: impl Fn(&[u8], &Note) -> T + Sync,
    ) -> Result<Vec<Result<T>>> {
        let mut all: Vec<_> = self.numbers.into_iter().collect();
        all.sort_unstable_by_key(|(_, number)| *number);
        let all: Vec<(Vec<Piece>, Note)> = all.into_iter().map(|(candidate, _)| candidate).collect();

        let mut results = Vec::with_capacity(all.len());
        while results.len() < all.len() {
            let mut group: Vec<&[Piece]> = Vec::new();
            let mut bytes = 0;
            for (pieces, _) in &all[results.len()..] {
                group.push(pieces);
                bytes += size_of_all(pieces);
                if bytes >= BYTES_AT_ONCE {
                    break;
                }
            }
            let notes = all[results.len()..].par_iter().map(|(_, note)| note);
            let wholes = read_wholes(units, &group)?.into_par_iter();
            results.par_extend(wholes.zip(notes).map(|(whole, note)| Ok(search(&whole?, note))));
        }
        Ok(results)
    }
}

fn size_of_all(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.size as usize).sum()
}

/// Where the bytes of a piece go.
struct Destination {
    whole: usize,
    offset: usize,
    piece: Piece,
}

fn read_wholes(units: &Units<'_>, group: &[&[Piece]]) -> Result<Vec<Result<Vec<u8>>>> {
    let mut destinations: BTreeMap<UnitId, Vec<Destination>> = BTreeMap::new();
    for (whole, pieces) in group.iter().enumerate() {
        let mut offset = 0;
        for piece in *pieces {
            destinations.entry(piece.unit).or_default().push(Destination { whole, offset, piece: *piece });
            offset += piece.size as usize;
        }
    }
    let wholes: Vec<Result<Vec<u8>>> = group.iter().map(|pieces| Ok(vec![0; size_of_all(pieces)])).collect();
    let wholes = Mutex::new(wholes);
    units.read_each(&Vec::from_iter(destinations.keys().copied()), |unit, bytes| {
        let mut wholes = lock(&wholes);
        for Destination { whole, offset, piece } in &destinations[&unit] {
            let size = piece.size as usize;
            match (&mut wholes[*whole], &bytes) {
                (Ok(whole), Ok(bytes)) => {
                    whole[*offset..][..size].copy_from_slice(&bytes[piece.start as usize..][..size])
                }
                (whole, Err(error)) => *whole = Err(error.clone()),
                (Err(_), Ok(_)) => {}
            }
        }
    })?;
    Ok(std::mem::take(&mut *lock(&wholes)))
}
