//! The handle of an open store. It holds the parts together and passes each call to the part that owns the state.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::debug;

use super::cache::Cache;
use super::crypto::Keys;
use super::files::{self, DuplicatedFile, StoredFiles};
use super::index::Segments;
use super::log::{EntriesOfFormat1, Log, LogFiles, LogView, Stance, Urgency, digest};
use super::pack::{Compression, check_frames, read_directory};
use super::pin::PinFile;
use super::reserve;
use super::storage::Storage;
use crate::backend::Backend;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::StoreId;
use crate::format::store::{Change, LogEntry, Row, SegmentInfo, State, StoreFormat, StoredConfig};
use crate::format::{FileName, Folder, HistoryId, ObjectId};
use crate::os::System;

/// An open store. Clones share it.
#[derive(Clone)]
pub(crate) struct Store(Arc<Parts>);

struct Parts {
    storage: Arc<Storage>,
    config: StoredConfig,
    compression: Compression,
    log: Log,
    segments: Segments,
}

/// What the store is, and where.
impl Store {
    /// A store whose log has not been read yet.
    pub(super) fn new(
        storage: Storage,
        config: StoredConfig,
        pin: Option<PinFile>,
        stance: Stance,
        compression: Compression,
    ) -> Self {
        let storage = Arc::new(storage);
        let log = Log::new(storage.clone(), config.format, pin, stance);
        let segments = Segments::new(storage.clone());
        Self(Arc::new(Parts { storage, config, compression, log, segments }))
    }

    pub(super) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    pub(super) fn commit_log(&self) -> &Log {
        &self.0.log
    }

    pub(super) fn segments(&self) -> &Segments {
        &self.0.segments
    }

    pub(super) fn compression(&self) -> Compression {
        self.0.compression
    }

    /// A fresh name for a pack or a segment.
    pub(super) fn new_file_name(&self) -> FileName {
        FileName { seen: self.log().head, salt: self.system().random_bytes() }
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.storage().backend
    }

    pub fn address(&self) -> &str {
        &self.storage().address
    }

    pub fn system(&self) -> &System {
        &self.storage().system
    }

    /// This store's part of the local cache.
    pub fn cache(&self) -> &Cache {
        &self.storage().cache
    }

    pub fn id(&self) -> StoreId {
        self.0.config.id
    }

    pub fn is_encrypted(&self) -> bool {
        self.0.config.encrypted
    }

    pub fn keys(&self) -> Keys<'_> {
        Keys::new(self.storage(), &self.0.log)
    }

    /// The format that it has now, as far as the log has been read.
    pub fn format(&self) -> StoreFormat {
        self.0.log.format()
    }

    /// Fails unless the store can hold what the caller is about to ask of it. `what` is the subject of a sentence.
    pub fn need_format_2(&self, what: &str) -> Result<()> {
        if self.format() == StoreFormat::One {
            let message = format!("{what} needs format 2, and the store at {} has format 1", self.address());
            return Err(Error::new(ErrorKind::Unsupported, message).with_remedy(Remedy::UpgradeStore));
        }
        Ok(())
    }

    /// Whether the two are one store at one address.
    pub fn is_same_store(&self, other: &Self) -> bool {
        self.0.config.id == other.0.config.id && self.address() == other.address()
    }

    /// Whether a request costs a round trip, so that reads are worth merging, overlapping and caching.
    pub fn is_slow(&self) -> bool {
        self.storage().is_slow()
    }

    /// Whether its files are on a server, where someone else may be able to read them.
    pub fn is_on_another_machine(&self) -> bool {
        self.backend().is_remote()
    }

    /// Whether an I/O error may pass, as a network's does. On a local disk it says that the file is unreadable.
    pub fn has_transient_errors(&self) -> bool {
        self.storage().has_transient_errors()
    }

    /// Runs parallel work that mostly waits for the backend, on more threads than cores if the store is slow.
    pub fn overlapped<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.storage().overlapped(work)
    }

    /// Runs work that reads the same parts of packs many times over, so that each is fetched about once.
    pub fn holding_pages<T>(&self, work: impl FnOnce() -> T) -> T {
        self.storage().pages.hold(work)
    }

    /// Drops the cached copies of files that are no longer live.
    pub fn prune_cache(&self) {
        let view = self.log();
        let (state, head) = (view.state, view.head);
        self.segments().prune_cache(&state);
        if self.is_slow() {
            let is_live = |path: &str| Folder::Packs.parse(path).is_some_and(|name| state.packs.contains_key(&name));
            self.cache().prune(Folder::Packs.name(), is_live);
            self.log_files().prune_cache(state.floor(), head);
        }
    }
}

/// The log.
impl Store {
    /// The log as far as it has been read.
    pub fn log(&self) -> LogView {
        self.0.log.view()
    }

    /// The state as far as the log has been read.
    pub fn state(&self) -> Arc<State> {
        self.0.log.state()
    }

    /// See [`Log::state_for_reading`].
    pub fn state_for_reading(&self) -> Result<Arc<State>> {
        self.0.log.state_for_reading()
    }

    /// Reads what others have committed since the last look.
    pub fn refresh(&self) -> Result<Arc<State>> {
        self.0.log.refresh()
    }

    /// Whether the log, read anew, no longer lists this snapshot. A log that has lost entries cannot tell.
    pub fn has_forgotten(&self, history: &HistoryId, snapshot: ObjectId) -> bool {
        let Ok(state) = self.refresh() else { return false };
        self.log().lost.is_empty() && state.snapshots(history).iter().all(|listed| listed.id != snapshot)
    }

    /// Whether its log is no longer the one that has been read.
    pub fn has_gone_back(&self) -> Result<bool> {
        self.0.log.has_gone_back()
    }

    /// See [`Log::commit`].
    pub fn commit(&self, decide: impl FnMut(&State) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        let state = self.0.log.commit(decide)?;
        reserve::top_up(self.storage(), &state);
        Ok(state)
    }

    /// See [`reserve::making_room`].
    pub fn making_room<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        reserve::making_room(self.storage(), || self.state(), work)
    }

    /// See [`reserve::renew`].
    pub fn renew_reserve(&self) {
        reserve::renew(self.storage(), &self.state());
    }

    /// Records that packs hold wrong bytes, so that writers store their objects afresh.
    pub fn mark_damaged(&self, packs: BTreeSet<FileName>) -> Result<()> {
        if packs.is_empty() {
            return Ok(());
        }
        debug!(?packs, "marking packs as damaged");
        self.commit(|state| {
            let unmarked = packs.iter().filter(|name| state.is_sound(name));
            Ok(unmarked.copied().map(Change::MarkDamaged).collect())
        })?;
        Ok(())
    }

    /// Fails if no commit could succeed, so that a writer can stop before it does any work.
    pub fn check_writable(&self) -> Result<()> {
        self.log().check_features_for_writing()?;
        self.0.log.check_may_add()?;
        self.log().refuse_lost_entries(&[])
    }

    /// Makes the entries up to the head durable, whoever wrote them.
    pub fn sync_log(&self) -> Result<()> {
        self.0.log.sync()
    }

    /// Lets the next create on this machine start from what has been read of the log.
    pub fn save_digest(&self) {
        digest::save(self.cache(), self.log_files(), &self.log());
    }

    pub fn remove_digest(&self) {
        digest::remove(self.cache());
    }

    pub fn log_files(&self) -> &LogFiles {
        self.0.log.files()
    }

    /// See [`Log::conflict_copies`].
    pub fn conflict_copies(&self) -> Result<Vec<(String, LogEntry)>> {
        self.0.log.conflict_copies()
    }

    /// See [`Log::raise_floor`].
    pub fn raise_floor(&self, urgency: Urgency) -> Result<u64> {
        self.0.log.raise_floor(urgency)
    }

    /// See [`Log::delete_void_files`].
    pub fn delete_void_log_files(&self, old: EntriesOfFormat1) -> Result<Vec<(String, u64)>> {
        self.0.log.delete_void_files(old)
    }

    /// The seal of the file with this name and salt, so that the fuzzer can put any content behind it.
    #[cfg(any(test, feature = "fuzz"))]
    pub fn seal_for_file(&self, name: &str, salt: &[u8; 32]) -> super::crypto::Seal {
        self.storage().sealer.for_file(name, salt)
    }
}

/// Single files, for gc, verify and repair. These go to the store itself and never to the cache.
impl Store {
    /// Lists these folders, whether or not the log names their files.
    pub fn list_files(&self, folders: &[&str]) -> Result<StoredFiles> {
        files::list(self.storage(), folders)
    }

    /// The bytes in the store's packs, parity, index, log and unfinished uploads, waste included.
    pub fn space_used(&self) -> Result<u64> {
        files::space_used(self.storage())
    }

    /// The caller must know that no log entry names these files as live, and that none ever will.
    pub fn delete_files(&self, paths: &[&str]) -> Result<()> {
        files::delete(self.storage(), paths)
    }

    /// Both copies of the config and of each key.
    pub fn duplicated_files(&self) -> Result<Vec<DuplicatedFile>> {
        let mut files = Vec::new();
        // A rotation ends by replacing one copy of the config after the other, so until then they may differ.
        if !self.keys().is_rotating() {
            files.extend(DuplicatedFile::of_config(&self.0.config.text));
        }
        if self.is_encrypted() {
            files.extend(self.keys().list()?.iter().flat_map(DuplicatedFile::of_key));
        }
        Ok(files)
    }

    /// Whether a copy holds the bytes that it should. A missing one is `NotFound`.
    pub fn is_intact(&self, file: &DuplicatedFile) -> Result<bool> {
        file.is_intact(self.storage())
    }

    /// Replaces a copy by the bytes that it should hold.
    pub fn rewrite(&self, file: &DuplicatedFile) -> Result<()> {
        file.rewrite(self.storage())
    }

    /// Reads a whole segment, and fails if it is missing or damaged.
    pub fn check_segment(&self, name: &FileName, info: &SegmentInfo) -> Result<()> {
        self.segments().check(name, info)
    }

    /// See [`read_directory`].
    pub fn pack_rows(&self, name: &FileName, size: u64, pack: u32) -> Result<Vec<Row>> {
        read_directory(self.storage(), name, size, pack)
    }

    /// See [`check_frames`].
    pub fn check_frames(&self, name: &FileName, rows: &[Row]) -> Result<()> {
        check_frames(self.storage(), name, rows)
    }
}
