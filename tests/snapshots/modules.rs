//! No top-level module of the compiler or the runtime depends on itself through others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty()).map(str::to_owned)
}

/// The names that follow `crate::`, alone or in braces.
fn roots(code: &str) -> impl Iterator<Item = String> {
    code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => words(list.split(';').next().unwrap()).take(usize::MAX),
        None => words(rest).take(1),
    })
}

/// That of a file or a folder, without comments.
fn code(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path)
            .unwrap()
            .split_inclusive('\n')
            .filter(|it| !it.trim().starts_with("//"))
            .collect(),
    }
}

/// The other modules that each module names, directly or through what `lib.rs` re-exports.
fn dependencies(package: &str) -> BTreeMap<String, BTreeSet<String>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src");
    let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
    for path in source.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with("lib.rs")) {
        modules.entry(path.file_stem().unwrap().display().to_string()).or_default().extend(roots(&code(&path)));
    }
    let mut homes: BTreeMap<_, _> = modules.keys().map(|name| (name.clone(), name.clone())).collect();
    for statement in code(&source.join("lib.rs")).split("pub use ").skip(1) {
        let mut names = words(statement.split(';').next().unwrap());
        if let Some(module) = names.next().filter(|it| modules.contains_key(it)) {
            homes.extend(names.map(|name| (name, module.clone())));
        }
    }
    for (module, names) in &mut modules {
        *names = names.iter().filter_map(|name| homes.get(name)).filter(|home| *home != module).cloned().collect();
    }
    modules
}

#[test]
fn no_module_is_in_a_cycle() {
    for (package, [user, used]) in [("graph-compiler", ["plan", "site"]), ("graph-runtime", ["memory", "device"])] {
        let mut left = dependencies(package);
        assert!(left[user].contains(used), "a re-export counts as a use of its module");
        while let Some(leaf) = left.keys().find(|it| left[*it].iter().all(|used| !left.contains_key(used))).cloned() {
            left.remove(&leaf);
        }
        assert!(left.is_empty(), "these modules of {package} are in a cycle, or depend on one: {left:#?}");
    }
}
