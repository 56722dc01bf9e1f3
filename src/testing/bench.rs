//! The few internals that `benches/` times. Only the `bench` feature builds this, and it promises nothing.

use rayon::prelude::*;

use crate::Client;
use crate::base::error::Result;
use crate::capture::Cut;
use crate::config::Stores;
use crate::format::{ObjectId, ObjectKind};
use crate::store::{Reader, Writer};

/// Cuts bytes as a file would be cut.
pub fn chunks(mut bytes: &[u8]) -> Vec<&[u8]> {
    std::iter::from_fn(|| bytes.split_off(..Cut::ByContent.first(bytes, true)?)).collect()
}

/// Hashes, compresses, seals and commits objects, on all cores.
pub fn pack(client: &Client, objects: &[&[u8]]) -> Result<()> {
    client.call().run(|context| {
        let writer = Writer::new(&Reader::open(&Stores::new(context).main()?)?.into())?;
        objects.par_iter().try_for_each(|bytes| writer.put(ObjectId::of(bytes), ObjectKind::Chunk, bytes, || None))?;
        writer.commit(|_| Ok(Vec::new())).map(drop)
    })
}
