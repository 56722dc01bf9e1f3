//! Restoring a source whose exclude file went with its root. What the file excluded is still never touched.

use super::Chosen;
use crate::base::error::Result;
use crate::base::text::escape_path;
use crate::config::{Machine, Source};
use crate::format::SourceId;
use crate::snapshot::{Record, latest};
use crate::store::unless_damaged;

impl Machine {
    /// The source to restore into. A restore always spares what its own snapshot excluded. The file may have
    /// gained lines since, and the source's latest snapshot has the last that is known of them.
    pub(super) fn with_known_excludes(&self, target: &Source, chosen: &Chosen) -> Result<Source> {
        let Some(lost) = target.lost_exclude_file().map(escape_path) else { return Ok(target.clone()) };
        let has_files = std::fs::read_dir(&target.root).map_or(target.root.exists(), |mut dir| dir.next().is_some());
        if !has_files {
            return target.with_stand_in(Vec::new());
        }
        let (trees, id) = (&chosen.trees, SourceId { name: target.name.clone(), host: self.host()? });
        let state = trees.store().state();
        let mut stand_in = None;
        if let Some(listing) = latest(state.snapshots(&id))
            && let Some(record) = unless_damaged(Record::load(trees, &listing.id))?
        {
            stand_in = Some((listing.version, record.rules()?));
        } else if chosen.snapshot.source.name == target.name {
            stand_in = Some((chosen.snapshot.listing.version, chosen.snapshot.record.rules()?));
        }
        let Some((version, rules)) = stand_in else { return target.check_exclude_files().map(|()| target.clone()) };
        self.user.warn(&format!("the exclude file {lost} is missing, so the excludes of {version} stand in for it"));
        target.with_stand_in(rules.excludes.patterns)
    }
}
