//! A batch of rounds with a source, writers and a store of its own, so that a long run needs no more room than a short
//! one.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use crate::churn::{self, Churn, Setup};
use crate::image;
use crate::ledger::Ledger;
use crate::mount::Mount;
use crate::oracle::{self, Gaps};
use crate::product::{Answer, DONE, DONE_WITH_GAPS, FAILED, Product, text};
use crate::report::Report;
use crate::target::{Saved, Target};

const SOURCE: &str = "live";

/// The stat cache takes in only files that have lain still for two seconds. No verdict rests on this
/// wait: it gives a wrong cache the chance to show.
const AGE_TO_BE_CACHED: Duration = Duration::from_millis(2100);

/// Of so many rounds, one also restores to a new directory on the mount and one in place.
const TARGET_CYCLE: u64 = 6;

pub struct Batch<'a> {
    product: &'a Product,
    target: Target<'a>,
    root: PathBuf,
    report: &'a mut Report,
}

pub fn run(product: &Product, mount: &Mount, seed: u64, rounds: u64, report: &mut Report) {
    let name = format!("seed-{seed}");
    let directory = mount.path.join(&name);
    let root = directory.join(SOURCE);
    fs::create_dir_all(&root).unwrap();
    product.add_source(SOURCE, &root);
    let churn = Churn::start(&Setup {
        root: root.clone(),
        far_root: mount.far_side.as_ref().map(|far_side| far_side.join(&name).join(SOURCE)),
        with_links: mount.filesystem.holds_links(),
        seed,
    });
    let mut batch = Batch { product, target: Target::new(product, mount, &directory), root, report };
    if let Err(harm) = batch.run(churn, seed, rounds) {
        batch.report.add("the writers", [harm]);
    }
    batch.target.restore_a_foreign_snapshot(batch.report);
    // FUSE may still hold a deleted file under a hidden name. What stays goes with the mount.
    let _ = fs::remove_dir_all(&directory);
}

/// An `Err` is harm to the writers. It ends the batch, since their ledgers no longer say what is on the disk.
impl Batch<'_> {
    fn run(&mut self, mut churn: Churn, seed: u64, rounds: u64) -> Result<(), String> {
        for round in 0..rounds {
            self.report.position = format!("seed {seed}, round {round}");
            self.round(&mut churn, round)?;
        }
        self.report.position = format!("seed {seed}, paused");
        let ledgers = churn.edit_unseen()?;
        thread::sleep(AGE_TO_BE_CACHED);
        self.create_while_paused(&ledgers)?;
        let last = self.create_while_paused(&churn.edit_unseen()?)?;
        let ledgers = churn.edit_unseen()?;
        churn.finish()?;
        self.check_source(&ledgers)?;
        if let Some(last) = last {
            self.restore_over_the_source_and_undo(&last);
        }
        Ok(())
    }

    fn round(&mut self, churn: &mut Churn, round: u64) -> Result<(), String> {
        let mut arguments = vec!["snapshot", "create", SOURCE];
        if round % 2 == 1 {
            arguments.push("--allow-partial");
        }
        churn.begin_round()?;
        let created = self.product.run(&arguments);
        self.count(&created);
        let ledgers = churn.pause()?;
        if created.is_done()
            && let Some(saved) = self.judge(&created, &ledgers)
        {
            match round % TARGET_CYCLE {
                0 => self.target.restore_to(&saved, self.report),
                3 => self.target.restore_in_place(&saved, self.report),
                _ => {}
            }
        }
        self.check_source(&ledgers)
    }

    fn count(&mut self, created: &Answer) {
        match created.code {
            Some(DONE) => self.report.complete += 1,
            Some(DONE_WITH_GAPS) => self.report.with_gaps += 1,
            _ => {
                println!("a create failed: {}", created.document["error"]["message"]);
                self.report.failed += 1;
            }
        }
        let is_in_order = match created.code {
            Some(DONE) => created.paths("not_saved").is_empty(),
            Some(DONE_WITH_GAPS) => !created.gaps_of_create().0.is_empty(),
            Some(FAILED) => created.document["error"].is_object(),
            _ => false,
        };
        if !is_in_order {
            self.report.add("create", [format!("its exit code and its document disagree: {}", created.account)]);
        }
    }

    /// Here nothing excuses a failure or a gap, so a product that always gives up cannot pass.
    fn create_while_paused(&mut self, ledgers: &[Ledger]) -> Result<Option<Saved>, String> {
        let created = self.product.run(&["snapshot", "create", SOURCE]);
        let mut saved = None;
        if created.code == Some(DONE) {
            saved = self.judge(&created, ledgers);
        } else {
            self.report.add("create", [created.account]);
        }
        self.check_source(ledgers)?;
        Ok(saved)
    }

    /// Restores off the mount, so that a fault of the mount as a target cannot hide one of it as a source.
    fn judge(&mut self, created: &Answer, ledgers: &[Ledger]) -> Option<Saved> {
        let scratch = tempfile::tempdir().unwrap();
        let selector = created.selector();
        let restored = self.product.run(&["snapshot", "restore", SOURCE, &selector, "--to", text(scratch.path())]);
        if !restored.is_done() {
            self.report.add("restore off the mount", [restored.account]);
            return None;
        }
        let image = image::read(scratch.path());
        let gaps = created.gaps_of_create();
        self.report.add("snapshot", oracle::judge(&image, ledgers, &gaps));
        Some(Saved { source: SOURCE, selector, image, gaps })
    }

    fn check_source(&self, ledgers: &[Ledger]) -> Result<(), String> {
        let violations = churn::check_source(&self.root, ledgers);
        if violations.is_empty() { Ok(()) } else { Err(violations.join("; ")) }
    }

    /// The source differs from `last` only by edits that `stat` may not show, and undo has to bring those back.
    fn restore_over_the_source_and_undo(&mut self, last: &Saved) {
        let before = image::read(&self.root);
        let restored = self.product.run(&["snapshot", "restore", SOURCE, &last.selector, "--yes"]);
        self.report.add("restore over the source", self.target.check(&restored, &self.root, last));
        if !restored.is_done() {
            return;
        }
        let undone = self.product.run(&["undo", SOURCE, "--yes"]);
        let safety = Saved { source: SOURCE, selector: "u1".to_owned(), image: before, gaps: Gaps::default() };
        self.report.add("undo", self.target.check(&undone, &self.root, &safety));
    }
}
