//! `history --patch` and `export --path`.

use crate::support::Machine;

#[test]
fn a_history_with_patches_shows_each_change_against_the_revision_before() {
    let machine = Machine::new();
    for text in ["kind\n", "kind\n", "kind\n\x1bcurt\n"] {
        machine.write("work/soul/SOUL.md", text);
        machine.write("work/beside", text);
        machine.ok("create work");
    }
    machine.sh("rm work/soul/SOUL.md");
    machine.ok("create work");

    for path in ["soul/SOUL.md", "soul"] {
        let history = machine.json(&format!("history work --path {path} --patch"));
        let patch =
            |revision: &serde_json::Value| revision["changes"].as_array().unwrap().last().unwrap()["patch"].clone();
        let patches: Vec<_> = history.as_array().unwrap().iter().map(patch).collect();
        let expected = [
            "@@ -0,0 +1 @@\n+kind\n",
            "@@ -1 +1,2 @@\n kind\n+\\u{1b}curt\n",
            "@@ -1,2 +0,0 @@\n-kind\n-\\u{1b}curt\n",
        ];
        assert_eq!(patches, expected);
    }
    machine.ok("history work --path soul/SOUL.md -p").prints("--- a/soul/SOUL.md\n+++ /dev/null\n");
    assert!(machine.json("history work --path soul")[0].get("changes").is_none());
}

#[test]
fn an_export_of_some_paths_has_those_and_the_directories_above_them() {
    let machine = Machine::new();
    for path in ["a/first", "a/b/note", "a/b-other", "c", "d"] {
        machine.write(format!("work/{path}"), path);
    }
    machine.sh("ln work/a/first work/a/b/link");
    machine.ok("create work");

    assert_eq!(machine.json("export work --path a/b --path c -o some.tar")["files"], 3);
    let listed = machine.sh("mkdir out; tar -xf some.tar -C out; cd out; find . -type f | sort; cat a/b/link").stdout;
    assert_eq!(listed, "./a/b/link\n./a/b/note\n./c\na/first");
    machine.run("export work --path absent -o none.tar").exits(1).tells("absent is not in this snapshot");
    assert!(!machine.exists("none.tar"));
}
