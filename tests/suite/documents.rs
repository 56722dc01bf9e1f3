//! The shell examples in the documentation work, page by page.
//!
//! A block that is fenced as `sh` is run. One that is `sh servers` is run too where there are servers, with their
//! addresses in place of the examples'. `sh unchecked` is for a sandbox, a build or a synopsis.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::servers::Place;
use crate::support::{Machine, homes};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(PROJECT).join("docs")).unwrap().map(|page| page.unwrap().path());
    docs.filter(|page| page.extension().is_some_and(|kind| kind == "md"))
        .chain([Path::new(PROJECT).join("README.md")])
        .collect()
}

/// The blocks of a page that have one of these fences, as one script.
fn script(page: &Path, fences: &[&str]) -> String {
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.filter(|(fence, _)| fences.contains(fence)).map(|(_, commands)| commands).collect()
}

/// A reader's machine, on which three agents have been in use.
fn machine() -> Machine {
    let mut machine = Machine::new().with_own_crontab();
    let _ = (homes::pi(&machine), homes::openclaw_workspace(&machine), homes::netclaw(&machine));
    machine.write("projects/plan.md", "a plan");
    machine.stand_in("sftp", "exit 0");
    std::os::unix::fs::symlink(&machine.binary, machine.path("bin/snapkeep")).unwrap();
    machine.sh("mkdir -p .nemoclaw/backups; cp -r .openclaw/workspace .nemoclaw/backups/20260320-120000");
    machine
}

#[test]
fn the_examples_of_each_page_run() {
    let scripts: Vec<String> = pages().iter().map(|page| script(page, &["sh"])).filter(|one| !one.is_empty()).collect();
    assert!(scripts.len() >= 10);
    scripts.iter().for_each(|script| drop(machine().sh(script)));
}

#[test]
#[ignore = "needs MinIO and sshd"]
fn the_examples_that_need_a_server_run() {
    for page in pages().iter().filter(|page| !script(page, &["sh servers"]).is_empty()) {
        let (mut machine, s3, sftp) = (machine(), Place::s3(), Place::sftp());
        let value = |name| &s3.env.iter().find(|(other, _)| *other == name).unwrap().1;
        let [endpoint, id, secret] = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(value);
        let profile = format!("[default]\naws_access_key_id={id}\naws_secret_access_key={secret}\n");
        machine.write(".aws/credentials", profile);
        machine.set("AWS_ENDPOINT_URL", endpoint).set(sftp.env[0].0, &sftp.env[0].1);
        let examples = [
            ("s3://backups/agents", &s3.address),
            ("sftp://backup@nas/~/store", &sftp.address),
            ("https://s3.example.com", endpoint),
            ("YOUR_KEY_ID", id),
            ("YOUR_SECRET", secret),
        ];
        let script = script(page, &["sh", "sh servers"]);
        machine.sh(&examples.iter().fold(script, |script, (example, real)| script.replace(example, real)));
    }
}

#[test]
fn every_block_says_what_it_holds() {
    for page in pages() {
        assert_eq!(script(&page, &["", "bash", "shell"]), "", "{}", page.display());
    }
}
