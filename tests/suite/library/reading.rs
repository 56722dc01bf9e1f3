//! Reading a snapshot's entries and files.

use std::io::{Read, Seek, SeekFrom};
use std::thread;

use snapkeep::options::{EntriesOptions, ExportOptions, ImportFrom, ImportOptions};
use snapkeep::report::EntryType;
use snapkeep::{ErrorKind, OpenSnapshot, Selector};

use super::{client, save, source};
use crate::support::{Machine, noise};

const SIZE: usize = 3_000_000;

fn saved() -> (Machine, OpenSnapshot) {
    let machine = Machine::new();
    machine.write("data/dir/large", noise(1, SIZE));
    machine.sh("ln -s dir/large data/link");
    let call = client(&machine).call();
    save(&call, &machine, "data").unwrap();
    let snapshot = call.open(&source("data"), &Selector::latest()).unwrap();
    (machine, snapshot)
}

#[test]
fn several_threads_read_one_file_at_any_offset() {
    let (_machine, snapshot) = saved();
    let (file, content) = (snapshot.file("dir/large").unwrap(), noise(1, SIZE));

    thread::scope(|scope| {
        for offset in [0, 1, 1_234_567, SIZE - 100_000, SIZE - 1, SIZE] {
            let (file, content) = (&file, &content);
            scope.spawn(move || {
                let mut buffer = vec![0; 400_000];
                let length = file.read_at(offset as u64, &mut buffer).unwrap();
                assert!(buffer[..length] == content[offset..SIZE.min(offset + 400_000)], "at {offset}");
            });
        }
    });

    assert_eq!(file.read_at(u64::MAX, &mut [0; 8]).unwrap(), 0);
}

#[test]
fn a_file_reads_and_seeks_as_any_other() {
    let (machine, snapshot) = saved();
    let mut file = snapshot.file(machine.path("data/dir/large")).unwrap();
    let mut end = Vec::new();

    file.seek(SeekFrom::End(-10)).unwrap();
    file.read_to_end(&mut end).unwrap();

    assert_eq!(end, noise(1, SIZE)[SIZE - 10..]);
    assert!(file.seek(SeekFrom::Current(-(SIZE as i64) - 1)).is_err());
}

#[test]
fn damage_is_an_error_that_names_the_file_and_never_wrong_bytes() {
    let (machine, snapshot) = saved();
    let file = snapshot.file("dir/large").unwrap();
    machine.sh("cd .local/share/snapkeep/store/packs; p=$(ls -S | head -1); chmod u+w $p; \
                dd if=/dev/zero of=$p bs=1000 seek=1 count=2000 conv=notrunc");

    let error = file.read_at(500_000, &mut [0; 8]).unwrap_err();

    assert_eq!((error.kind(), error.path()), (ErrorKind::Damaged, Some("dir/large".as_ref())));
}

#[test]
fn entries_are_listed_and_only_a_regular_file_opens() {
    let (_machine, snapshot) = saved();

    let entries = snapshot.entries(&EntriesOptions::default()).unwrap();

    let listed = Vec::from_iter(entries.iter().map(|entry| format!("{} {}", entry.entry_type, entry.path)));
    assert_eq!(listed, ["directory dir", "file dir/large", "symlink link"]);
    assert_eq!(snapshot.entry("").unwrap().entry_type, EntryType::Directory);
    assert_eq!(snapshot.entry("link").unwrap().target_path, Some("dir/large".into()));
    let refusals = ["link", "dir", "absent", "../data"].map(|path| snapshot.file(path).err().unwrap().kind());
    assert_eq!(refusals, [ErrorKind::Refused, ErrorKind::Refused, ErrorKind::NotFound, ErrorKind::Usage]);
}

#[test]
fn an_archive_goes_out_and_comes_in_through_memory() {
    let (machine, snapshot) = saved();
    let mut archive = Vec::new();

    snapshot.export(&mut archive, &ExportOptions::default()).unwrap();
    let from = ImportFrom::Stream(&mut archive.as_slice());
    let imported = client(&machine).call().import(&source("copy"), from, &ImportOptions::default()).unwrap();

    assert_eq!((imported.snapshot.files, imported.snapshot.bytes), (2, SIZE as u64));
}

#[test]
fn a_snapshot_that_is_forgotten_and_collected_while_it_is_open_is_not_called_damaged() {
    let (machine, snapshot) = saved();
    let file = snapshot.file("dir/large").unwrap();
    machine.ok("forget data v1 --yes");
    machine.ok("gc --full");

    assert_eq!(file.read_at(0, &mut [0; 8]).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(file.stream(|_| Ok(())).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_consumer_that_waits_holds_up_no_other_reader() {
    let (machine, _) = saved();
    let call = client(&machine).with_threads(std::num::NonZeroU16::MIN).call();
    let snapshot = call.open(&source("data"), &Selector::latest()).unwrap();
    let mut listed = None;

    let streamed = snapshot.file("dir/large").unwrap().stream(|_| {
        let list = || snapshot.entries(&EntriesOptions::default()).unwrap().len();
        listed = Some(thread::scope(|scope| scope.spawn(list).join().unwrap()));
        Ok(())
    });

    streamed.unwrap();
    assert_eq!(listed, Some(3));
}
