//! Each check on small made-up crates, to show what makes it fail and what does not.

use crate::checks::{Breaches, circles, distant_impls, stray_processes, strays, upward_names};
use crate::modules::Sources;

fn run(check: fn(&Sources) -> Breaches, files: &[(&str, &str)]) -> Vec<String> {
    let sources = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    Vec::from_iter(check(&sources))
}

/// Three layers, with `store` as given.
fn with_store(check: fn(&Sources) -> Breaches, store: &str) -> Vec<String> {
    let files = [
        ("lib.rs", "mod ops; mod os; mod store; pub use ops::Job;"),
        ("ops/mod.rs", "pub struct Job; pub fn run() {}"),
        ("store/mod.rs", store),
        ("store/tests.rs", "use crate::ops::Job; fn f() { Command::new(1); }"),
        ("os/mod.rs", "pub struct Dir<T>(T); fn start() { std::process::Command::new(1); }"),
    ];
    run(check, &files)
}

#[test]
fn an_unknown_folder_and_a_loose_file_are_found() {
    let files = ["lib.rs", "main.rs", "text.rs", "misc/mod.rs", "os/mod.rs", "cli/mod.rs", "testing/mod.rs"];
    assert_eq!(run(strays, &files.map(|file| (file, ""))), ["misc/ is no layer", "text.rs is in no folder"]);
}

#[test]
fn a_higher_layer_is_found_however_it_is_named() {
    for (store, path) in [
        ("use crate::{os::Dir, ops::{Job as Work}};", "crate::ops::Job"),
        ("pub(crate) use crate::ops::*;", "crate::ops"),
        ("use crate::Job;", "crate::Job"),
        ("fn f<'a>(x: &'a u8) { g('\"', super::ops::run()) }", "super::ops::run"),
        ("#[cfg(test)] use a::{b, c}; #[cfg(not(test))] use crate::ops;", "crate::ops"),
        ("struct S { #[cfg(test)] a: u8, b: crate::ops::Job }", "crate::ops::Job"),
    ] {
        assert_eq!(with_store(upward_names, store), [format!("store/mod.rs names {path}")], "{store}");
    }
}

#[test]
fn lower_layers_comments_strings_and_tests_are_free() {
    let store = r##"
        use crate::os::Dir; // crate::ops::Job
        /* /* nested */ crate::ops::Job */
        const TEXTS: [&str; 2] = ["\" crate::ops::Job", r#"" crate::ops::Job"#];
        #[cfg(test)] mod tests;
        #[cfg(test)] mod more { use crate::ops::Job; }
        #[cfg(any(test, feature = "fuzz"))] pub(crate) fn f<A, B>() { crate::ops::run() }
    "##;
    assert!(with_store(upward_names, store).is_empty());
}

#[test]
fn a_circle_is_found_through_reexports() {
    let mut files = [
        ("lib.rs", "mod store;"),
        ("store/mod.rs", "mod a; mod b; mod seal; pub use a::A; pub(crate) use self::{b::B as Bee, seal::seal};"),
        ("store/a.rs", "use super::{Bee as Insect}; pub struct A;"),
        ("store/b.rs", "use crate::store::{self}; pub struct B; fn f() { store::seal() }"),
        ("store/seal.rs", "pub fn seal() -> crate::store::A {}"),
    ];
    let circle = "a circle of 3 files:
  store/a.rs -> store/b.rs: B
  store/b.rs -> store/seal.rs: seal
  store/seal.rs -> store/a.rs: A";
    assert_eq!(run(circles, &files), [circle]);

    files[4].1 = "pub fn seal() {}";
    assert!(run(circles, &files).is_empty());
}

#[test]
fn a_parent_is_in_a_circle_only_if_its_own_code_uses_the_child() {
    for (parent, expected) in [
        ("mod ui; pub use ui::Ui; struct Exit;", 0),
        ("mod ui; pub use ui::Ui; struct Exit(Ui);", 1),
        ("mod ui; struct Exit; fn f() { ui::Ui::new() }", 1),
    ] {
        let files = [("main.rs", "mod cli;"), ("cli/mod.rs", parent), ("cli/ui.rs", "use super::Exit; pub struct Ui;")];
        assert_eq!(run(circles, &files).len(), expected, "{parent}");
    }
}

#[test]
fn an_inherent_impl_in_another_folder_is_found() {
    for store in ["use crate::os::Dir; impl<T: Fn() -> u8> Dir<T> {}", "impl crate::os::Dir<u8> {}"] {
        assert_eq!(with_store(distant_impls, store), ["store/mod.rs has `impl Dir`, a type of os/mod.rs"]);
    }
    let store = "use crate::os::Dir; struct Own; impl Own {} impl<T> Read for Dir<T> {} fn f() -> impl Dir {}";
    assert!(with_store(distant_impls, store).is_empty());
}

#[test]
fn a_process_started_in_another_layer_is_found() {
    for store in ["fn f() { std::process::Command::new(1); }", "use std::process::Command as C; fn f() { C::new(1); }"]
    {
        assert_eq!(with_store(stray_processes, store), ["store/mod.rs names Command::new"]);
    }
    let store = "#[cfg(test)] mod tests; struct Command; fn f() { Command::new(); }";
    assert!(with_store(stray_processes, store).is_empty());
}
