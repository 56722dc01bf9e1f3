//! `key rotate`.

use crate::support::{Machine, image};

#[test]
fn a_rotation_is_refused_until_each_key_is_kept_or_dropped() {
    let machine = Machine::new();
    machine.ok("init --encrypt --key-file main.key");
    machine.write("notes/diary", "dear diary");
    machine.ok("create notes");
    let add = |flag: &str| machine.json(&format!("key add {flag}"))["id"].as_str().unwrap().to_owned();
    let leaked = add("--new-key-file leaked.key");
    let password = add("--new-password-command 'echo horse'");
    let before = image(machine.default_store());

    machine.run("key rotate").exits(1).tells(&leaked).tells(&password).tells("--drop");
    machine.run(&format!("key rotate --drop {leaked}")).exits(1).tells(&password);
    machine.run("key rotate --keep-password-command 'echo wrong'").exits(1).tells("a key to keep");
    assert_eq!(image(machine.default_store()), before);

    machine.ok(&format!("key rotate --keep-password-command 'echo horse' --drop {}", &leaked[..12]));

    machine.run("list --key-file leaked.key").exits(1).tells("does not open");
    machine.ok("cat notes --path diary --password-command 'echo horse'").prints("dear diary");
    assert_eq!(machine.json("key list").as_array().unwrap().len(), 2);
    machine.ok("create notes");
    machine.ok("verify");
}

#[test]
fn the_last_key_cannot_be_dropped_and_a_plain_store_has_none_to_rotate() {
    let machine = Machine::new();
    machine.ok("init --store plain");
    machine.run("key rotate --store plain").exits(1).tells("not encrypted");
    machine.ok("init --encrypt --key-file main.key");
    let id = machine.json("key list")[0]["id"].as_str().unwrap().to_owned();
    machine.run(&format!("key rotate --drop {id}")).exits(1).tells("no key would be left");
    machine.ok("key rotate");
    machine.ok("verify");
}
