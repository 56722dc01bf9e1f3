//! A signal asks the work to roll back. A second Ctrl-C ends the process at once, which is safe too.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use snapkeep::CancelToken;
use snapkeep::process::ignores_signal;

use super::exit::SIGNALLED;

pub(super) struct Signals {
    pub cancel: CancelToken,
    /// The number of the last signal, or zero.
    caught: Arc<AtomicUsize>,
}

impl Signals {
    /// A handler that cannot be installed leaves that signal fatal, which the next command recovers from.
    pub fn catch() -> Self {
        let pressed_once = Arc::new(AtomicBool::new(false));
        let _ = flag::register_conditional_shutdown(SIGINT, i32::from(SIGNALLED) + SIGINT, pressed_once.clone());
        let _ = flag::register(SIGINT, pressed_once);
        Self::cancelling_on(&[SIGINT, SIGTERM])
    }

    /// For a command that would leave something behind if it ended at once. A second Ctrl-C is then like the first, and
    /// so is the closing of the terminal, unless that is ignored, as under `nohup`.
    pub fn never_fatal() -> Self {
        Self::cancelling_on(if ignores_signal(SIGHUP) { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] })
    }

    fn cancelling_on(signals: &[i32]) -> Self {
        let caught = Arc::new(AtomicUsize::new(0));
        let cancelled = Arc::new(AtomicBool::new(false));
        for &signal in signals {
            let _ = flag::register_usize(signal, caught.clone(), signal as usize);
            let _ = flag::register(signal, cancelled.clone());
        }
        let _ = survive_file_size_limit();
        Self { cancel: cancelled.into(), caught }
    }

    pub fn left_fatal() -> Self {
        let _ = survive_file_size_limit();
        Self { cancel: CancelToken::new(), caught: Arc::default() }
    }

    pub fn caught(&self) -> Option<u8> {
        match self.caught.load(Ordering::Relaxed) {
            0 => None,
            signal => Some(signal as u8),
        }
    }
}

/// A file that may grow no further is then an error like a full disk, and does not kill the process.
pub(super) fn survive_file_size_limit() -> io::Result<()> {
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}
