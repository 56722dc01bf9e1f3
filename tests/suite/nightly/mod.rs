//! The nightly job: `backup-all`, its hooks, `schedule` and `status`.

mod backup;
mod healing;
mod monitoring;
mod schedule;
mod status;

use crate::support::Machine;

/// A machine with the sources `notes` and `work`. `top` and `notes` are more lines for those parts of the config.
fn configured(top: &str, notes: &str) -> Machine {
    let machine = Machine::ordinary();
    machine.write("notes/diary", "dear diary");
    machine.write("work/plan", "a plan");
    configure(&machine, top, notes);
    machine
}

fn configure(machine: &Machine, top: &str, notes: &str) {
    machine.configure(&format!("{top}\n[sources.work]\nroot = '~/work'\n[sources.notes]\nroot = '~/notes'\n{notes}\n"));
}
