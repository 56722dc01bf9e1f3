//! A socket in a directory, by which one process of ours puts a question to another. Each connection carries one.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, Type};

use super::dir::Dir;
use crate::base::error::Optional;

/// Neither side waits longer for the other, which may have been stopped.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Listener(UnixListener);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Listener {
    /// It takes the place of any socket that had the name.
    pub fn new(dir: &Dir, name: &str) -> io::Result<Self> {
        dir.remove(name).optional()?;
        // A socket's address has room for about a hundred bytes, and the directory's real path may be longer.
        let listener = UnixListener::bind(dir.path_to(name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Answers one question, or fails with `WouldBlock` if none comes.
    pub fn answer_one(&self, answer: impl FnOnce(&[u8]) -> Vec<u8>) -> io::Result<()> {
        let (mut stream, _) = self.0.accept()?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut question = Vec::new();
        stream.read_to_end(&mut question)?;
        stream.write_all(&answer(&question))
    }
}

/// Sends a question to the socket `name`, and returns the answer.
pub(crate) fn exchange(dir: &Dir, name: &str, question: &[u8]) -> io::Result<Vec<u8>> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    // This also limits the wait for room in the listener's queue.
    socket.set_write_timeout(Some(PATIENCE))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.connect(&SockAddr::unix(dir.path_to(name)?)?)?;
    let mut stream = UnixStream::from(socket);
    stream.write_all(question)?;
    stream.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    Ok(answer)
}
