//! The ordinary files of one directory, in little memory.
//!
//! A walk of a million files is in memory until its snapshot is committed. So each takes a row of 40 bytes and its name.

use crate::base::path::Name;
use crate::format::Time;
use crate::os::Stat;

/// The files of a directory seldom differ in more ways, and the list is searched for each.
const MAX_TEMPLATES: usize = 64;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// They are sorted by name.
#[derive(Clone, Default)]
pub(super) struct PackedFiles {
    rows: Vec<Row>,
    names: Vec<u8>,
    templates: Vec<Template>,
}

pub(super) struct PackedFile<'a> {
    pub name: &'a [u8],
    pub stat: Stat,
    pub is_new: bool,
    pub shows_changes: bool,
}

/// What is particular to one file.
#[derive(Clone, Copy)]
struct Row {
    size: u64,
    inode: u64,
    /// In nanoseconds since 1970.
    mtime: i64,
    ctime: i64,
    name_start: u32,
    name_length: u16,
    template: u8,
}

/// What many files have in common. The fields of the status that a row has are zero.
#[derive(Clone, Copy, PartialEq)]
struct Template {
    stat: Stat,
    is_new: bool,
    shows_changes: bool,
}

impl PackedFiles {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = PackedFile<'_>> {
        (0..self.len()).map(|at| self.at(at))
    }

    pub fn at(&self, position: usize) -> PackedFile<'_> {
        let row = &self.rows[position];
        let Template { stat, is_new, shows_changes } = self.templates[usize::from(row.template)];
        let stat =
            Stat { size: row.size, inode: row.inode, mtime: to_time(row.mtime), ctime: to_time(row.ctime), ..stat };
        PackedFile { name: self.name_of(row), stat, is_new, shows_changes }
    }

    pub fn position(&self, name: &Name) -> Option<usize> {
        self.rows.binary_search_by(|row| self.name_of(row).cmp(name.as_bytes())).ok()
    }

    pub fn reserve(&mut self, files: usize, name_bytes: usize) {
        self.rows.reserve_exact(files);
        self.names.reserve_exact(name_bytes);
    }

    /// Returns whether the file was added, which it is only if a row can hold it exactly.
    pub fn push(&mut self, file: PackedFile<'_>) -> bool {
        let Some(row) = self.row_for(&file) else { return false };
        self.rows.push(row);
        self.names.extend(file.name);
        true
    }

    pub fn remove(&mut self, position: usize) {
        self.rows.remove(position);
    }

    pub fn shrink_to_fit(&mut self) {
        self.rows.shrink_to_fit();
        self.names.shrink_to_fit();
        self.templates.shrink_to_fit();
    }

    pub fn distrust_devices(&mut self, is_distrusted: impl Fn(u64) -> bool) {
        for template in &mut self.templates {
            template.shows_changes &= !is_distrusted(template.stat.device);
        }
    }

    fn name_of(&self, row: &Row) -> &[u8] {
        &self.names[row.name_start as usize..][..row.name_length.into()]
    }

    fn row_for(&mut self, file: &PackedFile<'_>) -> Option<Row> {
        let PackedFile { name, stat, is_new, shows_changes } = *file;
        let common = Stat { size: 0, inode: 0, mtime: Time::default(), ctime: Time::default(), ..stat };
        Some(Row {
            size: stat.size,
            inode: stat.inode,
            mtime: to_nanos(stat.mtime)?,
            ctime: to_nanos(stat.ctime)?,
            name_start: self.names.len().try_into().ok()?,
            name_length: name.len().try_into().ok()?,
            template: self.number_of(Template { stat: common, is_new, shows_changes })?,
        })
    }

    fn number_of(&mut self, template: Template) -> Option<u8> {
        if let Some(at) = self.templates.iter().position(|known| *known == template) {
            return at.try_into().ok();
        }
        if self.templates.len() == MAX_TEMPLATES {
            return None;
        }
        self.templates.push(template);
        (self.templates.len() - 1).try_into().ok()
    }
}

fn to_nanos(time: Time) -> Option<i64> {
    let nanos = time.seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(time.nanos.into())?;
    (to_time(nanos) == time).then_some(nanos)
}

fn to_time(nanos: i64) -> Time {
    Time { seconds: nanos.div_euclid(NANOS_PER_SECOND), nanos: nanos.rem_euclid(NANOS_PER_SECOND) as u32 }
}
