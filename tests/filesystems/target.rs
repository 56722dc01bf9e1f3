//! The mount as the target of a restore, into a new directory and in place.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::image::{self, Entry, Image};
use crate::mount::Mount;
use crate::oracle::{self, Gaps};
use crate::product::{Answer, DONE, DONE_WITH_GAPS, Product, text};
use crate::report::Report;

/// A source on the mount that only restores write to. Each finds there what the last one left.
const COPY: &str = "copy";

/// A source from another filesystem, with what the mount's own writers may be unable to make.
const FOREIGN: &str = "foreign";

/// A snapshot, and what a restore of it to an ordinary directory holds.
pub struct Saved {
    pub source: &'static str,
    pub selector: String,
    pub image: Image,
    pub gaps: Gaps,
}

pub struct Target<'a> {
    product: &'a Product,
    holds_links: bool,
    directory: PathBuf,
}

impl<'a> Target<'a> {
    pub fn new(product: &'a Product, mount: &Mount, directory: &Path) -> Self {
        fs::create_dir(directory.join(COPY)).unwrap();
        product.add_source(COPY, &directory.join(COPY));
        Self { product, holds_links: mount.filesystem.holds_links(), directory: directory.to_owned() }
    }

    pub fn restore_to(&self, saved: &Saved, report: &mut Report) {
        let to = self.directory.join(format!("{}-{}", saved.source, saved.selector));
        let answer = self.product.run(&["snapshot", "restore", saved.source, &saved.selector, "--to", text(&to)]);
        report.add("restore --to", self.check(&answer, &to, saved));
    }

    pub fn restore_in_place(&self, saved: &Saved, report: &mut Report) {
        let answer = self.product.run(&["snapshot", "restore", saved.source, &saved.selector, "--into", COPY, "--yes"]);
        report.add("restore in place", self.check(&answer, &self.directory.join(COPY), saved));
    }

    pub fn restore_a_foreign_snapshot(&self, report: &mut Report) {
        let root = self.product.home().join(FOREIGN);
        fs::create_dir_all(root.join("folder")).unwrap();
        fs::write(root.join("folder/file"), "is what the link names").unwrap();
        fs::write(root.join("last"), "comes after the link").unwrap();
        symlink("folder/file", root.join("kept-link")).unwrap();
        self.product.add_source(FOREIGN, &root);
        let created = self.product.run(&["snapshot", "create", FOREIGN]);
        if created.code != Some(DONE) {
            return report.add("create of a still source", [created.account]);
        }
        let saved =
            Saved { source: FOREIGN, selector: created.selector(), image: image::read(&root), gaps: Gaps::default() };
        self.restore_to(&saved, report);
        self.restore_in_place(&saved, report);
    }

    /// The violations of a restore to `root`. It may lack only the snapshot's gaps, and links that
    /// the filesystem cannot hold, which it has to name.
    pub fn check(&self, answer: &Answer, root: &Path, saved: &Saved) -> Vec<String> {
        if !answer.is_done() {
            return vec![answer.account.clone()];
        }
        let mut violations = Vec::new();
        let named = [answer.paths("gaps"), answer.paths("unmet")].concat();
        if named.is_empty() == (answer.code == Some(DONE_WITH_GAPS)) {
            violations.push(format!("it names {named:?}, and {}", answer.account));
        }
        let mut expected = saved.image.clone();
        for (path, entry) in &saved.image {
            if matches!(entry, Entry::Link(_)) && !self.holds_links && named.contains(path) {
                expected.remove(path);
            }
        }
        violations.extend(oracle::compare(&image::read(root), &expected, &saved.gaps));
        violations
    }
}
