//! What a page is given: its parameters, and the library.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use snapkeep::jiff::Timestamp;
use snapkeep::report::Occurrence;
use snapkeep::{Call, CancelToken, Client, Error, ErrorKind, Label, Result, Selector, SourceRef};

use super::jobs::Jobs;
use super::link::{Link, Params};
use super::parts::name_in;
use crate::cli::mutex::lock;
use crate::cli::show::words::history_name;

/// What all requests share.
pub(super) struct Site {
    pub client: Client,
    pub host: Option<Label>,
    pub is_read_only: bool,
    pub jobs: Jobs,
}

/// A source or a project, as the parameter `in` names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subject(pub PathBuf);

impl Subject {
    pub fn is_project(&self) -> bool {
        self.0.is_absolute()
    }

    pub fn title(&self) -> String {
        name_in(&self.0)
    }

    pub fn link(&self, page: &'static str) -> Link {
        Link::to(page).with("in", &self.0)
    }

    /// A path of one of its snapshots.
    pub fn link_at(&self, page: &'static str, version: &str, path: &Path) -> Link {
        self.link(page).with("v", version).with("path", path)
    }

    pub fn locate(&self, call: &Call) -> Result<(Call, SourceRef)> {
        if self.is_project() { call.locate(&self.0) } else { Ok((call.clone(), self.0.to_string_lossy().parse()?)) }
    }
}

/// One request.
pub(super) struct Visit {
    pub site: Arc<Site>,
    pub params: Params,
    pub call: Call,
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Visit {
    pub fn new(site: Arc<Site>, params: Params, cancel: CancelToken) -> Self {
        let warnings: Arc<Mutex<Vec<String>>> = Arc::default();
        let heard = warnings.clone();
        let call = site.client.call().with_cancel(cancel).on_notice(move |notice| {
            let mut heard = lock(&heard);
            if notice.is_warning && !heard.contains(&notice.message) {
                heard.push(notice.message.clone());
            }
        });
        Self { site, params, call, warnings }
    }

    /// What the library has warned of so far.
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).clone()
    }

    /// The same parameters, on this page or another.
    pub fn link(&self, page: &'static str) -> Link {
        Link::with_all(page, &self.params)
    }

    pub fn subject_if_any(&self) -> Option<Subject> {
        self.params.path("in").map(Subject)
    }

    pub fn subject(&self) -> Result<Subject> {
        self.subject_if_any().ok_or_else(|| Error::new(ErrorKind::Usage, "this address names no source or project"))
    }

    pub fn subject_named(&self, source: &Label, host: &Label) -> Subject {
        Subject(history_name(source, host, self.site.host.as_ref()).into())
    }

    pub fn subject_of(&self, found: &Occurrence) -> Subject {
        found.project.clone().map_or_else(|| self.subject_named(&found.source, &found.host), Subject)
    }

    /// By default the latest.
    pub fn selector(&self, name: &str) -> Result<Selector> {
        self.params.text(name).map_or(Ok(Selector::default()), |text| text.trim().parse())
    }

    /// By default the root.
    pub fn path(&self) -> PathBuf {
        self.params.path("path").unwrap_or_default()
    }

    pub fn check_may_write(&self) -> Result<()> {
        if self.site.is_read_only {
            return Err(Error::new(ErrorKind::Refused, "this page was started with --read-only"));
        }
        Ok(())
    }

    /// On the local clock, by a `strftime` format.
    fn time_as(&self, format: &str, time: Timestamp) -> String {
        self.site.client.time_zone().to_datetime(time).strftime(format).to_string()
    }

    /// "3 Aug 2026, 09:40".
    pub fn time(&self, time: Timestamp) -> String {
        self.time_as("%-d %b %Y, %H:%M", time)
    }

    pub fn day(&self, time: Timestamp) -> String {
        self.time_as("%-d %b %Y", time)
    }
}
