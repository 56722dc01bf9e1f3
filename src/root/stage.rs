//! Making files in a directory that only we can change, where they wait to be put in place.
//!
//! What the filesystem cannot hold is named and passed over. Only a failure of the disk is an error.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Optional, Result, describe};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::os::{self, Attributes, Cursor, Dir, File, FileType};

/// A file this large is worth sending to the disk at once, while others are still being decoded.
const EAGER_WRITEBACK: usize = 64 << 10;

/// How much of a file is in memory while it is copied.
const COPY_BUFFER: u64 = 1 << 20;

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
    /// Another name for the file at this path or, where there are no hard links, a copy with these attributes.
    Link(RelPath, Attributes),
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
    /// For a name that differs from one beside it only in case, or in another way that the filesystem ignores.
    pub(crate) const NAME_TAKEN: &str = "the name, so it is left out (the target takes it for another that is there)";

    /// For a name with a character or a length that the filesystem does not allow.
    pub(crate) const BAD_NAME: &str = "the name, so it is left out (the target does not allow it)";

    const TOO_LARGE: &str = "a file of this size, so it is left out";

    /// Drops what was said of a staged file whose name, or whose directory's, was then refused.
    pub(crate) fn without_left_out(mut unmet: Vec<Self>) -> Vec<Self> {
        let is_about_the_name = |one: &Self| [Self::NAME_TAKEN, Self::BAD_NAME].contains(&one.what.as_str());
        let refused = Refused::default();
        for one in unmet.iter().filter(|one| is_about_the_name(one)) {
            refused.insert(&one.path);
        }
        unmet.retain(|one| is_about_the_name(one) || !refused.covers(&one.path));
        unmet
    }

    pub(crate) fn all(path: &RelPath, whats: Vec<String>) -> impl Iterator<Item = Self> {
        whats.into_iter().map(|what| Self { path: path.clone(), what })
    }
}

/// The paths that the target refused. Nothing more is done at or beneath them: where case is
/// ignored, that would be done to another file.
#[derive(Default)]
pub(crate) struct Refused(Mutex<BTreeSet<RelPath>>);

impl Refused {
    pub fn covers(&self, path: &RelPath) -> bool {
        // None lies beneath another, so only the nearest before `path` can be its ancestor.
        lock(&self.0).range(..=path).next_back().is_some_and(|refused| path.starts_with(refused))
    }

    /// Whether it is new here.
    pub fn insert(&self, path: &RelPath) -> bool {
        lock(&self.0).insert(path.clone())
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub fn paths(&self) -> Vec<RelPath> {
        lock(&self.0).iter().cloned().collect()
    }
}

/// Where the names in a batch come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Names {
    Saved,
    /// We chose them, or have made them already, so to refuse one is a failure.
    Own,
}

/// Carries out `batch` beneath `stage`. `shown` stands for `stage` in errors.
pub(crate) fn put_all(
    stage: &Dir,
    shown: &Path,
    batch: &[(RelPath, Put<'_>)],
    names: Names,
    refused: &Refused,
) -> Result<Vec<Unmet>> {
    let mut cursor = Cursor::new(stage);
    let mut putter = Putter { stage, filling: None, links_have_attributes: None };
    let mut unmet = Vec::new();
    for (path, put) in batch {
        if refused.covers(path) {
            continue;
        }
        let failed = |cause: io::Error| Error::io("write", &shown.join(path.to_path()), &cause);
        let (dir, name) = cursor.parent(path).map_err(failed)?;
        let what = match putter.put(dir, &name, path, put) {
            Ok(whats) => {
                unmet.extend(Unmet::all(path, whats));
                continue;
            }
            Err(NotMade::Unsupported(what)) => what,
            Err(NotMade::Name(what, _)) if names == Names::Saved => what.to_owned(),
            Err(NotMade::Failed(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
                if !refused.insert(path) {
                    continue;
                }
                putter.filling = None;
                dir.remove(&name).map_err(failed)?;
                Unmet::TOO_LARGE.to_owned()
            }
            // Another thread has just found the file too large, and removed it.
            Err(_) if refused.covers(path) => continue,
            Err(NotMade::Name(_, cause) | NotMade::Failed(cause)) => return Err(failed(cause)),
        };
        refused.insert(path);
        unmet.push(Unmet { path: path.clone(), what });
    }
    Ok(unmet)
}

/// Why a path was not made.
enum NotMade {
    /// The filesystem does not take its name.
    Name(&'static str, io::Error),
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
    /// From the call that makes a file or a directory.
    fn plain(cause: io::Error) -> Self {
        if cause.kind() == io::ErrorKind::AlreadyExists {
            Self::Name(Unmet::NAME_TAKEN, cause)
        } else if os::is_bad_name(&cause) {
            Self::Name(Unmet::BAD_NAME, cause)
        } else {
            Self::Failed(cause)
        }
    }

    /// From the call that makes a link or a special file. A link's target can be too long as well as its name.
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

struct Putter<'a> {
    stage: &'a Dir,
    /// The file that the last part went to.
    filling: Option<(&'a RelPath, File)>,
    /// Whether a symbolic link's own time and owner can be set here, once that has been tried.
    links_have_attributes: Option<bool>,
}

impl<'a> Putter<'a> {
    fn put(&mut self, dir: &Dir, name: &Path, path: &'a RelPath, put: &Put<'_>) -> Made {
        match put {
            Put::Dir => dir.make_dir(name, 0o700).map_err(NotMade::plain)?,
            Put::File(bytes, attributes) => {
                let file = create(dir, name)?;
                write(&file, bytes, 0)?;
                return Ok(file.set_attributes(attributes, true)?);
            }
            Put::Blank(size) => create(dir, name)?.set_len(*size)?,
            Put::Part(offset, bytes) => {
                let open = self.filling.take().filter(|(open, _)| *open == path);
                let file = open.map_or_else(|| dir.open_for_writing(name), |(_, file)| Ok(file))?;
                write(&file, bytes, *offset)?;
                self.filling = Some((path, file));
            }
            Put::Finish(attributes) => return Ok(dir.open(name)?.set_attributes(attributes, true)?),
            Put::Symlink(target, attributes) => return self.symlink(dir, name, target, attributes),
            Put::Special(file_type, device, attributes) => return special(dir, name, *file_type, *device, attributes),
            Put::Link(first, attributes) => return self.hard_link(dir, name, first, attributes),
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
                file.set_attributes(attributes, true)?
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

/// Holes stay holes.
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
