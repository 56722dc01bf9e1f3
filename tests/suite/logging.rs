//! `--verbose` and `SNAPKEEP_LOG` say what is being done, and never a secret.

use crate::support::homes::{self, PLANTED};
use crate::support::proxy::{Fault, Proxy};
use crate::support::servers::Place;
use crate::support::{Machine, let_files_settle};

#[test]
fn verbose_says_why_a_file_is_read_and_leaves_the_results_alone() {
    let machine = Machine::new();
    machine.write("notes/changes", "one");
    machine.write("notes/stays", "one");
    let_files_settle();
    machine.ok("snapshot create notes");
    machine.write("notes/changes", "three");

    let run = machine.ok("snapshot create notes --verbose --json").tells("DEBUG").tells("changes");

    assert!(!run.stderr.contains("stays"), "{}", run.stderr);
    assert_eq!(run.json()["version"], 2);
    assert_eq!(machine.ok("snapshot create notes").stderr, "");
    machine.ok("snapshot create notes -vv").tells("TRACE");
}

#[test]
fn the_variable_picks_a_level_and_a_part_and_a_mistake_in_it_stops_nothing() {
    let mut machine = Machine::new();
    machine.write("notes/a", "one");
    machine.ok("snapshot create notes");

    let run = machine.set("SNAPKEEP_LOG", "snapkeep::backend=trace").ok("snapshot create notes").tells("TRACE");
    assert!(run.stderr.lines().all(|line| line.contains("snapkeep::backend")), "{}", run.stderr);

    for mistake in ["debgu", "1"] {
        let warning = format!("SNAPKEEP_LOG is \"{mistake}\", which is ignored");
        machine.set("SNAPKEEP_LOG", mistake).ok("snapshot create notes").tells(&warning);
    }
}

#[test]
fn a_name_stays_text_in_the_log() {
    let mut machine = Machine::new();
    machine.write("notes/a\x1b[2J\nb", "one");

    let run = machine.set("SNAPKEEP_LOG", "trace").ok("snapshot create notes").tells("a\\u{1b}[2J\\nb");

    assert!(!run.stderr.contains('\x1b'));
}

/// Runs the verbs that handle passwords, credentials and settings, and returns all that they logged.
fn log_of_a_night(machine: &mut Machine) -> String {
    let home = homes::pi(machine);
    machine.set("SNAPKEEP_LOG", "trace").set("SNAPKEEP_NEW_PASSWORD", format!("new {PLANTED}"));
    machine.configure(&format!("password_command = 'echo {PLANTED}'\non_success = ['true', '{PLANTED}']\n"));
    let mut log = String::new();
    for command in ["init --encrypt", "key add", "snapshot create pi", "backup-all"] {
        log += &machine.ok(command).stderr;
    }
    machine.write(home.at("settings.json"), format!("{{\"apiKey\": \"{PLANTED}\"}}"));
    for command in ["diff pi --patch", "snapshot restore pi --yes", "undo pi --yes"] {
        log += &machine.ok(command).stderr;
    }
    assert!(log.contains("settings.json") && log.contains("TRACE"), "{log}");
    log
}

#[test]
fn no_password_argument_or_setting_is_logged() {
    let log = log_of_a_night(&mut Machine::new());

    assert!(!log.contains(PLANTED), "{log}");
}

#[test]
#[ignore = "needs MinIO and sshd"]
fn requests_and_retries_are_logged_without_credentials_or_signatures() {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let place = place.through(proxy.address);
    let mut machine = Machine::new();
    machine.reach(&place);
    machine.set("SNAPKEEP_STORE", &place.address);
    proxy.fail("GET", [Fault::Status(503)]);

    let log = log_of_a_night(&mut machine);

    assert!(log.contains("packs/") && log.contains("will retry"), "{log}");
    let (_, secret_key) = place.env.iter().find(|(name, _)| *name == "AWS_SECRET_ACCESS_KEY").unwrap();
    for secret in [PLANTED, secret_key, "Signature=", "AWS4-HMAC"] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}
