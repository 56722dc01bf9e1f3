//! What a program that embeds the library must be able to rely on.

use snapkeep::options::{CreateOptions, CreateTarget, InitOptions, ScheduleOptions, SourceOptions};
use snapkeep::{Client, ErrorKind, Topic};

use super::{Heard, client, save, source};
use crate::support::Machine;

/// Set for the test binary when it is started again as a program that uses its user's environment.
const AS_PROGRAM: &str = "EMBEDDING_PROGRAM";

#[test]
fn a_client_with_a_key_never_makes_a_plain_store() {
    let machine = Machine::new();
    machine.write("notes/a", "private");
    let client = client(&machine).with_key_file(machine.path("key"));

    assert_eq!(save(&client.call(), &machine, "notes").unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(client.call().init(&InitOptions::default()).unwrap_err().kind(), ErrorKind::Refused);
    assert!(!machine.default_store().join("config").exists());

    client.init().unwrap();
    save(&client.call(), &machine, "notes").unwrap();
    assert_eq!(machine.run("snapshot list --json").exits(1).json()["error"]["kind"], "key");
}

#[test]
fn a_key_in_the_config_counts_as_given() {
    let machine = Machine::new();
    machine.write("notes/a", "private");
    machine.configure("password_command = 'echo secret'");

    assert_eq!(save(&client(&machine).call(), &machine, "notes").unwrap_err().kind(), ErrorKind::Refused);

    machine.ok("snapshot create notes").tells("is not encrypted");
}

#[test]
fn a_key_for_a_store_that_is_plain_already_is_a_warning() {
    let machine = Machine::new();
    machine.write("notes/a", "private");
    machine.ok("snapshot create notes");
    let heard = Heard::default();

    client(&machine).with_key_file(machine.path("key")).on_notice(heard.listener()).create("notes").unwrap();

    assert_eq!(
        Vec::from_iter(heard.all().iter().map(|notice| (notice.topic, notice.is_warning))),
        [(Topic::Key, true)]
    );
}

#[test]
fn the_embedding_program_is_never_sent_into_a_sandbox() {
    let machine = Machine::new();
    machine.write("app/a", "inside");
    machine.mkdir("sandbox-home");
    let mut options = SourceOptions::default();
    options.root = Some(machine.path("app"));
    let (mark, home) = (machine.path("started"), machine.path("sandbox-home"));
    options.via = Some(format!("sh -c 'touch {}; HOME={} exec \"$0\"'", mark.display(), home.display()));
    let name = "app".parse().unwrap();

    let refused = client(&machine).call().add_source(&name, &options).unwrap_err();

    assert_eq!(refused.kind(), ErrorKind::Unsupported);
    assert!(!machine.exists("started"));

    let call = client(&machine).with_snapkeep_program(&machine.binary).call();
    call.add_source(&name, &options).unwrap();
    let created = call.create(&CreateTarget::Source(source("app")), &CreateOptions::default()).unwrap();
    assert_eq!(created.snapshot.files, 1);
    assert_eq!(client(&machine).create("app").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn the_embedding_program_is_never_put_on_a_schedule() {
    let machine = Machine::new();

    let refused = client(&machine).call().install_schedule(&ScheduleOptions::default()).unwrap_err();

    assert_eq!(refused.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_program_can_use_the_config_the_store_and_the_host_of_its_user() {
    if std::env::var_os(AS_PROGRAM).is_some() {
        assert_eq!(Client::from_environment().unwrap().create("notes").unwrap().version, 2);
        // Without asking for it, a client is moved by no variable.
        let unmoved = Client::new(std::env::home_dir().unwrap()).unwrap();
        assert_eq!(unmoved.create("notes").unwrap_err().kind(), ErrorKind::NotFound);
        return;
    }
    let mut machine = Machine::new();
    for (variable, place) in [("XDG_CONFIG_HOME", "c"), ("XDG_STATE_HOME", "s"), ("SNAPKEEP_STORE", "store")] {
        let path = machine.path(place);
        machine.set(variable, path);
    }
    machine.set("SNAPKEEP_PASSWORD", "7".repeat(64)).write("notes/a", "one");
    machine.ok("init --encrypt");
    machine.ok("snapshot create notes");

    let mut program = machine.program(std::env::current_exe().unwrap());
    program.args(["--exact", std::thread::current().name().unwrap()]).env(AS_PROGRAM, "1");
    crate::support::Run::of("the program", program.output().unwrap()).exits(0);

    assert_eq!(machine.versions("notes"), [1, 2]);
}
