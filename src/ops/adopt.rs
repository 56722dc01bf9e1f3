//! Remembering a directory that was saved or restored before it was a source.

use std::time::Duration;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::config::{Context, NewSource, Registry, Source, Sources};
use crate::format::Label;
use crate::os::File;
use crate::report::SourceInfo;

/// The other holder is taking a first snapshot, which may last for hours.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Keeps a name for a directory that is no source yet, until the returned file is dropped.
///
/// The config gets the name only after the snapshot. Without this, two directories that are both called `data` and
/// are saved at once would share one history, and a restore would put the one's files into the other.
pub(super) fn reserve_name(context: &Context, source: &Source) -> Result<File> {
    let Context { places, system, .. } = context;
    let locks = places.state.join("new-sources");
    let dir = system.disk.make_private_dirs(&locks).at("lock", &locks)?;
    let file = dir.open_or_create(source.name.as_str()).at("lock", &locks)?;
    system.wait_for_lock(&file, RETRY_PAUSE)?;
    let now = context.reloaded()?;
    let sources = Sources::new(&now);
    if sources.contains(&source.name) {
        let holder = sources.get(&source.name)?;
        if holder.via.is_some() || holder.real_root() != source.real_root() || holder.files != source.files {
            let message = format!("the name {} has just been given to another directory", source.name);
            return Err(Error::new(ErrorKind::Conflict, message)
                .with_path(&source.root)
                .with_remedy(Remedy::AddSourceUnderOwnName { dir: source.root.clone() }));
        }
    }
    Ok(file)
}

/// The snapshot or the restore has succeeded by now, so a config that cannot be written is only a warning.
pub(super) fn add_after_use(context: &Context, name: &Label, new: &NewSource) -> Option<SourceInfo> {
    match Registry::new(context).add(name, new) {
        Ok(source) => Some(SourceInfo::of(&context.places, &source)),
        Err(error) => {
            context.warn(Topic::Source, format!("{name} was not added as a source: {error}"));
            None
        }
    }
}
