//! Moving from one version to another.

use maud::{Markup, html};
use snapkeep::options::ListOptions;
use snapkeep::report::SnapshotInfo;
use snapkeep::{Call, Result, SourceRef};

use crate::cli::web::link::Link;
use crate::cli::web::visit::Visit;

/// The snapshots on either side of one, as selectors. A safety snapshot has none.
pub(super) struct Neighbours {
    pub older: Option<String>,
    pub newer: Option<String>,
}

impl Neighbours {
    pub fn of(call: &Call, source: &SourceRef, snapshot: &SnapshotInfo) -> Result<Self> {
        let mut options = ListOptions::default();
        options.source = Some(source.clone());
        let all = call.list(&options)?.snapshots;
        let at = all.iter().position(|other| {
            (other.kind, other.version, &other.id) == (snapshot.kind, snapshot.version, &snapshot.id)
        });
        let selector_at = |at: Option<usize>| all.get(at?).map(SnapshotInfo::selector_text);
        Ok(Self { older: selector_at(at.and_then(|at| at.checked_sub(1))), newer: selector_at(at.map(|at| at + 1)) })
    }

    /// Each control leads to `here` at another version.
    pub fn picker(&self, visit: &Visit, snapshot: &SnapshotInfo, here: &Link) -> Markup {
        let step = |version: &Option<String>, key: &str, label: &str, arrow: &str| {
            html! {
                @match version {
                    Some(version) => a.button href=(here.clone().with("v", version)) data-key=(key) aria-label=(label)
                        title=(label) { (arrow) },
                    None => span.button.off aria-hidden="true" { (arrow) },
                }
            }
        };
        html! {
            form.picker action=(here.page) {
                (here.clone().without(&["v"]).hidden_fields())
                time.muted { (visit.time(snapshot.created)) }
                (step(&self.older, "[", "Older version", "‹"))
                input name="v" value=(snapshot.selector_text()) size="8" aria-label="Version"
                    title="A version, a name, a time or an age, such as v3 or yesterday";
                (step(&self.newer, "]", "Newer version", "›"))
            }
        }
    }
}
