//! What others do to a root while it is restored, or between a kill and the recovery, is not lost.

use std::fs;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::syncs_the_root;
use crate::base::error::ErrorKind;
use crate::config::{Sources, Stores};
use crate::ops::choose::choose_undo;
use crate::ops::restore::{Mode, restore_in_place};
use crate::os::Op;
use crate::testing::{DiskCall, World, label};

/// `notes` has changed since the snapshot, and `gone` was deleted.
fn changed_root() -> World {
    let world = World::new();
    world.write("app/notes", "saved");
    world.write("app/gone", "saved");
    world.create("app").unwrap();
    world.write("app/notes", "changed");
    fs::remove_file(world.path("app/gone")).unwrap();
    world
}

/// Kills a restore when all its files are in place.
fn die_after_the_swap(world: &World) {
    let syncs = std::sync::atomic::AtomicUsize::new(0);
    world.disk.hook(move |call| {
        let earlier = syncs.fetch_add(syncs_the_root(call, "app").into(), Ordering::Relaxed);
        if earlier < 2 { Ok(()) } else { Err(std::io::Error::other("dead")) }
    });
    assert!(world.restore_in_place("app").is_err());
    world.disk.heal();
}

/// The one file that was moved aside from this name.
fn kept(world: &World, name: &str) -> String {
    let names = world.image("app").into_keys().map(|path| path.display().to_string());
    let kept: Vec<_> = names.filter(|other| other.starts_with(&format!("{name}.snapkeep-kept-"))).collect();
    assert_eq!(kept.len(), 1, "{:?}", world.image("app"));
    format!("app/{}", kept[0])
}

#[test]
fn a_change_after_the_safety_snapshot_stops_the_restore() {
    for path in ["app/notes", "app/gone"] {
        let world = changed_root();
        let other = world.clone();
        world.disk.before(|call| syncs_the_root(call, "app"), move || other.write(path, "written meanwhile"));

        let error = world.restore_in_place("app").err().unwrap();

        assert_eq!(error.kind(), ErrorKind::Busy, "{error}");
        assert_eq!(world.text_of(path), "written meanwhile");
        assert_eq!(world.versions("app"), ["v1"]);
    }
}

#[test]
fn a_change_at_the_very_moment_of_the_swap_is_kept_and_never_captured_or_removed() {
    let world = changed_root();
    let other = world.clone();
    let displaces = |call: &DiskCall| call.op == Op::Rename && call.path.parent().unwrap().ends_with("old");
    world.disk.before(displaces, move || other.write("app/notes", "written at the last moment"));

    let (_, applied) = world.restore_in_place("app").unwrap();

    let kept = kept(&world, "notes");
    assert_eq!(format!("app/{}", applied.unwrap().kept[0].now_at), kept);
    assert_eq!(world.text_of("app/notes"), "saved");
    world.restore_in_place("app").unwrap();
    assert_eq!(world.text_of(&kept), "written at the last moment");
    assert_eq!(world.create("app").unwrap().left_out[0].reason.as_str(), "moved aside by a restore");
}

#[test]
fn changes_between_a_kill_and_the_recovery_are_kept_and_named() {
    let world = changed_root();
    die_after_the_swap(&world);
    world.write("app/notes", "edited after the kill");
    world.write("app/gone", "also edited");

    world.recover_root("app").unwrap();

    assert_eq!(world.text_of("app/notes"), "changed");
    assert_eq!(world.text_of(&kept(&world, "notes")), "edited after the kill");
    assert_eq!(world.text_of("app/gone"), "also edited");
    let told = world.told();
    assert!(told.contains("is kept as notes.snapkeep-kept-") && told.contains("gone has changed"), "{told}");
}

#[test]
fn a_wal_written_after_a_kill_never_meets_the_old_database() {
    let world = World::new();
    world.write("app/other", "");
    world.write_database("app/state.db", "saved");
    world.create("app").unwrap();
    world.write_database("app/state.db", "later");
    let old = fs::read(world.path("app/state.db")).unwrap();
    die_after_the_swap(&world);
    let new = fs::read(world.path("app/state.db")).unwrap();
    world.write("app/state.db-wal", "rows for the restored database");

    world.recover_root("app").unwrap();

    assert_eq!(fs::read(world.path("app/state.db")).unwrap(), old);
    assert!(!world.path("app/state.db-wal").exists());
    assert_eq!(world.text_of(&kept(&world, "state.db-wal")), "rows for the restored database");
    assert_eq!(fs::read(world.path(kept(&world, "state.db"))).unwrap(), new);
}

#[test]
fn a_root_that_is_away_during_the_recovery_is_rolled_back_when_it_returns() {
    let world = changed_root();
    let before = world.image("app");
    die_after_the_swap(&world);
    fs::rename(world.path("app"), world.path("unmounted")).unwrap();
    world.recover_root("app").unwrap();
    fs::rename(world.path("unmounted"), world.path("app")).unwrap();

    world.create("app").unwrap();

    assert_eq!(world.image("app"), before);
}

#[test]
fn of_two_restores_of_one_root_one_runs_and_the_other_is_told() {
    let world = changed_root();
    let (second, other_user) = (world.other_process(), world.neighbour("here-too"));
    other_user.write(".config/snapkeep/config.toml", format!("sources.app.root = {:?}", world.path("app")));
    world.disk.before(
        |call| syncs_the_root(call, "app"),
        move || {
            for rival in [second, other_user] {
                let error = rival.restore_in_place("app").err().unwrap();
                assert!(error.to_string().contains("another restore"), "{error}");
            }
        },
    );

    world.restore_in_place("app").unwrap();

    assert_eq!(world.image("app"), world.restored("app", "v1").unwrap());
}

#[test]
fn an_interrupt_while_files_are_staged_rolls_back() {
    let world = changed_root();
    let (before, interrupt) = (world.image("app"), world.interrupt.clone());
    world.disk.before(|call| syncs_the_root(call, "app"), move || interrupt.cancel());

    assert_eq!(world.restore_in_place("app").err().unwrap().kind(), ErrorKind::Interrupted);

    let world = world.other_process();
    assert_eq!(world.image("app"), before);
    assert_eq!(world.versions("app"), ["v1"]);
}

#[test]
fn settings_that_gain_keys_while_the_user_is_asked_keep_them() {
    let world = World::new();
    world.declare(&[("pi", "extends = 'pi'")]);
    world.write("pi/settings.json", r#"{"theme": "dark"}"#);
    world.create("pi").unwrap();
    fs::remove_file(world.path("pi/settings.json")).unwrap();
    world.restore_in_place("pi").unwrap();

    let undone = world.run(|context| {
        let chosen = choose_undo(context, &Stores::new(context).main()?, &"pi".parse()?, None)?;
        restore_in_place(
            context,
            &chosen,
            &Sources::new(context).get(&label("pi"))?,
            &Default::default(),
            Mode::Apply(&mut |_| {
                world.write("pi/settings.json", r#"{"theme": "dark", "model": "large"}"#);
                Ok(())
            }),
        )
    });

    assert_eq!(undone.err().unwrap().kind(), ErrorKind::Busy);
    world.undo_restore("pi").unwrap();
    assert_eq!(world.text_of("pi/settings.json"), r#"{"model": "large"}"#);
}

#[test]
fn putting_one_file_right_opens_no_other() {
    let world = World::new();
    (0..200).for_each(|number| world.write(format!("app/dir{}/file{number}", number % 10), format!("{number}")));
    world.clock.advance(Duration::from_secs(3600));
    world.create("app").unwrap();
    world.write("app/dir7/file7", "wrong");
    let calls = world.disk.calls_of(|| drop(world.restore_in_place("app").unwrap()));

    let is_a_file = |call: &&DiskCall| call.path.file_name().unwrap_or_default().to_string_lossy().starts_with("file");
    let (stats, others): (Vec<&DiskCall>, Vec<&DiskCall>) =
        calls.iter().filter(is_a_file).partition(|call| call.op == Op::Stat);
    assert!(others.iter().all(|call| call.path.ends_with("file7")), "{others:?}");
    assert_eq!(stats.iter().filter(|call| !call.path.ends_with("file7")).count(), 199);
    assert_eq!(world.text_of("app/dir7/file7"), "7");
}
