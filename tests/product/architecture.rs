//! The table in `docs/architecture.md` is the layout that is built.

use std::{collections::BTreeSet, fs, path::Path};

#[test]
fn each_crate_is_in_the_table_with_the_crates_that_it_depends_on() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let crates = ["shared", "server"].into_iter().flat_map(|layer| fs::read_dir(root.join(layer)).unwrap());
    for folder in crates.map(|entry| entry.unwrap().path()).chain([root.join("client/sdk")]) {
        let name = format!("| `{}` |", folder.strip_prefix(root).unwrap().display());
        let row = page.lines().find(|line| line.starts_with(&name)).expect(&name);
        let listed = row.rsplit('|').nth(1).unwrap().split([',', ' ']).filter(|it| !it.is_empty());

        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let section = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
        let section = section.take_while(|line| !line.starts_with('['));
        let used = section.filter_map(|line| line.strip_prefix("setdress-")?.split(['.', ' ']).next());
        assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(used), "{name}");
    }
}
