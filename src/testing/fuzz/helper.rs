//! The target for what crosses the connection to a helper, in either direction.

use serde::de::DeserializeOwned;

use super::support::{PI, name};
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::{FileType, Stat};
use crate::root::listing::{ChildKind, Item, Marks, Rebuild};
use crate::root::wire::{self, LockAnswer, MAX_ANSWER, MAX_DECODED, OpenDatabase, OpenFile, Page, Query, Request};
use crate::root::{Actor, Filter, Finding, Kept, StepNumber, Unmet};

pub(super) fn sample() -> Vec<u8> {
    let file = Stat::UNKNOWN;
    let dir = Stat { file_type: FileType::Dir, ..file };
    let listing = [
        Item::Root { stat: dir, started: Time::default(), hides_moves: false, xattrs: Ok(Vec::new()) },
        Item::Child(name(b"sessions"), dir, Marks::default(), ChildKind::Dir(Ok(Vec::new()))),
        Item::Child(name(b"a"), file, Marks::default(), ChildKind::File { shows_changes: true }),
        Item::End,
        Item::End,
    ];
    let mut items = Vec::new();
    for item in &listing {
        wire::append(item, &mut items).expect("it is written to memory");
    }
    let request = wire::frame(1, &Request::Query(Query::Open(vec![RelPath::root()]))).expect("it is small");
    let answer = wire::frame(1, &Ok::<_, Error>(Page { items: items.into(), others: 0..0 })).expect("it is small");
    [request, answer].concat()
}

fn answer<T: DeserializeOwned>(mut body: &[u8]) -> Option<T> {
    wire::take::<Result<T>, MAX_DECODED>(&mut body)?.ok()
}

/// Reads each frame as every kind of message, and rebuilds a walk from those that are pages.
pub(super) fn conversation(mut input: &[u8]) -> Result<()> {
    let filter = Filter::new(PI.clone());
    let mut rebuild = Rebuild::new(&filter);
    let malformed = || Error::damaged("a frame is malformed");
    while !input.is_empty() {
        let (_, body) = wire::read_frame(&mut input, MAX_ANSWER).map_err(|_| malformed())?;
        let _ = wire::take::<Request<'_>, MAX_DECODED>(&mut &body[..]);
        answer::<Vec<Result<OpenFile>>>(&body);
        answer::<Option<OpenDatabase>>(&body);
        answer::<LockAnswer>(&body);
        answer::<Vec<Finding>>(&body);
        answer::<Actor>(&body);
        answer::<Vec<Unmet>>(&body);
        answer::<Vec<Unmet<StepNumber>>>(&body);
        answer::<Vec<Kept>>(&body);
        let items = answer::<Page>(&body).map(|page| page.items).unwrap_or_default();
        let mut rest = &items[..];
        while !rest.is_empty() {
            rebuild.add(wire::take::<_, MAX_DECODED>(&mut rest).ok_or_else(malformed)?)?;
        }
    }
    let scan = rebuild.finish()?.ok_or_else(malformed)?;
    // Whatever a helper lists, the rules have to keep the credentials out.
    assert!(scan.find(&RelPath::new(*b"auth.json")?).is_none());
    Ok(())
}
