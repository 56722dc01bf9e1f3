//! Seeded changes to each target's sample, which stand in for the fuzzer where that is not run.
//!
//! `MUTANTS` says how many each target gets, and `TARGET` names the only targets to run, with commas between them.

use std::panic::catch_unwind;
use std::path::Path;
use std::time::Instant;

use super::targets::{TARGETS, Target};
use crate::base::threads::thread_pool;
use crate::testing::Seeded;

const USUAL_MUTANTS: usize = 100;

/// Half of the changes go to so many bytes at the start of a sample, since a long one may end in padding.
const START: usize = 2000;

/// What often has a meaning: the ends of ranges, the marks of long numbers, and the syntax of text.
const TELLING: [&[u8]; 16] = [
    b"\0",
    b"\x01",
    b"\xff\xff\xff\xff",
    b"\xfd\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xfd\xfe\xff\xff\xff\xff\xff\xff\x7f",
    b"999999",
    b"9223372036854775807",
    b"\r\n",
    b"/../",
    b"\\",
    b"\"",
    b",",
    b"*",
    b"{}",
    b"[]",
    "é".as_bytes(),
];

fn change(mutant: &mut Vec<u8>, random: &Seeded) {
    let reach = if random.below(2) == 0 { mutant.len().min(START) } else { mutant.len() };
    let at = random.below(reach);
    let end = mutant.len().min(at + 1 + random.below(16));
    let telling = TELLING[random.below(TELLING.len())].iter().copied();
    match random.below(8) {
        0 | 1 => mutant[at] = random.below(256) as u8,
        2 | 3 => mutant[at] ^= 1 << random.below(8),
        4 => drop(mutant.splice(at..=at, telling)),
        5 => drop(mutant.splice(at..at, telling)),
        6 => drop(mutant.drain(at + 1..end)),
        _ => {
            let copy = mutant[at..end].to_vec();
            let to = random.below(mutant.len());
            mutant.splice(to..to, copy);
        }
    }
}

/// Returns a line for each fault.
fn try_mutants(Target { name, sample, run }: &Target, mutants: usize) -> Vec<String> {
    let sample = sample();
    if let Err(error) = run(&sample) {
        return vec![format!("{name} refuses its sample: {error}")];
    }
    let random = Seeded::new(1);
    let started = Instant::now();
    let mut faults = Vec::new();
    let mut refusals = 0;
    for _ in 0..mutants {
        let mut mutant = sample.clone();
        for _ in 0..=random.below(3) {
            change(&mut mutant, &random);
        }
        match catch_unwind(|| run(&mutant)) {
            Ok(outcome) => refusals += usize::from(outcome.is_err()),
            Err(_) => faults.push(format!("{name} panics on b\"{}\"", mutant.escape_ascii())),
        }
    }
    println!("{name} refused {refusals} of {mutants} in {:.1?}", started.elapsed());
    if refusals == 0 {
        faults.push(format!("{name} refuses nothing"));
    }
    faults
}

#[test]
fn each_target_takes_its_sample_and_survives_changes_to_it() {
    let mutants = std::env::var("MUTANTS").map_or(USUAL_MUTANTS, |count| count.parse().unwrap());
    let wanted = std::env::var("TARGET").ok();
    // As under the fuzzer, one thread does the work.
    let pool = thread_pool(1).unwrap();
    let mut faults = Vec::new();
    for target in &TARGETS {
        if wanted.as_ref().is_none_or(|wanted| wanted.split(',').any(|name| name == target.name)) {
            faults.extend(pool.install(|| try_mutants(target, mutants)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_target_has_its_binary() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz");
    // A package has no such folder, since that is a crate of its own.
    let Ok(manifest) = std::fs::read_to_string(folder.join("Cargo.toml")) else { return };
    for Target { name, .. } in TARGETS {
        assert!(manifest.contains(&format!("name = \"{name}\"")), "{name}");
        assert!(folder.join(format!("src/bin/{name}.rs")).exists(), "{name}");
    }
}
