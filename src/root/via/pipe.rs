//! Reading and writing pipes with a timeout, so that the other end can never keep us waiting without end.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

/// How often a wait is reconsidered. It is short enough for Ctrl-C to seem immediate.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// One end of a pipe. A writing end has to be non-blocking.
pub(super) struct TimedPipe<P, F> {
    pub pipe: P,
    /// Is called before each attempt, with how long nothing has moved. An error ends the wait.
    pub may_wait: F,
}

impl<P: AsFd, F: FnMut(Duration) -> io::Result<()>> TimedPipe<P, F> {
    /// Silence is counted in polls, so that time during which we were suspended is not held against the other end.
    fn when_ready(
        &mut self,
        ready: PollFlags,
        mut attempt: impl FnMut(&P) -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        let interval = Timespec { tv_sec: 0, tv_nsec: POLL_INTERVAL.subsec_nanos().into() };
        let mut silence = Duration::ZERO;
        loop {
            (self.may_wait)(silence)?;
            let outcome = match poll(&mut [PollFd::new(&self.pipe, ready)], Some(&interval)) {
                Ok(0) => Err(Errno::AGAIN),
                Ok(_) => attempt(&self.pipe),
                Err(cause) => Err(cause),
            };
            match outcome {
                Err(Errno::AGAIN | Errno::INTR) => silence += POLL_INTERVAL,
                outcome => return Ok(outcome?),
            }
        }
    }
}

impl<P: AsFd, F: FnMut(Duration) -> io::Result<()>> Read for TimedPipe<P, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |pipe| rustix::io::read(pipe, &mut *buffer))
    }
}

impl<P: AsFd, F: FnMut(Duration) -> io::Result<()>> Write for TimedPipe<P, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |pipe| rustix::io::write(pipe, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Fails with `TimedOut` once `waited` has reached `timeout`.
pub(super) fn check_timeout(timeout: Duration, waited: Duration) -> io::Result<()> {
    if waited < timeout {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("nothing came through for {timeout:?}")))
}
