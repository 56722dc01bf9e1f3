//! A filesystem with no atomic create, as the place of a store and of an export.

use std::fs;

use crate::binary;
use crate::mount::{Filesystem, Mount};
use crate::product::{FAILED, Product, text};

pub fn takes_a_single_writer_and_an_export(filesystem: Filesystem) {
    let mount = Mount::new(filesystem);
    let product = Product::new(&binary());
    let store = mount.path.join("store");
    let archive = mount.path.join("notes.tar");
    let run = |arguments: &[&str]| product.run(&[arguments, &["--store", text(&store)]].concat());
    let notes = product.home().join("notes");
    fs::create_dir(&notes).unwrap();
    fs::write(notes.join("diary"), "first").unwrap();

    let refused = run(&["init"]);
    assert_eq!(refused.code, Some(FAILED));
    assert!(refused.document["error"]["hint"].as_str().unwrap().contains("--single-writer"), "{}", refused.account);
    for arguments in [
        &["init", "--single-writer"][..],
        &["create", text(&notes)],
        &["create", "notes"],
        &["forget", "notes", "v1", "--yes"],
        &["gc", "--full"],
        &["verify"],
        &["export", "notes", "--output", text(&archive)],
        &["import", "notes", text(&archive)],
        &["restore", "notes", "--to", "back"],
    ] {
        let answer = run(arguments);
        assert!(answer.is_done(), "{}", answer.account);
    }
    assert_eq!(fs::read_to_string(product.home().join("back/diary")).unwrap(), "first");
}
