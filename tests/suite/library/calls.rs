//! Each call has its own progress, notices and cancellation, and its report is the command's JSON.

use std::cell::Cell;
use std::error::Error as _;
use std::io;
use std::num::NonZeroU16;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use serde_json::json;
use snapkeep::options::{
    CreateOptions, CreateTarget, DiffOptions, ForgetOptions, ForgetWhich, ListOptions, RestoreOptions, SourceOptions,
};
use snapkeep::{CancelToken, Client, Error, ErrorKind, Phase, Progress, Remedy, Selector, Topic};

use super::{Heard, OnPhase, client, save, source};
use crate::support::{Machine, image};

#[test]
fn two_calls_at_once_share_neither_progress_nor_notices_nor_cancellation() {
    let machine = Machine::new();
    machine.write("kept/file", [1; 1000]);
    machine.write("cancelled/file", [2; 2000]);
    // With one thread for each, the two could not both be at work if they shared a pool.
    let client = client(&machine).with_threads(NonZeroU16::MIN);
    client.init().unwrap();
    let both_at_work = Arc::new(Barrier::new(2));

    let run = |name: &'static str| {
        let (token, heard, phases) = (CancelToken::new(), Heard::default(), Arc::new(Mutex::new(Vec::new())));
        let (cancel, record, barrier) = (token.clone(), phases.clone(), both_at_work.clone());
        let progress = OnPhase(move |phase, total| {
            record.lock().unwrap().push((phase, total));
            if name == "cancelled" {
                cancel.cancel();
            }
            barrier.wait();
        });
        let call = client.call().with_cancel(token).with_progress(Arc::new(progress)).on_notice(heard.listener());
        let mut options = CreateOptions::default();
        if name == "kept" {
            options.excludes.patterns.push("$NOWHERE/x".to_owned());
        }
        let outcome = call.create(&CreateTarget::Directory(machine.path(name)), &options);
        (outcome, phases.lock().unwrap().clone(), heard.all())
    };
    let (kept, cancelled) = thread::scope(|scope| {
        let kept = scope.spawn(|| run("kept"));
        let cancelled = run("cancelled");
        (kept.join().unwrap(), cancelled)
    });

    let (outcome, phases, notices) = kept;
    assert!(outcome.unwrap().is_complete());
    assert_eq!(phases, [(Phase::Saving, 1000)]);
    assert_eq!(Vec::from_iter(notices.iter().map(|notice| notice.topic)), [Topic::Exclude]);
    let (outcome, phases, notices) = cancelled;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(phases, [(Phase::Saving, 2000)]);
    assert_eq!(notices, []);
    assert_eq!(machine.json("snapshot list").as_array().unwrap().len(), 1);
}

#[test]
fn a_report_is_the_document_that_the_command_prints() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.ok("snapshot create notes --name first");
    machine.write("notes/a", "three");
    machine.write("notes/b", "two");
    let call = client(&machine).call();
    let notes = source("notes");
    let mut dry_run = RestoreOptions::default();
    dry_run.dry_run = true;

    assert_eq!(json!(call.list(&ListOptions::default()).unwrap()), machine.json("snapshot list"));
    assert_eq!(json!(call.sources().unwrap()), machine.json("source list"));
    assert_eq!(json!(call.diff(&notes, &DiffOptions::default()).unwrap()), machine.json("diff notes"));
    let plan = call.restore(&notes, &Selector::latest(), &dry_run, |_| panic!("a dry run asks nothing")).unwrap();
    assert_eq!(plan.changes.len(), 2);
    assert_eq!(json!(plan), machine.json("snapshot restore notes --dry-run"));
}

#[test]
fn a_plan_that_is_not_approved_changes_nothing() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    let call = client(&machine).call();
    save(&call, &machine, "notes").unwrap();
    machine.write("notes/a", "changed");
    let before = image(machine.path("notes"));
    let no = || Err(Error::new(ErrorKind::Refused, "no"));
    let mut first = ForgetOptions::default();
    first.which = ForgetWhich::Selected(vec![Selector::version(1)]);

    let restored = call.restore(&source("notes"), &Selector::latest(), &RestoreOptions::default(), |_| no());
    let forgotten = call.forget(&source("notes"), &first, |_| no());

    assert_eq!([restored.unwrap_err().to_string(), forgotten.unwrap_err().to_string()], ["no", "no"]);
    assert_eq!(image(machine.path("notes")), before);
    assert_eq!(machine.json("snapshot list notes --all").as_array().unwrap().len(), 1);
}

#[test]
fn an_error_has_its_path_and_its_cause() {
    let machine = Machine::new();

    let error = save(&client(&machine).call(), &machine, "missing").unwrap_err();

    assert_eq!(error.path(), Some(&*machine.path("missing")));
    let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(cause.raw_os_error(), Some(libc::ENOENT));
}

#[test]
fn only_the_command_words_a_hint_with_its_flags() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.ok("snapshot create notes");
    machine.sh("rm notes/a");

    let error = save(&client(&machine).call(), &machine, "notes").unwrap_err();
    let reworded = save(&client(&machine).with_wording(|_| "press Allow".to_owned()).call(), &machine, "notes");

    assert_eq!(error.remedy(), Some(&Remedy::AllowEmpty));
    assert_eq!(error.hint(), Some("check that its disk is mounted, or allow an empty snapshot"));
    assert_eq!(reworded.unwrap_err().hint(), Some("press Allow"));
    machine.run("snapshot create notes").exits(1).tells("or pass --allow-empty");
}

#[test]
fn a_client_sees_what_the_command_has_added_since_it_was_made() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    let client = client(&machine);

    machine.ok("source add notes notes");

    assert_eq!(client.create("notes").unwrap().version, 1);
    assert_eq!(machine.versions("notes"), [1]);
}

#[test]
fn a_source_with_the_name_of_a_profile_gets_that_profile_and_its_root() {
    let machine = Machine::new();
    let home = crate::support::homes::pi(&machine);
    let call = client(&machine).call();

    let added = call.add_source(&"pi".parse().unwrap(), &SourceOptions::default()).unwrap();
    call.create(&CreateTarget::Source(source("pi")), &CreateOptions::default()).unwrap();

    assert_eq!((added.profile.as_deref(), added.root), (Some("pi"), Some(machine.path(home.root))));
    machine.run("cat pi --path auth.json").exits(1);
}

#[test]
fn two_directories_of_one_name_that_are_saved_at_once_never_share_a_history() {
    let machine = Machine::new();
    machine.write("first/data/file", "first");
    machine.write("second/data/file", "second");
    machine.ok("init");
    // A call opens its store after it has found the name free. A warning of that is where the second one pauses.
    let (paused, resumed) = (Arc::new(Barrier::new(2)), Arc::new(Barrier::new(2)));
    let (has_paused, may_resume) = (paused.clone(), resumed.clone());
    let second = client(&machine).with_key_file(machine.path("unused")).call().on_notice(move |notice| {
        if notice.topic == Topic::Key {
            has_paused.wait();
            may_resume.wait();
        }
    });

    let second = thread::scope(|scope| {
        let second = scope.spawn(|| save(&second, &machine, "second/data"));
        paused.wait();
        let first = save(&client(&machine).call(), &machine, "first/data");
        resumed.wait();
        first.unwrap();
        second.join().unwrap()
    });

    assert_eq!(second.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(machine.versions("data"), [1]);
}

#[test]
fn a_callback_may_call_the_library_and_is_not_entered_again_meanwhile() {
    struct Lister(Client, AtomicBool);
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    impl Progress for Lister {
        fn advance(&self, _bytes: u64) {
            self.1.fetch_or(IS_INSIDE.replace(true), Ordering::Relaxed);
            self.0.call().sources().unwrap();
            IS_INSIDE.set(false);
        }
    }
    let machine = Machine::new();
    for number in 0..300 {
        machine.write(format!("many/{}/{number}", number % 30), "text");
    }
    let lister = Arc::new(Lister(client(&machine), AtomicBool::new(false)));

    save(&client(&machine).with_threads(NonZeroU16::MIN).call().with_progress(lister.clone()), &machine, "many")
        .unwrap();

    assert!(!lister.1.load(Ordering::Relaxed));
}

#[test]
fn a_call_that_is_cancelled_beforehand_changes_nothing() {
    let machine = Machine::new();
    machine.mkdir("notes");
    machine.ok("source add notes notes");
    let token = CancelToken::new();
    token.cancel();

    let removed = client(&machine).call().with_cancel(token).remove_source(&"notes".parse().unwrap());

    assert_eq!(removed.unwrap_err().kind(), ErrorKind::Interrupted);
    machine.ok("source list").prints("notes");
}
