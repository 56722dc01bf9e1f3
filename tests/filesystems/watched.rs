//! Checkpoints that ask a watcher, beside the writers and between their rounds.
//!
//! Each is judged by the ledgers. While the writers pause, it also has to equal one of another home, which walks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;

use crate::churn::{Churn, Setup};
use crate::image::{self, Image};
use crate::ledger::Ledger;
use crate::mount::Mount;
use crate::oracle::{self, Gaps};
use crate::product::{Answer, DONE, DONE_WITH_GAPS, Product, text};
use crate::report::Report;

/// Before one round in so many, the writers pause until the watcher vouches for them.
const ROUNDS_PER_REST: u64 = 4;

/// Only turns a watcher that never vouches into a failure. It takes about two seconds.
const MOST_CHECKPOINTS_IN_A_REST: usize = 5000;

/// What the log says once the watcher vouches for the editor's directory, which has a file that stays mapped.
const VOUCHED: &str = "passing over a directory that the watcher vouches for path=near-edits";

struct WatchedRun<'a> {
    watched: Product,
    walking: Product,
    watcher: Child,
    root: PathBuf,
    report: &'a mut Report,
}

pub fn run(binary: &Path, mount: &Mount, seed: u64, rounds: u64, report: &mut Report) {
    let root = mount.path.join("project");
    fs::create_dir(&root).unwrap();
    let watched = Product::new(binary);
    assert!(watched.run(&["checkpoint", text(&root)]).is_done());
    let watcher = watched.start_watcher(&root);
    let mut churn = Churn::start(&Setup { root: root.clone(), far_root: None, with_links: true, seed });
    let mut run = WatchedRun { watched, walking: Product::new(binary), watcher, root, report };
    for round in 0..rounds {
        run.report.position = format!("seed {seed}, round {round}");
        if let Err(harm) = run.round(&mut churn, round) {
            return run.report.add("the writers", [harm]);
        }
    }
}

impl WatchedRun<'_> {
    fn round(&mut self, churn: &mut Churn, round: u64) -> Result<(), String> {
        if round % ROUNDS_PER_REST == 1 {
            self.rest();
            self.compare_with_a_walk(&churn.edit_unseen()?);
            self.rest();
        }
        churn.begin_round()?;
        let taken = self.watched.run(&["checkpoint", text(&self.root)]);
        let mut ledgers = churn.pause()?;
        match taken.code {
            Some(DONE) => self.report.complete += 1,
            Some(DONE_WITH_GAPS) => self.report.with_gaps += 1,
            _ => self.report.add("checkpoint", [taken.account.clone()]),
        }
        let gaps = Gaps(taken.paths("not_saved"));
        self.report.add("checkpoint", oracle::judge(&restored(&self.watched, &self.root, &taken), &ledgers, &gaps));

        for ledger in &mut ledgers {
            ledger.begin_round();
        }
        self.compare_with_a_walk(&ledgers);
        Ok(())
    }

    fn rest(&mut self) {
        for _ in 0..MOST_CHECKPOINTS_IN_A_REST {
            let log = self.watched.run(&["checkpoint", text(&self.root), "-vv"]).account;
            if log.contains(VOUCHED) {
                return;
            }
        }
        self.report.add("the watcher", ["it never vouched for a directory".to_owned()]);
    }

    fn compare_with_a_walk(&mut self, ledgers: &[Ledger]) {
        let [asked, walked] = [&self.watched, &self.walking].map(|product| {
            let taken = product.run(&["checkpoint", text(&self.root)]);
            restored(product, &self.root, &taken)
        });
        self.report.add("checkpoint while paused", oracle::judge(&asked, ledgers, &Gaps::default()));
        let differing = asked.keys().chain(walked.keys()).filter(|path| asked.get(*path) != walked.get(*path));
        self.report.add("against a walk", differing.map(|path| format!("{path} differs")));
    }
}

impl Drop for WatchedRun<'_> {
    fn drop(&mut self) {
        let _ = self.watcher.kill();
        let _ = self.watcher.wait();
    }
}

fn restored(product: &Product, root: &Path, taken: &Answer) -> Image {
    let scratch = tempfile::tempdir().unwrap();
    let selector = taken.document["checkpoint"].as_str().unwrap_or_else(|| panic!("{}", taken.account));
    let restored = product.run(&["restore", text(root), selector, "--to", text(scratch.path())]);
    assert!(restored.is_done(), "{}", restored.account);
    image::read(scratch.path())
}
