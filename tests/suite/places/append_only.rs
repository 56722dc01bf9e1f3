//! A client that has no right to delete, over a real sshd and on a real MinIO.

use std::io::Write;

use super::{reaching, restores, with_notes};
use crate::support::proxy::{Fault, Proxy};
use crate::support::servers::{Place, setting};
use crate::support::{Machine, Run};

/// `client` has the remote `vault`, and `trusted` has that as its main store.
fn the_client_backs_up_and_the_trusted_machine_tidies(client: &Machine, trusted: &Machine) {
    client.sh("echo 'keep = { last = 1 }' >> .config/snapkeep/config.toml");
    for night in 0..3 {
        client.write("notes/night", night.to_string());
        client.ok("backup-all");
    }
    client.ok("status --check");
    for removal in ["forget notes v1 --yes", "gc", "repair", "rewrite notes --exclude diary --yes", "key rotate"] {
        client.run(&format!("{removal} --store vault")).exits(1).tells("append-only");
    }
    client.run("store append-only --store vault").exits(1).tells("able to delete");

    trusted.ok("store review").prints("only added");
    assert_eq!(trusted.json("store maintain --keep-last 1")["forgotten"].as_array().unwrap().len(), 0);
    trusted.ok("forget notes@laptop v1 --yes");
    assert!(trusted.json("gc --full")["deleted_files"].as_u64() > Some(0));
    client.ok("backup-all");
    assert_eq!(trusted.versions("notes@laptop"), [2, 3, 4]);
    trusted.ok("verify");
    restores(trusted, "notes@laptop", client);
}

fn trusting(place: &Place, address: &str) -> Machine {
    let mut trusted = reaching(place, "keeper");
    trusted.set("SNAPKEEP_STORE", address).set("SNAPKEEP_KEY_FILE", "key");
    trusted
}

/// Gives the client an ssh key that can do nothing but serve `dir`. Returns the options with which ssh uses only that.
fn authorise(client: &Machine, dir: &str) -> String {
    client.sh("ssh-keygen -q -t ed25519 -N '' -f id");
    let line =
        format!("restrict,command=\"{} serve --append-only {dir}\" {}", client.binary.display(), client.read("id.pub"));
    std::fs::File::options().append(true).open(setting("SSH_MORE_KEYS")).unwrap().write_all(line.as_bytes()).unwrap();
    client.sh(&format!("sed \"s|^IdentityFile.*|IdentityFile $HOME/id|\" {} > ssh_config", setting("SSH_CONFIG")));
    format!("-F {}", client.path("ssh_config").display())
}

#[test]
#[ignore = "needs the servers"]
fn over_ssh_a_forced_command_lets_a_client_add_and_do_nothing_else() {
    let place = Place::sftp();
    let dir = place.dir.clone().unwrap().display().to_string();
    let trusted = trusting(&place, &dir);
    trusted.ok("init --append-only --encrypt");
    let client = with_notes("laptop");
    let ssh = authorise(&client, &dir);
    let address = format!("sftp://{}@{}/~", setting("SSH_USER"), place.server);
    client.ok(&format!("remote add vault {address} --append-only --key-file key --ssh-command 'ssh {ssh}'"));
    the_client_backs_up_and_the_trusted_machine_tidies(&client, &trusted);
    client.ok(&format!("list --store {} --key-file key --ssh-command 'ssh {ssh}'", place.address)).prints("v4");

    let before = crate::support::image(&dir);
    let (port, user) = (place.server.port(), setting("SSH_USER"));
    let mut shell = client.program("sh");
    let output =
        shell.arg("-c").arg(format!("ssh -n {ssh} -p {port} {user}@127.0.0.1 'rm -r {dir}; echo ran'")).output();
    assert_eq!(Run::of("ssh", output.unwrap()).stdout, "");
    assert_eq!(crate::support::image(&dir), before);
}

#[test]
#[ignore = "needs the servers"]
fn on_s3_a_client_needs_no_right_to_delete_and_makes_only_conditional_writes() {
    for place in [Place::s3(), Place::locked_s3()] {
        // MinIO's policies cannot demand the header, so the proxy does.
        let proxy = Proxy::http(place.server);
        proxy.script(|request| (request.method == "PUT" && !request.is_conditional).then_some(Fault::Status(403)));
        let client = reaching(&place.without_deleting().through(proxy.address), "laptop");
        let add = format!("remote add vault {} --create --append-only --key-file key", place.address);
        client.ok(&add).tells("no trusted machine yet");
        let trusted = trusting(&place, &place.address);
        trusted.run("gc").exits(1).tells("a trusted machine");
        trusted.ok("store append-only");
        the_client_backs_up_and_the_trusted_machine_tidies(&client, &trusted);
        // The one is the client's attempt to become the trusted machine.
        assert_eq!(proxy.traffic().requests.iter().filter(|request| request.method == "DELETE").count(), 1);
    }
}

#[test]
fn rubbish_stops_the_trusted_machine_until_it_is_reverted_and_a_recovery_sees_past_it() {
    let mut trusted = with_notes("keeper");
    let store = trusted.path("store").display().to_string();
    trusted.set("SNAPKEEP_STORE", &store);
    trusted.ok("init --append-only");
    trusted.ok(&format!("remote add own {store} --append-only")).tells("can still destroy");
    trusted.ok("remote remove own");
    let client = with_notes("laptop");
    client.ok(&format!("remote add vault {store} --append-only"));
    client.ok("backup-all");
    trusted.write("store/log/000999999/000999999000", "rubbish");

    for command in ["gc", "store maintain --keep-last 1", "backup-all"] {
        trusted.run(command).exits(1).tells("snapkeep store review");
    }
    trusted.run("status --check").exits(1).tells("2 changes to review");
    trusted.run("store review").exits(1).prints("rubbish");
    let new = Machine::new();
    new.ok(&format!("recover --store {store} --yes")).tells("is read without 2 changes");
    assert_eq!(new.read("notes/diary"), client.read("notes/diary"));

    trusted.run("store review --accept --yes").exits(1).tells("it can be reverted");
    trusted.run("store review --revert").exits(1).tells("--yes");
    trusted.ok("store review --revert --yes").prints("Reverted 2 changes");
    client.ok("backup-all");
    trusted.ok("store maintain --keep-last 1");
    trusted.ok("verify");
    assert_eq!(trusted.versions("notes@laptop"), [1, 2]);
}

#[test]
fn a_recovery_says_when_a_snapshot_arrived_if_it_bears_an_earlier_date() {
    let trusted = Machine::new();
    let store = format!("--store {}", trusted.path("store").display());
    trusted.ok(&format!("init --append-only {store}"));
    let client = with_notes("laptop");
    client.ok(&format!("create notes {store}"));
    assert!(!Machine::new().ok(&format!("recover --dry-run {store}")).stderr.contains("reached the store"));
    trusted.sh("find store/log -type f -exec touch -d '+2 days' {} +");
    Machine::new().ok(&format!("recover --dry-run {store}")).tells("v1 reached the store only at");
}
