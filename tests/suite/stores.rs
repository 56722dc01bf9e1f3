//! Making stores, opening them with keys and passwords, and noticing when one is not what it was.

use crate::support::Machine;

fn with_work() -> Machine {
    let machine = Machine::new();
    machine.write("work/file", "content");
    machine
}

#[test]
fn a_named_store_has_to_be_made_first_and_only_once() {
    let machine = with_work();
    machine.mkdir("unmounted");
    for store in ["absent", "unmounted"] {
        machine.run(&format!("snapshot create work --store {store} --key-file key")).exits(1).tells("snapkeep init");
    }
    machine.ok("snapshot list").prints("No snapshots");
    assert!(!machine.exists("absent") && !machine.exists("key") && !machine.default_store().exists());
    assert_eq!(machine.sh("ls -A unmounted").stdout, "");

    machine.ok("init --store disk");
    machine.run("init --store disk --encrypt --key-file key").exits(1).tells("already a store");
    assert!(!machine.exists("key"));
}

#[test]
fn a_key_file_is_made_remembered_and_read_however_it_was_saved() {
    let machine = with_work();
    machine.ok("init --encrypt --key-file key").tells("Keep a copy elsewhere");
    assert_eq!(machine.sh("stat -c %a key").stdout, "600\n");
    machine.ok("snapshot create work");
    let key = machine.read("key").trim().to_owned();
    for saved in
        [key.clone(), format!("\u{feff}{key}\r\n"), format!("{key}\n\n"), format!(" {} \n", key.to_uppercase())]
    {
        machine.write("copy", saved);
        machine.ok("snapshot list --key-file copy").prints("v1");
    }
    for (saved, cause) in [(&key[1..], "does not open the store"), ("\n", "is empty")] {
        machine.write("copy", saved);
        machine.run("snapshot list --key-file copy").exits(1).tells(cause);
    }
    machine.run("snapshot create work --key-file typo").exits(1).tells("typo");
    assert!(!machine.exists("typo"));
}

#[test]
fn a_password_opens_the_store_from_a_variable_a_command_or_a_file() {
    let mut machine = with_work();
    machine.run("init --encrypt").exits(1).tells("SNAPKEEP_PASSWORD");
    machine.set("SNAPKEEP_PASSWORD", "pässword with spaces").ok("init --encrypt");
    machine.write("saved", "\u{feff}pässword with spaces\r\n");
    machine.set("SNAPKEEP_PASSWORD", "wrong");
    assert_eq!(machine.run("snapshot list --json").exits(1).json()["error"]["kind"], "key");
    machine.ok("snapshot create work --password-command 'cat saved'");
    machine.ok("snapshot list --key-file saved").prints("v1");
    machine.run("snapshot list --password-command 'cat saved; exit 3'").exits(1).tells("password command failed");
}

#[test]
fn keys_are_added_and_removed_but_never_the_last() {
    let machine = with_work();
    machine.ok("init --encrypt --key-file first");
    machine.ok("snapshot create work");
    let id = |key: &serde_json::Value| key["id"].as_str().unwrap().to_owned();
    let first = id(&machine.json("key list")[0]);
    machine.run(&format!("key remove {first}")).exits(1).tells("last key");
    machine.run("key add").exits(2).tells("--new-key-file");

    let second = id(&machine.json("key add --new-key-file second"));
    machine.ok("key list").prints(&first).prints(&second).prints("in use");
    machine.sh("cp -a .local/share/snapkeep/store/keys old-keys");
    machine.ok(&format!("key remove {first:.6}")).tells("the key in use");
    machine.run("snapshot list").exits(1).tells("does not open");
    machine.sh("cp old-keys/* .local/share/snapkeep/store/keys");
    machine.run("snapshot list").exits(1).tells("was removed");
    machine.run(&format!("key remove {second} --key-file second")).exits(1).tells("last key");
    machine.ok("snapshot restore work --to out --key-file second");
}

#[test]
fn either_copy_of_the_config_and_of_a_key_is_enough() {
    let machine = with_work();
    machine.ok("init --encrypt --key-file key --store disk");
    machine.sh("echo garbage > disk/config; for key in disk/keys/*.copy; do : > ${key%.copy}; done");
    machine.ok("snapshot create work --key-file key --store disk");
}

#[test]
fn a_store_that_is_not_the_one_last_seen_is_refused_until_accepted() {
    let elsewhere = "env HOME=$PWD/other $SNAPKEEP --store disk -q";
    for (change, told) in [
        ("rm -r disk; mv older disk".to_owned(), "older copy"),
        (format!("rm -r disk; mv older disk; {elsewhere} snapshot create work"), "different history"),
        (format!("rm -r disk; {elsewhere} init --encrypt"), "not the one that was last used"),
        (format!("rm -r disk; {elsewhere} init"), "was encrypted"),
    ] {
        let mut machine = with_work();
        let (binary, key) = (machine.binary.clone(), machine.path("key"));
        machine
            .set("SNAPKEEP", binary)
            .set("SNAPKEEP_STORE", "disk")
            .set("SNAPKEEP_KEY_FILE", key)
            .ok("init --encrypt");
        machine.sh("cp -a disk older");
        machine.ok("snapshot create work");
        machine.sh(&change);

        let before = machine.sh("find disk").stdout;
        machine.run("snapshot create work").exits(1).tells(told).tells("--accept-store-change");
        assert_eq!(machine.sh("find disk").stdout, before);
        machine.ok("snapshot list --accept-store-change");
        machine.ok("snapshot create work");
    }
}

#[test]
fn a_default_store_that_has_gone_is_not_quietly_made_again() {
    let machine = with_work();
    machine.ok("snapshot create work");
    machine.sh("rm -r .local/share");
    machine.run("snapshot create work").exits(1).tells("has gone");
    machine.ok("snapshot create work --accept-store-change").prints("v1");
}

#[test]
fn a_key_file_inside_a_root_is_neither_saved_nor_removed_nor_replaced() {
    let machine = with_work();
    machine.write("work/reused.key", "what once had this name");
    machine.ok("snapshot create work");
    machine.sh("rm work/reused.key");
    for name in ["new", "reused"] {
        machine.ok(&format!("remote add {name} {name} --create --key-file work/{name}.key"));
        machine.ok(&format!("push {name}"));
    }
    let keys = machine.sh("cat work/*.key").stdout;
    machine.write("work/later", "later");

    machine.ok("snapshot restore work --store new --yes");
    assert!(!machine.exists("work/later"));
    machine.ok("undo work --store new --yes");

    assert_eq!((machine.read("work/later").as_str(), machine.sh("cat work/*.key").stdout), ("later", keys));
    machine.ok("snapshot create work").prints("snapkeep's own: new.key, reused.key");
}

#[test]
fn a_link_to_a_key_stays_too_and_so_does_a_key_in_a_root_that_a_command_reaches() {
    let machine = with_work();
    machine.ok("init --store vault --encrypt --key-file key");
    machine.ok(&format!("source add work {:?} --via env --helper {:?}", machine.path("work"), machine.binary));
    machine.ok("snapshot create work --store vault --key-file key");
    machine.sh("mv key work/key; ln -s key work/link; touch work/later");

    machine.ok("snapshot restore work --store vault --key-file work/link --yes");

    assert_eq!(machine.sh("ls work").stdout, "file\nkey\nlink\n");
}

#[test]
fn a_key_that_a_plain_store_has_no_use_for_is_pointed_out_each_time() {
    let machine = with_work();
    for _ in 0..2 {
        machine.ok("snapshot create work --key-file key").tells("is not encrypted");
    }
    assert!(!machine.ok("snapshot create work").stderr.contains("encrypted"));
}

#[test]
fn a_password_prompt_that_times_out_leaves_neither_a_process_nor_the_echo_off() {
    let machine = Machine::new();
    machine.ok("init --encrypt --key-file key");
    machine.configure("password_timeout = '200ms'\npassword_command = 'stty -echo; sleep 100000 | cat'");
    // The `cat` at the end returns only when no process holds snapkeep's standard error any more.
    machine.write("on-a-terminal", format!("'{}' list 2>&1 | cat; stty -a", machine.binary.display()));

    let run = machine.sh("python3 -c 'import pty; pty.spawn([\"sh\", \"on-a-terminal\"], stdin_read=lambda _: b\"\")'");

    run.prints("the password command timed out").prints(" echo ");
}

#[test]
fn every_hint_is_in_the_commands_words() {
    Machine::new().run("profile show nothing-like-it").exits(1).tells("`snapkeep profile list`");
}
