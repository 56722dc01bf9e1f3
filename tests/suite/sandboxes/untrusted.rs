//! A helper that lies, floods or stalls fails its own snapshot, or spoils that one's content.

use std::time::Duration;

use super::Tapped;
use super::tap::{Meddling, header};
use crate::support::homes::files_in;
use crate::support::noise;
use crate::support::writer::{Journal, ledger};

#[track_caller]
fn fails(machine: &Tapped, meddling: &Meddling, complaint: &str) {
    machine.run("init");
    let before = files_in(machine.default_store());
    machine.meddled(meddling, "snapshot create app --allow-partial").exits(1).tells(complaint);
    assert_eq!(files_in(machine.default_store()), before);
}

fn in_answers(from: &[u8], to: &[u8]) -> Meddling {
    Meddling::InAnswers(from.to_vec(), to.to_vec())
}

#[test]
fn a_helper_that_ignores_the_rules_is_refused() {
    let machine = Tapped::with("exclude = ['auth.json']");
    machine.write("app/auth.json", "token");
    let deaf = Meddling::InRequests(b"auth.json".to_vec(), b"something".to_vec());
    fails(&machine, &deaf, "the helper listed auth.json, which the rules leave out");
}

#[test]
fn a_name_that_leads_out_of_its_directory_is_refused() {
    let machine = Tapped::new();
    machine.write("app/qz", "");
    machine.write("app/qqqqqq", "");
    for (from, to) in [(&b"\x02qz"[..], &b"\x02.."[..]), (b"qqqqqq", b"../../"), (b"qqqqqq", b"qqq\0qq")] {
        fails(&machine, &in_answers(from, to), "the helper sent a malformed list");
    }
}

#[test]
fn a_file_that_claims_to_be_larger_than_the_limit_is_not_read() {
    let machine = Tapped::with("max_read_gb = 1");
    machine.write("app/large", noise(1, 1_234_567));
    fails(&machine, &in_answers(&1_234_567u32.to_le_bytes(), &u32::MAX.to_le_bytes()), "raise `max_read_gb`");
}

#[test]
fn a_flood_is_cut_off() {
    let machine = Tapped::new();
    for (first, again, complaint) in [
        (header(u32::MAX, 2), vec![0; 4096], "an answer that is too long"),
        (Vec::new(), header(0, 999), "what was not asked for"),
        (Vec::new(), header(0, 0), "what was not asked for"),
    ] {
        fails(&machine, &Meddling::Instead(first, again, Duration::ZERO), complaint);
    }
}

#[test]
fn a_helper_that_stalls_or_trickles_is_given_up() {
    let machine = Tapped::with("max_wait = '2s'");
    for (first, again) in [(Vec::new(), Vec::new()), (header(1 << 20, 2), vec![0])] {
        fails(&machine, &Meddling::Instead(first, again, Duration::from_millis(10)), "raise `max_wait`");
    }
}

#[test]
fn garbled_answers_never_harm_the_store_or_another_snapshot() {
    let machine = Tapped::new();
    machine.sh("cd app; mkdir notes; echo a > notes/a; ln notes/a b; ln -s b c; truncate -s 2M sparse; echo >> sparse");
    ledger(machine.path("app/db"), Journal::Wal, 1);
    let answers = machine.traffic("snapshot create app").answers;

    for seed in 0..60 {
        let run = machine.meddled(&Meddling::Garble(1 + seed % answers, seed as u64), "snapshot create app --reread");
        assert!(matches!(run.code, Some(0 | 1 | 3)) && !run.stderr.contains("panicked"), "seed {seed}: {run:?}");
    }

    machine.ok("verify");
    machine.ok("snapshot create app --reread");
    assert_eq!((machine.saved("v1"), machine.saved("latest")), (machine.app(), machine.app()));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs /proc")]
fn the_command_gets_none_of_the_variables_that_open_a_store() {
    let mut machine = crate::support::Machine::new();
    machine.write("app/notes", "text");
    machine.set("SNAPKEEP_KEY_FILE", "PLANTED-key").set("AWS_SECRET_ACCESS_KEY", "PLANTED").ok("init --encrypt");
    let (root, helper) = (machine.path("app"), &machine.binary);
    let via = "sh -c 'env > ~/seen; ls -l /proc/$$/fd >> ~/seen; tee -a ~/seen | $0'";
    machine.configure(&format!("[sources.app]\nroot = {root:?}\nvia = {via:?}\nhelper = {helper:?}"));

    machine.ok("snapshot create app");

    let seen = String::from_utf8_lossy(&std::fs::read(machine.path("seen")).unwrap()).into_owned();
    assert!(seen.contains("HOME=") && seen.contains("notes"));
    assert!(!seen.contains("PLANTED") && !seen.contains("snapkeep/store"), "{seen}");
}
