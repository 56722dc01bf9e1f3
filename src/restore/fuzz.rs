//! The restore journal behind its checksum, for the fuzzer.

use super::journal::{Header, Phase, encode, parse};
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::Stat;
use crate::root::{Staging, Step, Swap, Touch};

pub(crate) fn sample() -> Vec<u8> {
    let path = RelPath::new(*b"a/b").expect("a valid path");
    let staging =
        Staging { token: 1, base: RelPath::root(), base_inode: 2, base_mode: 0o700, base_mtime: Time::default() };
    let step = Step { path: path.clone(), old: Some(Stat::UNKNOWN), new: None, make_dir: false, keep_old: true };
    let swap = Swap { steps: vec![step], touches: vec![Touch { path, old: None, new: None, incidental: true }] };
    encode(&Header { phase: Phase::Swapping, staging, safety: None }, &swap).flatten().collect()
}

pub(crate) fn journal(input: &[u8]) -> Result<()> {
    let (header, swap) = parse(input).ok_or_else(|| Error::damaged("the journal is malformed"))?;
    for path in swap.steps.iter().map(|step| &step.path).chain(swap.touches.iter().map(|touch| &touch.path)) {
        assert_eq!(RelPath::new(path.bytes()).ok().as_ref(), Some(path));
    }
    assert_eq!(parse(&encode(&header, &swap).flatten().collect::<Vec<u8>>()).map(|(_, again)| again), Some(swap));
    header.staging.path().map(drop)
}
