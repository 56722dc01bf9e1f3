//! The list of targets.

use super::{
    archive, config, helper, hooks, journal, log, manifest, notes, project, roots, search, servers, sftp, snapshot,
    store, words,
};
use crate::base::error::Result;

pub struct Target {
    pub name: &'static str,
    /// An input that is valid, for the fuzzer to start from.
    pub sample: fn() -> Vec<u8>,
    /// It may fail, but neither panic, hang nor take much memory.
    pub run: fn(&[u8]) -> Result<()>,
}

pub const TARGETS: [Target; 36] = [
    Target { name: "pack", sample: store::pack_sample, run: store::pack },
    Target { name: "parity", sample: store::parity_sample, run: store::parity },
    Target { name: "index", sample: store::segment_sample, run: store::segment },
    Target { name: "log_entry", sample: store::entry_sample, run: store::log_entry },
    Target { name: "tree", sample: snapshot::tree_sample, run: snapshot::tree },
    Target { name: "journal", sample: journal::sample, run: journal::journal },
    Target { name: "manifest", sample: manifest::manifest_sample, run: manifest::manifest },
    Target { name: "key_merge", sample: manifest::settings_sample, run: manifest::key_merge },
    Target { name: "json5_merge", sample: manifest::json5_sample, run: manifest::json5_merge },
    Target { name: "toml_merge", sample: manifest::toml_sample, run: manifest::toml_merge },
    Target { name: "relocation", sample: manifest::relocation_sample, run: manifest::relocation },
    Target { name: "selector", sample: snapshot::selector_sample, run: snapshot::selector },
    Target { name: "tar_import", sample: archive::sample, run: archive::tar_import },
    Target { name: "helper", sample: helper::sample, run: helper::conversation },
    Target { name: "sftp_requests", sample: sftp::requests_sample, run: sftp::requests },
    Target { name: "sftp_replies", sample: sftp::replies_sample, run: sftp::replies },
    Target { name: "base", sample: log::base_sample, run: log::base },
    Target { name: "append_only", sample: log::append_only_sample, run: log::append_only },
    Target { name: "project_history", sample: log::project_sample, run: log::project_history },
    Target { name: "root_index", sample: roots::sample, run: roots::root_index },
    Target { name: "ledger", sample: notes::ledger_sample, run: notes::ledger },
    Target { name: "last_sent", sample: notes::last_sent_sample, run: notes::last_sent },
    Target { name: "caches", sample: notes::caches_sample, run: notes::caches },
    Target { name: "grep_database", sample: search::database_sample, run: search::database },
    Target { name: "grep_text", sample: search::text_sample, run: search::text },
    Target { name: "path_glob", sample: search::glob_sample, run: search::glob },
    Target { name: "transcript", sample: search::transcript_sample, run: search::transcript },
    Target { name: "hook_input", sample: hooks::input_sample, run: hooks::input },
    Target { name: "hook_settings", sample: hooks::settings_sample, run: hooks::settings },
    Target { name: "git_files", sample: project::git_sample, run: project::git_files },
    Target { name: "watcher", sample: project::watcher_sample, run: project::watcher },
    Target { name: "config", sample: config::sample, run: config::config },
    Target { name: "saved_config", sample: config::sample, run: config::saved_config },
    Target { name: "words", sample: words::sample, run: words::words },
    Target { name: "aws_profile", sample: servers::profile_sample, run: servers::profile },
    Target { name: "http_answer", sample: servers::answer_sample, run: servers::answer },
];
