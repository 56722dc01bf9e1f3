//! The built binary on real filesystems, as source and as target, beside real writers.
//!
//! Each create has to fail, or name its gaps, or restore to something that the writers really had,
//! and the writers must lose nothing. Nothing here uses the snapkeep library. docs/promises.md says how to run it.

#![cfg(target_os = "linux")]

mod batch;
mod churn;
mod database;
mod full;
mod image;
mod ledger;
mod mount;
mod oracle;
mod product;
mod random;
mod report;
mod store;
mod target;
#[cfg(not(feature = "portable"))]
mod watched;
mod writers;

use std::env;
use std::path::PathBuf;

use mount::{Filesystem, Mount};
use product::Product;
use report::Report;

const DEFAULT_ROUNDS: u64 = 20;
const DEFAULT_SEED: u64 = 0;
const ROUNDS_IN_A_BATCH: u64 = 50;

fn number(variable: &str, default: u64) -> u64 {
    match env::var(variable) {
        Ok(text) => text.parse().unwrap_or_else(|cause| panic!("{variable}={text}: {cause}")),
        Err(_) => default,
    }
}

fn binary() -> PathBuf {
    let binary = env::var_os("BINARY").unwrap_or(env!("CARGO_BIN_EXE_snapkeep").into());
    std::fs::canonicalize(&binary).unwrap_or_else(|cause| panic!("{}: {cause}", binary.display()))
}

/// Each batch takes the next seed, so `SEED` set to the one in a violation starts with that batch.
fn run_on(filesystem: Filesystem) {
    let mut rounds_left = number("ROUNDS", DEFAULT_ROUNDS);
    let mut seed = number("SEED", DEFAULT_SEED);
    let mount = Mount::new(filesystem);
    let mut report = Report::default();
    while rounds_left > 0 {
        let rounds = rounds_left.min(ROUNDS_IN_A_BATCH);
        batch::run(&Product::new(&binary()), &mount, seed, rounds, &mut report);
        rounds_left -= rounds;
        seed += 1;
    }
    report.conclude(filesystem.name());
}

#[cfg(not(feature = "portable"))]
fn run_watched_on(filesystem: Filesystem) {
    let mount = Mount::new(filesystem);
    let mut report = Report::default();
    watched::run(&binary(), &mount, number("SEED", DEFAULT_SEED), number("ROUNDS", DEFAULT_ROUNDS), &mut report);
    report.conclude(&format!("{}, watched", filesystem.name()));
}

mod mounted {
    use super::{Filesystem, full, run_on, store};

    #[test]
    #[ignore = "needs root"]
    #[cfg(not(feature = "portable"))]
    fn a_watcher_misses_nothing_on_ext4() {
        super::run_watched_on(Filesystem::Ext4);
    }

    #[test]
    #[ignore = "needs root and xfsprogs"]
    #[cfg(not(feature = "portable"))]
    fn a_watcher_misses_nothing_on_xfs() {
        super::run_watched_on(Filesystem::Xfs);
    }

    #[test]
    #[ignore = "needs root"]
    fn saved_means_saved_on_ext4() {
        run_on(Filesystem::Ext4);
    }

    #[test]
    #[ignore = "needs root and xfsprogs"]
    fn saved_means_saved_on_xfs() {
        run_on(Filesystem::Xfs);
    }

    #[test]
    #[ignore = "needs root"]
    fn saved_means_saved_on_tmpfs() {
        run_on(Filesystem::Tmpfs);
    }

    #[test]
    #[ignore = "needs root, exfat-fuse and exfatprogs"]
    fn saved_means_saved_on_exfat() {
        run_on(Filesystem::Exfat);
    }

    #[test]
    #[ignore = "needs root, sshfs and OpenSSH's sftp-server"]
    fn saved_means_saved_on_sshfs() {
        run_on(Filesystem::Sshfs);
    }

    #[test]
    #[ignore = "needs root and xfsprogs"]
    fn forget_and_gc_make_room_with_no_block_free() {
        for filesystem in [Filesystem::Ext4, Filesystem::Xfs, Filesystem::Tmpfs] {
            full::forget_and_collect(filesystem);
        }
    }

    #[test]
    #[ignore = "needs root, exfat-fuse and exfatprogs"]
    fn a_store_can_lie_on_exfat() {
        store::takes_a_single_writer_and_an_export(Filesystem::Exfat);
    }

    #[test]
    #[ignore = "needs root"]
    fn gc_repacks_in_steps_that_fit() {
        full::rewrite_and_collect(Filesystem::Tmpfs);
        full::repack_in_steps(Filesystem::Tmpfs);
    }

    #[test]
    #[ignore = "needs root"]
    fn the_nightly_job_makes_room_and_tries_again() {
        full::nightly_job(Filesystem::Ext4);
    }
}
