//! `du`.

use serde_json::{Value, json};

use crate::support::{Machine, noise};

const MB: usize = 1_000_000;

/// Noise does not compress, and all else takes a few kilobytes.
fn megabytes(bytes: &Value) -> u64 {
    (bytes.as_f64().unwrap() / MB as f64).round() as u64
}

fn three_nights() -> Machine {
    let machine = Machine::new();
    machine.write("work/sessions/a", noise(1, MB));
    machine.write("work/cache/blob", noise(2, 4 * MB));
    machine.ok("create work");
    machine.write("work/sessions/b", noise(3, 2 * MB));
    machine.write("work/cache/blob", noise(4, 3 * MB));
    machine.ok("create work");
    machine.sh("rm -r work/cache; cp work/sessions/b work/copy");
    machine.ok("create work");
    machine
}

#[test]
fn each_directory_shows_its_size_and_what_it_added_over_time() {
    let machine = three_nights();
    let usage = machine.json("du work");
    let row = |entry: &Value| {
        let growth: Vec<u64> =
            entry["growth"].as_array().unwrap().iter().map(|one| megabytes(&one["added_bytes"])).collect();
        json!([entry["path"], entry["deleted"], entry["bytes"], megabytes(&entry["stored_bytes_over_time"]), growth])
    };
    let rows: Vec<Value> = usage["entries"].as_array().unwrap().iter().map(row).collect();
    let expected =
        json!([["cache", true, 0, 7, [4, 3]], ["sessions", false, 3 * MB, 3, [1, 2]], ["copy", false, 2 * MB, 0, []]]);
    assert_eq!(json!(rows), expected);
    assert_eq!((&usage["total"]["files"], megabytes(&usage["total"]["stored_bytes"])), (&json!(3), 3));
    assert_eq!(machine.json("du work v1")["largest"][0]["path"], "cache/blob");
    assert_eq!(machine.json("du work v2 --path sessions")["entries"][0]["path"], "sessions/b");
    machine.ok("du work").prints("cache/  (deleted)").prints("WOULD FREE");
    machine.run("du work v1 --path copy").exits(1).tells("copy is in neither v1 nor an earlier snapshot");
}

#[test]
fn what_it_says_forgetting_would_free_is_what_gc_then_frees() {
    let machine = three_nights();
    // Another source has the first blob too.
    machine.write("other/blob", noise(2, 4 * MB));
    machine.ok("create other");
    let usage = machine.json("du work");
    let freed = |one: &Value| (megabytes(&one["alone_bytes"]), megabytes(&one["with_older_bytes"]));
    assert_eq!(Vec::from_iter(usage["forgetting"].as_array().unwrap().iter().map(freed)), [(0, 0), (3, 3), (0, 6)]);

    let used = || megabytes(&machine.json("status")["store"]["used_bytes"]);
    assert_eq!(used(), 10);
    machine.ok("forget work v2 --yes");
    machine.ok("gc --full");
    assert_eq!(used(), 7);
}

#[test]
fn what_is_lost_is_not_taken_for_small() {
    let machine = three_nights();
    machine.sh("cd .local/share/snapkeep/store/packs; rm \"$(ls -S | head -n 1)\"");
    machine.run("verify").exits(1);
    machine.run("du work").exits(3).tells("not everything is counted");
}
