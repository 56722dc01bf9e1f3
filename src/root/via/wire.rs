//! What the host and the helper say to each other.
//!
//! A frame is a length, a number and a body. Each request gets one answer under its own number, so
//! the helper can never send more than was asked for. A frame numbered zero gets no answer; an
//! empty one is a heartbeat, which shows that its sender is alive.

use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::path::RelPath;
use crate::os::{FileId, Stat};
use crate::root::filter::Selection;
use crate::root::lock::LockRequest;
use crate::root::readable::Xattrs;
use crate::root::swap::{Put, Staging, StepNumber, Swap};

/// Both ends must be of one release and one revision of the wire. Raise the number after the slash with any change
/// to a type that crosses it, wherever that type is declared.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/6");

/// How often the helper shows that it is alive, and after how long without a sign it is given up.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// How much of files or of a list the helper puts in one answer, and the longest answer that the host takes. The
/// difference leaves room for attributes and for the item that fills a page.
pub(super) const PAGE_SIZE: usize = 2 << 20;
pub(crate) const MAX_ANSWER: usize = 8 << 20;

/// The decoder counts a number at its full width of eight bytes, even if it came as one.
pub(crate) const MAX_DECODED: usize = 8 * MAX_ANSWER;

/// The number of a frame that gets no answer.
pub(super) const UNNUMBERED: u64 = 0;

/// Something that the helper keeps for the host: a file, a lock or the rest of a list.
pub(super) type Handle = u64;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    /// Frees what a handle stands for, before any later request is begun.
    Release(Handle),
    Query(Query),
    Order(#[serde(borrow)] Order<'a>),
}

/// These leave the root as it is, and are answered side by side.
#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    Stat(RelPath),
    Scan(ScanQuery),
    Page(Handle),
    Open(Vec<RelPath>),
    FindDatabases(Vec<RelPath>),
    WatchForDatabase(RelPath),
    OpenDatabase { path: RelPath, must_copy: bool },
    Read(Handle, Vec<Range<u64>>),
    Hash(Handle, Vec<Range<u64>>),
    NextData(Handle, u64),
    Changed(Handle),
    Lock(LockRequest),
    Actor,
    IgnoresCase(RelPath),
    HasUnfinishedRestore(RelPath),
}

/// These are carried out one after another, and to their end even if the host goes away.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order<'a> {
    ClearForeignStaging,
    Make,
    BeginStaging(Staging),
    Stage(Staging, #[serde(borrow)] Vec<(StepNumber, Put<'a, StepNumber>)>),
    SyncStaging(Staging, usize),
    Swap(Staging, Swap),
    RollBack(Staging, Swap),
    EndStaging(Staging, Option<Swap>),
}

impl Request<'_> {
    /// Whether a rollback may have to make this request. Ctrl-C does not end the wait for its answer.
    pub fn is_needed_for_rollback(&self) -> bool {
        match self {
            Self::Query(query) => matches!(query, Query::Stat(_) | Query::Page(_) | Query::Lock(_)),
            Self::Release(_) | Self::Order(_) => true,
        }
    }

    /// Whether the number of such requests grows with the data, so that they would flood a log.
    pub fn is_frequent(&self) -> bool {
        matches!(
            self,
            Self::Query(Query::Open(_) | Query::Read(..) | Query::Hash(..) | Query::NextData(..) | Query::Changed(_))
                | Self::Order(Order::Stage(..))
        )
    }

    /// What the log calls it. The request itself may hold a file's content.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Release(_) => "release",
            Self::Query(Query::Stat(_)) => "stat",
            Self::Query(Query::Scan(_)) => "scan",
            Self::Query(Query::Page(_)) => "next page",
            Self::Query(Query::Open(_)) => "open",
            Self::Query(Query::FindDatabases(_)) => "find databases",
            Self::Query(Query::WatchForDatabase(_)) => "watch for a database",
            Self::Query(Query::OpenDatabase { .. }) => "open a database",
            Self::Query(Query::Read(..)) => "read",
            Self::Query(Query::Hash(..)) => "hash",
            Self::Query(Query::NextData(..)) => "find data between holes",
            Self::Query(Query::Changed(_)) => "check for a change",
            Self::Query(Query::Lock(_)) => "lock",
            Self::Query(Query::Actor) => "name the user",
            Self::Query(Query::IgnoresCase(_)) => "test whether case is ignored",
            Self::Query(Query::HasUnfinishedRestore(_)) => "look for an unfinished restore",
            Self::Order(Order::ClearForeignStaging) => "clear foreign staging",
            Self::Order(Order::Make) => "make the root",
            Self::Order(Order::BeginStaging(_)) => "begin staging",
            Self::Order(Order::Stage(..)) => "stage",
            Self::Order(Order::SyncStaging(..)) => "sync staging",
            Self::Order(Order::Swap(..)) => "swap",
            Self::Order(Order::RollBack(..)) => "roll back",
            Self::Order(Order::EndStaging(..)) => "end staging",
        }
    }
}

/// A filter as it crosses the wire. It only spares the helper from walking what the host would refuse.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScanQuery {
    /// As JSON.
    pub rules: String,
    pub ignores_case_in: Vec<RelPath>,
    pub selection: Selection,
    pub keep_empty_ancestors: bool,
    pub own_files: Option<OwnFiles>,
}

/// The identities of the host's own files. They mean something only to the kernel with this boot id, which both
/// ends share under `sudo` or with a container.
#[derive(Serialize, Deserialize)]
pub(crate) struct OwnFiles {
    pub boot_id: String,
    pub identities: Vec<FileId>,
}

/// Some items of a list, one after another.
#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    pub items: ByteBuf,
    /// The first page names all the others, so that they can be asked for together.
    pub others: Range<Handle>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OpenFile {
    pub stat: Stat,
    pub xattrs: Xattrs,
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Body {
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
pub(crate) struct OpenDatabase {
    pub file: OpenFile,
    pub wal: Option<OpenFile>,
    pub rollback: Option<OpenFile>,
    pub in_use: bool,
    pub may_be_torn: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum LockAnswer {
    /// The statuses come only with a lock on the root itself.
    Held(Handle, Option<RootStats>),
    NotNeeded,
    Taken(RelPath, String),
}

/// What every operation asks for as soon as it has locked the root. Sending it with the lock saves two round trips.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RootStats {
    pub root: Option<Stat>,
    pub staging: Option<Stat>,
}

/// A frame's header is the length of its body as a `u32`, and its number as a `u64`. Both are little-endian.
const LENGTH_SIZE: usize = size_of::<u32>();
const HEADER_SIZE: usize = LENGTH_SIZE + size_of::<u64>();

pub(super) const HEARTBEAT_FRAME: [u8; HEADER_SIZE] = [0; HEADER_SIZE];

pub(crate) fn append(value: &impl Serialize, to: &mut Vec<u8>) -> io::Result<()> {
    bincode::serde::encode_into_std_write(value, to, bincode::config::standard()).map_err(io::Error::other)?;
    Ok(())
}

/// Takes one value off the front of `bytes`. No length in it is believed beyond `LIMIT`.
pub(crate) fn take<'a, T: Deserialize<'a>, const LIMIT: usize>(bytes: &mut &'a [u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<LIMIT>();
    let (value, used) = bincode::serde::borrow_decode_from_slice(bytes, config).ok()?;
    *bytes = bytes.get(used..)?;
    Some(value)
}

pub(crate) fn frame(number: u64, body: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; HEADER_SIZE];
    append(body, &mut frame)?;
    let length = u32::try_from(frame.len() - HEADER_SIZE).map_err(io::Error::other)?;
    frame[..LENGTH_SIZE].copy_from_slice(&length.to_le_bytes());
    frame[LENGTH_SIZE..HEADER_SIZE].copy_from_slice(&number.to_le_bytes());
    Ok(frame)
}

/// A frame's number and body.
pub(crate) fn read_frame(from: &mut impl Read, limit: usize) -> io::Result<(u64, Vec<u8>)> {
    let mut header = [0; HEADER_SIZE];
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
