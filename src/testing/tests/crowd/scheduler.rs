//! Lets one client at a time make a backend call, and has the seed decide who is next and what goes wrong.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::testing::Seeded;

pub(super) struct Scheduler {
    turns: Mutex<Turns>,
    wakers: Vec<Condvar>,
    random: Seeded,
}

struct Turns {
    current: usize,
    step: usize,
    now: Timestamp,
    clients: Vec<Client>,
}

#[derive(Clone, Copy, Default)]
struct Client {
    has_left: bool,
    is_dead: bool,
    /// Whether any call of its present command has failed.
    is_hurt: bool,
    asleep_until: usize,
}

impl Scheduler {
    pub fn new(seed: u64, clients: usize) -> Self {
        let turns =
            Turns { current: 0, step: 0, now: Timestamp::UNIX_EPOCH, clients: vec![Client::default(); clients] };
        Self { turns: turns.into(), wakers: (0..clients).map(|_| Condvar::new()).collect(), random: Seeded::new(seed) }
    }

    fn wait<'a>(&self, turns: MutexGuard<'a, Turns>, me: usize) -> MutexGuard<'a, Turns> {
        self.wakers[me].wait_while(turns, |turns| turns.current != me).unwrap()
    }

    fn pass_on(&self, turns: &mut Turns) {
        let present: Vec<usize> = (0..turns.clients.len()).filter(|at| !turns.clients[*at].has_left).collect();
        let awake: Vec<usize> =
            present.iter().copied().filter(|at| turns.clients[*at].asleep_until <= turns.step).collect();
        if let Some(choices) = [awake, present].into_iter().find(|choices| !choices.is_empty()) {
            turns.current = choices[self.random.below(choices.len())];
            self.wakers[turns.current].notify_one();
        }
    }

    /// Starts a command, as a new process would.
    pub fn begin(&self, me: usize) {
        self.wait(lock(&self.turns), me).clients[me] = Client::default();
    }

    pub fn is_hurt(&self, me: usize) -> bool {
        lock(&self.turns).clients[me].is_hurt
    }

    pub fn now(&self) -> Timestamp {
        lock(&self.turns).now
    }

    pub fn leave(&self, me: usize) {
        let mut turns = lock(&self.turns);
        turns.clients[me].has_left = true;
        self.pass_on(&mut turns);
    }

    pub fn call(&self, me: usize, call: &mut dyn FnMut(Timestamp)) -> Result<()> {
        let mut turns = lock(&self.turns);
        turns.step += 1;
        let fate = self.random.below(300);
        if fate < 6 {
            turns.clients[me].asleep_until = turns.step + self.random.below(300);
            turns.now += Duration::from_secs(86_400 * self.random.below(3) as u64);
        }
        if fate < 90 {
            self.pass_on(&mut turns);
            turns = self.wait(turns, me);
        }
        let (now, client) = (turns.now, &mut turns.clients[me]);
        client.is_dead |= fate == 299;
        let (is_lost, is_unanswered) = (client.is_dead || fate == 298, (295..298).contains(&fate));
        if !is_lost {
            call(now);
        }
        client.is_hurt |= is_lost || is_unanswered;
        if is_lost || is_unanswered { Err(Error::new(ErrorKind::Io, "no answer")) } else { Ok(()) }
    }
}
