//! One bad sector, anywhere in any file of a store, with no second store to turn to.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::upkeep::FULL;
use crate::testing::{Image, World, noise, prose};

const SECTOR: usize = 4096;

/// Packs of several sizes, deltas, files in trees, a base, entries after it, and keys.
fn filled(parity_at_first: &str, parity_later: &str) -> (World, Vec<Image>) {
    let (world, mut saved) = (World::encrypted(), Vec::new());
    world.upgrade(parity_at_first).unwrap();
    world.write("app/large", noise(1, 300_000));
    for file in 0..60 {
        world.write(format!("app/small/{file}"), noise(file, 200));
    }
    for night in 0..3 {
        world.write("app/transcript", prose(2, 20_000 + 500 * night));
        world.create("app").unwrap();
        saved.push(world.image("app"));
        if night == 0 {
            world.gc(FULL).unwrap();
        }
    }
    world.upgrade(parity_later).unwrap();
    (world, saved)
}

/// The start, a place that straddles two of any aligned units, and the end.
fn places(length: usize) -> Vec<usize> {
    let mut places = vec![0, (length / 2).saturating_sub(SECTOR / 2), length.saturating_sub(SECTOR)];
    places.dedup();
    places
}

fn zero(file: &Path, at: usize) {
    let length = (file.metadata().unwrap().len() as usize - at).min(SECTOR);
    fs::File::options().write(true).open(file).unwrap().write_all_at(&vec![0; length], at as u64).unwrap();
}

/// Zeroes places of each file in turn, and gives `check` the world and the file's name.
fn with_each_sector_zeroed(make: impl Fn() -> (World, Vec<Image>), check: impl Fn(&World, &[Image], &str)) {
    let (world, saved) = make();
    let store = world.store_path();
    let pristine = world.path("pristine");
    assert!(std::process::Command::new("cp").arg("-a").args([&store, &pristine]).status().unwrap().success());
    for file in world.store_files("") {
        let length = pristine.join(&file).metadata().unwrap().len() as usize;
        for at in places(length).into_iter().filter(|_| length > 0) {
            zero(&store.join(&file), at);
            check(world.forgetful(), &saved, &file);
            fs::remove_dir_all(&store).unwrap();
            assert!(std::process::Command::new("cp").arg("-a").args([&pristine, &store]).status().unwrap().success());
        }
    }
}

#[test]
fn with_parity_every_snapshot_restores_and_repair_makes_the_store_sound() {
    for (at_first, later) in [("2%", "2%"), ("0", "2%")] {
        with_each_sector_zeroed(
            || filled(at_first, later),
            |world, saved, file| {
                assert_eq!(world.all_restored(), saved, "{file}");
                let verified = world.verify().unwrap();
                assert!(verified.affected.is_empty() && verified.damaged_files[0].file == file, "{file}: {verified:?}");

                assert!(world.repair(None).unwrap().affected.is_empty(), "{file}");

                let verified = world.verify().unwrap();
                assert!(verified.is_sound() && verified.unprotected_files == 0, "{file}: {verified:?}");
                assert_eq!(world.all_restored(), saved, "{file}");
            },
        );
    }
}

#[test]
fn without_parity_only_damage_to_the_bytes_of_files_costs_anything() {
    with_each_sector_zeroed(
        || filled("0", "0"),
        |world, saved, file| {
            let holds_files =
                file.strip_prefix("packs/").is_some_and(|name| !world.store_path().join("parity").join(name).exists());
            if !holds_files {
                assert_eq!(world.all_restored(), saved, "{file}");
            }
            for affected in world.verify().unwrap().affected {
                assert!(
                    affected.paths.iter().all(|path| ["large", "transcript"].contains(&&*path.to_string())),
                    "{file}"
                );
            }
        },
    );
}
