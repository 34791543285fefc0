//! Skins, animations and behaviour graphs go with their nodes through copies, merges and undo.

use serde_json::{Value as Json, json};
use setdress_import::{Placement, copy_assets};
use setdress_model::merge::{Merge, branch_writes};
use setdress_model::{Command, Context, Delta, Edit, Id, Kind, Level, Op, field, rule, undo, validate};

use crate::fake_server::{FakeServer, load};
use crate::graphs::{every_way, graph};
use crate::libraries::{link, update};
use crate::sample::{Sample, edit_glb, file, index_in, parent_of};

/// A level with the empty nodes A and B.
fn level() -> FakeServer {
    FakeServer::of(&json!({"asset": {"version": "2.0"}, "nodes": [{"name": "A"}, {"name": "B"}]}))
}

/// A skinned body, whose bone one channel drives by its node and one by a pointer.
fn puppet() -> Json {
    let mut sample = Sample::new();
    let attributes = json!({
        "POSITION": sample.floats(3, &[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
        "JOINTS_0": sample.accessor(5121, "VEC4", 3, &[0; 12]),
        "WEIGHTS_0": sample.floats(4, &[1.0, 0.0, 0.0, 0.0].repeat(3)),
    });
    let sampler = json!({"input": sample.floats(1, &[0.0, 1.0]), "output": sample.floats(3, &[1.0; 6])});
    let pointer =
        json!({"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": "/nodes/1/scale"}}});
    let channels =
        [json!({"node": 1, "path": "translation"}), pointer].map(|it| json!({"sampler": 0, "target": it}));
    sample.push("meshes", json!({"primitives": [{"attributes": attributes}]}));
    sample.push("skins", json!({"joints": [1], "skeleton": 1}));
    sample.push("animations", json!({"name": "Walk", "samplers": [sampler], "channels": channels}));
    sample.json["nodes"] = json!([{"name": "Body", "mesh": 0, "skin": 0}, {"name": "Bone"}]);
    sample.json["scenes"] = json!([{"nodes": [0, 1]}]);
    serde_json::from_slice(&sample.bytes()).unwrap()
}

fn trapdoor() -> Json {
    let mut json = file("interactivity");
    (0..4).for_each(|node| json["nodes"][node]["name"] = json!(format!("Trap {node}")));
    json
}

fn list<'a>(json: &'a Json, key: &str) -> &'a [Json] {
    json[key].as_array().map_or(&[], Vec::as_slice)
}

/// The name of the root above a node.
fn root(json: &Json, node: usize) -> String {
    parent_of(json, node)
        .map_or_else(|| json["nodes"][node]["name"].as_str().unwrap().to_owned(), |it| root(json, it))
}

fn number(json: &Json) -> usize {
    json.as_u64().map_or_else(|| index_in(json), |number| number as usize)
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

/// For each skinned node, its root and its bone's.
fn rigs(json: &Json) -> Vec<String> {
    sorted(list(json, "nodes").iter().enumerate().filter_map(|(index, node)| {
        let bone = number(&json["skins"][number(node.get("skin")?)]["joints"][0]);
        Some(root(json, index) + &root(json, bone))
    }))
}

/// The root of each channel's node.
fn driven(json: &Json, animation: &Json) -> String {
    let targets = list(animation, "channels").iter().map(|channel| &channel["target"]);
    let pointer = |target: &Json| number(&target["extensions"]["KHR_animation_pointer"]["pointer"]);
    targets.map(|it| root(json, it.get("node").map_or_else(|| pointer(it), number))).collect()
}

fn animations(json: &Json) -> Vec<String> {
    sorted(list(json, "animations").iter().map(|animation| driven(json, animation)))
}

/// The root of each node that the graph moves or lets a player select.
fn scripted(json: &Json) -> Vec<String> {
    sorted(list(graph(json), "nodes").iter().filter_map(|node| {
        let settings = node.get("configuration")?;
        let pointer = settings.get("pointer").filter(|_| node["values"].get("n").is_none());
        Some(root(json, number(&pointer.or(settings.get("nodeIndex"))?["value"][0])))
    }))
}

/// What each operation that starts an animation drives.
fn started(json: &Json) -> Vec<String> {
    sorted(list(graph(json), "nodes").iter().filter_map(|node| {
        let animation = number(&node["values"].get("animation")?["value"][0]);
        Some(driven(json, &json["animations"][animation]))
    }))
}

fn with_prefab(file: &Json, instances: &[&str]) -> (FakeServer, Id) {
    let mut server = level();
    let prefab =
        server.merge(load(file), "prop", Placement::Prefab("Prop".into()), false).plan.prefab.unwrap();
    instances.iter().for_each(|name| server.add_instance(prefab, name));
    (server, prefab)
}

fn unpack(server: &mut FakeServer, names: &[&str]) {
    server.edit([Command::new(Op::Unpack, names.iter().map(|name| server.node(name)))]);
}

fn duplicate(server: &mut FakeServer, id: Id, name: &str) {
    server.edit([Command::new(Op::Duplicate, [id]).set(field::NAME, name)]);
}

/// The export, which has lost nothing and comes back unchanged.
#[track_caller]
fn whole(server: &mut FakeServer) -> Json {
    validate(&server.level).unwrap();
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_stable();
    server.export_json()
}

#[test]
fn a_duplicate_has_its_own_skin_and_animations() {
    let mut server = level();
    server.place_under(&puppet(), "puppet", "A");
    let (a, body) = (server.node("A"), server.node("Body"));
    duplicate(&mut server, a, "C");
    let json = whole(&mut server);
    assert_eq!([rigs(&json), animations(&json)], [["AA", "CC"]; 2]);

    // Without its bones, a body goes on using the original's.
    duplicate(&mut server, body, "Cloak");
    let json = whole(&mut server);
    assert_eq!((rigs(&json).len(), list(&json, "skins").len(), animations(&json).len()), (3, 2, 2));
}

#[test]
fn a_duplicate_takes_only_its_own_channels() {
    let mut json = puppet();
    json["animations"][0]["channels"][0]["target"]["node"] = json!(0);
    let mut server = FakeServer::of(&json);
    let bone = server.node("Bone");
    duplicate(&mut server, bone, "C");
    assert_eq!(animations(&whole(&mut server)), ["BodyBone", "C"]);
}

#[test]
fn a_duplicated_prefab_has_its_own_skin_and_animations() {
    let (mut server, prefab) = with_prefab(&puppet(), &["G"]);
    duplicate(&mut server, prefab, "Other");
    server.add_instance(server.find(Kind::Prefab, "Other"), "H");
    let json = whole(&mut server);
    assert_eq!([rigs(&json), animations(&json)], [["GG", "HH"]; 2]);
}

#[test]
fn an_unpacked_instance_keeps_its_skin_and_animations() {
    let (mut server, _) = with_prefab(&puppet(), &["G", "H", "I"]);
    assert_eq!(rigs(&whole(&mut server)), ["GG", "HH", "II"]);
    unpack(&mut server, &["G", "I"]);
    let json = whole(&mut server);
    assert_eq!([rigs(&json), animations(&json)], [["GG", "HH", "II"]; 2]);

    // The prefab's own animation is then in no export, and must survive one's return.
    unpack(&mut server, &["H"]);
    server.assert_stable();
}

#[test]
fn unpacking_reaches_nested_instances() {
    let (mut server, prefab) = with_prefab(&puppet(), &["H"]);
    let a = server.node("A");
    server.edit([(); 2].map(|()| Command::add(Kind::Node).set(field::PARENT, a).set(field::PREFAB, prefab)));
    let outer = server.make_prefab("A");
    server.add_instance(outer, "G");
    unpack(&mut server, &["G"]);
    let json = whole(&mut server);
    assert_eq!(rigs(&json), ["AA", "AA", "GG", "GG", "HH"]);
    assert_eq!((list(&json, "skins").len(), &animations(&json)[1][..]), (5, "GGGG"));
}

#[test]
fn each_instance_and_duplicate_of_a_prop_has_its_graph() {
    let (mut server, _) = with_prefab(&every_way(), &["G", "H"]);
    assert_eq!(scripted(&whole(&mut server)), ["G", "H"]);
    unpack(&mut server, &["G"]);
    let unpacked = server.node("G");
    duplicate(&mut server, unpacked, "I");
    let json = whole(&mut server);
    assert_eq!(scripted(&json), ["G", "H", "I"]);
    assert_eq!(started(&json), ["G", "G", "H", "H", "I", "I"]);

    server.delete(Kind::Node, "I");
    assert_eq!(scripted(&server.export_json()), ["G", "H"]);
    assert!(
        server.export_warnings().iter().any(|it| it.contains("a behaviour graph whose nodes are deleted"))
    );
    server.assert_stable();
}

#[test]
fn the_main_graph_stays_with_the_first_instance_when_either_is_unpacked() {
    for unpacked in ["G", "H"] {
        let mut server = FakeServer::of(&every_way());
        let prefab = server.make_prefab("Door");
        let first = server.level.users_by(prefab, field::PREFAB).next().unwrap();
        server.set(first, field::NAME, "G");
        server.add_instance(prefab, "H");
        unpack(&mut server, &[unpacked]);
        let json = whole(&mut server);
        assert_eq!([scripted(&json), started(&json)].concat(), ["G"; 3]);
    }
}

fn copy(target: &mut FakeServer, source: &FakeServer, prefab: Id, instance: &str) {
    let (writes, ids) = copy_assets(&target.level, &source.level, &[prefab]);
    assert_eq!(rule(&mut target.level, writes, &Context::open()).held, []);
    assert_eq!(copy_assets(&target.level, &source.level, &[prefab]), (vec![], ids.clone()));
    target.blobs.extend(source.blobs.clone());
    target.add_instance(ids[0], instance);
}

#[test]
fn a_copied_prefab_brings_its_skin_and_animations_each_time_it_differs() {
    let ((mut source, prefab), mut target) = (with_prefab(&puppet(), &[]), level());
    copy(&mut target, &source, prefab, "G");
    source.set(source.node("Bone"), field::TRANSLATION, [1, 0, 0]);
    copy(&mut target, &source, prefab, "H");
    let json = whole(&mut target);
    assert_eq!([rigs(&json), animations(&json)], [["GG", "HH"]; 2]);
}

#[test]
fn a_linked_prefab_brings_its_skin_animations_and_graph() {
    let ((mut source, prefab), mut target) = (with_prefab(&puppet(), &[]), level());
    link(&mut target, &source, prefab, "G");
    source.set(source.node("Bone"), field::TRANSLATION, [1, 0, 0]);
    assert_eq!(update(&mut target.level, &source.level).len(), 2);
    link(&mut target, &source, prefab, "H");
    unpack(&mut target, &["H"]);
    let json = whole(&mut target);
    assert_eq!([rigs(&json), animations(&json)], [["GG", "HH"]; 2]);

    let ((source, prefab), mut target) = (with_prefab(&trapdoor(), &[]), level());
    link(&mut target, &source, prefab, "G");
    assert_eq!(scripted(&whole(&mut target)), ["G"]);
}

#[test]
fn copied_animations_keep_their_order() {
    let (mut json, names) = (puppet(), ["Idle", "Walk", "Run", "Jump", "Fall"]);
    json["animations"] = json!(vec![&json["animations"][0]; names.len()]);
    names.iter().enumerate().for_each(|(index, name)| json["animations"][index]["name"] = json!(name));
    let ((source, prefab), mut target) = (with_prefab(&json, &[]), level());
    copy(&mut target, &source, prefab, "G");
    target.add_instance(prefab, "H");
    unpack(&mut target, &["H"]);
    let json = whole(&mut target);
    assert_eq!(Vec::from_iter(list(&json, "animations").iter().map(|it| &it["name"])), names.repeat(2));
}

#[test]
fn a_second_unpacking_of_one_instance_leaves_no_skin_animation_or_graph() {
    for file in [puppet(), every_way()] {
        let (mut server, _) = with_prefab(&file, &["G", "H"]);
        let mut base = server.level.clone();
        let late =
            Edit::new("Unpack", [Command::new(Op::Unpack, [server.node("G")])]).plan(&mut base).unwrap();
        unpack(&mut server, &["G"]);
        let ruling = Merge::new(Some(&base), &Context::open()).run(&mut server.level, late.writes).ruling;
        assert_eq!(ruling.accepted, []);
    }
}

#[test]
fn a_copied_prefab_brings_its_graph() {
    let (mut own, mut target) = (FakeServer::of(&every_way()), level());
    let door = own.make_prefab("Door");
    copy(&mut target, &own, door, "G");
    let (source, prefab) = with_prefab(&trapdoor(), &[]);
    copy(&mut target, &source, prefab, "H");
    let json = whole(&mut target);
    assert_eq!([scripted(&json), started(&json)], [["G", "H"], ["G", "G"]]);
}

#[test]
fn graphs_that_came_in_on_two_branches_are_both_merged() {
    let (mut main, mut branch) = (level(), level());
    let base = main.level.clone();
    main.place_under(&file("interactivity"), "door", "A");
    branch.place_under(&trapdoor(), "trapdoor", "B");
    let writes = branch_writes(&main.level, &base, &branch.level);
    assert_eq!(Merge::new(Some(&base), &Context::open()).run(&mut main.level, writes).ruling.held, []);
    main.blobs.extend(branch.blobs);
    assert_eq!(scripted(&whole(&mut main)), ["A", "B"]);
}

#[test]
fn undoing_one_import_leaves_the_others_graph() {
    let mut server = level();
    let first = server.place_under(&file("interactivity"), "door", "A").ruling.accepted;
    let after: Level = server.level.clone();
    server.place_under(&trapdoor(), "trapdoor", "B");
    assert_eq!(undo::take_back(&mut server.level, [(after, first)], &Context::open()).ruling.held, []);
    assert_eq!(scripted(&whole(&mut server)), ["B"]);
}

#[test]
fn a_file_at_the_root_changes_only_its_own_graph() {
    let mut server = level();
    server.place_under(&trapdoor(), "trapdoor", "B");
    let mut door = file("interactivity");
    server.merge(load(&door), "door", Placement::Separate, false);
    assert_eq!(scripted(&whole(&mut server)), ["B", "Door"]);
    door["extensions"]["KHR_interactivity"]["graphs"][0]["nodes"][2]["configuration"]["pointer"]["value"]
        [0] = json!("/nodes/3/translation");
    let outcome = server.merge(load(&door), "door", Placement::AsBefore, false);
    assert_eq!((outcome.held, outcome.plan.warnings), (vec![], vec![]));
    assert_eq!(scripted(&whole(&mut server)), ["B", "Wall"]);
}

#[test]
fn an_edited_export_does_not_double_the_graphs_that_it_joined() {
    let mut server = level();
    server.place_under(&file("interactivity"), "door", "A");
    server.place_under(&trapdoor(), "trapdoor", "B");
    let credited = edit_glb(&server.export(), |json| json["asset"]["copyright"] = json!("The studio"));
    assert_eq!(server.import(&credited, "credited").changes, ["the level.gltf"]);
    assert_eq!(scripted(&whole(&mut server)), ["A", "B"]);

    let height = "/extensions/KHR_interactivity/graphs/0/nodes/5/values/value/value/1";
    let edited = edit_glb(&server.export(), |json| *json.pointer_mut(height).unwrap() = json!(9));
    assert_eq!(server.import(&edited, "edited").held, [""; 0]);
    let json = whole(&mut server);
    assert_eq!((json.pointer(height), scripted(&json)), (Some(&json!(9)), vec!["A".into(), "B".into()]));
}

#[test]
fn a_placeholder_that_has_lost_its_link_points_at_nothing() {
    let mut server = FakeServer::of(&file("interactivity"));
    let own = server.level.own_fields(Id::LEVEL);
    server.level.apply(Delta::between(Id::LEVEL, &own, &own.without(&[field::GLTF_LINKS])).as_slice());
    assert_eq!(crate::graphs::pointer(&server.export_json(), 2), "/nodes/2147483647/translation");
    assert!(server.export_warnings()[0].contains("points at nothing"));
}
