//! The six calls of release 0.1 say all that the command would.

use std::fs;
use std::sync::Arc;

use snapkeep::options::RestoreOptions;
use snapkeep::{ErrorKind, Phase, Selector, Topic};

use super::{Heard, OnPhase, client, source};
use crate::support::{Machine, homes};

#[test]
fn a_source_that_has_not_been_saved_yet_has_an_empty_list() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.write("other/a", "one");
    let mut client = client(&machine);
    client.add_source("notes", machine.path("notes"), None).unwrap();

    assert_eq!(client.list("notes").unwrap(), []);
    machine.ok("snapshot create other");
    assert_eq!(client.list("notes").unwrap(), []);
    assert_eq!(client.list("misspelt").unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn the_histories_of_two_other_hosts_are_not_mixed() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.ok("snapshot create notes --host first");
    assert_eq!(client(&machine).list("notes").unwrap().len(), 1);

    machine.ok("snapshot create notes --host second");

    assert_eq!(client(&machine).list("notes").unwrap_err().kind(), ErrorKind::Ambiguous);
    assert_eq!(client(&machine).list("notes@second").unwrap().len(), 1);
}

#[test]
fn without_a_profile_everything_is_kept_and_a_restore_names_what_a_profile_then_withholds() {
    let machine = Machine::new();
    let home = homes::pi(&machine);
    let mut client = client(&machine);

    client.add_source("pi", machine.path(home.root), None).unwrap();
    client.create("pi").unwrap();
    machine.ok("cat pi --path auth.json").prints(homes::PLANTED);

    machine.ok("source remove pi");
    client.add_source("pi", machine.path(home.root), Some("pi")).unwrap();
    let restored = client.restore("pi", "v1").unwrap();
    assert!(restored.not_restored.iter().any(|gap| gap.path.as_os_str() == "auth.json"), "{restored:?}");
}

#[test]
fn a_damaged_log_entry_is_heard_of() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    for _ in 0..3 {
        machine.ok("snapshot create notes");
    }
    machine.sh("cd .local/share/snapkeep/store/log/*; for e in *002*; do rm $e; echo rubbish > $e; done");
    let heard = Heard::default();

    client(&machine).on_notice(heard.listener()).list("notes").unwrap();

    assert_eq!(Vec::from_iter(heard.all().iter().map(|notice| notice.topic)), [Topic::Damage]);
}

#[test]
fn a_database_that_may_be_torn_is_a_gap() {
    let machine = Machine::new();
    machine.mkdir("app");
    let writer = rusqlite::Connection::open(machine.path("app/db")).unwrap();
    writer.execute_batch("PRAGMA journal_mode = OFF; CREATE TABLE notes(text); BEGIN EXCLUSIVE").unwrap();
    let mut client = client(&machine);
    client.add_source("app", machine.path("app"), None).unwrap();

    assert_eq!(client.create("app").unwrap().gaps, 1);
    machine.run("snapshot create app").exits(3).tells("part of a transaction");
}

#[test]
fn a_restore_under_which_a_file_changes_fails_and_loses_nothing() {
    let machine = Machine::new();
    machine.write("notes/a", "saved");
    machine.ok("snapshot create notes");
    machine.write("notes/a", "changed");
    let path = machine.path("notes/a");
    let write_meanwhile = OnPhase(move |phase, _| {
        if phase == Phase::Restoring {
            fs::write(&path, "written meanwhile").unwrap();
        }
    });
    let call = client(&machine).call().with_progress(Arc::new(write_meanwhile));

    let outcome = call.restore(&source("notes"), &Selector::latest(), &RestoreOptions::default(), |_| Ok(()));

    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(machine.read("notes/a"), "written meanwhile");
}

/// This holds when it compiles. The error's JSON is the same as then, too.
#[test]
fn the_types_of_release_0_1_keep_their_traits() {
    use std::panic::{RefUnwindSafe, UnwindSafe};
    fn is_plain_data<T: Clone + std::fmt::Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
    fn is_shared<T: Send + Sync + Unpin + 'static>() {}
    is_plain_data::<(snapkeep::Error, ErrorKind, snapkeep::Snapshot, snapkeep::Restored, snapkeep::Gap)>();
    is_shared::<snapkeep::Client>();

    let json = r#"{"kind":"not_found","message":"gone","hint":null}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<snapkeep::Error>(json).unwrap()).unwrap(), json);
}
