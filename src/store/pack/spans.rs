//! Fetching the frames of many rows in few requests.

use std::ops::Range;

use crate::base::error::Result;
use crate::format::store::Row;
use crate::store::damage::is_damage;
use crate::store::index::Index;
use crate::store::storage::Storage;

/// The bytes of a pack that one request asks for.
pub(super) struct Span {
    pack: u32,
    range: Range<u64>,
    /// Empty until they are fetched, and if they cannot be.
    bytes: Vec<u8>,
}

impl Span {
    pub fn fetch(&mut self, storage: &Storage, index: &Index) -> Result<()> {
        let (name, _) = &index.packs()[self.pack as usize];
        match storage.read_pack(name, self.range.clone()) {
            Ok(bytes) => self.bytes = bytes,
            // A bad sector spoils only what lies on it, and that may have another copy. So the objects of this
            // span are left to be read singly.
            Err(error) if is_damage(&error) || !storage.has_transient_errors() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn covers(&self, row: &Row) -> bool {
        self.pack == row.pack && self.range.contains(&row.frame().start)
    }

    fn frame(&self, row: &Row) -> Option<&[u8]> {
        let start = u64::from(row.offset).checked_sub(self.range.start).filter(|_| self.pack == row.pack)?;
        self.bytes.get(start as usize..)?.get(..row.length as usize)
    }

    /// A span of one row's frame alone, if this one has its bytes.
    pub fn cut_out(&self, row: &Row) -> Option<Self> {
        Some(Self { pack: row.pack, range: row.frame(), bytes: self.frame(row)?.to_vec() })
    }
}

/// They are sorted by pack and offset.
#[derive(Default)]
pub(super) struct Spans(pub Vec<Span>);

impl Spans {
    /// Two frames share a span if no more than `max_skipped` unwanted bytes lie between them.
    pub fn plan(mut rows: Vec<&Row>, max_skipped: u64) -> Self {
        rows.sort_unstable_by_key(|row| (row.pack, row.offset));
        let mut spans: Vec<Span> = Vec::new();
        for row in rows {
            let frame = row.frame();
            match spans.last_mut() {
                Some(span) if span.pack == row.pack && frame.start <= span.range.end + max_skipped => {
                    span.range.end = span.range.end.max(frame.end);
                }
                _ => spans.push(Span { pack: row.pack, range: frame, bytes: Vec::new() }),
            }
        }
        Self(spans)
    }

    pub fn sorted(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable_by_key(|span| (span.pack, span.range.start));
        Self(spans)
    }

    /// The sealed bytes of a row's block, if they have been fetched.
    pub fn frame(&self, row: &Row) -> Option<&[u8]> {
        let next = self.0.partition_point(|span| (span.pack, span.range.start) <= (row.pack, row.offset.into()));
        self.0[next.checked_sub(1)?].frame(row)
    }
}
