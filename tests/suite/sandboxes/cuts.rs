//! A connection that breaks, in the middle of each request and of each answer in turn.

use super::Tapped;
use super::tap::Meddling;
use crate::support::homes::files_in;
use crate::support::writer::{Journal, ledger};
use crate::support::{Image, let_files_settle, noise};

fn cuts(requests: usize) -> impl Iterator<Item = Meddling> {
    (1..=requests).flat_map(|at| [Meddling::CutRequest(at), Meddling::CutAnswer(at)])
}

#[test]
fn a_snapshot_that_is_cut_anywhere_leaves_nothing_even_if_it_may_be_partial() {
    let machine = Tapped::new();
    machine.write("app/notes/a", "text");
    machine.write("app/large", noise(1, 1_200_000));
    ledger(machine.path("app/db"), Journal::Wal, 5);
    // Files that have only just changed are read twice, which takes more requests.
    let_files_settle();
    machine.ok("init --store elsewhere");
    let requests = machine.traffic("snapshot create app --store elsewhere").requests;
    machine.ok("init");
    let before = files_in(machine.default_store());

    for cut in cuts(requests) {
        let run = machine.meddled(&cut, "snapshot create app --allow-partial --reread");
        run.exits(1).tells("lost the connection through");
        assert_eq!(files_in(machine.default_store()), before, "{cut:?}");
    }
    machine.ok("snapshot create app");
    assert_eq!(machine.saved("v1"), machine.app());
}

/// A root that has changed in every way since its snapshot, with both states, and how many requests a restore takes.
fn changed_root() -> (Tapped, Image, Image, usize) {
    let machine = Tapped::new();
    machine.sh("cd app; mkdir gone; echo a > gone/a; echo old > changed; echo same > same");
    machine.ok("snapshot create app");
    let saved = machine.app();
    machine.sh("cd app; rm -r gone; echo newer > changed; mkdir added; echo b > added/b; chmod 600 same");
    let live = machine.app();
    let requests = machine.traffic("snapshot restore app --yes").requests;
    machine.ok("undo app --yes");
    (machine, saved, live, requests)
}

#[test]
fn a_restore_that_is_cut_anywhere_is_rolled_back_at_the_next_contact_or_was_complete() {
    let (machine, saved, live, requests) = changed_root();
    let mut rollbacks = 0;
    for cut in cuts(requests) {
        let run = machine.meddled(&cut, "snapshot restore app --yes");
        let was_swapped = machine.read("app/changed") == "old\n";

        let next = machine.ok("snapshot create app --dry-run");

        if run.code == Some(1) {
            assert_eq!(machine.app(), live, "{cut:?}: {run:?}");
            rollbacks += usize::from(was_swapped && next.stderr.contains("rolled back an interrupted restore"));
        } else {
            assert_eq!(machine.app(), saved, "{cut:?}: {run:?}");
            machine.ok("undo app --yes");
        }
    }
    assert!(rollbacks > 0);
}

#[test]
fn a_root_that_was_rebuilt_after_a_cut_is_not_rolled_back() {
    let (machine, saved, _, requests) = changed_root();
    let leaves_it_swapped = |at: &usize| {
        machine.ok("snapshot create app --dry-run");
        let run = machine.meddled(&Meddling::CutAnswer(*at), "snapshot restore app --yes");
        if run.code != Some(1) {
            machine.ok("undo app --yes");
        }
        run.code == Some(1) && machine.read("app/changed") == "old\n"
    };
    (1..=requests).rev().find(leaves_it_swapped).unwrap();
    machine.sh("rm -r app; mkdir -p app/gone; echo rebuilt > app/changed; echo a > app/gone/a");
    let rebuilt = machine.app();

    assert!(!machine.ok("snapshot create app").stderr.contains("rolled back"));

    assert_eq!((machine.app(), machine.saved("v2")), (rebuilt.clone(), rebuilt));
    machine.ok("snapshot restore app v1 --yes");
    assert_eq!(machine.app(), saved);
}
