//! A story that draws every JSON field from every command. It uses nothing that release 0.1 lacks.
//!
//! Its steps match the record one for one, so steps for later features belong in another story.

mod nightly;
mod setup;
mod snapshots;
mod upkeep;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use crate::support::{Machine, Run};

/// Runs its steps on a new machine.
pub type Chapter = fn() -> Vec<Answer>;

pub const CHAPTERS: [(&str, Chapter); 14] = [
    ("sources", setup::sources),
    ("keys", setup::keys),
    ("errors", setup::errors),
    ("saving", snapshots::saving),
    ("browsing", snapshots::browsing),
    ("restoring", snapshots::restoring),
    ("settings", snapshots::settings),
    ("remotes", upkeep::remotes),
    ("forgetting", upkeep::forgetting),
    ("damage", upkeep::damage),
    ("backup-all", nightly::backup_all),
    ("failed-nights", nightly::failed_nights),
    ("damaged-night", nightly::damaged_night),
    ("schedule", nightly::schedule),
];

const STORE: &str = ".local/share/snapkeep/store";

/// So that no command finds the real crontab or the real systemd.
const STAND_INS: [(&str, &str); 3] = [
    ("crontab", r#"[ "$1" = - ] && exec cat > ~/crontab; touch ~/crontab; cat ~/crontab"#),
    ("systemctl", "exit 0"),
    ("loginctl", "echo Linger=yes"),
];

/// What one step gave.
pub struct Answer {
    /// Unique in its chapter.
    pub label: &'static str,
    /// The arguments, the command's name first, without `--json`.
    pub words: Vec<String>,
    pub code: i32,
    pub document: Value,
}

struct Story {
    machine: Machine,
    answers: Vec<Answer>,
}

impl Story {
    fn new() -> Self {
        let mut machine = super::machine();
        for (program, body) in STAND_INS {
            machine.write("stand-in", format!("#!/bin/sh\n{body}\n"));
            machine.sh(&format!("install -D stand-in bin/{program}"));
        }
        let path = format!("{}:/usr/bin:/bin", machine.path("bin").display());
        machine.set("PATH", path);
        Self { machine, answers: Vec::new() }
    }

    /// Runs a command with `--json`, and keeps its answer.
    fn ask(&mut self, label: &'static str, arguments: &str) -> &Value {
        self.ask_with(label, arguments, &[])
    }

    /// As [`Self::ask`], with more arguments, which need not be UTF-8.
    fn ask_with(&mut self, label: &'static str, arguments: &str, more: &[&[u8]]) -> &Value {
        let mut command = self.machine.command(arguments);
        command.args(more.iter().map(|word| OsStr::from_bytes(word)));
        let words = command.get_args().map(|word| word.to_string_lossy().into_owned()).collect();
        let run = Run::of(arguments, command.arg("--json").output().unwrap());
        self.answers.push(Answer { label, words, code: run.code.unwrap(), document: run.json() });
        &self.answers[self.answers.len() - 1].document
    }

    /// Keeps the document that a hook of the last command wrote to a file, with that command's words and exit code.
    fn overhear(&mut self, label: &'static str, file: &str) {
        let Answer { words, code, .. } = self.answers.last().unwrap();
        let document = serde_json::from_str(&self.machine.read(file)).unwrap();
        self.answers.push(Answer { label, words: words.clone(), code: *code, document });
    }
}
