//! The remote backends behind a faulty proxy: what a request costs, and how each kind of failure ends.

use std::iter::repeat;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::proxy::{Fault, Proxy};
use super::servers::Place;
use super::support::{ALL, TestStore, names, noise, put, stream, together};
use crate::backend::{Backend, Creation};
use crate::base::error::ErrorKind;
use crate::base::threads::lock;
use crate::os::Clock;

/// Adds up the pauses between attempts, in place of sitting through them.
#[derive(Default)]
struct Pauses(Mutex<Duration>);

impl Clock for Pauses {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) {
        *lock(&self.0) += duration;
    }
}

struct Rig {
    backend: Arc<dyn Backend>,
    proxy: Proxy,
    store: TestStore,
    pauses: Arc<Pauses>,
}

/// The stall timeout of tests that wait for a stall to be noticed, and of all the others.
const BRIEF: Duration = Duration::from_secs(2);
const ENDLESS: Duration = Duration::from_secs(3600);

impl Rig {
    fn new(place: &Place, stall_timeout: Duration, limit_rate: Option<u64>) -> Self {
        let proxy = if place.dir.is_some() { Proxy::tcp(place.server) } else { Proxy::http(place.server) };
        let mut store = TestStore::at(&place.through(proxy.address));
        let pauses = Arc::new(Pauses::default());
        store.system.clock = pauses.clone();
        store.access.limit_rate = limit_rate;
        let backend =
            crate::backend::connect::open(&store.address, &store.access, &store.system, true, stall_timeout).unwrap();
        Self { backend, proxy, store, pauses }
    }

    fn s3() -> Self {
        Self::new(&Place::s3(), ENDLESS, None)
    }

    /// The methods of the requests since the last look at the traffic.
    fn methods(&self) -> Vec<String> {
        self.proxy.traffic().requests.into_iter().map(|request| request.method).collect()
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn each_call_is_one_request() {
    let Rig { backend, proxy, .. } = &Rig::s3();
    assert_eq!(stream(&**backend, "packs/a", &noise(6 << 20)).unwrap(), Creation::New);
    put(&**backend, "log/0/100", b"");
    assert_eq!(backend.read("packs/a", 1000..2000).unwrap().len(), 1000);
    assert_eq!(backend.read("log/0/100", 0..4096).unwrap(), b"");
    assert_eq!(names(&**backend, "log", "log/0/100"), ["log/0/100"]);
    backend.sync("log/0").unwrap();
    backend.delete("packs/a").unwrap();
    let traffic = proxy.traffic();
    assert_eq!(traffic.requests.len(), 6, "{traffic:?}");
    assert!(traffic.requests[4].target.contains("start-after=") && traffic.received < 10_000, "{traffic:?}");
}

#[test]
#[ignore = "needs .ci/servers"]
fn connections_are_used_again() {
    let Rig { backend, proxy, .. } = &Rig::s3();
    for number in 0..50 {
        put(&**backend, &format!("packs/{number}"), b"pack");
        assert_eq!(backend.read("packs/0", ALL).unwrap(), b"pack");
    }
    // A connection goes back to the pool on another thread, so a request may come too soon for it and open one more.
    let traffic = proxy.traffic();
    assert!(traffic.requests.len() == 100 && traffic.connections <= 20, "{traffic:?}");
}

#[test]
#[ignore = "needs .ci/servers"]
fn requests_from_many_threads_overlap() {
    let rig = Rig::s3();
    put(&*rig.backend, "config", b"config");
    rig.proxy.delay(Duration::from_secs(2));
    together(20, |index| match index {
        0..4 => put(&*rig.backend, &format!("packs/{index}"), b"pack"),
        _ => assert_eq!(rig.backend.read("config", ALL).unwrap(), b"config"),
    });
    assert_eq!(rig.proxy.traffic().most_at_once, 20);
}

#[test]
#[ignore = "needs .ci/servers"]
fn every_call_outlasts_a_run_of_passing_faults() {
    let rig = Rig::new(&Place::s3(), BRIEF, None);
    let bytes = noise(3 << 20);
    let faults = [Fault::Status(503), Fault::Reset, Fault::Status(429), Fault::Stall, Fault::Status(500)];
    rig.proxy.fail("PUT", faults);
    assert_eq!(stream(&*rig.backend, "packs/a", &bytes).unwrap(), Creation::New);
    assert_eq!(rig.methods().iter().filter(|method| *method == "PUT").count(), 6);
    rig.proxy.fail("GET", faults);
    assert!(rig.backend.read("packs/a", ALL).unwrap() == bytes);
    rig.proxy.fail("GET", [Fault::CutBody].into_iter().chain(faults));
    assert_eq!(names(&*rig.backend, "packs", ""), ["packs/a"]);
    rig.proxy.fail("DELETE", faults.into_iter().chain([Fault::LoseAnswer]));
    rig.backend.delete("packs/a").unwrap();
    assert_eq!(rig.backend.list("packs", "").unwrap(), []);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_read_that_is_cut_short_goes_on_where_it_stopped() {
    let rig = Rig::new(&Place::s3(), BRIEF, None);
    let bytes = noise(4 << 20);
    put(&*rig.backend, "packs/a", &bytes);
    rig.proxy.fail("GET", [Fault::CutBody, Fault::StallBody, Fault::CutBody]);
    assert!(rig.backend.read("packs/a", 77..u64::MAX).unwrap() == bytes[77..]);
    assert!(rig.proxy.traffic().received < 5 << 20);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_lasting_fault_ends_in_a_clear_error_after_growing_pauses() {
    for (fault, tries, cause) in [
        (Fault::Status(503), 9, "503 Service Unavailable"),
        (Fault::Reset, 9, "Connection reset"),
        (Fault::CutBody, 9, "end of file"),
        (Fault::Stall, 3, "stopped answering"),
    ] {
        let rig = Rig::new(&Place::s3(), if fault == Fault::Stall { BRIEF } else { ENDLESS }, None);
        put(&*rig.backend, "packs/a", &noise(100_000));
        rig.proxy.fail("GET", repeat(fault));
        let error = rig.backend.read("packs/a", ALL).unwrap_err();
        let text = error.to_string();
        assert!(error.kind() == ErrorKind::Io && text.contains("/packs/a: ") && text.contains(cause), "{text}");
        assert_eq!(rig.methods().len(), 1 + tries, "{text}");
        assert!(*lock(&rig.pauses.0) >= Duration::from_millis(50) * ((1 << (tries - 1)) - 1));
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_server_that_never_answered_is_given_up_on_sooner() {
    let rig = Rig::s3();
    rig.proxy.fail("GET", repeat(Fault::Reset));
    let error = rig.backend.read("config", ALL).unwrap_err().to_string();
    assert!(error.contains(&rig.proxy.address.to_string()) && error.ends_with("(after 3 attempts)"), "{error}");
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_create_that_lands_unanswered_is_found_and_not_sent_again() {
    for fault in [Fault::LoseAnswer, Fault::DelayAnswer(BRIEF * 5)] {
        let rig = Rig::new(&Place::s3(), BRIEF, None);
        rig.proxy.fail("PUT", [fault]);
        assert_eq!(rig.backend.create("log/1", b"entry").unwrap(), Creation::Taken);
        assert_eq!(rig.methods(), ["PUT", "GET"]);
        assert_eq!(rig.backend.read("log/1", ALL).unwrap(), b"entry");
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_create_that_lands_late_cannot_replace_the_winner() {
    let place = Place::s3();
    let rig = Rig::new(&place, ENDLESS, None);
    let mut faults = [Fault::LandLate(BRIEF)].into_iter().chain(repeat(Fault::Reset));
    rig.proxy.script(move |_| faults.next());
    assert_eq!(rig.backend.create("log/1", b"late").unwrap_err().kind(), ErrorKind::Io);
    let other = TestStore::at(&place).make();
    let winner = if other.create("log/1", b"next").unwrap() == Creation::New { b"next" } else { b"late" };
    std::thread::sleep(BRIEF + Duration::from_millis(500));
    assert_eq!(other.read("log/1", ALL).unwrap(), winner);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_conflict_does_not_mean_that_the_name_is_taken() {
    let rig = Rig::s3();
    rig.proxy.fail("PUT", [Fault::Status(409); 2]);
    put(&*rig.backend, "log/1", b"entry");
    rig.proxy.fail("PUT", repeat(Fault::Status(409)));
    assert_eq!(rig.backend.create("log/1", b"other").unwrap(), Creation::Taken);
    assert_eq!(rig.backend.create("log/2", b"entry").unwrap_err().kind(), ErrorKind::Io);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_server_without_conditional_writes_shows_itself_by_a_second_create() {
    let rig = Rig::s3();
    rig.proxy.fail("PUT", [Fault::IgnoreCondition, Fault::IgnoreCondition, Fault::Status(501)]);
    put(&*rig.backend, "probe", b"first");
    assert_eq!(rig.backend.create("probe", b"second").unwrap(), Creation::New);
    assert_eq!(rig.backend.create("probe", b"third").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_slow_transfer_is_not_a_stall() {
    together(2, |index| {
        let rig = Rig::new(&[Place::s3, Place::sftp][index](), BRIEF, Some(100_000));
        let bytes = noise(300_000);
        assert_eq!(stream(&*rig.backend, "packs/a", &bytes).unwrap(), Creation::New);
        assert!(rig.backend.read("packs/a", ALL).unwrap() == bytes);
        assert_eq!(*lock(&rig.pauses.0), Duration::ZERO);
    });
}

#[test]
#[ignore = "needs .ci/servers"]
fn an_interrupt_ends_the_wait_for_a_silent_server() {
    for place in [Place::s3(), Place::sftp()] {
        let rig = Rig::new(&place, ENDLESS, None);
        rig.proxy.script(|_| Some(Fault::Stall));
        rig.proxy.break_after(1, Fault::Stall);
        together(4, |index| {
            let error = match index {
                0 => rig.backend.read("config", ALL).unwrap_err(),
                1 => rig.backend.list("log", "").unwrap_err(),
                2 => stream(&*rig.backend, "packs/a", b"pack").unwrap_err(),
                _ => {
                    std::thread::sleep(Duration::from_millis(300));
                    return rig.store.interrupt();
                }
            };
            assert_eq!(error.kind(), ErrorKind::Interrupted);
        });
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_dropped_or_silent_ssh_connection_is_made_again_once_for_all_threads() {
    for fault in [Fault::Reset, Fault::Stall] {
        let rig = Rig::new(&Place::sftp(), BRIEF, None);
        let bytes = noise(3 << 20);
        rig.proxy.break_after(1 << 20, fault);
        together(4, |index| put(&*rig.backend, &format!("packs/{index}"), &bytes));
        assert_eq!(rig.proxy.traffic().connections, 2);
        rig.proxy.break_after(5 << 20, fault);
        together(8, |index| {
            assert!(rig.backend.read(&format!("packs/{}", index % 4), 5..1 << 30).unwrap() == bytes[5..])
        });
        assert_eq!(rig.proxy.traffic().connections, 1);
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn wherever_an_ssh_connection_drops_a_create_ends_with_the_whole_file() {
    let rig = Rig::new(&Place::sftp(), ENDLESS, None);
    let bytes = noise(200);
    put(&*rig.backend, "log/first", &bytes);
    rig.proxy.traffic();
    put(&*rig.backend, "log/second", &bytes);
    let traffic = rig.proxy.traffic();
    for cut in (1..traffic.sent + traffic.received).step_by(120) {
        rig.proxy.break_after(cut, Fault::Reset);
        let _: Creation = rig.backend.create(&format!("log/{cut}"), &bytes).unwrap();
        assert_eq!(rig.backend.read(&format!("log/{cut}"), ALL).unwrap(), bytes);
    }
    assert!(rig.proxy.traffic().connections > 5);
}
