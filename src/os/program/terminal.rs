//! Sharing our terminal with a program that may prompt on it, and may have to be stopped in the middle of that.

use std::fs::File;

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

/// Our controlling terminal, and its settings at the time that this was made.
pub(super) struct SavedTerminal {
    terminal: File,
    settings: Termios,
}

impl SavedTerminal {
    /// `None` if we have no terminal, as under cron.
    pub fn open() -> Option<Self> {
        let terminal = File::open("/dev/tty").ok()?;
        Some(Self { settings: tcgetattr(&terminal).ok()?, terminal })
    }

    /// A prompt for a password that is stopped leaves the echo off.
    pub fn restore(&self) {
        // Setting them from the background would suspend us, so it is done only if they have changed.
        if tcgetattr(&self.terminal).is_ok_and(|now| now.local_modes != self.settings.local_modes) {
            let _ = tcsetattr(&self.terminal, OptionalActions::Now, &self.settings);
        }
    }
}
