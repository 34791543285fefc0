//! Values and levels as JSON and as packed bytes.

use setdress_model::{Field, Level, Object, from_json, order, schema};

use crate::*;

const AWKWARD: &str = r#"{"big":123456789012345678901234567890,"digits":0.12345678901234567890123,"huge":1e999,"list":[1,1.0,null,{"a.b":-0.0}],"max":18446744073709551615,"none":null}"#;

#[test]
fn extras_are_kept_exactly_through_every_form() {
    let level = level_of([node("a", None).set(field::EXTRAS, json(AWKWARD))]);
    let object = level.object(id("a")).unwrap();
    assert_eq!(object.get(&field::EXTRAS).unwrap().to_string(), AWKWARD);
    assert_eq!(Object::from_bytes(object.bytes()), *object);
    assert_eq!(Value::unpack(&json(AWKWARD).pack()), Some(json(AWKWARD)));
    assert_eq!(Level::from_json(&level.to_json(7)).unwrap(), (level, 7));
}

#[test]
fn floats_have_one_form_however_they_are_written() {
    let fit = |text| field::TRANSLATION.fit(&json(text)).unwrap().pack();
    assert_eq!(fit("[0.1, -0.0, 2]"), fit("[0.10000000149011612, 0, 2.0]"));
    assert_eq!(field::TRANSLATION.fit(&json("[0.1, -0.0, 2]")).unwrap().to_string(), "[0.1,0,2]");
    assert_has(&field::TRANSLATION.fit(&json("[1e39, 0, 0]")).unwrap_err(), "finite");
    assert_has(&field::ROTATION.fit(&json("[0, 0, 0, 0]")).unwrap_err(), "not zero");
}

#[test]
fn level_json_leaves_out_what_is_deleted_and_all_below_it() {
    let mut level = level_of([node("a", None), node("b", Some("a")), node("c", None)]);
    make(&mut level, [Command::delete(id("a"))]);
    let (listed, _) = Level::from_json(&level.to_json(1)).unwrap();
    assert_eq!(listed.all().map(|(id, _)| id).collect::<Vec<_>>(), [id("c")]);
}

#[test]
fn broken_level_json_is_refused_with_the_place_named() {
    let error = |objects: String| {
        Level::from_json(format!(r#"{{"format":1,"objects":{{{objects}}}}}"#).as_bytes())
            .unwrap_err()
            .to_string()
    };
    let (a, b) = (id("a"), id("b"));
    assert_has(
        &error(format!(r#""{a}":{{"kind":"node","scale":"big"}}"#)),
        &format!("objects.{a}: scale: expected"),
    );
    assert_has(&error(format!(r#""{a}":{{"kind":"node","roughness":1}}"#)), "a node has no such field");
    assert_has(&error(format!(r#""{a}":{{"name":"x"}}"#)), "field kind");
    assert_has(
        &error(format!(r#""{a}":{{"kind":"node","parent":"{b}"}},"{b}":{{"kind":"node","parent":"{a}"}}"#)),
        "inside itself",
    );
    assert_has(&Level::from_json(br#"{"format":2,"things":[]}"#).unwrap_err().to_string(), "format 2");
}

#[test]
fn json_with_a_byte_order_mark_reads_as_json_without() {
    let utf16: Vec<u8> = "\u{feff}[\"é\"]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        from_json::<Value>(&utf16).unwrap(),
        from_json::<Value>("\u{feff}[\"é\"]\r\n".as_bytes()).unwrap()
    );
    assert_has(&from_json::<Value>(b"[\"\xe9\"]").unwrap_err().to_string(), "not UTF-8");
}

#[test]
fn json_as_other_writers_spell_it_reads_the_same() {
    assert_eq!(Level::from_json(br#"{"format": 1.0, "revision": 3.0, "objects": {}}"#).unwrap().1, 3);
    assert_eq!(from_json::<Edit>(br#"{"label": null, "commands": []}"#).unwrap().label, "");
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_has(&nested(100_000).parse::<Value>().unwrap_err().to_string(), "limit of 64");
    assert_eq!(Value::unpack(&[vec![0x91; 100_000], vec![0xc0]].concat()), None);
    // Whatever a field takes, level JSON must be able to hold.
    let level = level_of([node("a", None).set("extras.deep", json(&nested(61)))]);
    assert_eq!(Level::from_json(&level.to_json(1)).unwrap().0, level);
    assert_has(&Field::named("extras.deep").fit(&json(&nested(62))).unwrap_err(), "nests deeper");
}

#[test]
fn damaged_records_never_panic() {
    let level = level_of([node("a", None), node("b", Some("a")).set(field::EXTRAS, json(AWKWARD))]);
    let (mut random, mut readable) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut bytes = level.object(id("b")).unwrap().bytes().to_vec();
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        readable += usize::from(Object::read_record(&bytes).is_some());
        let object = Object::from_bytes(&bytes);
        assert!(object.fields().count() + object.references().count() <= bytes.len());
    }
    assert!((1000..19_000).contains(&readable), "{readable}");
}

#[test]
fn order_keys_rise_and_leave_room_between() {
    let keys: Vec<String> = (0..5000).map(order::nth).collect();
    assert!(keys.windows(2).all(|pair| pair[0] < pair[1] && order::after(&pair[0]) == pair[1]));
    let (mut random, mut keys) =
        (fastrand::Rng::with_seed(2), vec![String::new(), order::nth(0), order::nth(1)]);
    for _ in 0..3000 {
        let at = random.usize(1..keys.len());
        let key = order::between(&keys[at - 1], &keys[at]).unwrap();
        assert!(keys[at - 1] < key && key < keys[at] && order::is_valid(&key) && order::after(&key) > key);
        keys.insert(at, key);
    }
    assert_eq!(order::between("a0", "a00"), None);
}

#[test]
fn the_reference_page_is_the_one_that_the_schema_generates() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schema.md")).unwrap();
    assert!(page == schema::reference_page(&Level::default()), "run `setdress schema > docs/schema.md`");
}

#[test]
fn the_kinds_that_can_be_purged_are_those_that_the_help_and_the_refusal_name() {
    let kinds = Vec::from_iter(Kind::ALL.iter().filter(|kind| kind.has_data()).map(|kind| kind.name()));
    assert_eq!(kinds, ["mesh", "shader", "texture", "skin", "animation", "terrain"]);
}
