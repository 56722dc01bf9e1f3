//! Snapshots that no create would make: any names, any bytes for a tree, any rules.

use std::collections::BTreeMap;

use serde_bytes::Bytes;

use super::World;
use crate::config::Stores;
use crate::format::snapshot::{Content, Entry, Extent, Form, Meta, Node, Origin, Record};
use crate::format::store::{Change, Version};
use crate::format::{ObjectId, ObjectKind, codec};
use crate::snapshot::listing_of;
use crate::store::{Reader, Writer};

/// An entry that belongs to whoever runs the tests.
pub(crate) fn entry(node: Node) -> Entry {
    let (uid, gid) = crate::os::own_ids();
    Entry { meta: Meta { mode: 0o755, uid, gid, ..Meta::default() }, node, link: None }
}

/// Stores objects as they are given, without the checks of a capture.
pub(crate) struct Crafter(Writer);

impl Crafter {
    pub fn object(&self, kind: ObjectKind, bytes: &[u8]) -> ObjectId {
        let id = ObjectId::of(bytes);
        self.0.put(id, kind, bytes, || None).unwrap();
        id
    }

    pub fn file(&self, bytes: impl AsRef<[u8]>) -> Entry {
        let bytes = bytes.as_ref();
        let chunk = Extent::Chunk(self.object(ObjectKind::Chunk, bytes), bytes.len() as u64);
        entry(Node::File(Content(vec![chunk]), Form::Plain))
    }

    /// A directory with exactly these names in this order, valid or not.
    pub fn dir(&self, children: &[(&str, Entry)]) -> Entry {
        /// The position of `Tree::Leaf` among its variants. The real type cannot hold an invalid name.
        const LEAF: u32 = 0;
        let children: Vec<_> = children.iter().map(|(name, entry)| (Bytes::new(name.as_bytes()), entry)).collect();
        entry(Node::Dir(self.object(ObjectKind::Tree, &codec::encode(&(LEAF, children)))))
    }
}

impl World {
    /// Commits the root that `build` makes as the next version of a source. `rules` is JSON; `{}` keeps everything.
    pub fn craft(&self, name: &str, rules: &str, build: impl FnOnce(&Crafter) -> Entry + Send) {
        let source = self.history_id(name);
        let crafted = self.run(|context| {
            let crafter = Crafter(Writer::new(&Reader::open(&Stores::new(context).main()?)?.into())?);
            let record = Record {
                source: source.clone(),
                name: None,
                created: context.system.clock.now().into(),
                nonce: context.system.random_bytes(),
                origin: Origin::Create,
                root: build(&crafter),
                files: 1,
                bytes: 0,
                gaps: 0,
                outside: Vec::new(),
                secret: false,
                rules: rules.to_owned(),
                users: BTreeMap::new(),
                groups: BTreeMap::new(),
                fields: Default::default(),
            };
            let id = crafter.object(ObjectKind::Record, &codec::encode(&record));
            crafter.0.commit(|pending| {
                let last = pending.state.histories.get(&source).map_or(0, |history| history.last_saved);
                Ok(vec![Change::AddSnapshot(source.clone(), listing_of(&record, id, Version::Saved(last + 1), 0))])
            })
        });
        crafted.unwrap();
    }
}
