//! Checkpoints under a simulated clock and disk: how they age, and what a kill does to them.

use std::time::Duration;

use crate::base::error::Result;
use crate::checkpoints::{self, CheckpointOptions, RewindOptions};
use crate::config::{Project, Subject};
use crate::ops::restore::UndoOptions;
use crate::ops::timeline::TimelineOptions;
use crate::ops::upkeep::GcOptions;
use crate::os::Clock;
use crate::testing::{World, noise};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn checkpoint(world: &World, text: &str) -> Result<()> {
    world.write("app/file", text);
    world.run(|context| checkpoints::checkpoint(context, &world.path("app"), &CheckpointOptions::default()))?;
    Ok(())
}

fn rewind(world: &World) -> Result<()> {
    world
        .run(|context| checkpoints::rewind(context, &world.path("app"), &RewindOptions::default(), &mut |_| Ok(())))?;
    Ok(())
}

fn undo(world: &World) -> Result<()> {
    world.run(|context| {
        let project = Project::new(&world.path("app"), &world.path("app"))?;
        let context = &context.about(Subject::Project(project.clone()));
        checkpoints::undo(context, &project, &UndoOptions::default(), &mut |_| Ok(()))
    })?;
    Ok(())
}

fn content(world: &World) -> String {
    std::fs::read_to_string(world.path("app/file")).unwrap()
}

/// The checkpoints that are left after thinning.
fn thinned(world: &World) -> Vec<String> {
    world.run(|context| checkpoints::thin(context, &GcOptions::default())).unwrap();
    let timeline = world.run(|context| checkpoints::timeline(context, &world.path("app"), &TimelineOptions::default()));
    timeline.unwrap().checkpoints.into_iter().map(|one| one.checkpoint).collect()
}

#[test]
fn all_stay_for_a_day_one_an_hour_for_a_week_one_a_day_for_a_month_and_the_newest_fifty_for_good() {
    let world = World::new();
    world.clock.set("2040-01-01T10:00:00Z".parse().unwrap());
    for (number, pause) in [MINUTE, HOUR, MINUTE, DAY, MINUTE, MINUTE].into_iter().enumerate() {
        checkpoint(&world, &number.to_string()).unwrap();
        world.clock.advance(pause);
    }
    // The newest are made while the clock is far behind.
    let today = world.clock.now();
    world.clock.set("2030-01-01T10:00:00Z".parse().unwrap());
    for number in 7..57 {
        checkpoint(&world, &number.to_string()).unwrap();
    }
    world.clock.set(today);
    let with_the_newest = |older: &[u32]| -> Vec<String> {
        older.iter().copied().chain(7..57).map(|number| format!("c{number}")).collect()
    };

    assert_eq!(thinned(&world), with_the_newest(&[2, 4, 5, 6]));
    world.clock.advance(DAY);
    assert_eq!(thinned(&world), with_the_newest(&[2, 4, 6]));
    world.clock.advance(7 * DAY);
    assert_eq!(thinned(&world), with_the_newest(&[4, 6]));
    world.clock.advance(400 * DAY);
    assert_eq!(thinned(&world), with_the_newest(&[]));
}

#[test]
fn a_thinning_with_the_clock_far_ahead_leaves_the_last_checkpoints_and_what_undoes_a_rewind() {
    let world = World::new();
    for text in ["one", "two", "three"] {
        checkpoint(&world, text).unwrap();
    }
    world.write("app/file", "in no checkpoint");
    rewind(&world).unwrap();
    let today = world.clock.now();
    world.clock.advance(400 * DAY);
    thinned(&world);
    world.clock.set(today);

    assert_eq!(thinned(&world), ["c1", "c2", "c3"]);
    undo(&world).unwrap();
    assert_eq!(content(&world), "in no checkpoint");
}

#[test]
fn a_run_of_rewinds_can_be_undone_to_its_start_weeks_later() {
    let world = World::new();
    for text in ["one", "two", "three"] {
        checkpoint(&world, text).unwrap();
    }
    world.write("app/file", "in no checkpoint");
    for _ in 0..3 {
        rewind(&world).unwrap();
    }
    world.clock.advance(20 * DAY);
    thinned(&world);
    for _ in 0..3 {
        undo(&world).unwrap();
    }
    assert_eq!(content(&world), "in no checkpoint");
}

#[test]
fn when_the_budget_has_taken_a_rewinds_safety_snapshot_an_undo_does_not_take_back_an_older_one() {
    let world = World::new();
    world.write(".config/snapkeep/config.toml", "[checkpoints]\nbudget = '200kB'");
    checkpoint(&world, "one").unwrap();
    world.write("app/file", "mangled");
    rewind(&world).unwrap();
    checkpoint(&world, "good work").unwrap();
    world.write("app/junk", noise(1, 400_000));
    rewind(&world).unwrap();
    world.clock.advance(2 * HOUR);
    thinned(&world);
    assert!(undo(&world).unwrap_err().to_string().contains("cannot be undone"));
    assert_eq!(content(&world), "good work");
}

#[test]
fn a_project_expires_a_month_after_it_was_found_gone_unless_it_comes_back() {
    let world = World::new();
    checkpoint(&world, "only").unwrap();
    for comes_back in [true, false] {
        std::fs::remove_dir_all(world.path("app")).unwrap();
        world.clock.advance(100 * DAY);
        assert_eq!(thinned(&world), ["c1"], "the month counts from when it is found gone");
        world.clock.advance(29 * DAY);
        assert_eq!(thinned(&world), ["c1"]);
        if comes_back {
            rewind(&world).unwrap();
        }
        world.clock.advance(DAY);
        assert_eq!(thinned(&world).len(), usize::from(comes_back));
    }
    assert!(world.run(checkpoints::projects).unwrap().projects.is_empty());
}

#[test]
fn a_checkpoint_that_is_killed_at_any_call_is_whole_or_absent() {
    for call in 0.. {
        let world = World::new();
        checkpoint(&world, &"first ".repeat(100)).unwrap();
        world.disk.heal();
        world.disk.kill_at(call);
        let outcome = checkpoint(&world, &"second ".repeat(100));
        let calls = world.disk.heal();

        let has_second = thinned(&world).len() == 2;
        assert!(has_second || outcome.is_err());
        world.write("app/file", "harm");
        rewind(&world).unwrap();
        assert_eq!(content(&world), if has_second { "second " } else { "first " }.repeat(100));
        if call >= calls {
            break;
        }
    }
}

#[test]
fn a_rewind_that_is_killed_at_any_call_counts_as_a_step_only_if_it_was_carried_out() {
    for call in (0..).step_by(3) {
        let world = World::new();
        for text in ["one", "two", "three"] {
            checkpoint(&world, text).unwrap();
        }
        world.disk.heal();
        world.disk.kill_at(call);
        let _ = rewind(&world);
        let calls = world.disk.heal();

        // A checkpoint first rolls back what was cut short.
        world
            .run(|context| checkpoints::checkpoint(context, &world.path("app"), &CheckpointOptions::default()))
            .unwrap();
        let expected = if content(&world) == "three" { "two" } else { "one" };
        rewind(&world).unwrap();
        assert_eq!(content(&world), expected, "killed at call {call}");
        if call >= calls {
            break;
        }
    }
}

#[test]
fn the_budget_takes_the_first_checkpoints_although_the_later_ones_bear_earlier_dates() {
    let world = World::new();
    let today = world.clock.now();
    for number in 1..=8 {
        world.clock.set(if number <= 4 { today + MINUTE * number } else { today - 3 * HOUR + MINUTE * number });
        world.write("app/large", noise(number.into(), 300_000));
        checkpoint(&world, &number.to_string()).unwrap();
    }
    world.clock.set(today + HOUR);
    world.write(".config/snapkeep/config.toml", "[checkpoints]\nbudget = '1400kB'");

    assert_eq!(thinned(&world), ["c6", "c7", "c8"]);
}
