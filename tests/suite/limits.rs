//! Each stated limit is passed by a binary that cannot take much memory.

use std::fs;
use std::io::Write;

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};

use crate::support::{Machine, Run, noise};

/// Beside the one worker's stack, which is reserved and hardly touched, this leaves 96 MiB.
const DATA_KIB: u64 = (8 + 96) << 10;

fn capped(machine: &Machine, arguments: &str) -> Run {
    let script = format!("ulimit -d {DATA_KIB}; exec {:?} --threads 1 {arguments}", machine.binary);
    Run::of(arguments, machine.program("sh").args(["-ec", &script]).output().unwrap())
}

/// Makes a file 4 GiB long without filling the disk.
fn inflate(machine: &Machine, path: &str) {
    fs::File::options().write(true).open(machine.path(path)).unwrap().set_len(4 << 30).unwrap();
}

fn nest(machine: &Machine, depth: usize) {
    machine.write(format!("deep/{}file", "d/".repeat(depth)), "bottom");
}

#[test]
fn directories_nest_to_the_limit_and_no_deeper() {
    let machine = Machine::new();
    nest(&machine, 1024);
    capped(&machine, "snapshot create deep").exits(0);
    capped(&machine, "snapshot restore deep --to out").exits(0);
    assert_eq!(machine.read(format!("out/{}file", "d/".repeat(1024))), "bottom");
    nest(&machine, 1025);
    capped(&machine, "snapshot create deep").exits(1).tells("limit of 1024");
    machine.sh("rm -r deep out");
}

#[test]
fn a_manifest_that_is_too_large_or_too_deep_is_refused() {
    let machine = Machine::new();
    machine.write("app/file", "content");
    machine.write("app.toml", format!("keep = {}", "[".repeat(1 << 20)));
    capped(&machine, "source add app app --manifest app.toml").exits(1).tells("app.toml");
    inflate(&machine, "app.toml");
    capped(&machine, "source add app app --manifest app.toml").exits(1).tells("16.00 MiB");
}

#[test]
fn a_settings_file_that_is_too_large_or_too_deep_is_refused() {
    let machine = Machine::new();
    machine.write(".pi/agent/settings.json", format!("{{\"a\": {}", "[".repeat(1 << 20)));
    machine.ok("source add pi");
    capped(&machine, "snapshot create pi").exits(1).tells("128");
    inflate(&machine, ".pi/agent/settings.json");
    capped(&machine, "snapshot create pi").exits(1).tells("16.00 MiB");
}

#[test]
fn a_settings_file_takes_no_memory_for_each_of_its_values() {
    let machine = Machine::new();
    let settings = |theme| format!("{{\"theme\": \"{theme}\", \"a\": [{}]}}", "[0],".repeat(500_000));
    machine.write(".pi/agent/settings.json", settings("dark"));
    capped(&machine, "snapshot create pi").exits(0);
    machine.write(".pi/agent/settings.json", settings("light"));
    capped(&machine, "snapshot restore pi --yes").exits(0);
    assert!(machine.read(".pi/agent/settings.json") == settings("dark"));
}

#[test]
fn a_frame_that_would_decode_to_too_much_is_damage() {
    let machine = Machine::new();
    machine.write("work/file", "content");
    machine.ok("snapshot create work");
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.set_pledged_src_size(Some(256 << 20)).unwrap();
    (0..256).for_each(|_| encoder.write_all(&vec![0; 1 << 20]).unwrap());
    let inside = [encoder.finish().unwrap(), vec![1]].concat();

    // Sealed as store-format.md has it for a plain store.
    let (store, name, salt) = (machine.default_store(), "log/000000000/000000000002", [7; 32]);
    let config: serde_json::Value = machine.read(store.join("config")).lines().next().unwrap().parse().unwrap();
    let id = hex::decode(config["id"].as_str().unwrap()).unwrap();
    let key = blake3::derive_key("snapkeep 1 file key", &[&[0; 32], &id[..], &salt, name.as_bytes()].concat());
    let write_entry = |inside: &[u8]| {
        let tag = blake3::keyed_hash(&key, &[inside, &32_u64.to_le_bytes()].concat());
        machine.write(store.join(name), [&salt, inside, &tag.as_bytes()[..16]].concat());
    };
    write_entry(&inside);
    capped(&machine, "snapshot create work").exits(1).tells("log entry 2 is missing or damaged");

    let previous = blake3::hash(&fs::read(store.join("log/000000000/000000000001")).unwrap());
    write_entry(&[&[0, 32], &previous.as_bytes()[..], &[0, 0, 0, 0, 0]].concat());
    capped(&machine, "snapshot create work").exits(0);
}

#[test]
fn a_key_that_asks_too_much_of_argon2_is_refused() {
    let mut machine = Machine::new();
    machine.set("SNAPKEEP_PASSWORD", "secret").ok("init --encrypt");
    for file in fs::read_dir(machine.default_store().join("keys")).unwrap() {
        let mut slot = fs::read(file.as_ref().unwrap().path()).unwrap();
        slot.truncate(slot.len() - 32);
        let costs = slot.windows(7).position(|bytes| bytes == [0xfc, 0, 0, 1, 0, 3, 4]).unwrap();
        slot[costs + 1..costs + 5].copy_from_slice(&((1_u32 << 20) + 1).to_le_bytes());
        machine.write(file.unwrap().path(), [&slot[..], blake3::hash(&slot).as_bytes()].concat());
    }
    capped(&machine, "snapshot list").exits(1).tells("1 GiB and 16 passes");
}

#[test]
fn a_file_may_be_larger_than_memory() {
    let machine = Machine::new();
    machine.write("work/large", noise(1, 1 << 20).repeat(128));
    capped(&machine, "snapshot create work").exits(0);
    capped(&machine, "snapshot restore work --to out").exits(0);
    machine.sh("cmp work/large out/large");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a limit on address space")]
fn a_small_job_on_eight_threads_needs_little_address_space() {
    let machine = Machine::new();
    for number in 0..60 {
        machine.write(format!("work/{}/{number}", number % 10), noise(number, 250_000));
    }
    for arguments in ["snapshot create work", "snapshot restore work --to out", "verify"] {
        machine.sh(&format!("ulimit -v {}; exec {:?} --threads 8 {arguments}", 1 << 20, machine.binary));
    }
    machine.sh("diff -r work out");
}

/// Nests directories with the longest names in `deep`, and puts a file beside each.
fn nest_long_names(machine: &Machine, depth: usize) {
    machine.mkdir("deep");
    let name = "n".repeat(255);
    let mut dir = open(machine.path("deep"), OFlags::CLOEXEC, Mode::empty()).unwrap();
    for _ in 0..depth {
        openat(&dir, "file", OFlags::CREATE | OFlags::CLOEXEC, Mode::RWXU).unwrap();
        mkdirat(&dir, &name, Mode::RWXU).unwrap();
        dir = openat(&dir, &name, OFlags::CLOEXEC, Mode::empty()).unwrap();
    }
}

#[test]
fn the_deepest_directories_take_little_memory_even_with_the_longest_names() {
    let machine = Machine::new();
    nest_long_names(&machine, 1024);
    capped(&machine, "snapshot create deep").exits(0).prints("1,024 files");
    capped(&machine, "snapshot restore deep --to out").exits(0).prints("1,024 files");
    machine.sh("rm -r deep out");
}

#[test]
fn a_restore_of_very_long_paths_is_undone() {
    let machine = Machine::new();
    nest_long_names(&machine, 80);
    machine.ok("snapshot create deep");
    machine.sh("rm -r deep/*");
    machine.ok("snapshot restore deep --yes");
    assert_eq!(machine.sh("find deep -type f -printf x").stdout.len(), 80);
    machine.ok("undo deep --yes");
    assert_eq!(machine.sh("find deep").stdout, "deep\n");
}
