//! The journal of a restore in place, and recovery from it.
//!
//! It is durable before the root is touched, and gone only once the root is wholly old or wholly new.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::format::{ObjectId, SourceId, Time, codec};
use crate::os::{Dir, Disk, File, Lock};
use crate::root::{Kept, Staging, Swap, WritableRoot};
use crate::store::{Change, Listing, Store, Version, unless_damaged};

const CURRENT: &str = "journal";

/// A journal whose root could not be found. It may only have been unmounted.
const DORMANT: &str = "dormant";

/// How many steps or touches go in one record, which keeps each small even with the longest paths.
const PER_RECORD: usize = 32;

/// How much of a journal is written at a time.
const BUFFER: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Phase {
    /// The root is as it was, and has a staging directory to be removed.
    Staging,
    /// The root may be a mixture.
    Swapping,
    /// The root is restored, and has a staging directory to be removed.
    Done,
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub phase: Phase,
    pub staging: Staging,
    pub safety: Option<SafetyMark>,
}

/// A header as it is stored. The staging directory's base follows it in the record, unless that is the root.
#[derive(Serialize, Deserialize)]
struct StoredHeader {
    phase: Phase,
    token: u64,
    base_inode: u64,
    base_mode: u16,
    base_mtime: Time,
    safety: Option<SafetyMark>,
}

impl Header {
    fn encode(&self) -> Vec<u8> {
        let Staging { token, ref base, base_inode, base_mode, base_mtime } = self.staging;
        let stored =
            StoredHeader { phase: self.phase, token, base_inode, base_mode, base_mtime, safety: self.safety.clone() };
        if base.is_root() { codec::encode(&stored) } else { codec::encode(&(stored, base)) }
    }

    fn parse(record: &[u8]) -> Option<Self> {
        let in_root = codec::decode(record, "").map(|stored| (stored, RelPath::root()));
        let (stored, base) = in_root.or_else(|_| codec::decode(record, "")).ok()?;
        let StoredHeader { phase, token, base_inode, base_mode, base_mtime, safety } = stored;
        Some(Self { phase, staging: Staging { token, base, base_inode, base_mode, base_mtime }, safety })
    }
}

/// Says which safety snapshot is a restore's, from before it is committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SafetyMark {
    /// What the journal is called once the restore is rolled back, until that store has forgotten the snapshot.
    needless: String,
    source: SourceId,
    /// The number of the safety snapshot before it.
    after: u64,
    created: Time,
}

impl SafetyMark {
    pub fn new(store: &Store, source: &SourceId, created: Time) -> Self {
        let after = store.state().histories.get(source).map_or(0, |history| history.last_safety);
        Self { needless: needless_in(store), source: source.clone(), after, created }
    }

    fn fits(&self, listing: &Listing) -> bool {
        matches!(listing.version, Version::Safety(number) if number > self.after) && listing.created == self.created
    }
}

fn needless_in(store: &Store) -> String {
    format!("needless-{:.16}", ObjectId::of(store.address().as_bytes()))
}

/// What recovery did.
#[derive(Debug, Default)]
pub(crate) struct Recovered {
    pub rolled_back: bool,
    pub kept: Vec<Kept>,
}

/// The place for one root's journal.
pub(crate) struct Journal {
    pub(super) disk: Disk,
    pub(super) path: PathBuf,
}

impl Journal {
    /// `root` says which root, wherever it is, in a way that stays the same from run to run.
    pub fn new(disk: &Disk, state_dir: &Path, root: &[u8]) -> Self {
        Self { disk: disk.clone(), path: state_dir.join("restores").join(format!("{:.32}", ObjectId::of(root))) }
    }

    pub(super) fn dir(&self) -> Result<Option<Dir>> {
        self.disk.open_dir(&self.path).optional().at("open", &self.path)
    }

    /// Takes this user's lock on the root, which holds even where the root itself cannot be locked.
    pub fn try_lock(&self, lock: Lock) -> Result<Option<File>> {
        let file =
            self.disk.make_dirs(&self.path, 0o700).and_then(|dir| dir.open_or_create("lock")).at("lock", &self.path)?;
        Ok(file.try_lock(lock).at("lock", &self.path)?.then_some(file))
    }

    /// Whether a restore is running or was cut short.
    pub fn exists(&self) -> Result<bool> {
        self.has(CURRENT)
    }

    /// Whether a restore was cut short in a root that could not be found since.
    pub fn has_dormant(&self) -> Result<bool> {
        self.has(DORMANT)
    }

    fn has(&self, name: &str) -> Result<bool> {
        let Some(dir) = self.dir()? else { return Ok(false) };
        Ok(dir.stat(name).optional().at("read", &self.path)?.is_some())
    }

    /// Whether there is anything to recover: a journal, or a dormant one whose staging directory is back.
    pub fn is_pending(&self, root: &dyn WritableRoot) -> Result<bool> {
        if self.exists()? {
            return Ok(true);
        }
        match unless_damaged(self.read(DORMANT))?.flatten() {
            Some((header, _)) => is_staged(root, &header),
            None => Ok(false),
        }
    }

    pub(super) fn write(&self, header: &Header, swap: &Swap) -> Result<()> {
        let write = |file: &File| {
            let mut file = BufWriter::with_capacity(BUFFER, file);
            let mut checksum = blake3::Hasher::new();
            for record in encode(header, swap) {
                checksum.update(&record);
                file.write_all(&record)?;
            }
            file.write_all(checksum.finalize().as_bytes())?;
            file.flush()
        };
        self.disk.save_in_pieces(&self.path.join(CURRENT), write).at("write", self.path.join(CURRENT))
    }

    fn read(&self, name: &str) -> Result<Option<(Header, Swap)>> {
        let path = self.path.join(name);
        let Some(bytes) = self.disk.read(&path, 1 << 40).optional().at("read", &path)? else { return Ok(None) };
        let body = bytes.split_last_chunk().filter(|(body, sum)| ObjectId::of(body).0 == **sum);
        body.and_then(|(body, _)| parse(body)).map(Some).ok_or_else(|| {
            Error::new(ErrorKind::Damaged, format!("the restore journal {} is damaged", escape_path(&path)))
                .with_hint("delete it, and run the restore again")
        })
    }

    /// Finishes whatever a journal says was cut short. Call it with the root locked exclusively.
    pub fn recover(&self, root: &dyn WritableRoot) -> Result<Recovered> {
        let Some(dir) = self.dir()? else { return Ok(Recovered::default()) };
        if !self.exists()? && self.read(DORMANT)?.map_or(Ok(false), |(header, _)| is_staged(root, &header))? {
            dir.rename(DORMANT, &dir, CURRENT).at("write", &self.path)?;
        }
        let Some((mut header, swap)) = self.read(CURRENT)? else { return Ok(Recovered::default()) };
        // The process may have died before what it wrote was durable.
        dir.sync().at("sync", &self.path)?;
        let mut recovered = Recovered::default();
        if header.phase != Phase::Staging && !is_staged(root, &header)? {
            if header.phase == Phase::Done {
                root.end_staging(&header.staging, None)?;
            }
            dir.remove(DORMANT).optional().and_then(|_| dir.rename(CURRENT, &dir, DORMANT)).at("write", &self.path)?;
            return Ok(recovered);
        }
        if header.phase == Phase::Swapping {
            recovered.kept = root.roll_back(&header.staging, &swap)?;
            // Removing the staging directory destroys what tells a rollback how far the swap had got.
            header.phase = Phase::Staging;
            self.write(&header, &Swap::default())?;
        }
        recovered.rolled_back = header.phase == Phase::Staging;
        recovered.kept.extend(self.close(root, &header, &swap)?);
        Ok(recovered)
    }

    /// Removes the staging directory, and then the journal.
    pub(super) fn close(&self, root: &dyn WritableRoot, header: &Header, swap: &Swap) -> Result<Vec<Kept>> {
        let kept = root.end_staging(&header.staging, (header.phase == Phase::Done).then_some(swap))?;
        let Some(dir) = self.dir()? else { return Ok(kept) };
        let closed = match header.safety.as_ref().filter(|_| header.phase != Phase::Done) {
            Some(SafetyMark { needless, .. }) => {
                dir.remove(needless).optional().and_then(|_| dir.rename(CURRENT, &dir, needless))
            }
            None => dir.remove(CURRENT),
        };
        closed.at("remove", self.path.join(CURRENT)).map(|()| kept)
    }

    /// Forgets the safety snapshot of a restore that was rolled back, which the next `undo` would otherwise take.
    pub fn forget_needless_safety(&self, store: &Store) -> Result<()> {
        let name = needless_in(store);
        let Some((Header { safety: Some(mark), .. }, _)) = self.read(&name)? else { return Ok(()) };
        store.commit(|state| {
            let needless = state.snapshots(&mark.source).iter().filter(|listing| mark.fits(listing));
            Ok(needless.map(|listing| Change::Forget(mark.source.clone(), listing.id)).collect())
        })?;
        self.dir()?.map_or(Ok(()), |dir| dir.remove(&name).optional().map(drop)).at("remove", self.path.join(name))
    }
}

fn is_staged(root: &dyn WritableRoot, header: &Header) -> Result<bool> {
    // Whether the parent exists is known without a further request to a root behind a command.
    let path = header.staging.path()?;
    Ok(root.stat(&path.parent().unwrap_or_default())?.is_some() && root.stat(&path)?.is_some())
}

/// The records of a journal, each after its length.
pub(super) fn encode(header: &Header, swap: &Swap) -> impl Iterator<Item = Vec<u8>> {
    let steps = swap.steps.chunks(PER_RECORD).map(|steps| Swap { steps: steps.to_vec(), touches: Vec::new() });
    let touches = swap.touches.chunks(PER_RECORD).map(|touches| Swap { steps: Vec::new(), touches: touches.to_vec() });
    let records = std::iter::once(header.encode()).chain(steps.chain(touches).map(|part| codec::encode(&part)));
    records.map(|record| [&(record.len() as u32).to_le_bytes()[..], &record].concat())
}

pub(super) fn parse(mut bytes: &[u8]) -> Option<(Header, Swap)> {
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let record;
        (record, bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        records.push(record);
    }
    let (header, parts) = records.split_first()?;
    let mut swap = Swap::default();
    for part in parts {
        let part: Swap = codec::decode(part, "").ok()?;
        swap.steps.extend(part.steps);
        swap.touches.extend(part.touches);
    }
    Some((Header::parse(header)?, swap))
}
