//! What the host and the helper say to each other.
//!
//! A frame is a length, a number and a body. Each request gets one answer under its own number, so
//! the helper can never send more than was asked for. A frame numbered zero gets no answer; an
//! empty one shows that its sender is alive.

use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::path::RelPath;
use crate::os::{FileId, Stat};
use crate::root::{LockRequest, Put, Selection, Staging, Swap, Xattrs};

/// Both ends must be of one release, and have the same revision of this file.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/2");

/// How often the helper shows that it is alive, and after how long without a sign it is given up.
pub(super) const BEAT: Duration = Duration::from_secs(5);
pub(super) const SILENCE: Duration = Duration::from_secs(30);

/// The longest answer, and how much of files or of a list the helper puts in one.
pub(super) const MAX_ANSWER: usize = 8 << 20;
pub(super) const PAGE: usize = 2 << 20;

/// Something that the helper keeps for the host: a file, a lock or the rest of a list.
pub(super) type Handle = u64;

#[derive(Serialize, Deserialize)]
pub(super) enum Request<'a> {
    /// Frees what a handle stands for, before any later request is begun.
    Release(Handle),
    Query(Query),
    Order(#[serde(borrow)] Order<'a>),
}

/// These leave the root as it is, and are answered side by side.
#[derive(Serialize, Deserialize)]
pub(super) enum Query {
    Stat(RelPath),
    /// The rules only spare the helper from walking what the host would refuse.
    Scan {
        rules: String,
        ignores_case_in: Vec<RelPath>,
        selection: Selection,
        keep_empty_ancestors: bool,
        /// The filter's identities, which mean something only to the kernel with this [`boot_id`].
        own_files: Option<(String, Vec<FileId>)>,
    },
    Page(Handle),
    Open(Vec<RelPath>),
    FindDatabases(Vec<RelPath>),
    WatchForDatabase(RelPath),
    OpenDatabase(RelPath, bool),
    Read(Handle, Range<u64>),
    Hash(Handle, Vec<Range<u64>>),
    NextData(Handle, u64),
    Changed(Handle),
    LockRequest(LockRequest),
    Actor,
    IgnoresCase(RelPath),
    HasUnfinishedRestore(RelPath),
}

/// These are carried out one after another, and to their end even if the host goes away.
#[derive(Serialize, Deserialize)]
pub(super) enum Order<'a> {
    ClearForeignStaging,
    Make,
    BeginStaging(Staging),
    Stage(Staging, #[serde(borrow)] Vec<(RelPath, Put<'a>)>),
    SealStaging(Staging, usize),
    Swap(Staging, Swap),
    RollBack(Staging, Swap),
    EndStaging(Staging, Option<Swap>),
}

/// The same on both ends if they run on one kernel, as with `sudo` or a container.
pub(super) fn boot_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// Some items of a list, one after another.
#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    pub items: ByteBuf,
    /// The first page names all the others, so that they can be asked for together.
    pub others: Range<Handle>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OpenFile {
    pub stat: Stat,
    pub xattrs: Xattrs,
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Body {
    /// All of a small file that held still while it was read. It is closed already.
    Whole {
        bytes: ByteBuf,
        /// Whether its status alone showed that it held still.
        is_quiet: bool,
    },
    Open {
        handle: Handle,
        has_holes: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct OpenDatabase {
    pub file: OpenFile,
    pub journals: [Option<OpenFile>; 2],
    pub in_use: bool,
    pub may_be_torn: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum LockOutcome {
    /// With the status of the root and of its staging directory, which a verb asks for as soon as it has locked the root.
    Held(Handle, Option<[Option<Stat>; 2]>),
    NotNeeded,
    Taken(RelPath, String),
}

const HEADER: usize = 12;

pub(super) const BEAT_FRAME: [u8; HEADER] = [0; HEADER];

pub(super) fn append(value: &impl Serialize, to: &mut Vec<u8>) -> io::Result<()> {
    bincode::serde::encode_into_std_write(value, to, bincode::config::standard()).map(drop).map_err(io::Error::other)
}

/// Takes one value off the front of `bytes`. No length in it is believed beyond `LIMIT`.
pub(super) fn take<'a, T: Deserialize<'a>, const LIMIT: usize>(bytes: &mut &'a [u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<LIMIT>();
    let (value, used) = bincode::serde::borrow_decode_from_slice(bytes, config).ok()?;
    *bytes = bytes.get(used..)?;
    Some(value)
}

pub(super) fn frame(number: u64, body: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = BEAT_FRAME.to_vec();
    append(body, &mut frame)?;
    let length = u32::try_from(frame.len() - HEADER).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame[4..HEADER].copy_from_slice(&number.to_le_bytes());
    Ok(frame)
}

/// A frame's number and body.
pub(super) fn read_frame(from: &mut impl Read, limit: usize) -> io::Result<(u64, Vec<u8>)> {
    let mut header = BEAT_FRAME;
    from.read_exact(&mut header)?;
    let [a, b, c, d, number @ ..] = header;
    let length = u32::from_le_bytes([a, b, c, d]) as usize;
    if length > limit {
        return Err(io::Error::other("the helper sent an answer that is too long"));
    }
    let mut body = vec![0; length];
    from.read_exact(&mut body)?;
    Ok((u64::from_le_bytes(number), body))
}
