//! What several targets share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use crate::base::error::Result;
use crate::base::path::Name;
use crate::format::snapshot::{Content, Entry, Extent, Form, Meta, Node, Origin, Record, Tree};
use crate::format::store::frame::RAW;
use crate::format::store::log::SALT_BYTES;
use crate::format::store::{Change, Listing, Version};
use crate::format::{HistoryId, Label, ObjectId, ObjectKind, Time, codec};
use crate::manifest::{CompiledRules, profile};
use crate::os::{Random, System};
use crate::snapshot::listing_of;
use crate::store::{Reader, Store, Writer};
use crate::testing::memory::{Memory, location_in_memory};

/// Separates one piece of an input from the next.
pub(super) const SEPARATOR: &[u8] = b"\n----\n";

/// Stands in an input for the hash of the log's newest entry, which has the time in it and so differs in each run.
pub(super) const HEAD_HASH: [u8; 32] = [0xee; 32];

/// A profile that has both a settings file and credentials.
pub(super) static PI: LazyLock<Arc<CompiledRules>> =
    LazyLock::new(|| profile::load("pi").and_then(|pi| pi.rules.compile()).expect("a built-in profile").into());

/// Splits an input at each [`SEPARATOR`]. There is always at least one piece.
pub(super) fn pieces(mut input: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while let Some(at) = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        pieces.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    pieces.push(input);
    pieces
}

/// Gives the same bytes in every run, so that a sample which depends on a store's id fits each store.
struct Counter(AtomicU64);

impl Random for Counter {
    fn fill(&self, bytes: &mut [u8]) {
        blake3::Hasher::new().update(&self.0.fetch_add(1, Ordering::Relaxed).to_le_bytes()).finalize_xof().fill(bytes);
    }
}

pub(super) fn repeatable_system() -> System {
    System { random: Arc::new(Counter(0.into())), ..System::real() }
}

pub(super) fn empty_store() -> Result<Store> {
    location_in_memory(Memory::new(), repeatable_system()).init(None, &Default::default())
}

pub(super) fn label(text: &str) -> Label {
    text.parse().expect("a label")
}

pub(super) fn source() -> HistoryId {
    HistoryId { name: label("app"), host: label("here") }
}

pub(super) fn name(bytes: &[u8]) -> Name {
    Name::new(bytes).expect("a valid name")
}

pub(super) fn entry(node: Node) -> Entry {
    Entry { meta: Meta::default(), node, link: None }
}

pub(super) fn record_of(root: Entry, rules: String) -> Record {
    Record {
        source: source(),
        name: None,
        created: Time::default(),
        nonce: [0; 16],
        origin: Origin::Create,
        root,
        files: 1,
        bytes: 0,
        gaps: 0,
        outside: Vec::new(),
        secret: false,
        rules,
        users: [].into(),
        groups: [].into(),
        fields: Default::default(),
    }
}

/// Commits the next snapshot of [`source`]. It has one file, of these chunks.
pub(super) fn commit_file(store: &Store, chunks: &[&[u8]], form: Form) -> Result<Listing> {
    let writer = Writer::new(&Reader::open(store)?.into())?;
    let put = |kind, bytes: &[u8]| {
        let id = ObjectId::of(bytes);
        writer.put(id, kind, bytes, || None).map(|_| id)
    };
    let mut extents = Vec::new();
    for chunk in chunks.iter().filter(|chunk| !chunk.is_empty()) {
        extents.push(Extent::Chunk(put(ObjectKind::Chunk, chunk)?, chunk.len() as u64));
    }
    let tree = Tree::Leaf(vec![(name(b"file"), entry(Node::File(Content(extents), form)))]);
    let record = record_of(entry(Node::Dir(put(ObjectKind::Tree, &codec::encode(&tree))?)), "{}".to_owned());
    let id = put(ObjectKind::Record, &codec::encode(&record))?;
    let last = store.state().histories.get(&source()).map_or(0, |history| history.last_saved);
    let listing = listing_of(&record, id, Version::Saved(last.saturating_add(1)), 0);
    writer.commit(|_| Ok(vec![Change::AddSnapshot(source(), listing.clone())]))?;
    Ok(listing)
}

/// A file of the log at `path`, whose content is `record`.
pub(super) fn sealed(store: &Store, path: &str, record: &[u8]) -> Vec<u8> {
    let salt = [7; SALT_BYTES];
    let mut frame = [record, &[RAW]].concat();
    store.seal_for_file(path, &salt).seal(SALT_BYTES as u64, &mut frame);
    [&salt[..], &frame].concat()
}

/// The input, with the real hash in the place of the first [`HEAD_HASH`].
pub(super) fn with_head_hash(input: &[u8], store: &Store) -> Vec<u8> {
    let mut bytes = input.to_vec();
    if let Some(at) = bytes.windows(HEAD_HASH.len()).position(|window| window == HEAD_HASH) {
        bytes[at..at + HEAD_HASH.len()].copy_from_slice(&store.log().head_hash);
    }
    bytes
}
