//! The arguments that several commands share.

use std::path::PathBuf;

use clap::Args;
use snapkeep::jiff::{SignedDuration, Span, SpanRelativeTo};
use snapkeep::options::{ExcludeOptions, KeepCounts, Parity, RemoteOptions, Size, StoreFormat, TimeSpan};
use snapkeep::{Call, Label, Selector, SourceRef};

use super::app::App;

#[derive(Args, Default, PartialEq)]
pub(crate) struct ExcludeArgs {
    /// Leave out what matches, as in .gitignore
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Leave out what matches any line of this file
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// Leave out directories that hold a CACHEDIR.TAG
    #[arg(long)]
    exclude_caches: bool,
    /// Leave out directories on other filesystems
    #[arg(long)]
    one_file_system: bool,
    /// Leave out what git ignores and does not track
    #[arg(long)]
    gitignore: bool,
    /// Leave out the files that are larger than this, such as 100MB
    #[arg(long, value_name = "SIZE")]
    exclude_larger_than: Option<Size>,
    /// Leave out the directories that hold a file of this name
    #[arg(long, value_name = "NAME")]
    exclude_if_present: Vec<String>,
}

impl ExcludeArgs {
    pub fn into_options(self) -> ExcludeOptions {
        let mut options = ExcludeOptions::default();
        options.patterns = self.exclude;
        options.files = self.exclude_file;
        options.caches = self.exclude_caches;
        options.one_file_system = self.one_file_system;
        options.gitignore = self.gitignore;
        options.larger_than = self.exclude_larger_than;
        options.if_present = self.exclude_if_present;
        options
    }
}

#[derive(Args)]
pub(crate) struct SelectorArgs {
    /// A version (v3, latest~1), a name, a timestamp or an age (20m, yesterday) [default: latest]
    selector: Option<Selector>,
    /// The last snapshot up to the end of this day or moment
    #[arg(long, value_name = "DATE", conflicts_with = "selector", value_parser = Selector::parse_as_of)]
    as_of: Option<Selector>,
}

impl SelectorArgs {
    pub fn get(&self) -> Selector {
        self.selector.clone().or(self.as_of.clone()).unwrap_or_default()
    }
}

#[derive(Args)]
pub(crate) struct SearchedArgs {
    /// NAME, NAME@HOST or a directory [default: every source]
    source: Option<PathBuf>,
    /// Search the checkpoints of every project
    #[arg(long, conflicts_with = "source")]
    checkpoints: bool,
}

impl SearchedArgs {
    pub fn locate(&self, app: &App) -> snapkeep::Result<(Call, Option<SourceRef>)> {
        if self.checkpoints { Ok((app.call_on(true), None)) } else { app.locate_if_any(self.source.as_deref()) }
    }
}

#[derive(Args, Default, PartialEq)]
pub(crate) struct AnnotationArgs {
    /// What to say about the snapshot
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
    /// A tag for the snapshot; several are separated by commas
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<Label>,
}

#[derive(Args)]
pub(crate) struct TagFilter {
    /// Only the snapshots that have this tag; given several, those that have them all
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<Label>,
}

#[derive(Args)]
pub(crate) struct NewStoreArgs {
    /// The new store's format: 1 if a machine with release 0.1 has to use it [default: 2]
    #[arg(long, value_name = "N")]
    pub format: Option<StoreFormat>,
    /// Protect the contents of files in the new store with this much parity, such as 2%
    #[arg(long, value_name = "PERCENT")]
    pub parity: Option<Parity>,
    /// Let only this machine write the new store, for a place that has no atomic create
    #[arg(long)]
    pub single_writer: bool,
}

#[derive(Args)]
pub(crate) struct Keep {
    /// Keep the N newest snapshots
    #[arg(long, value_name = "N")]
    keep_last: Option<u32>,
    /// Keep all from this long before the newest, such as 48h or 7d
    #[arg(long, value_name = "TIME")]
    keep_within: Option<TimeSpan>,
    /// Keep the newest of each of the last N hours that have one
    #[arg(long, value_name = "N")]
    keep_hourly: Option<u32>,
    /// Likewise for days
    #[arg(long, value_name = "N")]
    keep_daily: Option<u32>,
    /// Likewise for weeks
    #[arg(long, value_name = "N")]
    keep_weekly: Option<u32>,
    /// Likewise for months
    #[arg(long, value_name = "N")]
    keep_monthly: Option<u32>,
    /// Likewise for years
    #[arg(long, value_name = "N")]
    keep_yearly: Option<u32>,
}

impl Keep {
    pub fn counts(&self) -> KeepCounts {
        let mut counts = KeepCounts::default();
        counts.last = self.keep_last.unwrap_or(0);
        counts.within = self.keep_within;
        counts.hourly = self.keep_hourly.unwrap_or(0);
        counts.daily = self.keep_daily.unwrap_or(0);
        counts.weekly = self.keep_weekly.unwrap_or(0);
        counts.monthly = self.keep_monthly.unwrap_or(0);
        counts.yearly = self.keep_yearly.unwrap_or(0);
        counts
    }
}

#[derive(Args)]
pub(crate) struct S3Args {
    /// The S3 server [env: AWS_ENDPOINT_URL]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The bucket's region [env: AWS_REGION]
    #[arg(long)]
    region: Option<String>,
    /// The profile in ~/.aws/credentials [env: AWS_PROFILE]
    #[arg(long, value_name = "PROFILE")]
    aws_profile: Option<String>,
}

impl S3Args {
    pub fn into_options(self) -> RemoteOptions {
        let mut options = RemoteOptions::default();
        options.endpoint = self.endpoint;
        options.region = self.region;
        options.aws_profile = self.aws_profile;
        options
    }
}

pub(crate) fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration.ok().filter(SignedDuration::is_positive).ok_or("expected a length of time, such as 26h, 90m or 8d")
}
