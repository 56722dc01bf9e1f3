//! A store of checkpoints that is never changed, with steps, a rewind and its undo. Its project was `/frozen/app`.

use serde_json::{Value, json};

use crate::support::Machine;

#[test]
fn the_frozen_checkpoints_tell_their_story_and_give_their_files() {
    let machine = Machine::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/checkpoints");
    machine.sh(&format!(
        "mkdir -p .local/share/snapkeep/checkpoints; cp -r '{fixture}' .local/share/snapkeep/checkpoints/store"
    ));
    let timeline = machine.json("timeline /frozen/app");
    let column = |field: &str| Value::from_iter(timeline.as_array().unwrap().iter().map(|one| one[field].clone()));
    assert_eq!(column("checkpoint"), json!(["c1", "c2", "c3"]));
    assert_eq!(column("message"), json!(["rm notes", null, "echo late > README"]));
    assert_eq!(column("rewound_to"), json!([null, "u1", null]));
    assert_eq!(column("overlapping"), json!([false, false, true]));
    assert_eq!(timeline[0]["steps"][0]["message"], "tidy up");
    assert_eq!(timeline[0]["changes"]["removed"], 1);
    assert_eq!(timeline[0]["left_out"], json!([{"path": "build", "reason": "ignored by git"}]));
    assert_eq!(machine.json("timeline --all")[0]["root"], "/frozen/app");
    assert_eq!(machine.ok("cat /frozen/app c1 --path notes").stdout, "my notes\n");
    machine.ok("verify --checkpoints");
}
