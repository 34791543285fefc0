//! Commands say what happened, and take the names that people know.

use setdress_blob::placeholder;
use setdress_model::{Command, Id, Kind, Value, field};
use setdress_sdk::api::Role;

use crate::harness::{Server, apply, current, id, upload};

#[tokio::test]
async fn an_edit_fails_only_if_all_of_it_is_held() {
    let server = Server::start();
    server.create("yard", &["crate", "barrel"]).await;
    server.run_as(&server.invite("Bo", Role::Editor).await, ["lock", "yard", "crate"]).text();
    assert_eq!(
        server.run_line("edit yard update crate --set visible=false --json").wholly_held()["changed"],
        0
    );
    assert_eq!(
        server.run_line("edit yard update crate barrel --set visible=false --json").json()["changed"],
        1
    );
    server.run_line("edit yard update barrel --set visible=false").text();
}

#[tokio::test]
async fn a_component_takes_an_objects_name_and_its_type_counts_as_used() {
    let server = Server::start();
    let remote = server.create("yard", &["lever", "door"]).await;
    let declare = |name: &str| {
        let property = |ty: &str| Value::map([("type", ty.into())]);
        let add = Command::add(Kind::ComponentType).set(field::NAME, name);
        add.set("properties.target", property("reference")).set("properties.code", property("text"))
    };
    apply(&remote, [declare("switch"), declare("spare")]).await;
    server
        .run_line(
            "edit yard update lever --set components.switch.target=door --set components.switch.code=42",
        )
        .text();
    let lever = current(&remote).await.own_fields(id("lever"));
    assert_eq!(lever.id(&"components.switch.target".into()), Some(id("door")));
    assert_eq!(lever.text(&"components.switch.code".into()), Some("42"));
    let unused = server.run_line("assets yard --unused").text();
    assert!(unused.contains("spare") && !unused.contains("switch"), "{unused}");
}

#[tokio::test]
async fn the_levels_own_fields_are_set_with_no_object_or_by_its_name() {
    let server = Server::start();
    let remote = server.create("yard", &["crate"]).await;
    for (object, exposure) in [("", 2.0_f32), (" yard", 3.0)] {
        server.run_line(&format!("edit yard update{object} --set exposure={exposure}")).text();
        assert_eq!(current(&remote).await.own(Id::LEVEL, &field::EXPOSURE), Some(exposure.into()));
    }
}

#[tokio::test]
async fn show_lists_a_terrains_layer_once() {
    let server = Server::start();
    server.create("yard", &[]).await;
    server.run_line("terrain create yard Hills --size 9").text();
    server.run_line("terrain layer yard Grass").text();
    assert_eq!(server.run_line("show yard").text().matches("Grass").count(), 1);
}

#[tokio::test]
async fn an_invitation_to_a_level_that_does_not_exist_must_say_so() {
    let server = Server::start();
    server.create("yard", &[]).await;
    server.run_line("invite ana --level yard --level yrad").fails_with("there is no level \"yrad\"");
    assert_eq!(server.owner().tokens().await.unwrap().len(), 1);
    let token = server.run_line("invite ana --level yard --new-level night --json").json()["token"].take();
    server.run_as(&server.client(token.as_str().unwrap()), ["create", "night"]).text();
}

#[tokio::test]
async fn a_line_break_in_a_name_starts_no_line_of_an_error() {
    let server = Server::start();
    let name = "crate\nerror: the disk is gone";
    server.create("yard", &[name]).await;
    server.run_as(&server.invite("Bo", Role::Editor).await, ["lock", "yard", name]).text();
    let refusal = server.run(["lock", "yard", name]);
    refusal.fails_with("crate\\nerror: the disk is gone");
    assert_eq!(String::from_utf8_lossy(&refusal.0.stderr).lines().count(), 1);
}

#[tokio::test]
async fn a_preview_counts_what_is_in_view_and_can_be_aimed_at_an_object() {
    let server = Server::start_with(&[]);
    let remote = server.create("yard", &["near", "far", "empty"]).await;
    let blob = upload(&remote, placeholder::geometry().encode().unwrap()).await;
    let mesh = Command::add(Kind::Mesh).id(id("gem")).set(field::GEOMETRY, Value::list([blob]));
    let inside = Command::add(Kind::Node).set(field::PARENT, id("far")).set(field::MESH, id("gem"));
    let far = Command::update(id("far")).set(field::TRANSLATION, [500, 0, 0]);
    apply(&remote, [mesh, Command::update(id("near")).set(field::MESH, id("gem")), far, inside]).await;
    let preview = |view: &str| server.run_line(&format!("preview yard -o yard.png --size 64x64 {view}"));
    let sky = preview("--view 0,9,0,0,20,1").text();
    assert!(sky.contains("Drew 0 of 2 objects") && sky.contains("Nothing is in view"), "{sky}");
    assert!(preview("--look-at far").text().contains("Drew 1 of 2 objects"));
    let picked = server.run_line("pick yard 32,32 --size 64x64 --look-at near --json").json();
    assert_eq!(picked[0]["name"], "near");
    preview("--look-at empty").fails_with("nothing to look at");
}
