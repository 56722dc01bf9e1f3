//! The counts and the violations of a run on one filesystem.

use std::collections::BTreeMap;
use std::io::{self, Write};

/// For each subject. A broken build can have thousands of one kind, which must not hide the others.
const VIOLATIONS_SHOWN: usize = 10;

#[derive(Default)]
pub struct Report {
    /// The creates beside running writers, by how they ended.
    pub complete: u64,
    pub with_gaps: u64,
    pub failed: u64,
    /// Where the run is, for the violations that follow.
    pub position: String,
    violations: BTreeMap<&'static str, Vec<String>>,
}

impl Report {
    pub fn add(&mut self, subject: &'static str, violations: impl IntoIterator<Item = String>) {
        for violation in violations {
            self.violations.entry(subject).or_default().push(format!("{}: {violation}", self.position));
        }
    }

    fn rounds(&self) -> u64 {
        self.complete + self.with_gaps + self.failed
    }

    /// Prints the summary, and fails the test if there was a violation.
    pub fn conclude(&self, filesystem: &str) {
        let summary = format!(
            "{filesystem}: rounds {}, exit 0 {}, exit 3 {}, failed {}, violations {}\n",
            self.rounds(),
            self.complete,
            self.with_gaps,
            self.failed,
            self.violations.values().map(Vec::len).sum::<usize>()
        );
        // The harness would hide a `println!` of a test that passes.
        io::stdout().write_all(summary.as_bytes()).unwrap();
        let mut details = String::new();
        for (subject, violations) in &self.violations {
            details += &format!("{subject}, {} in all\n", violations.len());
            for violation in violations.iter().take(VIOLATIONS_SHOWN) {
                details += &format!("  {violation}\n");
            }
        }
        assert!(self.violations.is_empty(), "{summary}{details}");
    }
}
