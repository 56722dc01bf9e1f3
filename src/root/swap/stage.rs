//! Staging: making files in a directory that only we can change, where they wait to be put in place.
//!
//! What the filesystem cannot hold is reported as unmet and passed over. Only a failure of the disk is an error.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::plan::StepNumber;
use super::unmet::{Limitation, Refused, Unmet};
use crate::base::error::{Error, Optional, Result, describe};
use crate::base::path::RelPath;
use crate::os::{self, Attributes, Cursor, Dir, File, FileType};

/// A file this large is worth sending to the disk at once, while others are still being decoded.
const EAGER_WRITEBACK: usize = 64 << 10;

/// How much of a file is in memory while it is copied.
const COPY_BUFFER: u64 = 1 << 20;

/// How a batch names its files: by path in a restore into a directory, and by step in a restore in place.
pub(crate) trait Destination: Clone + PartialEq {
    /// Where the file lies beneath the directory in which it is staged.
    fn staged_path(&self) -> Cow<'_, RelPath>;
}

impl Destination for RelPath {
    fn staged_path(&self) -> Cow<'_, RelPath> {
        Cow::Borrowed(self)
    }
}

impl Destination for StepNumber {
    fn staged_path(&self) -> Cow<'_, RelPath> {
        Cow::Owned(self.as_path())
    }
}

/// What to do to the staged files of some steps.
pub(crate) type StagedBatch<'a> = [(StepNumber, Put<'a, StepNumber>)];

/// One thing to do to one staged file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Put<'a, At = RelPath> {
    /// Owner-only until it is given its attributes.
    Dir,
    /// A file of one chunk or none, made in one go.
    File(#[serde(with = "serde_bytes")] &'a [u8], Attributes),
    /// A file of this size that is all hole, to be filled by parts.
    Blank(u64),
    /// Bytes of such a file, with their offset.
    Part(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    /// Sets the attributes of a directory, or of a file that was filled by parts.
    Finish(Attributes),
    /// A symbolic link to this target.
    Symlink(#[serde(with = "serde_bytes")] &'a [u8], Attributes),
    /// A FIFO, or a device with this number.
    Special(FileType, u64, Attributes),
    /// Another name for this staged file or, where there are no hard links, a copy with these attributes.
    Link(At, Attributes),
    /// Takes back a file that could not be filled.
    Discard,
}

/// Where the names in a batch come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Names {
    /// They come from a snapshot, so one that the target refuses is unmet.
    Saved,
    /// We chose them, or have made them already, so to refuse one is a failure.
    Own,
}

/// Carries out `batch` beneath `stage`. `shown` stands for `stage` in errors.
pub(crate) fn put_all<At: Destination>(
    stage: &Dir,
    shown: &Path,
    batch: &[(At, Put<'_, At>)],
    names: Names,
    refused: &Refused,
) -> Result<Vec<Unmet<At>>> {
    let mut cursor = Cursor::new(stage);
    let mut writer = StageWriter { stage, filling: None, links_have_attributes: None };
    let mut unmet = Vec::new();
    for (at, put) in batch {
        let path = at.staged_path();
        if refused.covers(&path) {
            continue;
        }
        let failed = |cause: io::Error| Error::io("write", &shown.join(path.to_path()), &cause);
        let (dir, name) = cursor.parent(&path).map_err(failed)?;
        let refusal = match writer.put(dir, &name, at, put) {
            Ok(lacking) => {
                for what in lacking {
                    unmet.push(Unmet { path: at.clone(), what: Limitation::Other(what) });
                }
                continue;
            }
            Err(NotMade::Unsupported(what)) => Limitation::Other(what),
            Err(NotMade::Name(what, _)) if names == Names::Saved => what,
            Err(NotMade::Failed(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
                // Several threads write parts of one file. Only the first to fail removes and reports it.
                if !refused.insert(&path) {
                    continue;
                }
                writer.filling = None;
                dir.remove(&name).map_err(failed)?;
                Limitation::TooLarge
            }
            // Another thread has just found the file too large, and removed it.
            Err(_) if refused.covers(&path) => continue,
            Err(NotMade::Name(_, cause) | NotMade::Failed(cause)) => return Err(failed(cause)),
        };
        refused.insert(&path);
        unmet.push(Unmet { path: at.clone(), what: refusal });
    }
    Ok(unmet)
}

/// Why a path was not made.
enum NotMade {
    /// The filesystem does not take its name.
    Name(Limitation, io::Error),
    /// The filesystem has no such kind of file.
    Unsupported(String),
    Failed(io::Error),
}

impl From<io::Error> for NotMade {
    fn from(cause: io::Error) -> Self {
        Self::Failed(cause)
    }
}

impl NotMade {
    /// Classifies a failure to make a file or a directory.
    fn plain(cause: io::Error) -> Self {
        if cause.kind() == io::ErrorKind::AlreadyExists {
            Self::Name(Limitation::NameTaken, cause)
        } else if os::is_bad_name(&cause) {
            Self::Name(Limitation::BadName, cause)
        } else {
            Self::Failed(cause)
        }
    }

    /// Classifies a failure to make a link or a special file. A name that is too long may be the link's target, so it
    /// is not blamed on the link's own name.
    fn special(kind: &str, cause: io::Error) -> Self {
        if os::is_unsupported(&cause) || os::is_bad_name(&cause) {
            Self::Unsupported(format!("the {kind} itself ({})", describe(&cause)))
        } else {
            Self::plain(cause)
        }
    }
}

/// What a path that was made lacks, in words.
type Made = std::result::Result<Vec<String>, NotMade>;

struct StageWriter<'a, At> {
    stage: &'a Dir,
    /// The file that the last part went to. It stays open, since the next part usually goes there too.
    filling: Option<(&'a At, File)>,
    /// Whether a symbolic link's own time and owner can be set here, once that has been tried.
    links_have_attributes: Option<bool>,
}

impl<'a, At: Destination> StageWriter<'a, At> {
    fn put(&mut self, dir: &Dir, name: &Path, at: &'a At, put: &Put<'_, At>) -> Made {
        match put {
            Put::Dir => dir.make_dir(name, 0o700).map_err(NotMade::plain)?,
            Put::File(bytes, attributes) => {
                let file = create(dir, name)?;
                write(&file, bytes, 0)?;
                return finish(&file, attributes);
            }
            Put::Blank(size) => create(dir, name)?.set_len(*size)?,
            Put::Part(offset, bytes) => {
                let file = match self.filling.take() {
                    Some((open, file)) if open == at => file,
                    _ => dir.open_for_writing(name)?,
                };
                write(&file, bytes, *offset)?;
                self.filling = Some((at, file));
            }
            Put::Finish(attributes) => return finish(&dir.open(name)?, attributes),
            Put::Symlink(target, attributes) => return self.symlink(dir, name, target, attributes),
            Put::Special(file_type, device, attributes) => return special(dir, name, *file_type, *device, attributes),
            Put::Link(first, attributes) => return self.hard_link(dir, name, &first.staged_path(), attributes),
            Put::Discard => dir.remove(name)?,
        }
        Ok(Vec::new())
    }

    fn symlink(&mut self, dir: &Dir, name: &Path, target: &[u8], attributes: &Attributes) -> Made {
        let refused = |cause| NotMade::special("symbolic link", cause);
        if self.links_have_attributes.is_none() {
            // sshfs sets the time and owner of the file that a link points to, wherever that is.
            // A link to itself shows this, and leads to nothing that could be harmed.
            dir.make_symlink(name, name.as_os_str().as_encoded_bytes()).map_err(refused)?;
            self.links_have_attributes = Some(!dir.follows_link_to_itself(name)?);
            dir.remove(name)?;
        }
        dir.make_symlink(name, target).map_err(refused)?;
        // sshfs makes a link that could lead out of the mount, and then lets nobody read it, not even an undo.
        if let Err(cause) = dir.read_link(name) {
            dir.remove(name)?;
            return Err(refused(cause));
        }
        if self.links_have_attributes == Some(false) {
            return Ok(vec!["the link's own time and owner (the target would set those of its file)".to_owned()]);
        }
        Ok(dir.set_attributes_of(name, attributes)?)
    }

    fn hard_link(&mut self, dir: &Dir, name: &Path, first: &RelPath, attributes: &Attributes) -> Made {
        let mut cursor = Cursor::new(self.stage);
        let (first_dir, first_name) = cursor.parent(first)?;
        let Some(stat) = first_dir.stat(&first_name).optional()? else {
            let what = "the file itself (it is a hard link to one that could not be made)";
            return Err(NotMade::Unsupported(what.to_owned()));
        };
        let cause = match first_dir.hard_link(&first_name, dir, name) {
            Ok(()) => return Ok(Vec::new()),
            Err(cause) if os::is_unsupported(&cause) => cause,
            Err(cause) => return Err(NotMade::plain(cause)),
        };
        let mut unmet = match stat.file_type {
            FileType::File => {
                let original = first_dir.open(&first_name).map_err(|cause| NotMade::special("hard link", cause))?;
                let file = create(dir, name)?;
                copy(&original, &file, stat.size)?;
                finish(&file, attributes)?
            }
            FileType::Symlink => self.symlink(dir, name, &first_dir.read_link(&first_name)?, attributes)?,
            file_type => special(dir, name, file_type, stat.size, attributes)?,
        };
        unmet.push(format!("the hard link, so it is a copy ({})", describe(&cause)));
        Ok(unmet)
    }
}

fn create(dir: &Dir, name: &Path) -> std::result::Result<File, NotMade> {
    dir.create(name, 0o600).map_err(NotMade::plain)
}

/// A file is added to the batch now, since its new mode may keep us from opening it again.
fn finish(file: &File, attributes: &Attributes) -> Made {
    let lacking = file.set_attributes(attributes, true)?;
    file.add_to_batch()?;
    Ok(lacking)
}

fn special(dir: &Dir, name: &Path, file_type: FileType, device: u64, attributes: &Attributes) -> Made {
    let Err(cause) = dir.make_special(name, file_type, device) else {
        return Ok(dir.set_attributes_of(name, attributes)?);
    };
    match NotMade::special("special file", cause) {
        // exfat-fuse makes a regular file instead, which the kernel reports as an I/O error.
        NotMade::Failed(_) if dir.stat(name).is_ok_and(|made| made.is_file()) => {
            dir.remove(name)?;
            Err(NotMade::Unsupported("the special file itself (the target has none)".to_owned()))
        }
        other => Err(other),
    }
}

/// Copies the data of a file, and leaves its holes as holes.
fn copy(original: &File, copy: &File, size: u64) -> io::Result<()> {
    copy.set_len(size)?;
    let mut bytes = Vec::new();
    let mut offset = 0;
    while let Some(data) = original.next_data(offset)? {
        offset = data.end.min(data.start + COPY_BUFFER);
        bytes.clear();
        if original.read_into(data.start..offset, &mut bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        write(copy, &bytes, data.start)?;
    }
    Ok(())
}

fn write(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_at(bytes, offset)?;
    if bytes.len() >= EAGER_WRITEBACK {
        file.start_writeback(offset..offset.saturating_add(bytes.len() as u64));
    }
    Ok(())
}
