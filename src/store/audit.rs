//! Checking a pack against its seals and its objects' ids, in the store itself and never in the cache.

use rayon::prelude::*;

use super::pack::{Row, damaged};
use super::reader::checked;
use super::{Store, compress};
use crate::base::error::Result;
use crate::format::{FileName, Folder};

impl Store {
    /// Checks every frame that a pack's directory gave `rows` for, and every whole object in them.
    /// A delta's frame is only opened: decoding it takes its base, which is the reader's affair.
    pub fn check_frames(&self, name: &FileName, rows: &[Row]) -> Result<()> {
        let step: u32 = if self.backend().is_remote() { 4 << 20 } else { 1 << 20 };
        let stretches: Vec<&[Row]> = rows.chunk_by(|a, b| a.offset / step == b.offset / step).collect();
        stretches.into_par_iter().try_for_each(|stretch| self.check_stretch(name, stretch))
    }

    fn check_stretch(&self, name: &FileName, rows: &[Row]) -> Result<()> {
        self.system().check_interrupt()?;
        let Some((first, last)) = rows.first().zip(rows.last()) else { return Ok(()) };
        let mut bytes = self.backend().read(&Folder::Packs.path(name), first.frame().start..last.frame().end)?;
        self.system().progress.advance(bytes.len() as u64);
        // From the back, so that each frame can be split off, and the first is never copied.
        for block in rows.chunk_by(|a, b| a.offset == b.offset).rev() {
            let sealed = match (block[0].offset - first.offset) as usize {
                0 => std::mem::take(&mut bytes),
                start if start <= bytes.len() => bytes.split_off(start),
                _ => return Err(damaged(name)),
            };
            let inside = self.open_frame(name, &block[0], sealed)?;
            if block[0].base.is_none() {
                let plain = compress::unpack(inside, &[]).ok_or_else(|| damaged(name))?;
                block.iter().try_for_each(|row| checked(name, row, &plain).map(drop))?;
            }
        }
        Ok(())
    }
}
