//! Where a search has found something.

use snapkeep::Label;
use snapkeep::report::{Cell, NotSearched, Occurrence};
use snapkeep::text::{escape, escape_path};

use super::words::history_name;

/// So many ranges are spelled out. Of more, the first ones and the last are.
const RANGES: usize = 4;

/// "pi", "pi@other" or a project's directory.
fn owner_of(occurrence: &Occurrence, this_host: Option<&Label>) -> String {
    match &occurrence.project {
        Some(project) => escape_path(project),
        None => history_name(&occurrence.source, &occurrence.host, this_host),
    }
}

/// "v1-v3,v7".
pub(crate) fn versions_of(occurrence: &Occurrence) -> String {
    let mut ranges: Vec<String> = occurrence.versions.iter().map(ToString::to_string).collect();
    if ranges.len() > RANGES {
        ranges.splice(RANGES - 1..ranges.len() - 1, ["...".to_owned()]);
    }
    ranges.join(",")
}

/// "pi v1-v3 sessions/a.jsonl", which are the arguments that `cat` takes.
pub(crate) fn label(occurrence: &Occurrence, this_host: Option<&Label>) -> String {
    format!("{} {} {}", owner_of(occurrence, this_host), versions_of(occurrence), occurrence.path)
}

/// "messages.body[17]".
pub(crate) fn cell_name(cell: &Cell) -> String {
    let row = cell.rowid.map(|rowid| format!("[{rowid}]")).unwrap_or_default();
    format!("{}.{}{row}", escape(&cell.table), escape(&cell.column))
}

pub(crate) fn not_searched_lines(all: &[NotSearched], this_host: Option<&Label>) -> Vec<String> {
    all.iter().map(|one| format!("not searched: {}: {}", label(&one.occurrence, this_host), one.reason)).collect()
}
