//! The production modules of the library and the binary, and where a path leads from one of them.

use std::collections::BTreeMap;

use crate::outline::{GLOB, Outline, Path};
use crate::tokens::tokens;

/// The text of each file, by its path below src/.
pub type Sources = BTreeMap<String, String>;

pub const ROOTS: [&str; 2] = ["lib.rs", "main.rs"];
pub const TESTING: &str = "testing";

pub struct Module {
    pub file: String,
    pub outline: Outline,
    root: usize,
    parent: Option<usize>,
    children: BTreeMap<String, usize>,
}

impl Module {
    /// The top-level folder. A loose file counts as a folder of its own.
    pub fn folder(&self) -> &str {
        folder_of(&self.file)
    }
}

pub fn folder_of(file: &str) -> &str {
    file.split_once('/').map_or(file, |(folder, _)| folder)
}

pub enum Target {
    Module(usize),
    /// The module that defines the item, and its name there.
    Item(usize, String),
    /// In another crate, or local to a function.
    Outside(Path),
}

/// The imports that are being followed, as (module, position), so that none is resolved through itself.
type Trail = Vec<(usize, usize)>;

pub struct Modules {
    pub all: Vec<Module>,
}

impl Modules {
    /// Follows the `mod` lines from the roots, so a file that only tests reach is left out.
    pub fn of(sources: &Sources) -> Self {
        let mut modules = Self { all: Vec::new() };
        for root in ROOTS {
            if let Some(text) = sources.get(root) {
                modules.add(sources, root, "", Outline::of(&tokens(text)), None);
            }
        }
        modules
    }

    fn add(
        &mut self,
        sources: &Sources,
        file: &str,
        below: &str,
        mut outline: Outline,
        parent: Option<usize>,
    ) -> usize {
        let index = self.all.len();
        let root = parent.map_or(index, |parent| self.all[parent].root);
        let children = std::mem::take(&mut outline.children);
        self.all.push(Module { file: file.to_owned(), outline, root, parent, children: BTreeMap::new() });
        for (name, inline) in children {
            let (child_file, outline) = match inline {
                Some(outline) => (file.to_owned(), outline),
                None => {
                    let places = [format!("{below}{name}.rs"), format!("{below}{name}/mod.rs")];
                    let Some(place) = places.into_iter().find(|place| sources.contains_key(place)) else {
                        panic!("{file} has `mod {name};`, but there is no file of that name");
                    };
                    let text = if folder_of(&place) == TESTING { "" } else { &sources[&place] };
                    (place, Outline::of(&tokens(text)))
                }
            };
            let child = self.add(sources, &child_file, &format!("{below}{name}/"), outline, Some(index));
            self.all[index].children.insert(name, child);
        }
        index
    }

    pub fn resolve(&self, from: usize, path: &[String]) -> Target {
        self.follow(from, path, false, &Trail::new())
    }

    /// The top-level folder that a path names: the first that it enters, or else the one that it ends in.
    pub fn folder_named(&self, from: usize, path: &[String]) -> Option<&str> {
        let home = self.all[from].folder();
        for length in 1..=path.len() {
            let (Target::Module(module) | Target::Item(module, _)) =
                self.follow(from, &path[..length], length < path.len(), &Trail::new())
            else {
                return None;
            };
            let folder = self.all[module].folder();
            if folder != home && !ROOTS.contains(&folder) {
                return Some(folder);
            }
        }
        None
    }

    /// A module and a function may share a name. `is_prefix` says that more follows the path, so it means the module.
    fn follow(&self, from: usize, path: &[String], is_prefix: bool, trail: &Trail) -> Target {
        let mut module = from;
        for (at, name) in path.iter().enumerate() {
            let rest = &path[at + 1..];
            let found = match name.as_str() {
                "crate" => Some(Target::Module(self.all[module].root)),
                "super" => self.all[module].parent.map(Target::Module),
                "self" => Some(Target::Module(module)),
                _ => self.look_up(module, name, is_prefix || !rest.is_empty(), trail),
            };
            match found {
                Some(Target::Module(next)) => module = next,
                Some(Target::Outside(start)) => return Target::Outside([&start, rest].concat()),
                Some(item) => return item,
                None if at == 0 => return Target::Outside(path.to_vec()),
                // A macro defines it.
                None => return Target::Item(module, name.clone()),
            }
        }
        Target::Module(module)
    }

    fn look_up(&self, module: usize, name: &str, is_prefix: bool, trail: &Trail) -> Option<Target> {
        let Module { outline, children, .. } = &self.all[module];
        let mut meanings = Vec::new();
        if outline.defined.iter().any(|defined| defined == name) {
            meanings.push(Target::Item(module, name.to_owned()));
        }
        let imports_called = |wanted: &str| {
            let mut found = Vec::new();
            for (position, import) in outline.imports.iter().enumerate() {
                if import.name == wanted && !trail.contains(&(module, position)) {
                    found.push((&import.path, [trail.as_slice(), &[(module, position)]].concat()));
                }
            }
            found
        };
        for (path, trail) in imports_called(name) {
            meanings.push(self.follow(module, path, is_prefix, &trail));
        }
        if let Some(&child) = children.get(name) {
            meanings.push(Target::Module(child));
        }
        // Any other meaning hides that of a glob.
        if meanings.is_empty() {
            for (path, trail) in imports_called(GLOB) {
                if let Target::Module(other) = self.follow(module, path, true, &trail) {
                    meanings.extend(self.look_up(other, name, is_prefix, &trail));
                }
            }
        }
        meanings.into_iter().min_by_key(|meaning| matches!(meaning, Target::Module(_)) != is_prefix)
    }
}
