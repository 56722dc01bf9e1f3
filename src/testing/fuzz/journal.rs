//! The target for a restore journal, behind its checksum. What is read has to be written back the same.

use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::Time;
use crate::format::journal::{RestoreState, checked_body};
use crate::os::Stat;
use crate::restore::{JournalStatus, decode_journal, encode_journal};
use crate::root::{Staging, Swap, SwapStep, Touch};

fn body_of(status: &JournalStatus, swap: &Swap) -> Vec<u8> {
    let mut journal = Vec::new();
    encode_journal(status, swap, &mut journal).expect("writing to memory cannot fail");
    checked_body(&journal).expect("a new journal has the right checksum").to_vec()
}

pub(super) fn sample() -> Vec<u8> {
    let path = RelPath::new(*b"a/b").expect("a valid path");
    let staging =
        Staging { token: 1, base: RelPath::root(), base_inode: 2, base_mode: 0o700, base_mtime: Time::default() };
    let step = SwapStep { path: path.clone(), old: Some(Stat::UNKNOWN), new: None, make_dir: false, keep_old: true };
    let swap = Swap { steps: vec![step], touches: vec![Touch { path, old: None, new: None, incidental: true }] };
    body_of(&JournalStatus { state: RestoreState::Swapping, staging, safety: None }, &swap)
}

pub(super) fn journal(input: &[u8]) -> Result<()> {
    let (status, swap) = decode_journal(input).ok_or_else(|| Error::damaged("the journal is malformed"))?;
    for path in swap.steps.iter().map(|step| &step.path).chain(swap.touches.iter().map(|touch| &touch.path)) {
        assert_eq!(RelPath::new(path.bytes()).ok().as_ref(), Some(path));
    }
    assert_eq!(decode_journal(&body_of(&status, &swap)), Some((status.clone(), swap)));
    status.staging.path()?;
    Ok(())
}
