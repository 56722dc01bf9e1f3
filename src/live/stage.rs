//! Making files in a directory that only we can change, where they wait to be put in place.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::{Attributes, Cursor, Dir, File, FileType};
use crate::error::{Error, Optional, Result, describe};
use crate::path::RelPath;

/// A file this large is worth sending to the disk at once, while others are still being decoded.
const EAGER_WRITEBACK: usize = 64 << 10;

/// One thing to do to one path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Put<'a> {
    /// Owner-only until it is given its attributes.
    Dir,
    /// A file of one chunk or none, made in one go.
    File(#[serde(with = "serde_bytes")] &'a [u8], Attributes),
    /// A file of this size that is all hole, to be filled by parts.
    Blank(u64),
    Part(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    /// For a directory, or a file that was filled by parts.
    Finish(Attributes),
    Symlink(#[serde(with = "serde_bytes")] &'a [u8], Attributes),
    Special(FileType, u64, Attributes),
    /// Another name for the file at this path.
    Link(RelPath),
    /// Takes back a file that could not be filled.
    Discard,
}

/// Something about a path that the target could not hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Unmet {
    pub path: RelPath,
    pub what: String,
}

impl Unmet {
    pub(crate) fn all(path: &RelPath, whats: Vec<String>) -> impl Iterator<Item = Self> {
        whats.into_iter().map(|what| Self { path: path.clone(), what })
    }
}

/// Carries out `batch` beneath `stage`. `shown` stands for `stage` in errors.
pub(crate) fn put_all(stage: &Dir, shown: &Path, batch: &[(RelPath, Put<'_>)]) -> Result<Vec<Unmet>> {
    let mut putter = Putter { stage, cursor: Cursor::new(stage), filling: None };
    let mut unmet = Vec::new();
    for (path, put) in batch {
        let whats = putter.put(path, put).map_err(|cause| Error::io("write", &shown.join(path), &cause))?;
        unmet.extend(Unmet::all(path, whats));
    }
    Ok(unmet)
}

struct Putter<'a> {
    stage: &'a Dir,
    cursor: Cursor<'a>,
    /// The file that the last part went to.
    filling: Option<(&'a RelPath, File)>,
}

impl<'a> Putter<'a> {
    fn put(&mut self, path: &'a RelPath, put: &Put<'_>) -> io::Result<Vec<String>> {
        let (dir, name) = self.cursor.parent(path)?;
        match put {
            Put::Dir => dir.make_dir(name, 0o700)?,
            Put::File(bytes, attributes) => {
                let file = dir.create(name, 0o600)?;
                write(&file, bytes, 0)?;
                return file.set_attributes(attributes, true);
            }
            Put::Blank(size) => dir.create(name, 0o600)?.set_len(*size)?,
            Put::Part(offset, bytes) => {
                let open = self.filling.take().filter(|(open, _)| *open == path);
                let file = open.map_or_else(|| dir.open_for_writing(name), |(_, file)| Ok(file))?;
                write(&file, bytes, *offset)?;
                self.filling = Some((path, file));
            }
            Put::Finish(attributes) => return dir.open(name)?.set_attributes(attributes, true),
            Put::Symlink(target, attributes) => {
                dir.make_symlink(&name, target)?;
                return dir.set_attributes_of(name, attributes);
            }
            Put::Special(file_type, device, attributes) => {
                return match dir.make_special(&name, *file_type, *device) {
                    Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                        Ok(vec![format!("the special file itself ({})", describe(&cause))])
                    }
                    made => made.and_then(|()| dir.set_attributes_of(name, attributes)),
                };
            }
            Put::Link(first) => {
                let mut cursor = Cursor::new(self.stage);
                let (first_dir, first_name) = cursor.parent(first)?;
                if first_dir.hard_link(first_name, dir, name).optional()?.is_none() {
                    return Ok(vec!["the file itself (it is a hard link to one that could not be made)".to_owned()]);
                }
            }
            Put::Discard => dir.remove(name)?,
        }
        Ok(Vec::new())
    }
}

fn write(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_at(bytes, offset)?;
    if bytes.len() >= EAGER_WRITEBACK {
        file.start_writeback(offset..offset.saturating_add(bytes.len() as u64));
    }
    Ok(())
}
