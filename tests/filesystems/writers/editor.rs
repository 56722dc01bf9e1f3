//! A writer that changes bytes and never a size: with `pwrite`, through a shared mapping, and with the mtime put back.
//!
//! Beside a create, each write is of one byte, so that the ledger has every state that the file was in.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

use memmap2::MmapMut;

use super::{Area, Outcome, Writer};
use crate::ledger::{Bytes, Id, Ledger, Place, Version};

/// More than FUSE reads in one request, so that the two ends are read at different moments.
const EDITED_LENGTH: usize = 140_000;
const PAGE: usize = 4096;

/// 2020-01-01, an mtime that exFAT can hold.
const LONG_AGO: Duration = Duration::from_secs(1_577_836_800);

pub struct Editor {
    area: Area,
    edited: Id,
    backdated: Id,
    mapped: Id,
    mapping: MmapMut,
}

impl Editor {
    pub fn new(mut area: Area) -> Outcome<Self> {
        let edited = area.make_file(Place::inside(Ledger::TOP, "edited"), EDITED_LENGTH)?;
        let backdated = area.make_file(Place::inside(Ledger::TOP, "backdated"), PAGE)?;
        let mapped = area.make_file(Place::inside(Ledger::TOP, "mapped"), PAGE)?;
        let file = File::options().read(true).write(true).open(area.path(mapped))?;
        // SAFETY: only this writer changes the file. Should the product truncate it, the writers' process dies,
        // which the test reports.
        #[expect(unsafe_code)]
        let mapping = unsafe { MmapMut::map_mut(&file)? };
        Ok(Self { area, edited, backdated, mapped, mapping })
    }

    fn bytes(&self, id: Id) -> Bytes {
        match self.area.ledger.version(id) {
            Version::File(bytes) => bytes,
            other => unreachable!("the editor has only whole files, not {other:?}"),
        }
    }

    /// The first byte and then the last: a reader that has the old first and the new last has a mixture.
    fn edit_both_ends(&mut self) -> Outcome {
        let file = File::options().write(true).open(self.area.path(self.edited))?;
        let mut bytes = self.bytes(self.edited);
        bytes.first = bytes.first.wrapping_add(1);
        file.write_all_at(&[bytes.first], 0)?;
        self.area.ledger.changed(self.edited, Version::File(bytes));
        bytes.last = bytes.first;
        file.write_all_at(&[bytes.last], EDITED_LENGTH as u64 - 1)?;
        self.area.ledger.changed(self.edited, Version::File(bytes));
        Ok(())
    }

    fn edit_mapping(&mut self) {
        let mut bytes = self.bytes(self.mapped);
        bytes.first = bytes.first.wrapping_add(1);
        self.mapping[0] = bytes.first;
        self.area.ledger.changed(self.mapped, Version::File(bytes));
    }
}

impl Writer for Editor {
    fn area(&mut self) -> &mut Area {
        &mut self.area
    }

    fn step(&mut self) -> Outcome {
        if self.area.random.below(2) == 0 {
            return self.edit_both_ends();
        }
        self.edit_mapping();
        Ok(())
    }

    fn edit_unseen(&mut self) -> Outcome {
        let bytes = Bytes::new(self.area.random.number(), PAGE);
        self.mapping.copy_from_slice(&bytes.to_vec());
        self.area.ledger.changed(self.mapped, Version::File(bytes));

        let bytes = Bytes::new(self.area.random.number(), PAGE);
        let file = File::options().write(true).open(self.area.path(self.backdated))?;
        file.write_all_at(&bytes.to_vec(), 0)?;
        file.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO)?;
        self.area.ledger.changed(self.backdated, Version::File(bytes));
        Ok(())
    }
}
