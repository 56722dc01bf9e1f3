//! Reading and writing pipes without ever waiting for longer than someone allows.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How often a wait is reconsidered.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// One end of a pipe. A writing end has to be non-blocking.
pub(super) struct Patient<P, F> {
    pub pipe: P,
    /// Asked before each attempt, with how long nothing has moved. An error ends the wait.
    pub go_on: F,
}

impl<P: AsFd, F: FnMut(Duration) -> io::Result<()>> Patient<P, F> {
    /// Silence is counted in ticks, so that time during which we were suspended is not held against the other end.
    fn when_ready(
        &mut self,
        ready: PollFlags,
        mut attempt: impl FnMut(&P) -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        let (tick, mut silence) = (Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos().into() }, Duration::ZERO);
        loop {
            (self.go_on)(silence)?;
            let polled = poll(&mut [PollFd::new(&self.pipe, ready)], Some(&tick));
            match polled.and_then(|count| if count == 0 { Err(rustix::io::Errno::AGAIN) } else { attempt(&self.pipe) })
            {
                Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => silence += TICK,
                outcome => return Ok(outcome?),
            }
        }
    }
}

impl<P: AsFd, F: FnMut(Duration) -> io::Result<()>> Read for Patient<P, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |pipe| rustix::io::read(pipe, &mut *buffer))
    }
}

impl<P: AsFd, F: FnMut(Duration) -> io::Result<()>> Write for Patient<P, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |pipe| rustix::io::write(pipe, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives up after this much silence.
pub(super) fn allow(limit: Duration, silence: Duration) -> io::Result<()> {
    if silence < limit {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("nothing came through for {limit:?}")))
}
