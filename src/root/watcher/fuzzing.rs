//! What the fuzzer needs of the watcher: its messages, without a socket.

use std::path::Path;

use super::messages::{Answer, Question, Visit};
use super::tracker::Tracker;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::codec;
use crate::manifest::{LeftOut, Reason};
use crate::os::{Disk, Stat};
use crate::root::summary::Summary;

const MAX_WATCHES: usize = 16;

/// The report of a walk that has listed the root, `src` and `src/deep`, and passed over `docs`.
pub(crate) fn report_of_a_walk() -> Vec<u8> {
    let path = |text: &str| RelPath::new(text.as_bytes()).expect("a valid path");
    let summary = Box::new(Summary {
        identity: Stat::UNKNOWN.identity(),
        basis: Default::default(),
        status: [1; 32],
        paths: 3,
        files: 1,
        bytes: 300,
        users: vec![0],
        groups: vec![0],
        left_out: vec![LeftOut::new(path("src/build"), Reason::Ignored("ignored by git".to_owned()))],
    });
    let visits = vec![
        (RelPath::root(), Visit::Listed(summary.clone())),
        (path("docs"), Visit::PassedOver),
        (path("src"), Visit::Listed(summary.clone())),
        (path("src/deep"), Visit::Listed(summary)),
    ];
    codec::encode(&Question::Walked([0; 32], 2, visits))
}

/// Reads the message as a checkpoint would, and then tells it to a watcher twice: once to watch, and once to vouch.
/// The watcher may vouch only for directories that a walk has listed. Returns those.
pub(crate) fn hear(disk: &Disk, root: &Path, message: &[u8]) -> Result<Vec<RelPath>> {
    let _ = codec::decode::<Answer>(message, "an answer");
    let mut tracker = Tracker::new(disk, root).expect("a watcher can be had");
    let mut vouched_for = Vec::new();
    for _ in 0..2 {
        let Question::Walked(conditions, ticket, mut visits) = codec::decode(message, "a question")? else { break };
        let mut listed = Vec::new();
        for (path, visit) in &mut visits {
            // No fuzzer could guess the inode.
            if let Visit::Listed(summary) = visit
                && let Ok(stat) = disk.open_dir(&root.join(path.to_path())).and_then(|dir| dir.as_file().stat())
            {
                summary.identity = stat.identity();
                listed.push(path.clone());
            }
        }
        tracker.answer(conditions);
        tracker.learn(conditions, ticket, visits, MAX_WATCHES);
        let answer: Answer = codec::decode(&codec::encode(&tracker.answer(conditions)), "").expect("it is ours");
        vouched_for = answer.unchanged.into_keys().collect();
        assert!(vouched_for.iter().all(|path| listed.contains(path)));
    }
    Ok(vouched_for)
}
