//! A kit's folder in a level that others link, or that has branches.

use std::fs;

use setdress_model::{Kind, field};
use setdress_sdk::api::Role;

use super::{import, instance, prefabs, write_kit};
use crate::{
    harness::{Server, apply, current, image, limited_to},
    importing::{find, model, names},
    transfer::triangle,
};

const PIECES: [&str; 5] = ["walls/arch", "walls/gate", "walls/well", "props/urn", "props/keg"];
const IMPORT: &str = "import kit --level yard --as-prefab";

/// The kit in `yard`, and a town that links all of it and has placed the urn.
async fn town(server: &Server) -> setdress_sdk::Remote {
    let town = server.create("town", &[]).await;
    write_kit(server, "kit", &PIECES, 1.0);
    server.run_all([IMPORT, "link town yard"]);
    apply(&town, [instance(find(&current(&town).await, Kind::Prefab, "urn"))]).await;
    town
}

#[tokio::test]
async fn pruning_spares_what_a_level_has_placed_and_a_file_that_returns_is_the_same_prefab() {
    let (server, kit) = Server::with_level("yard", &[]).await;
    let town = town(&server).await;
    let (first, linked) = (current(&kit).await, current(&town).await);
    for piece in ["urn", "keg"] {
        fs::remove_file(server.path(&format!("kit/props/{piece}.gltf"))).unwrap();
    }
    let (prune, bo) =
        (format!("{IMPORT} --prune"), server.grant(limited_to(&["yard"], "bo", Role::Editor)).await);
    let warned = server.run_line_as(&bo, &prune).messages();
    assert!(warned.contains("in use in a level that you may not open"), "{warned}");
    let warned = server.run_line(&prune).messages();
    assert!(
        warned.contains("kit/props/urn.gltf is gone, but its asset stays: it is in use in town"),
        "{warned}"
    );
    server.run_line("update town").text();
    assert_eq!(names(&current(&town).await, Kind::Mesh), ["arch", "gate", "urn", "well"]);

    write_kit(&server, "kit", &["props/keg"], 1.0);
    server.write("kit/props/the shape.bin", triangle(3.0));
    let report = server.run_line_as(&bo, IMPORT).text();
    assert!(report.contains("2 added") && !report.contains("held"), "{report}");
    server.run_line("update town").text();
    for (before, after) in [(first, current(&kit).await), (linked, current(&town).await)] {
        let mesh = find(&after, Kind::Mesh, "keg");
        assert_eq!((prefabs(&after), after.len()), (prefabs(&before), before.len()));
        assert_ne!(after.own(mesh, &field::GEOMETRY), before.own(mesh, &field::GEOMETRY));
    }
    assert!(import(&server, "kit").starts_with("Nothing changed"));
}

#[tokio::test]
async fn deleting_a_placed_piece_names_the_level_where_it_is_one_conflict() {
    // The piece's mesh goes in the same update as its prefab, or in the next.
    for between in ["libraries town", "update town"] {
        let (server, _) = Server::with_level("yard", &[]).await;
        let town = town(&server).await;
        let warned = server.run_line("edit yard delete urn").messages();
        assert!(warned.contains("urn is in use in town (1)"), "{warned}");
        server.run_all([between, "edit yard delete urn", "update town"]);
        let conflicts = town.conflicts().await.unwrap();
        let objects: Vec<_> = conflicts.iter().map(|conflict| conflict.object).collect();
        assert_eq!(objects, [find(&current(&town).await, Kind::Prefab, "urn")]);
        assert!(town.libraries().await.unwrap()[0].update.is_none());

        server.run_line("conflicts town --apply all").text();
        let level = current(&town).await;
        assert_eq!(names(&level, Kind::Mesh), ["arch", "gate", "keg", "well"]);
        assert_eq!((names(&level, Kind::Material).len(), town.conflicts().await.unwrap()), (1, vec![]));
    }
}

#[tokio::test]
async fn a_piece_that_is_linked_but_not_placed_is_not_in_use() {
    let (server, kit) = Server::with_level("yard", &[]).await;
    let town = town(&server).await;
    let links = kit.linked_by().await.unwrap();
    let used: Vec<_> = links.iter().filter(|it| it.users > 0).map(|it| (it.kind, &*it.name)).collect();
    assert_eq!(used, [(Kind::Prefab, "urn")]);
    for _ in [Kind::Prefab, Kind::Mesh] {
        let warned = server.run_line("edit yard delete keg").messages();
        assert!(!warned.contains("in use"), "{warned}");
    }
    server.run_line("update town").text();
    assert_eq!(
        (names(&current(&town).await, Kind::Mesh).len(), town.conflicts().await.unwrap()),
        (4, vec![])
    );
}

#[tokio::test]
async fn a_pruned_file_does_not_come_back_outdated_or_broken() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    let bo = server.invite("bo", Role::Editor).await;
    ["kit", "bo/kit"].iter().for_each(|kit| write_kit(&server, kit, &PIECES, 1.0));
    import(&server, "kit");
    server.write("kit/props/the shape.bin", triangle(2.0));
    import(&server, "kit");
    let whole = prefabs(&current(&yard).await);
    fs::remove_file(server.path("kit/props/keg.gltf")).unwrap();
    server.run_line(&format!("{IMPORT} --prune")).text();
    let pruned = prefabs(&current(&yard).await);
    assert_eq!(pruned.len(), 4);

    let warned = server.run_line_as(&bo, "import bo/kit --level yard --as-prefab").messages();
    assert!(warned.contains("keg.gltf: a colleague has imported a newer version"), "{warned}");
    assert_eq!(prefabs(&current(&yard).await), pruned);

    let moss = image("moss");
    server.write("kit/cut.png", &moss[..moss.len() - 20]);
    server.write("kit/props/keg.gltf", model("keg", "../cut.png").to_string());
    server.run_line(IMPORT).fails_with("keg.gltf");
    assert_eq!(prefabs(&current(&yard).await), pruned);

    fs::remove_file(server.path("kit/cut.png")).unwrap();
    server.write("kit/props/keg.gltf", model("keg", "../atlas.png").to_string());
    let warned = server.run_line(IMPORT).messages();
    assert!(warned.contains("keg.gltf: it was deleted in the level, and this import brings"), "{warned}");
    assert_eq!(prefabs(&current(&yard).await), whole);
}

#[tokio::test]
async fn the_records_of_two_branches_imports_are_conflicts_that_no_diff_shows() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &PIECES, 1.0);
    server.run_all([IMPORT, "branch yard night"]);
    for (level, piece) in [("yard", "walls/tower"), ("night", "props/lamp")] {
        write_kit(&server, "kit", &[piece], 1.0);
        server.run(["import", "kit", "--level", level, "--as-prefab"]).text();
        fs::remove_file(server.path(&format!("kit/{piece}.gltf"))).unwrap();
    }
    server.run_line("merge yard night");
    let conflicts = yard.conflicts().await.unwrap();
    assert!(!conflicts.is_empty() && conflicts.iter().all(|it| field::IMPORTS.contains(&it.field)));
    let shown = server.run_line("diff yard 1 head").text();
    assert!(shown.contains("lamp") && !shown.contains("imports"), "{shown}");
}
