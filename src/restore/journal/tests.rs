//! The bytes of a journal never change. One that an earlier release left behind still has to be rolled back.

use super::encoding::{JournalStatus, decode, encode};
use crate::base::path::RelPath;
use crate::format::journal::{RestoreState, SafetyMark, checked_body, directory_name, needless_name};
use crate::format::{HistoryId, Time, Xattr};
use crate::os::{Attributes, FileType, Stat};
use crate::root::{Staging, Swap, SwapStep, Touch};
use crate::testing::label;

/// What release 0.1 wrote while it swapped the file `notes` of the source `work@here`.
const WRITTEN_BY_0_1: &str = "
    4d0000000001fde25668d367b9a9a3fce6e89800fbed01fce44166d6fc58d8751d01196e6565646c6573732d3535346237626536333633
    356134633404776f726b046865726500fce44166d6fcff779523
    590000000001056e6f7465730100fb800100000afce44166d6fc1c224f22fce44166d6fc1c224f22fb00fefcf1e898000000000100fba4
    01000005fce44166d6fc1779781dfce44166d6fc7f050b24fb00fefc22249e00000000000000
    51000000000001000101fbed010000fb0010fce44166d6fc58d8751dfce44166d6fc58d8751dfb00fefce6e89800000000fbed01010000
    fce44166d6fc58d8751d0001fbed01010000fce44166d6fc58d8751d0001
    4dce2c40127e0a9b3f570bfb01769f961a9524327f3d91967eb2508baf34ba4a";

fn from_hex(text: &str) -> Vec<u8> {
    hex::decode(text.split_whitespace().collect::<String>()).unwrap()
}

fn encoded(status: &JournalStatus, swap: &Swap) -> Vec<u8> {
    let mut journal = Vec::new();
    encode(status, swap, &mut journal).unwrap();
    journal
}

/// Checks both directions against records that are given in hex.
#[track_caller]
fn assert_stored_as(status: JournalStatus, swap: Swap, records: &[&str]) {
    let mut body = Vec::new();
    for record in records {
        let record = from_hex(record);
        body.extend((record.len() as u32).to_le_bytes());
        body.extend(record);
    }
    assert_eq!(checked_body(&encoded(&status, &swap)).map(hex::encode), Some(hex::encode(&body)));
    assert_eq!(decode(&body), Some((status, swap)));
}

fn path(text: &str) -> RelPath {
    RelPath::new(text.as_bytes()).unwrap()
}

fn time(seconds: i64, nanos: u32) -> Time {
    Time { seconds, nanos }
}

/// Its record is `00 STATE 01 02 03 08 05 00`.
fn status(state: RestoreState) -> JournalStatus {
    let staging = Staging { token: 1, base: RelPath::root(), base_inode: 2, base_mode: 3, base_mtime: time(4, 5) };
    JournalStatus { state, staging, safety: None }
}

/// Its bytes are `TYPE 01 02 03 04 0a 06 0e 08 09 0a 00 00 00`.
fn stat(file_type: FileType) -> Stat {
    let mtime = time(5, 6);
    let ctime = time(7, 8);
    Stat { file_type, mode: 1, uid: 2, gid: 3, size: 4, mtime, ctime, device: 9, inode: 10, ..Stat::UNKNOWN }
}

#[test]
fn a_journal_of_release_0_1_is_read_and_written_again_byte_for_byte() {
    let journal = from_hex(WRITTEN_BY_0_1);
    let (status, swap) = decode(checked_body(&journal).unwrap()).unwrap();

    assert_eq!(status.state, RestoreState::Swapping);
    assert_eq!((&status.staging.base, status.staging.base_mode), (&RelPath::root(), 0o755));
    assert_eq!(status.safety.as_ref().unwrap().source.to_string(), "work@here");
    let [SwapStep { path: stepped, old: Some(old), new: Some(new), .. }] = &swap.steps[..] else { panic!("{swap:?}") };
    assert_eq!((stepped, old.mode, old.size, new.mode, new.size), (&path("notes"), 0o600, 10, 0o644, 5));
    assert!(matches!(&swap.touches[..], [Touch { path, incidental: true, .. }] if path.is_root()));
    assert_eq!(encoded(&status, &swap), journal);
}

#[test]
fn journals_have_the_names_that_release_0_1_gave_them() {
    assert_eq!(directory_name(b"abc"), "6437b3ac38465133ffb63b75273a8db5");
    assert_eq!(needless_name("abc"), "needless-6437b3ac38465133");
}

#[test]
fn every_field_of_the_header_keeps_its_place() {
    assert_stored_as(status(RestoreState::Staging), Swap::default(), &["00 00 01 02 03 08 05 00"]);

    let source = HistoryId { name: label("s"), host: label("h") };
    let mark = SafetyMark { needless_name: "n".to_owned(), source, after: 6, created: time(-1, 7) };
    let done = JournalStatus { safety: Some(mark), ..status(RestoreState::Done) };
    assert_stored_as(done, Swap::default(), &["00 02 01 02 03 08 05  01 016e 0173 0168 06 01 07"]);

    let mut in_a_mount = status(RestoreState::Swapping);
    in_a_mount.staging.base = path("m");
    assert_stored_as(in_a_mount, Swap::default(), &["00 01 01 02 03 08 05 00  016d"]);
}

#[test]
fn every_field_of_the_swap_keeps_its_place() {
    let step = |name, old, new| SwapStep {
        path: path(name),
        old: Some(old),
        new: Some(new),
        make_dir: false,
        keep_old: false,
    };
    let steps = vec![
        SwapStep { make_dir: true, ..step("a", Stat { linked: true, ..stat(FileType::File) }, stat(FileType::Dir)) },
        SwapStep {
            keep_old: true,
            ..step("b", Stat { sparse: true, ..stat(FileType::Symlink) }, stat(FileType::Fifo))
        },
        step("c", Stat { mount: true, ..stat(FileType::CharDevice) }, stat(FileType::BlockDevice)),
    ];
    let xattrs = vec![Xattr { name: b"k".to_vec(), value: b"v".to_vec() }];
    let old = Attributes { mode: 1, owner: Some((2, 3)), mtime: time(4, 5), xattrs };
    let new = Attributes { mode: 6, owner: None, mtime: time(7, 8), xattrs: Vec::new() };
    let touch = Touch { path: path("d"), old: Some((stat(FileType::Socket), old)), new: Some(new), incidental: true };

    let records = [
        "00 01 01 02 03 08 05 00",
        "00 03
         0161  01 00 01020304 0a06 0e08 090a 010000  01 01 01020304 0a06 0e08 090a 000000  01 00
         0162  01 02 01020304 0a06 0e08 090a 000100  01 03 01020304 0a06 0e08 090a 000000  00 01
         0163  01 04 01020304 0a06 0e08 090a 000001  01 05 01020304 0a06 0e08 090a 000000  00 00
         00",
        "00 00 01
         0164  01 06 01020304 0a06 0e08 090a 000000  01 010203 0805 01 016b 0176  01 06 00 0e08 00  01",
    ];
    assert_stored_as(status(RestoreState::Swapping), Swap { steps, touches: vec![touch] }, &records);
}

#[test]
fn a_swap_of_many_records_comes_back_in_order() {
    let mut swap = Swap::default();
    for number in 0..100 {
        let path = path(&format!("{number:03}"));
        swap.steps.push(SwapStep { path: path.clone(), old: None, new: None, make_dir: true, keep_old: false });
        swap.touches.push(Touch { path, old: None, new: None, incidental: false });
    }
    let status = status(RestoreState::Swapping);
    assert_eq!(decode(checked_body(&encoded(&status, &swap)).unwrap()), Some((status, swap)));
}

#[test]
fn a_journal_that_is_cut_short_or_has_a_wrong_byte_is_refused() {
    let journal = from_hex(WRITTEN_BY_0_1);
    for at in 0..journal.len() {
        assert_eq!(checked_body(&journal[..at]), None);
        let mut changed = journal.clone();
        changed[at] ^= 1;
        assert_eq!(checked_body(&changed), None);
    }
}
