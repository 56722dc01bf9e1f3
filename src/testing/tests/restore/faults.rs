//! A restore, and its recovery, fail or die at each disk call in turn. The root ends wholly old or wholly new.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::Errno;

use super::syncs_the_root;
use crate::base::error::ErrorKind;
use crate::os::Clock;
use crate::os::Op;
use crate::testing::{DiskCall, Image, SimulatedDisk, World};

const MANIFEST: &str = r#"
skip.credential = ["auth"]
keys."settings.json" = { lock_dir = "settings.json.lock", accept.theme = {} }
"#;

/// A root with a change of every kind since its snapshot.
struct Trial {
    world: World,
    old: Image,
    new: Image,
    /// The files of the store, the state and the cache, so that every run makes the same calls.
    outside: Vec<(PathBuf, Vec<u8>)>,
}

impl Trial {
    fn new() -> Self {
        let world = World::new();
        // No file then counts as settled, and every lock directory as stale.
        world.clock.set(world.clock.now() - Duration::from_secs(3600));
        world.declare(&[("app", MANIFEST)]);
        for path in ["was-dir/inner", "was-file", "sealed/changed", "mode", "auth"] {
            world.write(format!("app/{path}"), path);
        }
        world.write("app/settings.json", r#"{"theme": "dark"}"#);
        world.write_database("app/state.db", "saved");
        symlink("mode", world.path("app/link")).unwrap();
        world.create("app").unwrap();

        fs::remove_dir_all(world.path("app/was-dir")).unwrap();
        for path in ["was-file", "link", "state.db"] {
            fs::remove_file(world.path("app").join(path)).unwrap();
        }
        for path in ["was-dir", "was-file/inner", "sealed/changed", "state.db-wal", "auth"] {
            world.write(format!("app/{path}"), "later");
        }
        world.write("app/settings.json", r#"{"theme": "light", "model": "large"}"#);
        world.set_mode("app/mode", 0o600);
        world.set_mode("app/sealed", 0o555);
        world.set_mode("app", 0o750);

        let files = own_directories(&world).into_iter().flat_map(walkdir::WalkDir::new).flatten();
        let files = files.filter(|file| file.file_type().is_file()).map(walkdir::DirEntry::into_path);
        let outside = files.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        let old = picture(&world);
        world.restore_in_place("app").unwrap();
        let trial = Self { old, new: picture(&world), world, outside };
        assert_ne!(trial.old, trial.new);
        trial.settle("without a fault");
        trial
    }

    /// Sets the store and the state back, and restores on a disk that `fault` has prepared.
    fn restore(&self, fault: impl FnOnce(&SimulatedDisk)) -> bool {
        self.reset();
        fault(&self.world.disk);
        let succeeded = self.world.restore_in_place("app").is_ok();
        self.world.disk.heal();
        succeeded
    }

    fn reset(&self) {
        own_directories(&self.world).iter().for_each(|dir| drop(fs::remove_dir_all(dir)));
        self.outside.iter().for_each(|(path, bytes)| self.world.write(path, bytes));
        let _ = fs::remove_dir(self.world.path("app/settings.json.lock"));
    }

    fn calls(&self) -> Vec<DiskCall> {
        self.reset();
        let calls = self.world.disk.calls_of(|| drop(self.world.restore_in_place("app").unwrap()));
        assert!(self.settle("while counting"));
        calls
    }

    /// Recovers, and undoes the restore if it stands. Returns whether it did.
    #[track_caller]
    fn settle(&self, when: &str) -> bool {
        self.world.recover_root("app").unwrap_or_else(|error| panic!("{when}: {error}"));
        let is_new = picture(&self.world) == self.new;
        match self.world.undo_restore("app") {
            Ok(_) => assert!(is_new, "{when}: a restore that did not happen was undone"),
            Err(error) => assert!(!is_new && error.kind() == ErrorKind::NotFound, "{when}: {error}"),
        }
        assert_eq!(picture(&self.world), self.old, "{when}");
        is_new
    }
}

fn own_directories(world: &World) -> [PathBuf; 3] {
    [world.store_path(), world.path(".local/state"), world.path(".cache")]
}

/// The root, but for a lock directory that could not be removed, and the root's time, which that changes.
fn picture(world: &World) -> Image {
    let mut image = world.image("app");
    image.remove(Path::new("settings.json.lock"));
    // A merge dates the file by the clock, which each retry moves.
    let settings = world.text_of("app/settings.json");
    image.extend(settings.contains("dark").then(|| ("settings.json".into(), settings)));
    image.entry(PathBuf::new()).and_modify(|root| root.truncate(root.find(' ').unwrap()));
    image
}

#[test]
fn a_restore_that_fails_at_any_call_leaves_the_state_that_it_reports() {
    let trial = Trial::new();
    for call in trial.calls() {
        let succeeded = trial.restore(|disk| disk.fail_once(call.number));
        if !succeeded {
            assert_eq!(picture(&trial.world), trial.old, "{call:?}: not rolled back by the restore itself");
        }
        assert_eq!(trial.settle(&format!("{call:?}")), succeeded, "{call:?}");
    }
}

#[test]
fn a_restore_that_dies_at_any_call_is_wholly_rolled_back_or_wholly_done() {
    let trial = Trial::new();
    let mut done = Vec::new();
    // Dying before a call that only looks is the same as dying before the next that does more.
    for call in trial.calls().into_iter().filter(changes_something) {
        let succeeded = trial.restore(|disk| disk.kill_at(call.number));
        done.push(trial.settle(&format!("{call:?}")));
        assert!(!succeeded || done.ends_with(&[true]), "{call:?}");
    }
    assert!(done.is_sorted() && done.contains(&false) && done.contains(&true), "one call commits the restore");
}

fn changes_something(call: &DiskCall) -> bool {
    !matches!(call.op, Op::Open | Op::List | Op::Stat | Op::Read)
}

#[test]
fn a_recovery_that_fails_or_dies_at_any_call_is_finished_by_the_next() {
    let trial = Trial::new();
    let (calls, disk) = (trial.calls(), &trial.world.disk);
    let swapped = calls.iter().rfind(|call| syncs_the_root(call, "app")).unwrap().number;
    let halfway = calls.iter().find(|call| call.op == Op::Rename && call.path.ends_with("app/settings.json"));
    let tidying = calls.iter().find(|call| call.op == Op::Remove && call.number > swapped);
    for (death, stands) in [(halfway.unwrap().number, false), (swapped, false), (tidying.unwrap().number, true)] {
        trial.restore(|disk| disk.kill_at(death));
        let recovery = disk.calls_of(|| trial.world.recover_root("app").unwrap());
        assert_eq!(trial.settle("while counting"), stands);
        for call in recovery {
            let fails = (death == swapped).then_some(SimulatedDisk::fail_once as fn(&SimulatedDisk, usize));
            let dies = changes_something(&call).then_some(SimulatedDisk::kill_at as fn(&SimulatedDisk, usize));
            for fault in fails.into_iter().chain(dies) {
                trial.restore(|disk| disk.kill_at(death));
                fault(disk, call.number);
                let _ = trial.world.recover_root("app");
                disk.heal();
                assert_eq!(trial.settle(&format!("died at {death}, then {call:?}")), stands);
            }
        }
    }
}

#[test]
fn a_disk_that_fills_while_files_are_staged_leaves_the_old_state() {
    let trial = Trial::new();
    let is_staged = |call: &DiskCall| call.path.to_string_lossy().contains("/.snapkeep-restore/");
    let first = trial.calls().iter().find(|call| call.op == Op::Write && is_staged(call)).unwrap().number;
    trial.reset();
    trial.world.disk.hook(move |call| match call.op {
        Op::Create | Op::Write if call.number >= first => Err(Errno::NOSPC.into()),
        _ => Ok(()),
    });

    let error = trial.world.restore_in_place("app").err().unwrap();

    trial.world.disk.heal();
    assert!(error.hint().unwrap().contains("free some space"), "{error:?}");
    assert_eq!(picture(&trial.world), trial.old);
    assert!(!trial.settle("once there is room"));
}

#[test]
fn a_snapshot_after_a_kill_never_holds_a_half_restored_root() {
    let trial = Trial::new();
    let swapped = trial.calls().iter().rfind(|call| syncs_the_root(call, "app")).unwrap().number;
    trial.restore(|disk| disk.kill_at(swapped));
    assert!(trial.world.path("app/was-dir/inner").exists());

    trial.world.create("app").unwrap();

    assert!(trial.world.told().contains("rolled back an interrupted restore"));
    assert_eq!(trial.world.versions("app"), ["v1", "v2"]);
    assert_eq!(trial.world.restored("app", "v2").unwrap()[Path::new("was-dir")], trial.old[Path::new("was-dir")]);
}
