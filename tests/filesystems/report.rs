//! The counts and the violations of a run on one filesystem.

use std::io::{self, Write};

/// The first violations tell the story; a broken build can have thousands.
const VIOLATIONS_SHOWN: usize = 30;

#[derive(Default)]
pub struct Report {
    /// The creates beside running writers, by how they ended.
    pub complete: u64,
    pub with_gaps: u64,
    pub failed: u64,
    /// Where the run is, for the violations that follow.
    pub position: String,
    violations: Vec<String>,
}

impl Report {
    pub fn add(&mut self, subject: &str, violations: impl IntoIterator<Item = String>) {
        for violation in violations {
            self.violations.push(format!("{}, {subject}: {violation}", self.position));
        }
    }

    pub fn rounds(&self) -> u64 {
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
            self.violations.len()
        );
        // The harness would hide a `println!` of a test that passes.
        io::stdout().write_all(summary.as_bytes()).unwrap();
        let shown = &self.violations[..self.violations.len().min(VIOLATIONS_SHOWN)];
        assert!(shown.is_empty(), "{summary}{}", shown.join("\n"));
    }
}
