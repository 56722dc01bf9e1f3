//! A snapshot of files that lie in no root: what a command prints, or snapkeep's own config.

use std::collections::BTreeMap;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::Name;
use crate::base::text::escape;
use crate::capture::{Draft, Extras, SnapshotWriter, Totals};
use crate::config::Context;
use crate::format::snapshot::{Content, Entry, Form, Meta, Node, Origin};
use crate::format::{HistoryId, Label};
use crate::manifest::Rules;
use crate::os;
use crate::snapshot::{Annotations, Snapshot, latest};
use crate::store::unless_damaged;

/// Files whose contents have been stored.
pub(crate) struct LooseFiles {
    pub files: BTreeMap<String, Content>,
    /// They may not go to an unencrypted store on another machine.
    pub are_secret: bool,
}

impl LooseFiles {
    /// The history's latest snapshot, if it has these very files.
    pub fn latest_if_alike(&self, writer: &SnapshotWriter<'_>, id: &HistoryId) -> Result<Option<Snapshot>> {
        let state = writer.trees.store().state();
        let Some(listing) = latest(state.snapshots(id)) else { return Ok(None) };
        let compare = || {
            let last = Snapshot::load(writer.trees, id, listing)?;
            let theirs = writer.trees.children(last.record.root.tree())?.collect::<Result<Vec<_>>>()?;
            let theirs = theirs.iter().map(|(name, entry)| (name.as_bytes(), entry.content()));
            let is_alike = theirs.eq(self.files.iter().map(|(name, content)| (name.as_bytes(), Some(content))));
            Ok(if is_alike && writer.has_added_nothing() { Some(last) } else { None })
        };
        Ok(unless_damaged(compare())?.flatten())
    }

    pub fn commit(
        self,
        context: &Context,
        writer: SnapshotWriter<'_>,
        id: &HistoryId,
        name: Option<Label>,
        annotations: Annotations,
    ) -> Result<Snapshot> {
        // The rules speak of these files alone, so that a restore into a source removes nothing else.
        let mut rules = Rules::default();
        let names: Vec<String> = self.files.keys().cloned().collect();
        rules.keep_only(&names).map_err(|cause| Error::new(ErrorKind::Usage, escape(cause)))?;

        let created = context.system.clock.now().into();
        let (uid, gid) = os::own_ids();
        let meta = |mode| Meta { mode, uid, gid, mtime: created, xattrs: Vec::new() };
        let mut totals = Totals { secret: self.are_secret, ..Totals::default() };
        let mut children = BTreeMap::new();
        for (name, content) in self.files {
            let entry = Entry { meta: meta(0o600), node: Node::File(content, Form::Plain), link: None };
            totals.count(&entry);
            children.insert(Name::new(name.into_bytes())?, entry);
        }
        totals.look_up_owners();
        totals.drop_nameless_owners();
        let draft = Draft {
            source: id.clone(),
            name,
            created,
            origin: Origin::Create,
            root: writer.store_directory(meta(0o700), children)?,
            totals,
            outside: Vec::new(),
            rules: &rules,
            extras: Extras { annotations, ..Extras::default() },
        };
        writer.commit(draft, &mut || Ok(()))
    }
}
