//! Roots that are reached through a command.

mod boundaries;
mod commands;
mod cuts;
mod starting;
mod tap;
mod traffic;
mod untrusted;

use std::ops::Deref;

use self::tap::{Meddling, Traffic};
use crate::support::{Image, Machine, Run, image};

/// A machine whose source `app` is reached through the [`tap`], with the built binary as its helper.
struct Tapped(Machine);

impl Deref for Tapped {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.0
    }
}

impl Tapped {
    fn new() -> Self {
        Self::with("")
    }

    /// `settings` are more lines for the source's config.
    fn with(settings: &str) -> Self {
        let mut machine = Machine::new();
        let home = machine.home.clone();
        machine.set(tap::VARIABLE, home).mkdir("app");
        let tapped = Self(machine);
        tapped.settings(settings);
        tapped
    }

    fn settings(&self, settings: &str) {
        let (root, via, helper) = (self.path("app"), tap::command(), &self.binary);
        self.configure(&format!("[sources.app]\nroot = {root:?}\nvia = {via:?}\nhelper = {helper:?}\n{settings}"));
    }

    /// Runs one command while the tap meddles.
    fn meddled(&self, meddling: &Meddling, arguments: &str) -> Run {
        self.write(tap::PLAN, serde_json::to_vec(meddling).unwrap());
        let run = self.run(arguments);
        std::fs::remove_file(self.path(tap::PLAN)).unwrap();
        run
    }

    /// What crosses during one command, which has to succeed.
    #[track_caller]
    fn traffic(&self, arguments: &str) -> Traffic {
        self.meddled(&Meddling::Delay, arguments).exits(0);
        serde_json::from_str(&self.read(tap::REPORT)).unwrap()
    }

    fn app(&self) -> Image {
        image(self.path("app"))
    }

    /// A snapshot of `app`, as it restores on the host.
    #[track_caller]
    fn saved(&self, selector: &str) -> Image {
        self.sh("rm -rf out");
        self.ok(&format!("snapshot restore app {selector} --to out"));
        image(self.path("out"))
    }
}
