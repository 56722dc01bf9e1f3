//! Seeded random trees with random edits between snapshots: every version restores exactly.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::ops::create::CreateOptions;
use crate::testing::{Seeded, World, noise, prose};

const NAMES: [&[u8]; 9] =
    [b"a", b"A", b"a.b", b"a b", b"line\nbreak", b"\xff\xfe", b"-rf", b"caf\xc3\xa9", b"cafe\xcc\x81"];

fn content(dice: &Seeded) -> Vec<u8> {
    let most = [1, 100, 5000, 5000, 900_000][dice.below(5)];
    let length = dice.below(most);
    // Few seeds, so that content repeats between files and returns after it has gone.
    let seed = dice.below(4) as u64;
    if most < 10_000 { prose(seed, length) } else { noise(seed, length) }
}

fn edit(root: &Path, dice: &Seeded) -> std::io::Result<()> {
    let all: Vec<_> = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten().collect();
    let pick = |wanted: fn(fs::FileType) -> bool| -> Option<PathBuf> {
        let paths: Vec<_> = all.iter().map(|entry| entry.path()).collect();
        let found: Vec<_> = paths.iter().filter(|path| wanted(path.symlink_metadata().unwrap().file_type())).collect();
        (!found.is_empty()).then(|| found[dice.below(found.len())].to_path_buf())
    };
    let (dir, file) = (pick(|kind| kind.is_dir()).unwrap(), pick(|kind| kind.is_file()));
    let new = dir.join(OsStr::from_bytes(NAMES[dice.below(NAMES.len())]));
    if let Ok(taken) = new.symlink_metadata() {
        return if taken.is_dir() { fs::remove_dir_all(new) } else { fs::remove_file(new) };
    }
    let open = |file: &Path| fs::File::options().write(true).open(file);
    match (dice.below(13), file) {
        (0 | 1, _) => fs::create_dir(new),
        (2, _) => symlink(OsStr::from_bytes(NAMES[dice.below(NAMES.len())]), new),
        (3, Some(file)) => fs::hard_link(file, new),
        (4, Some(file)) => fs::rename(file, new),
        (5 | 6, Some(file)) => {
            let mut bytes = fs::read(&file)?;
            let at = dice.below(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + dice.below(50)), prose(9, dice.below(200)));
            fs::write(file, bytes)
        }
        (7, Some(file)) => open(&file)?.write_all_at(b"after a hole", dice.below(2_000_000) as u64),
        (8, Some(file)) => open(&file)?.set_len(dice.below(300_000) as u64),
        (9, Some(file)) => {
            open(&file)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(dice.below(1 << 60) as u64))?;
            fs::set_permissions(file, fs::Permissions::from_mode(0o600 | dice.below(0o1000) as u32))
        }
        _ => fs::write(new, content(dice)),
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS takes no such names")]
fn every_version_of_a_random_history_restores_exactly() {
    for seed in 0..6 {
        let mut world = if seed % 2 == 0 { World::new() } else { World::encrypted() };
        world.threads = 1 + seed as usize % 3;
        let (dice, mut images) = (Seeded::new(seed), Vec::new());
        fs::create_dir(world.path("work")).unwrap();
        // With the clock ahead, every file counts as settled and the stat cache is in play.
        world.clock.advance(Duration::from_secs(600));
        for round in 0..10 {
            for _ in 0..if round == 0 { 25 } else { dice.below(10) } {
                edit(&world.path("work"), &dice).unwrap();
            }
            if dice.below(5) == 0 {
                let _ = fs::remove_dir_all(world.path(".cache"));
            }
            world.create_with("work", &CreateOptions { allow_empty: true, ..CreateOptions::default() }).unwrap();
            images.push(world.image("work"));
            // The next edits must get later ctimes, as they would two seconds on.
            std::thread::sleep(Duration::from_millis(10));
        }
        for (version, image) in (1..).zip(images) {
            assert_eq!(world.restored("work", &format!("v{version}")).unwrap(), image, "seed {seed}, v{version}");
        }
    }
}
