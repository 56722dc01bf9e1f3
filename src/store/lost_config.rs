//! Making `config` again when both of its copies are lost. All that it says follows from the store's id.

use std::collections::BTreeSet;

use tracing::debug;

use super::crypto::{Secret, config, slots};
use super::files::DuplicatedFile;
use super::handle::Store;
use super::log::store_id_in;
use super::open::Location;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::log::{FOLDER, SALT_BYTES};
use crate::format::store::{LogFile, LogFileKind, StoreFormat, StoreId};
use crate::store::damage::unless_damaged;

/// How many of the newest entries are tried, since some may be damaged as well.
const ENTRIES_TRIED: usize = 8;

impl Location {
    /// Writes both copies of the config, if there is a log and neither copy can be read. Returns whether it did.
    /// Nothing is written unless an entry of the log opens under that config.
    pub fn restore_config(&self, secret: &dyn Fn() -> Result<Secret>) -> Result<bool> {
        if unless_damaged(self.load_config())?.flatten().is_some() {
            return Ok(false);
        }
        let listed = self.backend.list(FOLDER, "")?;
        let files = listed.iter().rev().filter_map(|file| LogFile::parse(&file.name));
        let entries: Vec<LogFile> = files.filter(|file| file.kind == LogFileKind::Entry).take(ENTRIES_TRIED).collect();
        if entries.is_empty() {
            return Ok(false);
        }
        let mut problem =
            Error::new(ErrorKind::Damaged, format!("nothing shows the id of the store at {}", self.address))
                .with_hint("put `config` back from a copy of the store, or repair it on a machine that has used it");
        for (is_encrypted, id) in self.possible_ids(&entries)? {
            let opened = self.unlock(id, is_encrypted, secret, |key, sealer| {
                let store = self.assemble(config::new(StoreFormat::One, &sealer), sealer, key);
                write_config_if_it_fits(&store, &entries)?;
                Ok(store)
            });
            match opened {
                Ok(_) => return Ok(true),
                Err(error) if error.kind() != ErrorKind::Key => return Err(error),
                Err(error) if is_encrypted => problem = error,
                Err(_) => {}
            }
        }
        Err(problem)
    }

    /// The ids that the store may have, each with whether it would then be encrypted.
    fn possible_ids(&self, entries: &[LogFile]) -> Result<BTreeSet<(bool, StoreId)>> {
        let mut ids: BTreeSet<_> = slots::store_ids(&*self.backend)?.into_iter().map(|id| (true, id)).collect();
        if let Some(file) = self.pin_file(self.wanted) {
            ids.extend(file.load()?.map(|pin| (pin.encrypted, pin.store_id)));
        }
        for entry in entries {
            let salt = unless_damaged(self.backend.read(&entry.path(), 0..SALT_BYTES as u64))?;
            ids.extend(salt.as_deref().and_then(store_id_in).map(|id| (false, id)));
        }
        Ok(ids)
    }
}

fn write_config_if_it_fits(store: &Store, entries: &[LogFile]) -> Result<()> {
    for &entry in entries {
        let Some(opened) = store.log_files().read_copy_of_entry(entry)? else { continue };
        store.refresh()?;
        store.log().check_features_for_writing()?;
        debug!(format = ?opened.format, "writing a lost config again");
        for file in DuplicatedFile::of_config(&config::new(store.format(), &store.storage().sealer).text) {
            store.rewrite(&file)?;
        }
        return Ok(());
    }
    Err(Error::new(ErrorKind::Key, format!("no entry of the log in {} opens with this key", store.address())))
}
