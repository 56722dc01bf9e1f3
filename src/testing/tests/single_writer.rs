//! A store that one machine writes: its processes take turns, and it notices any other writer.

use std::fs;

use crate::base::error::{ErrorKind, Result};
use crate::format::store::StoreFormat;
use crate::format::store::log::entry_name;
use crate::maintain::{self, Depth};
use crate::ops::writers;
use crate::os::Op;
use crate::testing::World;

fn take_over(world: &World) -> Result<()> {
    world.run(|context| writers::take_over(context, &mut |_| Ok(()))).map(drop)
}

fn writer() -> World {
    let world = World::of_format(StoreFormat::One);
    world.write("notes/diary", "first");
    world.create("notes").unwrap();
    take_over(&world).unwrap();
    world
}

/// A machine that was made from an image of this one.
fn clone_of(world: &World) -> World {
    let clone = world.neighbour("clone");
    let copied = std::process::Command::new("cp").arg("-a").arg(world.path(".local")).arg(&clone.home).status();
    assert!(copied.unwrap().success());
    clone.write("notes/diary", "the clone's");
    clone
}

fn is_sound(world: &World) -> bool {
    maintain::verify(&world.store().unwrap(), None, Depth::Everything).unwrap().is_sound()
}

#[test]
fn a_create_that_is_killed_or_fails_at_any_step_leaves_the_writer_able_to_go_on() {
    let world = writer();
    world.disk.heal();
    world.write("notes/diary", "counted");
    world.create("notes").unwrap();
    for step in 1..=world.disk.heal() {
        for is_killed in [true, false] {
            world.write("notes/diary", format!("step {step}, {is_killed}"));
            if is_killed {
                world.disk.kill_at(step)
            } else {
                world.disk.fail_once(step)
            }
            let _ = world.create("notes");
            world.disk.heal();
        }
        world.create("notes").unwrap_or_else(|error| panic!("step {step}: {error}"));
    }
    assert!(is_sound(&world));
}

#[test]
fn an_entry_that_may_still_land_is_sent_again_by_the_next_process() {
    let world = writer();
    world.write("notes/diary", "in doubt");
    let in_doubt = world.image("notes");
    let disk = world.disk.clone();
    world.disk.hook(move |call| {
        if call.op == Op::Rename && call.path.to_string_lossy().contains("/store/log/") {
            disk.kill_at(1);
            return Err(rustix::io::Errno::IO.into());
        }
        Ok(())
    });
    assert_eq!(world.create("notes").err().unwrap().kind(), ErrorKind::OutcomeUnknown);
    world.disk.heal();
    world.write("notes/diary", "next");
    world.create("notes").unwrap();
    assert_eq!(world.versions("notes"), ["v1", "v2", "v3"]);
    assert_eq!(world.restored("notes", "v2").unwrap(), in_doubt);
}

#[test]
fn the_writer_stops_once_its_clone_has_written_and_goes_on_when_it_is_told_to() {
    let world = writer();
    clone_of(&world).create("notes").unwrap();
    let files = world.store_files("");
    world.write("notes/diary", "second");
    assert!(world.create("notes").err().unwrap().to_string().contains("someone else has written"));
    assert_eq!(world.store_files(""), files);
    take_over(&world).unwrap();
    world.create("notes").unwrap();
    assert_eq!(world.store().unwrap().state().all_snapshots().count(), 3);
}

#[test]
fn a_take_over_mends_the_log_after_one_writer_has_replaced_anothers_entry() {
    let world = writer();
    let clone = clone_of(&world);
    clone.create("notes").unwrap();
    let number = *world.entries().last().unwrap();
    let path = world.store_path().join(entry_name(number));
    let the_clones = fs::read(&path).unwrap();
    world.lose_entry(number);
    for text in ["second", "third"] {
        world.write("notes/diary", text);
        world.create("notes").unwrap();
    }
    // The clone's request arrives late, at a place that overwrites.
    fs::write(&path, the_clones).unwrap();

    assert!(!is_sound(&world));
    let new = world.neighbour("new");
    take_over(&new).unwrap();
    assert_eq!(new.store().unwrap().state().all_snapshots().count(), 4);
    assert!(is_sound(&new));
}
