//! `find`.

use serde_json::json;

use crate::support::Machine;

#[test]
fn each_path_is_shown_once_with_the_versions_that_have_it() {
    let machine = Machine::new();
    machine.write("work/docs/a.md", "1");
    machine.write("work/docs/old/B.md", "22");
    machine.write("work/app/[id].tsx", "");
    machine.ok("create work");
    machine.sh("mv work/docs/old aside; echo 2 >work/docs/a.md");
    machine.ok("create work");
    machine.sh("mv aside work/docs/old");
    machine.ok("create work");
    machine.sh("rm -r work/docs/old");
    machine.ok("create work");

    assert_eq!(machine.ok("find '*.md'").stdout, "work v1-v4 docs/a.md\nwork v1,v3 docs/old/B.md  (deleted)\n");
    assert_eq!(machine.ok("find 'docs/*' work").stdout, "work v1-v4 docs/a.md\nwork v1,v3 docs/old/  (deleted)\n");
    assert_eq!(machine.ok("find '*' --deleted").stdout.lines().count(), 2);
    assert_eq!(machine.ok("find '[id].tsx'").stdout, "work v1-v4 app/[id].tsx\n");
    let absolute = machine.path("work/docs/a.*");
    assert_eq!(machine.ok(&format!("find '{}' work", absolute.display())).stdout, "work v1-v4 docs/a.md\n");
    let found = &machine.json("find -i b.md")["paths"][0];
    assert_eq!((&found["type"], &found["size"], &found["in_latest"]), (&json!("file"), &json!(2), &json!(false)));
    assert_eq!(machine.ok("find b.md").tells("Nothing matches").stdout, "");
}

#[test]
fn a_directory_that_is_stored_in_parts_is_followed_through_its_changes() {
    let machine = Machine::new();
    for number in 0..5000 {
        machine.write(format!("work/many/{number:04}"), "");
    }
    machine.ok("create work");
    machine.sh("rm work/many/2500; touch work/many/2500b");
    machine.ok("create work");

    let found = machine.ok("find '250[01]*'").stdout;
    assert_eq!(found, "work v1 many/2500  (deleted)\nwork v2 many/2500b\nwork v1-v2 many/2501\n");
    assert_eq!(machine.ok("find 'many/*'").stdout.lines().count(), 5001);
}

#[test]
fn a_range_has_every_version_between_its_numbers_whatever_the_dates() {
    let machine = Machine::new();
    machine.write("with/note", "");
    machine.write("without/other", "");
    for (directory, year) in [("with", 2023), ("without", 2020), ("with", 2024), ("with", 2025), ("with", 2022)] {
        machine.ok(&format!("import old {directory} --time {year}-01-01T00:00:00Z"));
    }
    assert_eq!(machine.ok("find note").stdout, "old v5,v1,v3-v4 note\n");
}
