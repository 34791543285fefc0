//! Linked libraries: linking, updating and unlinking.

mod copies;
mod following;
mod nesting;
mod together;

use setdress_model::{Command, Edit, Id, Kind, Level, Reason, Value, field};
use setdress_sdk::{Remote, api::Selection};

use crate::harness::{Server, apply, current, id, image, upload};

fn add(kind: Kind, name: &str) -> Command {
    Command::add(kind).id(id(name)).set(field::NAME, name)
}

fn part(name: &str, prefab: &str) -> Command {
    add(Kind::Node, name)
        .set(field::PARENT, id(prefab))
        .set(field::SHAPE, "box")
        .set("materials.0", id("Oak"))
}

/// A bench and a stool, which share a textured material.
async fn kit(server: &Server) -> Remote {
    let kit = server.create("kit", &[]).await;
    let grain = upload(&kit, image("grain")).await;
    let commands = [
        add(Kind::Texture, "Grain").set(field::IMAGE, grain),
        add(Kind::Material, "Oak").set(field::BASE_COLOR_TEXTURE, id("Grain")),
        add(Kind::Prefab, "Bench"),
        part("Seat", "Bench"),
        part("Back", "Bench"),
        add(Kind::Prefab, "Stool"),
        part("Top", "Stool"),
    ];
    apply(&kit, commands).await;
    kit
}

fn all_named(level: &Level, name: &str) -> Vec<Id> {
    level.live().into_iter().filter(|(_, object)| object.name() == name).map(|(id, _)| id).collect()
}

#[track_caller]
fn named(level: &Level, name: &str) -> Id {
    let found = all_named(level, name);
    assert_eq!(found.len(), 1, "objects called {name}");
    found[0]
}

/// Places the level's bench, and hides that one's back.
async fn place_bench(remote: &Remote) {
    let level = current(remote).await;
    let hide = Command::update(id("Placed")).part([named(&level, "Back")]).set(field::VISIBLE, false);
    apply(remote, [add(Kind::Node, "Placed").set(field::PREFAB, named(&level, "Bench")), hide]).await;
}

/// The kit, and a park that has placed its bench.
async fn park(server: &Server) -> (Remote, Remote) {
    let (kit, park) = (kit(server).await, server.create("park", &[]).await);
    server.run_line("link park kit Bench").text();
    place_bench(&park).await;
    (kit, park)
}

async fn set_roughness(kit: &Remote, value: f32) {
    apply(kit, [Command::update(id("Oak")).set(field::ROUGHNESS, Some(value).filter(|it| *it != 1.0))]).await;
}

async fn roughness(remote: &Remote) -> f32 {
    let level = current(remote).await;
    level.own_fields(named(&level, "Oak")).float(&field::ROUGHNESS)
}

async fn waits(remote: &Remote) -> bool {
    remote.libraries().await.unwrap().iter().any(|library| library.update.is_some())
}

/// The placed bench's parts, each with whether it is visible.
async fn parts(remote: &Remote) -> Vec<(String, bool)> {
    let level = current(remote).await;
    let resolved = level.parts(id("Placed")).into_iter().map(|part| level.resolve(&part).unwrap().object);
    let mut parts: Vec<_> = resolved.map(|it| (it.name().to_owned(), it.flag(&field::VISIBLE))).collect();
    parts.sort();
    parts
}

#[tokio::test]
async fn an_update_waits_lands_as_one_revision_and_waits_again_once_undone() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    assert_eq!((all_named(&current(&park).await, "Stool"), waits(&park).await), (vec![], false));
    apply(&kit, [Command::update(id("Top")).set(field::NAME, "Lid")]).await;
    assert!(!waits(&park).await, "the park has no stool");

    let knots = upload(&kit, image("knots")).await;
    let repaint = Command::update(id("Grain")).set(field::IMAGE, knots);
    apply(&kit, [repaint, part("Arm", "Bench"), Command::delete(id("Seat"))]).await;
    let (revision, before) = park.level_at(None).await.unwrap();
    let shown = server.run_line("update park --dry-run").text();
    assert!(
        shown.contains("waits (1 changed, 1 added, 1 deleted)") && shown.contains("- node Seat in Bench"),
        "{shown}"
    );

    assert_eq!(server.json("update park")["answer"]["revision"], revision + 1);
    let updated = [("Arm".to_owned(), true), ("Back".to_owned(), false)];
    assert_eq!((parts(&park).await, waits(&park).await), (updated.to_vec(), false));
    assert_eq!(park.blob(knots).await.unwrap(), image("knots"));
    assert!(server.run_line("update park").text().contains("Nothing changed"));

    server.run_line("undo park").text();
    assert_eq!((current(&park).await.live(), waits(&park).await), (before.live(), true));
    server.run_line("update park").text();
    assert_eq!((parts(&park).await, park.conflicts().await.unwrap()), (updated.to_vec(), vec![]));
}

#[tokio::test]
async fn what_the_library_deletes_while_in_use_is_a_conflict() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    let whole = parts(&park).await;
    for piece in ["Back", "Bench"] {
        apply(&kit, [Command::delete(id(piece))]).await;
        server.run_line("update park").text();
        let conflicts = park.conflicts().await.unwrap();
        assert_eq!((conflicts.len(), &*conflicts[0].name, &conflicts[0].field), (1, piece, &field::DELETED));
        assert_eq!(conflicts[0].detail, format!("the library has deleted {piece}, which this level uses"));
        assert_eq!((parts(&park).await, waits(&park).await), (whole.clone(), false));

        // The library takes that back, and the piece is its own again.
        server.run_line("conflicts park --dismiss all").text();
        server.run_line("undo kit").text();
        server.run_line("update park").text();
        let level = current(&park).await;
        assert_eq!(level.own(named(&level, piece), &field::ORPHANED), None);
    }
    apply(&kit, [Command::delete(id("Back"))]).await;
    server.run_line("update park").text();
    park.apply_conflicts(&Selection { all: true, ..Selection::default() }).await.unwrap();
    assert_eq!((parts(&park).await, waits(&park).await), (vec![("Seat".to_owned(), true)], false));
}

#[tokio::test]
async fn a_link_to_all_brings_new_pieces_but_none_that_the_level_has_deleted() {
    let server = Server::start();
    let (kit, park) = (kit(&server).await, server.create("park", &[]).await);
    server.run_line("link park kit").text();
    apply(&park, [Command::delete(named(&current(&park).await, "Stool"))]).await;
    assert!(!waits(&park).await);
    apply(&kit, [add(Kind::Prefab, "Table"), part("Board", "Table"), Command::delete(id("Bench"))]).await;
    server.run_all(["update park", "undo park", "update park"]);
    let level = current(&park).await;
    assert_eq!(["Table", "Board", "Stool", "Bench"].map(|name| all_named(&level, name).len()), [1, 1, 0, 0]);
    assert_eq!(park.conflicts().await.unwrap(), []);
}

#[tokio::test]
async fn linking_another_piece_takes_no_update_and_a_link_can_be_undone() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    set_roughness(&kit, 0.5).await;
    for (line, stools) in [
        ("link park kit Stool", 1),
        ("undo park", 0),
        ("redo park", 1),
        ("undo park", 0),
        ("link park kit Stool", 1),
    ] {
        server.run_line(line).text();
        assert_eq!(all_named(&current(&park).await, "Top").len(), stools, "{line}");
    }
    assert_eq!((roughness(&park).await, waits(&park).await), (1.0, true));
    assert_eq!(park.conflicts().await.unwrap(), []);
}

#[tokio::test]
async fn an_edit_of_a_linked_asset_is_held_until_that_is_made_local() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    let oak = named(&current(&park).await, "Oak");
    let edit = Edit::new("", [Command::update(oak).set(field::ROUGHNESS, 0.25)]);
    let held = park.edit(&edit).await.unwrap().held;
    assert_eq!(
        (held[0].reason, &*held[0].detail),
        (Reason::Linked, "Oak is linked from kit; change it there, or make it local")
    );
    server.run_line("conflicts park --apply all --json").wholly_held();

    server.run_line("unlink park kit Oak").text();
    server.run_line("conflicts park --apply all").text();
    set_roughness(&kit, 0.5).await;
    assert_eq!((roughness(&park).await, waits(&park).await), (0.25, false));

    for (line, value) in
        [("link park kit", 0.25), ("link park kit Oak", 0.25), ("link park kit Oak --relink", 0.5)]
    {
        server.run_line(line).text();
        assert_eq!((roughness(&park).await, waits(&park).await), (value, false), "{line}");
    }
    server.run_line("unlink park kit").text();
    assert_eq!((current(&park).await.linked_assets(), park.libraries().await.unwrap()), (vec![], vec![]));
    assert_eq!(parts(&park).await.len(), 2);
}

#[tokio::test]
async fn a_replica_that_has_yet_to_hear_of_a_link_cannot_change_the_asset() {
    let mut server = Server::start();
    let (_, park) = park(&server).await;
    server.run_line("unlink park kit Oak").text();
    let (oak, folder) = (named(&current(&park).await, "Oak"), server.path("replica"));
    drop(park.open_in(&folder).await.unwrap());
    server.run_line("link park kit Oak --relink").text();
    server.kill();
    let session = park.open_in(&folder).await.unwrap();
    session.edit(Edit::new("", [Command::update(oak).set(field::ROUGHNESS, 0.25)])).unwrap();
    server.restart();
    session.sync().await.unwrap();
    assert_eq!((roughness(&park).await, park.conflicts().await.unwrap()[0].reason), (1.0, Reason::Linked));
}

#[tokio::test]
async fn branches_that_have_both_updated_merge_to_the_newer_update() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    server.run_all(["branch park old", "branch park new"]);
    // The newest is what all three started with.
    for (level, value) in [("old", 0.25), ("park", 0.5), ("new", 1.0)] {
        apply(&kit, [Command::update(id("Oak")).set(field::METALLIC, value / 2.0)]).await;
        set_roughness(&kit, value).await;
        server.run(["update", level]).text();
    }
    let oak = named(&current(&park).await, "Oak");
    apply(&server.owner().level("old"), [Command::update(oak).set(field::FOLDER, "Wood")]).await;
    for (branch, value) in [("old", 0.5), ("new", 1.0)] {
        server.run(["merge", "park", branch]).text();
        assert_eq!((roughness(&park).await, park.conflicts().await.unwrap()), (value, vec![]));
    }
    assert_eq!((current(&park).await.folder(oak), waits(&park).await), ("Wood", false));
    server.run_line("update park kit --at 4").text();
    assert_eq!((roughness(&park).await, waits(&park).await), (0.25, true));
}

#[tokio::test]
async fn a_level_outlives_its_library_and_its_files_keep_the_links() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    for file in ["park.glb", "park.json"] {
        let exported = server.run(["export", "park", "-o", file]);
        assert!(!exported.messages().contains("librar"));
        assert_eq!(
            server.run(["import", file, "--level", "park", "--json"]).json()["changed"],
            false,
            "{file}"
        );
    }
    server.run_line("import park.json --level twin").text();
    set_roughness(&kit, 0.5).await;
    server.run_all(["rename kit furniture", "archive furniture", "update twin furniture"]);
    assert_eq!(roughness(&server.owner().level("twin")).await, 0.5);
    assert!(server.run_line("assets furniture Bench --linked-by").text().contains("twin"));

    server.run_line("delete furniture --yes").text();
    server.create("kit", &[]).await;
    assert!(server.run_line("update park").text().contains("has been deleted"));
    let level = current(&park).await;
    let grain = level.own(named(&level, "Grain"), &field::IMAGE).as_ref().and_then(Value::as_blob).unwrap();
    assert_eq!((park.blob(grain).await.unwrap().to_vec(), parts(&park).await.len()), (image("grain"), 2));
}

#[tokio::test]
async fn a_regrouping_that_would_shift_a_moved_part_is_a_conflict_that_can_be_applied() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    let [seat, back] = [named(&current(&park).await, "Seat"), named(&current(&park).await, "Back")];
    apply(&park, [Command::update(id("Placed")).part([back]).set(field::TRANSLATION, [0, 1, 0])]).await;
    apply(&kit, [Command::reparent([id("Back")], Some(id("Seat")))]).await;
    assert!(server.run_line("update park").text().contains("held"));
    assert_ne!(current(&park).await.parent(back), Some(seat));
    server.run_line("conflicts park --apply all").text();
    assert_eq!((current(&park).await.parent(back), waits(&park).await), (Some(seat), false));
}

#[tokio::test]
async fn a_purge_of_the_library_lists_the_levels_that_link_it_and_can_reach_them() {
    let server = Server::start();
    let (_, park) = park(&server).await;
    let report = server.json("purge kit Grain");
    assert_eq!(report["kept_in"], serde_json::json!(["park"]));
    server.run(["purge", "kit", "Grain", "--yes", "--scope", report["scope"].as_str().unwrap()]).text();
    assert_eq!((current(&park).await.all_blobs().len(), waits(&park).await), (0, false));
}
