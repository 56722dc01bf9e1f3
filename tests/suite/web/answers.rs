//! The server, asked without a browser.

use std::ffi::OsStr;
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Answer, Ui};
use crate::support::servers::Place;
use crate::support::{Machine, noise};

fn saved_and_then_changed() -> Machine {
    let machine = Machine::new().with_own_crontab();
    machine.write("work/note", "saved");
    machine.ok("create work");
    machine.write("work/note", "changed");
    machine
}

fn finished_job(ui: &Ui) -> Answer {
    loop {
        let answer = ui.get("job?in=work&job=1");
        if !answer.text().contains("data-load") {
            return answer;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn only_the_page_itself_with_the_secret_is_answered() {
    let machine = saved_and_then_changed();
    let ui = Ui::start(&machine, "");
    let port = ui.host.strip_prefix("127.0.0.1:").unwrap();
    let host = format!("Host: {}", ui.host);
    let start = format!("POST /{}/{}", ui.secret, ui.get("plan?in=work").start_address());
    let read = format!("GET /{}/download?in=work&path=note", ui.secret);

    let refused = [
        ("GET /".to_owned(), vec![host.clone()]),
        ("GET /download?in=work&path=note".to_owned(), vec![host.clone()]),
        (read.replace(&ui.secret, &ui.secret[1..]), vec![host.clone()]),
        (read.replace(&ui.secret, &"0".repeat(32)), vec![host.clone()]),
        (read.clone(), vec![format!("Host: rebound.example:{port}")]),
        (read.clone(), vec!["Host: 127.0.0.1".to_owned()]),
        (read.clone(), vec!["Accept: */*".to_owned()]),
        (read.clone(), vec![host.clone(), "Origin: http://other.example".to_owned()]),
        (start.clone(), vec![host.clone()]),
        (start.clone(), vec![host.clone(), "Origin: null".to_owned()]),
        (start.clone(), vec![host.clone(), "Origin: http://127.0.0.1:1".to_owned()]),
    ];
    for (request, headers) in refused {
        let answer = ui.send(&request, &headers);
        assert_eq!(answer.status, 403, "{request} {headers:?}");
        assert!(!answer.text().contains(&ui.secret) && !answer.headers.contains(&ui.secret));
    }
    assert_eq!(ui.send(&start.replace("POST", "GET"), std::slice::from_ref(&host)).status, 405);
    assert_eq!(ui.send(&format!("GET /{}", ui.secret), &[host]).status, 303);
    assert_eq!(ui.send(&read, &[format!("Host: localhost:{port}")]).text(), "saved");
    assert!(TcpStream::connect(format!("127.0.0.2:{port}")).is_err());
    assert_ne!(Ui::start(&machine, "").secret, ui.secret);
    assert_eq!(ui.interrupt(), Some(0));
    assert_eq!(machine.read("work/note"), "changed");
}

#[test]
fn read_only_offers_no_restore_and_refuses_one() {
    let machine = saved_and_then_changed();
    let start = Ui::start(&machine, "").get("plan?in=work").start_address();
    let ui = Ui::start(&machine, "--read-only");
    for page in ["timeline?in=work", "files?in=work&path=note"] {
        assert!(!ui.get(page).shows("v1").text().contains("plan?"));
    }
    assert_eq!(ui.get("plan?in=work").status, 403);
    assert_eq!(ui.post(&start).shows("--read-only").status, 403);
    assert_eq!(machine.read("work/note"), "changed");
}

#[test]
fn a_plan_that_is_no_longer_the_one_shown_is_not_carried_out() {
    let machine = saved_and_then_changed();
    let ui = Ui::start(&machine, "");
    let start = ui.get("plan?in=work").start_address();
    machine.write("work/written-since", "precious");
    assert_eq!(ui.post(&start).status, 303);
    finished_job(&ui).shows("changed since the plan was shown");
    assert_eq!((machine.read("work/note"), machine.read("work/written-since")), ("changed".into(), "precious".into()));
}

#[test]
fn a_guard_stops_the_page_as_it_does_the_command() {
    let machine = saved_and_then_changed();
    let ui = Ui::start(&machine, "");
    machine.sh("rm work/note; sqlite3 work/state.db 'create table t (a)'");
    let database = rusqlite::Connection::open(machine.path("work/state.db")).unwrap();
    database.execute_batch("BEGIN; INSERT INTO t VALUES (1)").unwrap();
    let refusal =
        machine.run("restore work --yes --json").exits(1).json()["error"]["message"].as_str().unwrap().to_owned();

    let mut answer = ui.get("plan?in=work");
    if answer.text().contains("start?") {
        ui.post(&answer.start_address());
        answer = finished_job(&ui);
    }
    answer.shows(&refusal);
    assert!(machine.exists("work/state.db") && !machine.exists("work/note"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS takes no such names")]
fn any_name_can_be_reached_and_no_file_is_served_as_something_that_runs() {
    let machine = Machine::new();
    machine.write(Path::new(OsStr::from_bytes(b"work/a\xff\r\nb")), "odd");
    machine.write("work/page.html", "<script>1</script>");
    machine.write("work/image.svg", "<svg/>");
    machine.ok("create work");
    let ui = Ui::start(&machine, "");

    ui.get("files?in=work").shows("path_hex=61ff0d0a62").shows("a\\xff\\r\\nb");
    let odd = ui.get("download?in=work&path_hex=61ff0d0a62").shows("odd");
    assert!(odd.headers.contains("filename*=utf-8''a%ff%0d%0ab"));
    let page = ui.get("download?in=work&path=page.html");
    for header in ["application/octet-stream", "attachment;", "nosniff", "policy: sandbox", "no-store"] {
        assert!(page.headers.contains(header), "{}", page.headers);
    }
    assert_eq!(ui.get("image?in=work&path=image.svg").status, 403);
    assert_eq!(ui.get("download?in=work&path=../../etc/passwd").status / 100, 4);
    assert_eq!(ui.get("files?in=absent").status, 404);
}

#[test]
fn a_download_that_meets_damage_is_broken_off() {
    let machine = Machine::new();
    machine.write("work/large", noise(1, 600_000));
    machine.ok("create work");
    machine.damage_largest_pack(machine.default_store());
    let ui = Ui::start(&machine, "");
    for path in ["", "large"] {
        let mut curl = machine.program("curl");
        curl.args(["--silent", "--output", "got", &format!("{}download?in=work&path={path}", ui.address)]);
        assert!(!curl.status().unwrap().success());
    }
    ui.get("files?in=work&path=large").shows("damaged");
}

#[test]
fn a_machine_with_nothing_saved_is_told_how_to_begin() {
    let machine = Machine::new().with_own_crontab();
    let ui = Ui::start(&machine, "");
    ui.get("").shows("snapkeep setup");
    ui.get("search?q=a").shows("No version has that");
}

#[test]
fn a_search_of_everything_is_narrowed_to_paths_that_only_one_store_has() {
    let machine = Machine::new().with_own_crontab();
    machine.write("work/note.md", "a needle");
    machine.ok("create work");
    machine.write("app/main.rs", "a needle");
    machine.ok("checkpoint app");
    let ui = Ui::start(&machine, "");

    ui.get("search?q=needle").shows("2 results");
    ui.get("search?q=needle&glob=*.md").shows("1 result").shows("note.md");
    ui.get("search?q=needle&glob=*.rs").shows("1 result").shows("main.rs");
    ui.get("search?q=needle&glob=*.py").shows("has a path that matches *.py");
}

fn is_browsed_with_one_run_of_its_password_command(mut machine: Machine, store: &str) {
    machine.set("SNAPKEEP_STORE", store).set("SNAPKEEP_PASSWORD_COMMAND", "echo >>~/asked; echo sesame");
    machine.write("work/note", "saved");
    machine.ok("init --encrypt");
    machine.ok("create work");
    machine.write("asked", "");
    let ui = Ui::start(&machine, "");
    ui.get("").shows("up to date");
    ui.get("files?in=work&path=note").shows("saved");
    ui.get("search?q=aved").shows("<mark>aved");
    ui.get("space?in=work").shows("note");
    assert_eq!(machine.read("asked"), "\n");
}

#[test]
fn a_password_is_asked_for_once() {
    is_browsed_with_one_run_of_its_password_command(Machine::new().with_own_crontab(), "./store");
}

#[test]
#[ignore = "needs the servers"]
fn a_remote_store_is_browsed_like_a_local_one() {
    for place in [Place::s3(), Place::sftp()] {
        let mut machine = Machine::new().with_own_crontab();
        machine.reach(&place);
        is_browsed_with_one_run_of_its_password_command(machine, &place.address);
    }
}

#[test]
fn a_disk_that_is_away_does_not_make_everything_safe() {
    let machine = saved_and_then_changed();
    machine.ok("remote add usb ./usb --create --removable");
    let ui = Ui::start(&machine, "");
    ui.get("health").shows("1 snapshot behind");
    machine.sh("mv usb unplugged");
    ui.get("health").shows("Everything is saved, in one place");
}

#[test]
fn a_diff_shows_a_change_late_in_a_long_line() {
    let machine = Machine::new();
    for end in ["AAA", "BBB"] {
        machine.write("work/long", "\u{e9}".repeat(9000) + end);
        machine.ok("create work");
    }
    Ui::start(&machine, "").get("compare?in=work&from=v1&to=v2").shows("<mark>AAA</mark>").shows("<mark>BBB</mark>");
}
