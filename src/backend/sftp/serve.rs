//! An SFTP server through which a store can be read and added to, and nothing else.
//!
//! No request leads to a change in a file that has a name in the store, or to anything outside its directory:
//!
//! - An upload is known only to its own session, and gets its name only once it is closed. So no handle for writing
//!   ever leads to a named file.
//! - The name must be free, and one that a store's file can have. So can only a folder's.
//! - The file's time is that of its naming, by this machine's clock. Retention goes by those times, and so does a
//!   machine that vets the log without a ledger.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use bytes::Bytes;

use super::packet::{ReadError, read_packet};
use super::wire::{
    self, APPEND_ONLY, DENIED, END_OF_FILE, FAILURE, FileAttributes, NO_SUCH_FILE, OK, Reply, SftpRequest, UNSUPPORTED,
};
use crate::backend::local::{LocalBackend, WRITEBACK_STEP};
use crate::backend::names;
use crate::backend::unfinished::{UNFINISHED, is_unfinished_upload};
use crate::base::error::{At, Error, ErrorKind, Optional, Result, describe};
use crate::base::path::Name;
use crate::format::Folder;
use crate::format::store::{KeyId, LogFile, config, key, log};
use crate::os::{Dir, File, FileType, System, Temporary};

/// How many files and uploads a session may hold. Our client keeps about a hundred.
const MAX_HELD: usize = 512;

/// The most that one answer carries, well within what a client takes.
const MAX_READ: u32 = 256 << 10;
const NAMES_AT_ONCE: usize = 500;

/// No file of a store is as large.
const MAX_FILE_SIZE: u64 = 4 << 30;

/// Holds several of a client's writes, so that one call fetches them all.
const INPUT_BUFFER: usize = 256 << 10;

/// Serves the store in `dir` until the input ends.
pub(crate) fn serve_append_only(dir: &Path, input: impl Read, mut output: impl Write, system: &System) -> Result<()> {
    let dir = std::path::absolute(dir).at("find", dir)?;
    let store = LocalBackend::open(&system.disk, &dir)?;
    let mut session =
        Session { store, dir: &dir, system, handles: HashMap::new(), next_handle: 0, uploads: HashMap::new() };
    let not_sftp = || Error::new(ErrorKind::Invalid, "the input is not SFTP");
    let mut input = BufReader::with_capacity(INPUT_BUFFER, input);
    let mut is_greeted = false;
    loop {
        let packet = match read_packet(&mut input) {
            Ok(packet) => packet,
            Err(ReadError::Closed) => return Ok(()),
            Err(ReadError::NotSftp) => return Err(not_sftp()),
        };
        let answer = if is_greeted {
            let (id, request) = SftpRequest::decode(&packet).ok_or_else(not_sftp)?;
            match request {
                Some(request) => session.serve(request).unwrap_or_else(|cause| failure(&cause)).encode(id),
                None => status(UNSUPPORTED, APPEND_ONLY).encode(id),
            }
        } else {
            is_greeted = true;
            wire::answer_hello(&packet).ok_or_else(not_sftp)?
        };
        output.write_all(&answer).at("write", "the answer")?;
    }
}

struct Session<'a> {
    store: LocalBackend,
    dir: &'a Path,
    system: &'a System,
    handles: HashMap<Bytes, Handle>,
    next_handle: u64,
    /// The uploads that are closed and have no name yet, by what the client calls them.
    uploads: HashMap<String, Temporary>,
}

enum Handle {
    Reading(File),
    Writing(Writing),
    /// A folder that was opened as a file, in order to be synced.
    Folder(Dir),
    /// A folder, and its names that are still to be sent.
    Listing(Dir, Vec<Name>),
}

struct Writing {
    name: String,
    temporary: Temporary,
    size: u64,
    /// The kernel has been asked to flush all that lies before this offset.
    flushing: u64,
}

impl Session<'_> {
    fn serve(&mut self, request: SftpRequest<'_>) -> io::Result<Reply> {
        match request {
            SftpRequest::Open(path) => self.open(path),
            SftpRequest::Create(path) => {
                let name = self.name_of(path)?;
                if !is_unfinished_upload(&name) {
                    return Ok(denied());
                }
                self.hold(Handle::Writing(Writing { name, temporary: self.store.temporary()?, size: 0, flushing: 0 }))
            }
            SftpRequest::Close(handle) => {
                if let Handle::Writing(Writing { name, temporary, .. }) =
                    self.handles.remove(handle).ok_or_else(bad_handle)?
                {
                    self.uploads.insert(name, temporary);
                }
                Ok(done())
            }
            SftpRequest::Read { handle, offset, length } => {
                let Some(Handle::Reading(file)) = self.handles.get(handle) else { return Err(bad_handle()) };
                let mut data = Vec::new();
                file.read_into(offset..offset.saturating_add(length.min(MAX_READ).into()), &mut data)?;
                Ok(if data.is_empty() { status(END_OF_FILE, "") } else { Reply::Data(data.into()) })
            }
            SftpRequest::Write { handle, offset, data } => {
                let Some(Handle::Writing(writing)) = self.handles.get_mut(handle) else { return Err(bad_handle()) };
                writing.append(offset, data)
            }
            SftpRequest::OpenDir(path) => {
                let dir = self.store.in_folder_of(&self.name_of(path)?, |parent, name| parent.open_dir(name))?;
                let names = dir.names()?;
                self.hold(Handle::Listing(dir, names))
            }
            SftpRequest::ReadDir(handle) => {
                let Some(Handle::Listing(dir, names)) = self.handles.get_mut(handle) else { return Err(bad_handle()) };
                next_names(dir, names)
            }
            SftpRequest::Remove(path) => Ok(match self.uploads.remove(&self.name_of(path)?) {
                Some(_) => done(),
                None => denied(),
            }),
            SftpRequest::MakeDir(path) => {
                let name = self.name_of(path)?;
                if !is_folder_of_a_store(&name) {
                    return Ok(denied());
                }
                self.store.folder(&name)?;
                Ok(done())
            }
            SftpRequest::Stat(path) => {
                let stat = self.store.in_folder_of(&self.name_of(path)?, |parent, name| parent.stat(name))?;
                Ok(Reply::Attributes(FileAttributes::of(&stat).ok_or(io::ErrorKind::NotFound)?))
            }
            SftpRequest::Sync(handle) => {
                match self.handles.get(handle) {
                    Some(Handle::Writing(writing)) => writing.temporary.file().sync()?,
                    Some(Handle::Folder(dir)) => dir.sync()?,
                    _ => return Err(bad_handle()),
                }
                Ok(done())
            }
            SftpRequest::Link { existing, new } => self.publish(&self.name_of(existing)?, &self.name_of(new)?),
            SftpRequest::Rename { .. } => Ok(denied()),
        }
    }

    /// The name in the store that a client's path stands for. The store is at `/`, at `~`, and at its real path.
    fn name_of(&self, path: &str) -> io::Result<String> {
        let inside = Path::new(path).strip_prefix(self.dir).ok().and_then(Path::to_str).unwrap_or(path);
        let parts: Vec<&str> = inside.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.contains(&"..") {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let name = parts.join("/");
        // What else lies in the directory is none of the client's business.
        if name.is_empty() || is_folder_of_a_store(&name) || is_file_of_a_store(&name) {
            return Ok(name);
        }
        Err(io::ErrorKind::NotFound.into())
    }

    fn open(&mut self, path: &str) -> io::Result<Reply> {
        let handle =
            self.store.in_folder_of(&self.name_of(path)?, |parent, name| match parent.stat(name)?.file_type {
                FileType::File => Ok(Handle::Reading(parent.open(name)?)),
                FileType::Dir => Ok(Handle::Folder(parent.open_dir(name)?)),
                _ => Err(io::ErrorKind::NotFound.into()),
            })?;
        self.hold(handle)
    }

    fn hold(&mut self, handle: Handle) -> io::Result<Reply> {
        if self.handles.len() + self.uploads.len() >= MAX_HELD {
            return Err(io::Error::other("too many files are open"));
        }
        let id = Bytes::copy_from_slice(&self.next_handle.to_be_bytes());
        self.next_handle += 1;
        self.handles.insert(id.clone(), handle);
        Ok(Reply::Handle(id))
    }

    fn publish(&mut self, upload: &str, name: &str) -> io::Result<Reply> {
        let Some(temporary) = self.uploads.remove(upload).filter(|_| is_file_of_a_store(name)) else {
            return Ok(denied());
        };
        let (folder, last) = names::split(name);
        // An upload is renamed by its path. If gc has deleted one that is held, no other file may take that path.
        if Temporary::could_have_name(last) {
            return Ok(denied());
        }
        let folder = self.store.folder(folder)?;
        // A client that syncs nothing must not leave a name whose content a power cut can take.
        temporary.file().sync()?;
        // A client can make the sync and the rename slow, so the time is set after each. The file must not look older
        // than one that was stored meanwhile.
        temporary.file().set_mtime(self.system.clock.now().into())?;
        let file = temporary.publish(&folder, last)?;
        file.set_mtime(self.system.clock.now().into())?;
        file.sync()?;
        Ok(done())
    }
}

impl Writing {
    fn append(&mut self, offset: u64, data: &[u8]) -> io::Result<Reply> {
        if offset != self.size || offset > MAX_FILE_SIZE {
            return Ok(denied());
        }
        self.temporary.file().write_at(data, offset)?;
        self.size += data.len() as u64;
        if self.size - self.flushing >= WRITEBACK_STEP {
            self.temporary.file().start_writeback(self.flushing..self.size);
            self.flushing = self.size;
        }
        Ok(done())
    }
}

fn next_names(dir: &Dir, names: &mut Vec<Name>) -> io::Result<Reply> {
    if names.is_empty() {
        return Ok(status(END_OF_FILE, ""));
    }
    let mut found = Vec::new();
    for name in names.split_off(names.len().saturating_sub(NAMES_AT_ONCE)) {
        if let Some(attributes) = dir.stat(&name).optional()?.as_ref().and_then(FileAttributes::of) {
            found.push((Bytes::copy_from_slice(name.as_bytes()), attributes));
        }
    }
    Ok(Reply::Names(found))
}

const FOLDERS_OF_OBJECTS: [Folder; 3] = [Folder::Packs, Folder::Index, Folder::Parity];

fn is_folder_of_a_store(name: &str) -> bool {
    [UNFINISHED, key::FOLDER, log::FOLDER].contains(&name)
        || FOLDERS_OF_OBJECTS.iter().any(|folder| folder.name() == name)
        || log::is_entry_folder(name)
}

fn is_file_of_a_store(name: &str) -> bool {
    config::both_copies(config::NAME).iter().any(|config| config == name)
        || KeyId::from_path(name).is_some()
        || LogFile::parse(name).is_some()
        || FOLDERS_OF_OBJECTS.iter().any(|folder| folder.parse(name).is_some())
        || is_unfinished_upload(name)
}

fn status(code: u32, message: &str) -> Reply {
    Reply::Status(code, Bytes::copy_from_slice(message.as_bytes()))
}

fn done() -> Reply {
    status(OK, "")
}

fn denied() -> Reply {
    status(DENIED, APPEND_ONLY)
}

fn bad_handle() -> io::Error {
    io::Error::other("no such handle")
}

fn failure(cause: &io::Error) -> Reply {
    let code = match cause.kind() {
        io::ErrorKind::NotFound => NO_SUCH_FILE,
        io::ErrorKind::PermissionDenied => DENIED,
        _ => FAILURE,
    };
    status(code, &describe(cause))
}
