//! Getting in: missing directories and buckets, wrong or read-only credentials, and what `ssh` is told.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::proxy::Proxy;
use super::servers::{Place, setting};
use super::support::{ALL, TestStore, names, put, together};
use crate::backend::{Address, Backend};
use crate::base::error::ErrorKind;

fn mode(path: impl AsRef<Path>) -> u32 {
    std::fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// A store whose `ssh` is a shell script.
fn with_ssh_script(script: &str) -> TestStore {
    let mut store = TestStore::local();
    store.address = Address::parse("sftp://me@localhost:2222/store".as_ref()).unwrap();
    store.access.ssh_command = Some(["sh", "-c", script, "ssh"].map(String::from).into());
    store
}

fn only_connect_new_makes_the_directory(store: &TestStore, dir: &Path) {
    assert_eq!(store.open().err().unwrap().kind(), ErrorKind::NotFound);
    assert!(!dir.parent().unwrap().exists());
    put(&*store.make(), "log/0/1", b"entry");
    assert_eq!(["..", "", "log", "log/0"].map(|name| mode(dir.join(name))), [0o700; 4]);
    assert_eq!(mode(dir.join("log/0/1")), 0o600);
    assert_eq!(store.make().read("log/0/1", ALL).unwrap(), b"entry");
}

#[test]
fn a_local_directory_is_made_only_when_asked_and_owner_only() {
    let store = TestStore::local();
    only_connect_new_makes_the_directory(&store, store.address.local_path().unwrap());
}

#[test]
#[ignore = "needs .ci/servers"]
fn an_sftp_directory_is_made_only_when_asked_and_owner_only() {
    let mut place = Place::sftp();
    place.address = place.address.replace(&setting("SSH_HOME"), "/~") + "/my store";
    only_connect_new_makes_the_directory(&TestStore::at(&place), &place.dir.unwrap().join("my store"));
}

#[test]
#[ignore = "needs .ci/servers, started by root"]
fn an_sftp_user_who_may_not_write_can_read_and_list() {
    let place = Place::sftp_as_guest();
    let store = TestStore::at(&place);
    let dir = place.dir.unwrap();
    std::fs::create_dir_all(dir.join("log")).unwrap();
    std::fs::write(dir.join("log/1"), "entry").unwrap();
    for (name, mode) in [("", 0o755), ("log", 0o755), ("log/1", 0o644)] {
        std::fs::set_permissions(dir.join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    can_only_read(&*store.open().unwrap(), "Permission denied");
}

#[test]
#[ignore = "needs .ci/servers"]
fn read_only_credentials_can_read_and_list() {
    let place = Place::s3();
    put(&*TestStore::at(&place).make(), "log/1", b"entry");
    can_only_read(&*TestStore::at(&place.read_only()).open().unwrap(), "AccessDenied");
}

fn can_only_read(backend: &dyn Backend, refusal: &str) {
    for error in [backend.create("log/2", b"").unwrap_err(), backend.delete("log/1").unwrap_err()] {
        assert!(error.to_string().contains(refusal) && error.hint().is_some(), "{error}");
    }
    assert_eq!(names(backend, "log", ""), ["log/1"]);
    assert_eq!(backend.read("log/1", ALL).unwrap(), b"entry");
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_wrong_secret_is_not_tried_again_or_taken_for_a_missing_file() {
    let place = Place::s3().with("AWS_SECRET_ACCESS_KEY", "wrong");
    let proxy = Proxy::http(place.server);
    let error = TestStore::at(&place.through(proxy.address)).make().read("config", ALL).unwrap_err();
    assert!(error.kind() == ErrorKind::Refused && error.to_string().contains("SignatureDoesNotMatch"), "{error}");
    assert_eq!(proxy.traffic().requests.len(), 1);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_missing_bucket_is_named_and_never_looks_empty() {
    let backend = TestStore::at(&Place { address: "s3://mistyped/store".to_owned(), ..Place::s3() }).make();
    for error in [backend.list("log", "").err(), backend.create("config", b"").err(), backend.delete("config").err()] {
        assert!(error.unwrap().to_string().contains("NoSuchBucket"));
    }
}

#[test]
fn without_credentials_nothing_is_contacted() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let mut store = TestStore::local();
    store.address = Address::parse("s3://bucket/store".as_ref()).unwrap();
    store.access.s3.endpoint = Some(format!("http://{}", server.local_addr().unwrap()));
    assert_eq!(store.open().err().unwrap().kind(), ErrorKind::Key);
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_refused_login_is_reported_in_the_words_of_ssh_and_not_repeated() {
    let mut place = Place::sftp();
    place.address = format!("sftp://stranger@{}/store", place.server);
    let proxy = Proxy::tcp(place.server);
    let error = TestStore::at(&place.through(proxy.address)).open().err().unwrap();
    assert!(error.to_string().contains("Permission denied (publickey)"), "{error}");
    assert_eq!(proxy.traffic().connections, 1);
}

#[test]
fn ssh_survives_ctrl_c_and_gets_the_host_after_its_options() {
    let mut store = with_ssh_script(r#"kill -INT $$; echo "$@" >&2"#);
    let said = store.open().err().unwrap().to_string();
    assert!(said.ends_with(" -l me -p 2222 -s -- localhost sftp") && !said.contains("BatchMode"), "{said}");
    store.access.batch = true;
    assert!(store.open().err().unwrap().to_string().contains(" -oBatchMode=yes "));
}

#[test]
#[ignore = "needs .ci/servers"]
fn ctrl_c_does_not_cut_a_real_connection() {
    let place = Place::sftp();
    let proxy = Proxy::tcp(place.server);
    let mut store = TestStore::at(&place.through(proxy.address));
    let pid_file = store.scratch.path().join("pid");
    let noting_pid = ["sh", "-c", r#"echo $$ >"$0"; exec "$@""#, pid_file.to_str().unwrap()];
    store.access.ssh_command.as_mut().unwrap().splice(..0, noting_pid.map(String::from));
    let backend = store.make();
    let pid = std::fs::read_to_string(pid_file).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::INT).unwrap();
    store.interrupt();
    put(&*backend, "log/1", b"entry");
    assert_eq!(proxy.traffic().connections, 1);
}

/// A store served by OpenSSH's SFTP program alone, with its log in the file `log`.
fn with_sftp_program(options: &str) -> TestStore {
    let mut store = with_ssh_script(&format!(r#"cd "$1" && exec "$2" -e -l VERBOSE {options} 2>log"#));
    store.address = Address::parse("sftp://localhost/~/store".as_ref()).unwrap();
    let arguments = [store.scratch.path().display().to_string(), setting("SFTP_PROGRAM")];
    store.access.ssh_command.as_mut().unwrap().extend(arguments);
    store
}

#[test]
#[ignore = "needs .ci/servers"]
fn an_sftp_file_is_synced_before_it_is_named_and_its_folders_after() {
    let store = with_sftp_program("");
    put(&*store.make(), "log/0/1", b"entry");
    let log = std::fs::read_to_string(store.scratch.path().join("log")).unwrap();
    let steps: Vec<_> = log.lines().filter(|line| line.starts_with("fsync") || line.starts_with("hardlink")).collect();
    let steps: Vec<_> = steps.iter().map(|line| line.split("tmp/").next().unwrap().trim().replace('"', "")).collect();
    let folders = ["fsync ./store/", "fsync ./store/log", "fsync ./store/log/0"];
    assert_eq!(steps[..3], ["fsync .", "fsync ./store/", "hardlink old ./store/"], "{log}");
    assert!(log.lines().find(|line| line.starts_with("fsync \"./store")).unwrap().contains("/tmp/"), "{log}");
    assert_eq!(steps[3..], folders, "{log}");
    assert!(!log.split_once("hardlink").unwrap().1.contains("sent status"), "a step failed: {log}");
}

#[test]
#[ignore = "needs .ci/servers"]
fn an_sftp_server_that_cannot_link_takes_only_a_single_writer_and_one_that_cannot_sync_says_so() {
    let store = with_sftp_program("-P fsync,hardlink");
    let backend = &*store.make();
    let error = backend.create("config", b"").unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("hardlink"), "{error}");
    backend.write_as_only_writer();
    put(backend, "config", b"");
    assert!(!backend.can_sync() && with_sftp_program("").make().can_sync());
}

#[test]
fn a_login_script_that_prints_is_named() {
    let error = with_ssh_script("echo Welcome; cat >/dev/null").open().err().unwrap();
    assert!(error.to_string().contains("a login script"), "{error}");
}

#[test]
fn a_missing_ssh_is_not_taken_for_a_missing_store() {
    let mut store = with_ssh_script("");
    store.access.ssh_command = Some(vec![store.scratch.path().join("ssh").display().to_string()]);
    let error = store.open().err().unwrap();
    assert!(error.kind() == ErrorKind::Io && error.to_string().contains("cannot run"), "{error}");
}

#[test]
fn an_interrupt_ends_the_wait_at_a_prompt() {
    let store = with_ssh_script("exec sleep 600");
    let outcomes = together(2, |index| {
        if index == 0 {
            return store.open().err().map(|error| error.kind());
        }
        std::thread::sleep(Duration::from_millis(100));
        store.interrupt();
        None
    });
    assert_eq!(outcomes[0], Some(ErrorKind::Interrupted));
}
