//! The rules. Each returns one text for each breach.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::modules::{Module, Modules, ROOTS, Sources, TESTING, Target, folder_of};
use crate::{CLI, KNOW_THE_SYSTEM, LAYERS, STARTS_PROCESSES};

pub type Breaches = BTreeSet<String>;

pub fn strays(sources: &Sources) -> Breaches {
    let mut breaches = Breaches::new();
    for file in sources.keys() {
        let folder = folder_of(file);
        if folder == file {
            if !ROOTS.contains(&folder) {
                breaches.insert(format!("{file} is in no folder"));
            }
        } else if !LAYERS.contains(&folder) && folder != CLI && folder != TESTING {
            breaches.insert(format!("{folder}/ is no layer"));
        }
    }
    breaches
}

pub fn upward_names(sources: &Sources) -> Breaches {
    let modules = Modules::of(sources);
    let mut breaches = Breaches::new();
    for (index, module) in modules.all.iter().enumerate() {
        let Some(level) = LAYERS.iter().position(|layer| *layer == module.folder()) else { continue };
        let imported = module.outline.imports.iter().map(|import| &import.path);
        let inline = module.outline.named.iter().filter(|path| matches!(path[0].as_str(), "crate" | "super"));
        for path in imported.chain(inline) {
            if let Some(folder) = modules.folder_named(index, path)
                && !LAYERS[level..].contains(&folder)
            {
                breaches.insert(format!("{} names {}", module.file, path.join("::")));
            }
        }
    }
    breaches
}

/// For each file, the files that it imports from, and the items that it takes from each.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, BTreeSet<String>>>;

/// Every import that is part of a circle is shown in at least one.
pub fn circles(sources: &Sources) -> Breaches {
    let modules = Modules::of(sources);
    let graph = imports(&modules);
    let mut shown = BTreeSet::new();
    let mut breaches = Breaches::new();
    for (&file, imported) in &graph {
        for &next in imported.keys() {
            if shown.contains(&(file, next)) {
                continue;
            }
            let Some(way_back) = shortest_way(&graph, next, file) else { continue };
            let mut text = format!("a circle of {} files:", way_back.len());
            let mut from = file;
            for to in way_back {
                let items = Vec::from_iter(graph[from][to].iter().map(String::as_str));
                text += &format!("\n  {from} -> {to}: {}", items.join(", "));
                shown.insert((from, to));
                from = to;
            }
            breaches.insert(text);
        }
    }
    breaches
}

fn imports(modules: &Modules) -> Graph<'_> {
    let mut graph = Graph::new();
    for (index, module) in modules.all.iter().enumerate() {
        let imported = module.outline.imports.iter().filter(|import| !import.is_reexport).map(|import| &import.path);
        for path in imported.chain(&module.outline.named) {
            let Target::Item(owner, item) = modules.resolve(index, path) else { continue };
            let owner = &modules.all[owner];
            if owner.file != module.file && is_in_binary(owner) == is_in_binary(module) {
                graph.entry(&module.file).or_default().entry(&owner.file).or_default().insert(item);
            }
        }
    }
    graph
}

/// The files on the way, with both of its ends.
fn shortest_way<'a>(graph: &Graph<'a>, start: &'a str, goal: &str) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::from([start]);
    let mut ways = VecDeque::from([vec![start]]);
    while let Some(way) = ways.pop_front() {
        let end = way[way.len() - 1];
        if end == goal {
            return Some(way);
        }
        let Some(imported) = graph.get(end) else { continue };
        for &next in imported.keys() {
            if seen.insert(next) {
                ways.push_back([way.as_slice(), &[next]].concat());
            }
        }
    }
    None
}

pub fn distant_impls(sources: &Sources) -> Breaches {
    let modules = Modules::of(sources);
    let mut breaches = Breaches::new();
    for (index, module) in modules.all.iter().enumerate() {
        for path in &module.outline.implemented {
            if let Target::Item(owner, name) = modules.resolve(index, path)
                && modules.all[owner].folder() != module.folder()
            {
                breaches.insert(format!("{} has `impl {name}`, a type of {}", module.file, modules.all[owner].file));
            }
        }
    }
    breaches
}

pub fn stray_processes(sources: &Sources) -> Breaches {
    let modules = Modules::of(sources);
    let mut breaches = Breaches::new();
    for (index, module) in modules.all.iter().enumerate() {
        if module.folder() == STARTS_PROCESSES || is_in_binary(module) {
            continue;
        }
        for path in &module.outline.named {
            if let Target::Outside(path) = modules.resolve(index, path)
                && matches!(path.as_slice(), [.., owner, function] if owner == "Command" && function == "new")
            {
                breaches.insert(format!("{} names Command::new", module.file));
            }
        }
    }
    breaches
}

pub fn stray_systems(sources: &Sources) -> Breaches {
    let mut breaches = Breaches::new();
    for (file, text) in sources {
        let is_test = folder_of(file) == TESTING || file.contains("tests");
        if is_test || KNOW_THE_SYSTEM.iter().any(|folder| file.starts_with(folder)) {
            continue;
        }
        for word in ["target_os", "\"portable\"", "statx(", "syncfs(", "OFlags::PATH"] {
            if text.contains(word) {
                breaches.insert(format!("{file} has {word}"));
            }
        }
    }
    breaches
}

fn is_in_binary(module: &Module) -> bool {
    module.folder() == CLI || module.file == "main.rs"
}
