//! Getting one entry into the store, and finding out whose entry has its number.

use std::time::Duration;

use tracing::debug;

use super::read::Log;
use crate::backend::Creation;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::LogFile;
use crate::format::store::log::{entry_folder, entry_name};

/// How often one entry is sent. Backends retry by themselves, so a few sends are enough.
const SENDS: u32 = 3;

/// The pause after the first failed send. Each later pause is this much longer.
const PAUSE_STEP: Duration = Duration::from_millis(20);

/// Whose entry has the number that was tried for.
#[derive(PartialEq)]
pub(super) enum Winner {
    Ours,
    Another,
}

impl Log {
    /// Sends the same bytes until some entry has the number. As they are the same, it does not matter which send lands.
    pub(super) fn send(&self, number: u64, file: &[u8]) -> Result<Winner> {
        let mut always_refused = true;
        let mut sends = 0;
        loop {
            let error = match self.send_once(number, file) {
                Ok(winner) => return Ok(winner),
                Err(error) => error,
            };
            debug!(number, %error, "sending a log entry failed");
            always_refused &= error.kind() == ErrorKind::Refused;
            sends += 1;
            if sends == SENDS {
                // A server that has refused every send has none left to carry out.
                let may_still_land = self.storage().may_deliver_late() && !always_refused;
                return self.settle(number, file, error, may_still_land);
            }
            self.storage().system.clock.sleep(PAUSE_STEP * sends);
        }
    }

    fn send_once(&self, number: u64, file: &[u8]) -> Result<Winner> {
        let name = entry_name(number);
        if self.storage().backend.create(&name, file)? == Creation::New {
            return Ok(Winner::Ours);
        }
        // An earlier send of ours may have taken the name. A failure to read it must not count as a refused send.
        match self.files().fetch(LogFile::entry(number)).map_err(|error| error.with_kind(ErrorKind::Io))? {
            Some(found) if found == file => Ok(Winner::Ours),
            Some(_) => Ok(Winner::Another),
            None => Err(Error::new(ErrorKind::Io, format!("{name} is taken but cannot be read")).with_path(name)),
        }
    }

    /// Finds out what became of an entry whose last send failed with `error`.
    fn settle(&self, number: u64, file: &[u8], error: Error, may_still_land: bool) -> Result<Winner> {
        match self.files().fetch(LogFile::entry(number)) {
            Ok(Some(found)) if found != file => return Ok(Winner::Another),
            Ok(Some(_)) => {
                // Our entry is there, but what failed may have been its sync.
                let synced = self.storage().backend.sync(&entry_folder(number));
                if synced.is_ok() {
                    return Ok(Winner::Ours);
                }
            }
            Ok(None) if !may_still_land => return Err(error),
            Ok(None) | Err(_) => {}
        }
        Err(outcome_unknown(&error))
    }

    /// Whether the floor has been raised to `number`. gc may then have deleted the entry that had the number, so that
    /// neither finding it free nor finding it taken says what became of ours.
    pub(super) fn is_void(&self, number: u64) -> Result<bool> {
        let mut looks = 0;
        loop {
            let error = match self.look_beyond(number) {
                Ok(is_void) => return Ok(is_void),
                Err(error) => error,
            };
            looks += 1;
            if looks == SENDS {
                return Err(outcome_unknown(&error));
            }
            self.storage().system.clock.sleep(PAUSE_STEP * looks);
        }
    }

    /// The head is never deleted, and lies above the floor. So a number with no entry beyond it is not void.
    fn look_beyond(&self, number: u64) -> Result<bool> {
        if self.files().numbers_from(number + 1)?.is_empty() {
            return Ok(false);
        }
        self.refresh()?;
        let view = self.view();
        if view.state.floor() < number {
            return Ok(false);
        }
        // The state now decides what became of our changes, so it has to be whole, and to last.
        view.refuse_lost_entries(&[])?;
        self.sync()?;
        Ok(true)
    }
}

pub(super) fn outcome_unknown(error: &Error) -> Error {
    Error::new(ErrorKind::OutcomeUnknown, format!("whether the change was saved is unknown: {error}"))
        .with_remedy(Remedy::CheckOutcome)
}
