//! What goes into a snapshot comes out again, exactly.

use crate::support::{Machine, image, noise, prose};

#[test]
fn every_version_restores_exactly() {
    let machine = Machine::new();
    machine.write("work/notes/today.md", prose(1, 3000));
    machine.write("work/photo.jpg", noise(2, 900_000));
    machine.ok("snapshot create work").prints("Saved work v1: 2 files");
    let first = image(machine.path("work"));
    machine.write("work/notes/today.md", prose(1, 4000));
    machine.ok("snapshot create work").prints("Saved work v2");

    machine.ok("snapshot restore work v1 --to one");
    machine.ok("snapshot restore work --to two");

    assert_eq!(image(machine.path("one")), first);
    assert_eq!(image(machine.path("two")), image(machine.path("work")));
}
