//! A checkpoint that was taken, and those that could not be.

use snapkeep::report::{CheckpointFailure, CheckpointReport};
use snapkeep::text::{count, escape, escape_path, size};

use super::words::age;
use crate::cli::ui::Ui;

pub(crate) fn summary(report: &CheckpointReport) -> String {
    let CheckpointReport { checkpoint, files, bytes, added_bytes, .. } = report;
    let root = escape_path(&report.root);
    if !report.recorded {
        return format!("Nothing has changed in {root} since {checkpoint}");
    }
    format!(
        "Checkpoint {checkpoint} of {root}: {}, {}, {} added",
        count(*files, "file"),
        size(*bytes),
        size(*added_bytes)
    )
}

pub(crate) fn warn_of_failures(failures: &[CheckpointFailure], ui: &Ui) {
    for CheckpointFailure { time, count: times, agent, root, problem, .. } in failures {
        let mut what = match agent {
            Some(agent) => format!("the hook of {} failed", escape(agent)),
            None if root.is_some() => "the watcher failed".to_owned(),
            None => "work in the background failed".to_owned(),
        };
        if let Some(root) = root {
            what += &format!(" in {}", escape_path(root));
        }
        let when = if *times > 1 { format!("{}, last {}", count(*times, "time"), age(*time)) } else { age(*time) };
        ui.warn(&format!("{what} ({when}): {}", escape(problem)));
    }
}
