//! The writers' process, and the handle that gives it orders. It is the test binary itself, started again.
//!
//! In the test's own process, reading a database would drop the writers' locks, and a mapped file that
//! the product truncates would kill the test before it could unmount.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::random::Random;
use crate::writers::{self, Outcome, Writer};

const SETUP_VARIABLE: &str = "CHURN_SETUP";
const ENTRY_POINT: &str = "churn::the_ledgers_describe_what_the_writers_did";

/// Sets an answer apart from what the test harness prints.
const ANSWER: &str = "the writers answer ";

/// A writer's pause after each step. Slow rounds matter too: a create that names everything as a gap proves little.
const PAUSES_IN_MICROSECONDS: [u64; 5] = [100, 1_000, 4_000, 15_000, 60_000];

/// Bounds the cost of a round, however long its create takes.
const MOST_STEPS_IN_A_ROUND: usize = 60;

#[derive(Deserialize, Serialize)]
pub struct Setup {
    pub root: PathBuf,
    /// The root as a second set of writers reaches it, from the other side of its mount.
    pub far_root: Option<PathBuf>,
    pub with_links: bool,
    pub seed: u64,
}

#[derive(Deserialize, Serialize)]
enum Order {
    Begin,
    Pause,
    EditUnseen,
}

/// Dropping it kills the process. An `Err` from any method means that a writer has been harmed.
pub struct Churn {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Churn {
    pub fn start(setup: &Setup) -> Self {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", ENTRY_POINT, "--nocapture"])
            .env(SETUP_VARIABLE, serde_json::to_string(setup).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Each writer makes some changes, begins its ledger anew, and then goes on until [`Self::pause`].
    pub fn begin_round(&mut self) -> Result<(), String> {
        self.order(Order::Begin).map(drop)
    }

    /// The ledgers of the round. Databases and mappings stay open.
    pub fn pause(&mut self) -> Result<Vec<Ledger>, String> {
        self.order(Order::Pause)
    }

    /// Makes only the changes that `stat` may not show. Returns ledgers of the state after them.
    pub fn edit_unseen(&mut self) -> Result<Vec<Ledger>, String> {
        self.order(Order::EditUnseen)
    }

    /// Closes everything in good order.
    pub fn finish(mut self) -> Result<(), String> {
        let status = self.child.wait().unwrap();
        if status.success() { Ok(()) } else { Err(format!("the writers ended with {status}")) }
    }

    fn order(&mut self, order: Order) -> Result<Vec<Ledger>, String> {
        // If the process is dead, the missing answer says so.
        let _ = writeln!(self.child.stdin.as_ref().unwrap(), "{}", serde_json::to_string(&order).unwrap());
        for line in (&mut self.answers).lines() {
            if let Some((_, answer)) = line.unwrap().split_once(ANSWER) {
                return serde_json::from_str(answer).unwrap();
            }
        }
        Err(format!("the writers ended with {}", self.child.wait().unwrap()))
    }
}

impl Drop for Churn {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn answer(answer: Result<Vec<&Ledger>, String>) {
    println!("{ANSWER}{}", serde_json::to_string(&answer).unwrap());
}

fn answer_with_ledgers(writers: &mut [Box<dyn Writer>]) {
    answer(Ok(writers.iter_mut().map(|writer| &writer.area().ledger).collect()));
}

/// `None` once the test has closed the pipe.
fn next_order() -> Option<Order> {
    let line = io::stdin().lines().next()?.unwrap();
    Some(serde_json::from_str(&line).unwrap())
}

fn obey(setup: &Setup) -> Outcome {
    let mut random = Random::new(setup.seed);
    let mut writers = writers::start(&setup.root, "near", setup.with_links, &mut random)?;
    if let Some(far_root) = &setup.far_root {
        writers.extend(writers::start(far_root, "far", setup.with_links, &mut random)?);
    }
    while let Some(order) = next_order() {
        for writer in &mut writers {
            if let Order::Begin = order {
                step(writer.as_mut())?;
            }
            writer.edit_unseen()?;
            writer.area().ledger.begin_round();
        }
        if let Order::Begin = order {
            write_until_paused(&mut writers, &mut random)?;
        }
        answer_with_ledgers(&mut writers);
    }
    Ok(())
}

fn step(writer: &mut dyn Writer) -> Result<(), String> {
    writer.step().map_err(|cause| format!("the writer of {}: {cause}", writer.area().ledger.path(Ledger::TOP)))
}

fn write_until_paused(writers: &mut [Box<dyn Writer>], random: &mut Random) -> Result<(), String> {
    let paused = &AtomicBool::new(false);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for writer in writers {
            let pause = Duration::from_micros(random.pick(&PAUSES_IN_MICROSECONDS));
            threads.push(scope.spawn(move || -> Result<(), String> {
                for _ in 0..MOST_STEPS_IN_A_ROUND {
                    thread::park_timeout(pause);
                    if paused.load(Ordering::Relaxed) {
                        break;
                    }
                    step(writer.as_mut())?;
                }
                Ok(())
            }));
        }
        answer(Ok(Vec::new()));
        next_order();
        paused.store(true, Ordering::Relaxed);
        for thread in threads {
            thread.thread().unpark();
            thread.join().unwrap()?;
        }
        Ok(())
    })
}

/// The violations in a source whose writers are paused: it must be exactly as they left it.
pub fn check_source(root: &Path, ledgers: &[Ledger]) -> Vec<String> {
    let mut present = ledgers.to_vec();
    for ledger in &mut present {
        ledger.begin_round();
    }
    crate::oracle::judge(&crate::image::read(root), &present, &Default::default())
}

/// With the variable set, this is the writers' process instead.
#[test]
fn the_ledgers_describe_what_the_writers_did() {
    if let Ok(setup) = env::var(SETUP_VARIABLE) {
        if let Err(cause) = obey(&serde_json::from_str(&setup).unwrap()) {
            answer(Err(cause.to_string()));
        }
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path();
    let mut churn = Churn::start(&Setup { root: root.to_owned(), far_root: None, with_links: true, seed: 1 });
    for _ in 0..20 {
        churn.begin_round().unwrap();
        assert_eq!(check_source(root, &churn.pause().unwrap()), [""; 0]);
    }
    let ledgers = churn.edit_unseen().unwrap();
    churn.finish().unwrap();

    std::fs::remove_file(root.join("near-wal/busy.db")).unwrap();
    assert_eq!(check_source(root, &ledgers).len(), 1);
}
