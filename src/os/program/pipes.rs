//! Collecting a program's output from pipes. No read blocks, because a process that the program leaves
//! running may hold a pipe open for ever. Standard output may be a password, so it has one copy, which is wiped.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::{Child, ChildStderr, ChildStdout};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionread};
use zeroize::Zeroizing;

use super::printed::Tail;
use super::wait::MAX_PAUSE;
use crate::base::text::binary_size;
use crate::os::System;

/// The most that a program may print on standard output. It is far more than a password or a crontab needs.
pub(super) const MAX_OUTPUT: usize = 1 << 20;

pub(super) struct Pipes {
    /// Each pipe is `None` once it has been closed, or if it was never ours.
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    /// It has its full capacity from the start, since growing would leave a copy in freed memory.
    pub output: Zeroizing<Vec<u8>>,
    pub errors: Tail,
}

impl Pipes {
    pub fn take_from(child: &mut Child) -> Self {
        Self {
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            output: Zeroizing::new(Vec::with_capacity(MAX_OUTPUT)),
            errors: Tail::default(),
        }
    }

    pub fn is_output_open(&self) -> bool {
        self.stdout.is_some()
    }

    /// Waits up to `limit` for either pipe to have something, and then takes all that both of them hold.
    pub fn read_within(&mut self, limit: Duration) -> io::Result<()> {
        let mut open = Vec::new();
        if let Some(pipe) = &self.stdout {
            open.push(PollFd::new(pipe, PollFlags::IN));
        }
        if let Some(pipe) = &self.stderr {
            open.push(PollFd::new(pipe, PollFlags::IN));
        }
        poll_within(&mut open, limit)?;
        self.read_stdout()?;
        self.read_stderr()
    }

    fn read_stdout(&mut self) -> io::Result<()> {
        let Some(pipe) = &mut self.stdout else { return Ok(()) };
        let Some(length) = bytes_waiting(pipe)? else {
            self.stdout = None;
            return Ok(());
        };
        let start = self.output.len();
        if start + length > MAX_OUTPUT {
            return Err(io::Error::other(format!("it printed more than {}", binary_size(MAX_OUTPUT as u64))));
        }
        self.output.resize(start + length, 0);
        pipe.read_exact(&mut self.output[start..])
    }

    fn read_stderr(&mut self) -> io::Result<()> {
        let Some(pipe) = &mut self.stderr else { return Ok(()) };
        let Some(length) = bytes_waiting(pipe)? else {
            self.stderr = None;
            return Ok(());
        };
        let mut bytes = vec![0; length];
        pipe.read_exact(&mut bytes)?;
        self.errors.push(&bytes);
        Ok(())
    }
}

/// How many bytes can be read from `pipe` without blocking; `None` if it is empty and has no writer left.
fn bytes_waiting(pipe: &impl AsFd) -> io::Result<Option<usize>> {
    // The writers are asked about first. In the other order, bytes written just before the close would be lost.
    let mut polled = [PollFd::new(pipe, PollFlags::IN)];
    poll_within(&mut polled, Duration::ZERO)?;
    let closed = polled[0].revents().contains(PollFlags::HUP);
    let length = ioctl_fionread(pipe)? as usize;
    Ok(if closed && length == 0 { None } else { Some(length) })
}

/// A signal only ends the wait early.
fn poll_within(pipes: &mut [PollFd<'_>], limit: Duration) -> io::Result<()> {
    let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
    match poll(pipes, Some(&limit)) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}

/// A program's output, of which a read ends when the call is cancelled.
pub(super) struct Interruptible<'a> {
    pub pipe: ChildStdout,
    pub system: &'a System,
}

impl Read for Interruptible<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let pause = Timespec::try_from(MAX_PAUSE).map_err(io::Error::other)?;
        while let Ok(0) | Err(Errno::INTR) = poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&pause)) {
            self.system.check_interrupt().map_err(io::Error::other)?;
        }
        self.pipe.read(buffer)
    }
}
