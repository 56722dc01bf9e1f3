//! The log: races between writers, summaries, gaps, resume points, and writers that gc overtakes.

use std::cell::Cell;
use std::fs;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use crate::ErrorKind;
use crate::base::threads::lock;
use crate::format::Folder;
use crate::format::store::{Change, Version};
use crate::ops::create::CreateOptions;
use crate::os::Op;
use crate::testing::{DiskCall, FORMATS, World, key, noise, prose};

pub(super) fn is_commit(call: &DiskCall) -> bool {
    let is_in_log = call.path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("log"));
    call.op == Op::Rename && is_in_log && call.path.extension().is_none()
}

fn saved_once() -> World {
    saved_once_in(World::new())
}

fn saved_once_in(world: World) -> World {
    world.write("work/notes", prose(1, 3000));
    world.create("work").unwrap();
    world
}

/// Adds entries that change nothing of note, until the log has `head`.
pub(super) fn lengthen_log(world: &World, head: u64) {
    let store = world.store().unwrap();
    for number in store.log().head + 1..=head {
        store.commit(|_| Ok(vec![Change::Reserve(world.history_id("filler"), Version::Saved(number))])).unwrap();
    }
}

/// What gc does to packs that no snapshot needs.
fn collect_everything(world: &World) {
    let store = world.store().unwrap();
    let state = store.state();
    let forgotten = state.all_snapshots().map(|(source, listing)| Change::Forget(source.clone(), listing.id));
    let changes: Vec<_> = forgotten.chain(state.packs.keys().copied().map(Change::RetirePack)).collect();
    store.commit(|_| Ok(changes.clone())).unwrap();
    state.packs.keys().for_each(|pack| store.backend().delete(&Folder::Packs.path(pack)).unwrap());
}

fn fence(world: &World) {
    let store = world.store().unwrap();
    store.commit(|_| Ok(vec![Change::Fence(store.log().head + 1)])).unwrap();
}

#[test]
fn the_loser_of_a_race_takes_the_next_version() {
    let world = saved_once();
    world.write("work/notes", prose(2, 3000));
    let rival = world.other_process();
    world.disk.before(is_commit, move || drop(rival.create("work").unwrap()));
    assert_eq!(world.create("work").unwrap().snapshot.listing.version, Version::Saved(3));
    for version in ["v2", "v3"] {
        assert_eq!(world.restored("work", version).unwrap(), world.image("work"));
    }
}

#[test]
fn of_two_creates_with_one_name_the_later_leaves_nothing() {
    let world = saved_once();
    let options = CreateOptions { name: Some("golden".parse().unwrap()), ..CreateOptions::default() };
    let (rival, same) = (world.other_process(), options.clone());
    world.disk.before(is_commit, move || drop(rival.create_with("work", &same).unwrap()));
    assert_eq!(world.create_with("work", &options).err().unwrap().kind(), ErrorKind::Conflict);
    assert_eq!(world.versions("work"), ["v1", "v2"]);
    assert_eq!(world.store_files("packs").len(), world.store().unwrap().state().packs.len());
}

#[test]
fn of_two_clients_that_each_remove_one_of_the_last_two_keys_one_is_refused() {
    let world = World::encrypted();
    let (ours, theirs) = (world.store().unwrap(), world.neighbour("there").store().unwrap());
    let (first, second) = (ours.keys().in_use().unwrap(), ours.keys().add(&key(b'8')).unwrap());
    world.disk.before(is_commit, move || theirs.keys().remove(second).unwrap());
    assert_eq!(ours.keys().remove(first).unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(world.store().unwrap().keys().list().unwrap().iter().map(|key| key.id).collect::<Vec<_>>(), [first]);
}

#[test]
fn a_long_log_is_read_from_its_last_summary_and_goes_on_in_a_new_folder() {
    // Format 2 has the summary in a file of its own.
    for (format, files_read) in FORMATS.into_iter().zip([5, 6]) {
        let world = saved_once_in(World::of_format(format));
        lengthen_log(&world, 1003);
        world.create("work").unwrap();
        assert_eq!(world.entries(), Vec::from_iter(1..=1004));
        assert!(world.store_files("log/000000001").contains(&"log/000000001/000000001004".to_owned()));
        assert!(world.store_files("log").iter().filter(|name| name.ends_with(".summary")).count() <= 2);

        let newcomer = world.neighbour("new");
        let calls = newcomer.disk.calls_of(|| drop(newcomer.store().unwrap()));
        let entries =
            calls.iter().filter(|call| call.op == Op::Read && call.path.starts_with(world.store_path().join("log")));
        assert_eq!(entries.count(), files_read);
        assert_eq!(newcomer.store().unwrap().state(), world.store().unwrap().state());
        assert_eq!(newcomer.restored("work", "v1").unwrap(), world.image("work"));
    }
}

#[test]
fn a_missing_or_altered_entry_stops_writers_but_not_readers() {
    for spoil in [|path| fs::remove_file(path), |path| fs::write(path, noise(1, 200))] {
        let world = saved_once();
        lengthen_log(&world, 2);
        world.create("work").unwrap();
        // With a digest from after that entry, a create would have no need of it.
        world.store().unwrap().remove_digest();
        for copy in ["000000000002", "000000000002.copy"] {
            spoil(world.store_path().join("log/000000000").join(copy)).unwrap();
        }
        let before = world.store_files("");

        let error = world.create("work").err().unwrap();
        assert_eq!(error.to_string(), "log entry 2 is missing or damaged");
        assert_eq!(world.store_files(""), before);
        assert_eq!(world.versions("work"), ["v1", "v2"]);
        assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
    }
}

#[test]
fn a_writer_behind_a_fence_stores_its_data_again() {
    let world = saved_once();
    world.write("work/new", noise(2, 5000));
    let gc = world.neighbour("gc");
    world.disk.before(is_commit, move || fence(&gc));
    world.create("work").unwrap();
    let state = world.store().unwrap().state();
    assert!(state.packs.keys().all(|pack| pack.seen == 0 || pack.seen >= state.fence));
    assert_eq!(world.store_files("packs").len(), state.packs.len());
    assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
}

#[test]
fn a_writer_that_is_overtaken_three_times_gives_up() {
    let world = saved_once();
    let (gc, packs) = (world.neighbour("gc"), world.store_files("packs"));
    world.disk.hook(move |call| {
        is_commit(call).then(|| std::thread::scope(|scope| drop(scope.spawn(|| fence(&gc)))));
        Ok(())
    });
    assert_eq!(world.create("work").err().unwrap().kind(), ErrorKind::Overtaken);
    assert_eq!((world.entries().len(), world.store_files("packs")), (4, packs));
}

#[test]
fn a_writer_whose_old_data_is_retired_stores_it_again() {
    let world = saved_once();
    let gc = world.neighbour("gc");
    world.write("work/longer", prose(1, 3000));
    world.disk.before(is_commit, move || collect_everything(&gc));
    world.create("work").unwrap();
    assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
}

#[test]
fn a_file_whose_content_was_collected_is_read_again_whatever_the_stat_cache_says() {
    let world = World::new();
    world.write("work/notes", prose(1, 3000));
    world.clock.advance(Duration::from_secs(60));
    world.create("work").unwrap();
    let store = world.store().unwrap();
    let index = crate::store::Index::open(&store, store.state()).unwrap();
    let row = index.copies(&crate::format::ObjectId::of(&prose(1, 3000))).unwrap()[0];
    store.commit(|_| Ok(vec![Change::RetirePack(index.pack(&row).0)])).unwrap();

    world.create("work").unwrap();
    assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
}

/// A file of more than one pack, on a machine where each read of it takes a minute.
/// `after_resume point` decides the fate of every read once the log has exactly one entry.
fn slow_down(world: &World, after_resume_point: impl Fn() -> std::io::Result<()> + Send + Sync + 'static) {
    thread_local!(static UNTIL_THREAD_ENDS: Cell<Option<Sender<()>>> = const { Cell::new(None) });
    world.write("work/big", noise(1, 38 << 20));
    let (clock, watcher, store) = (world.clock.clone(), world.neighbour("watcher"), world.store_path());
    let (uploading, uploaded) = channel();
    let (uploading, uploaded) = (Mutex::new(Some(uploading)), Mutex::new(uploaded));
    world.disk.hook(move |call| {
        if call.op == Op::Rename && call.path.starts_with(store.join("packs")) {
            UNTIL_THREAD_ENDS.set(lock(&uploading).take());
        }
        if call.op != Op::Read || !call.path.ends_with("work/big") {
            return Ok(());
        }
        clock.advance(Duration::from_secs(60));
        // In that minute, the upload of a full pack ends.
        let is_full = |name: &String| fs::metadata(store.join(name)).is_ok_and(|file| file.len() >= 32 << 20);
        if watcher.store_files("").iter().any(is_full) {
            let _ = lock(&uploaded).recv();
        }
        if watcher.entries().len() == 1 { after_resume_point() } else { Ok(()) }
    });
}

#[test]
fn a_long_create_that_fails_keeps_its_resume_point_and_a_rerun_resumes() {
    let world = World::new();
    slow_down(&world, || Err(rustix::io::Errno::IO.into()));
    assert_eq!(world.create("work").err().unwrap().kind(), ErrorKind::Unreadable);
    world.disk.heal();
    assert_eq!((world.versions("work").len(), world.store_files("packs").len()), (0, 1));

    assert!(world.create("work").unwrap().snapshot.listing.added_bytes < 7 << 20);
    assert_eq!(world.restored("work", "v1").unwrap(), world.image("work"));
}

#[test]
fn a_writer_whose_resume_point_is_retired_stores_it_again() {
    let world = World::new();
    let gc = world.neighbour("gc");
    let collect = move || {
        std::thread::scope(|scope| drop(scope.spawn(|| collect_everything(&gc))));
        Ok(())
    };
    slow_down(&world, collect);
    world.create("work").unwrap();
    world.disk.heal();
    assert!(world.entries().len() > 2);
    assert_eq!(world.restored("work", "v1").unwrap(), world.image("work"));
}
