//! The list of targets, and a test that each of them works.

use super::{archive, helper, journal, manifest, sftp, snapshot, store};
use crate::base::error::Result;

pub struct Target {
    pub name: &'static str,
    /// An input that is valid, for the fuzzer to start from.
    pub sample: fn() -> Vec<u8>,
    /// It may fail, but neither panic, hang nor take much memory.
    pub run: fn(&[u8]) -> Result<()>,
}

pub const TARGETS: [Target; 16] = [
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
];

#[test]
fn each_target_takes_its_sample_and_survives_changes_to_it() {
    const MUTANTS: usize = 100;
    /// Only the start of a sample is changed, since a long one ends in padding.
    const CHANGED_START: usize = 2000;

    let random = crate::testing::Seeded::new(1);
    for Target { name, sample, run } in TARGETS {
        let sample = sample();
        run(&sample).unwrap_or_else(|error| panic!("{name}: {error}"));
        let mut refusals = 0;
        for _ in 0..MUTANTS {
            let mut mutant = sample.clone();
            let byte = random.below(256) as u8;
            mutant[random.below(sample.len().min(CHANGED_START))] = byte;
            if run(&mutant).is_err() {
                refusals += 1;
            }
        }
        assert!(refusals > 0, "{name} refuses nothing");
    }
}
