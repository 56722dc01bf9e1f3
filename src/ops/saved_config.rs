//! snapkeep's own config as a history in the store, from which a lost machine is recovered.

use std::collections::BTreeMap;

use super::create::LooseFiles;
use crate::base::error::Result;
use crate::capture::{SnapshotWriter, takes_secrets};
use crate::config::{Context, PortableConfig, host_for_writing};
use crate::format::store::Listing;
use crate::format::{HistoryId, Label};
use crate::manifest::MAX_TEXT;
use crate::snapshot::{Annotations, CONFIG_HISTORY, Trees};
use crate::store::{Store, retry_if_overtaken};

/// The config and all the files that it names are held in memory together.
const MAX_SAVED: u64 = 4 * MAX_TEXT;

pub(crate) fn config_history(host: &Label) -> Result<HistoryId> {
    Ok(HistoryId { name: CONFIG_HISTORY.parse()?, host: host.clone() })
}

/// Makes a snapshot of the config, unless the latest is the same.
pub(crate) fn save_config(context: &Context, store: &Store) -> Result<()> {
    let id = config_history(&host_for_writing(context)?)?;
    let whole = PortableConfig::of(context)?;
    let mut without_commands = whole.clone();
    let are_secret = without_commands.remove_commands() && takes_secrets(store);
    let texts = if are_secret { whole } else { without_commands }.into_files();
    retry_if_overtaken(|| {
        let trees = Trees::open(store)?;
        let writer = SnapshotWriter::new(&trees)?;
        let mut files = LooseFiles { files: BTreeMap::new(), are_secret };
        for (name, bytes) in &texts {
            files.files.insert(name.clone(), writer.store_bytes(bytes, None)?);
        }
        if files.latest_if_alike(&writer, &id)?.is_none() {
            files.commit(context, writer, &id, None, Annotations::default())?;
        }
        Ok(())
    })
}

/// It comes from a store, and is not to be trusted.
pub(crate) fn load_config(trees: &Trees, listing: &Listing) -> Result<PortableConfig> {
    let mut files = BTreeMap::new();
    let mut room = MAX_SAVED;
    for child in trees.children(trees.record(&listing.id)?.root.tree())? {
        let (name, entry) = child?;
        if let Some(content) = entry.content() {
            let bytes = trees.read(content, room.min(MAX_TEXT))?;
            room -= bytes.len() as u64;
            files.insert(String::from_utf8_lossy(name.as_bytes()).into_owned(), bytes);
        }
    }
    PortableConfig::from_files(files)
}
