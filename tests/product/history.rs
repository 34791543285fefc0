//! History and review: log, blame, revert, branches, comments and approval.

use futures_util::TryStreamExt;
use serde_json::json;
use setdress_model::{Command, Edit, Id, Kind, Level, Op, field};
use setdress_sdk::api::{LogQuery, RangeQuery, Revert, Role};

use crate::{
    clients::YWebsocket,
    harness::{Server, apply, column, current, id},
    socket::moving,
    together::rename,
};

fn random_edit(level: &Level, random: &mut fastrand::Rng) -> Edit {
    let nodes: Vec<Id> = level.of_kind(Kind::Node).into_iter().map(|(id, _)| id).collect();
    let (node, other) = (random.choice(nodes.clone()), random.choice(nodes));
    let command = match (node, random.u8(..10)) {
        (None, _) | (_, 0 | 1) => Command::add(Kind::Node).set(field::PARENT, other),
        (Some(node), 2) => Command::delete(node),
        (Some(node), 3) => Command::update(node).set(field::PARENT, other),
        (Some(node), 4) => Command::new(Op::MakePrefab, [node]),
        // Large enough for the journal to call for checkpoints.
        (Some(node), 5) => Command::update(node).set(
            "extras.notes",
            std::iter::repeat_with(|| random.alphanumeric()).take(40_000).collect::<String>(),
        ),
        (Some(node), _) => Command::update(node).set(field::TRANSLATION, [random.f32(), 0.0, 0.0]),
    };
    Edit::new("", [command])
}

#[tokio::test]
async fn the_state_at_every_revision_is_what_was_live_then() {
    let (mut server, remote) = Server::with_level("yard", &["A", "B", "C"]).await;
    let (mut random, mut lived) =
        (fastrand::Rng::with_seed(5), vec![Level::default(), current(&remote).await]);
    let mut writers = vec![(1, id("A"), field::NAME)];
    while lived.len() < 300 {
        let answer = match random.u8(..8) {
            0 => remote.undo().await,
            _ => remote.edit(&random_edit(&lived[lived.len() - 1], &mut random)).await,
        };
        if let Some(revision) = answer.ok().map(|it| it.revision as usize).filter(|it| *it == lived.len()) {
            lived.push(current(&remote).await);
            writers.extend(
                lived[revision - 1]
                    .diff(&lived[revision])
                    .iter()
                    .flat_map(|it| it.fields().map(|field| (revision, it.id, field))),
            );
        }
    }
    let last = lived.len() - 1;
    let mut shuffled: Vec<usize> = (0..=last).collect();
    random.shuffle(&mut shuffled);
    for order in [(0..=last).rev().collect(), (0..=last).collect(), shuffled] {
        for revision in order {
            assert_eq!(
                remote.level_at(Some(&revision.to_string())).await.unwrap().1.diff(&lived[revision]),
                [],
                "at {revision}"
            );
        }
        server.restart();
    }
    assert!(server.path("data/checkpoints").is_dir());

    for (from, to) in [(0, last), (last, 0), (200, 17)] {
        let mut view: std::collections::BTreeMap<_, _> =
            lived[from].resolved().map(|it| (it.id, it.object)).collect();
        for step in
            remote.replay(&from.to_string(), Some(&to.to_string())).try_collect::<Vec<_>>().await.unwrap()
        {
            view.retain(|id, _| !step.changes.removed.contains(id));
            view.extend(step.changes.objects);
            assert!(
                view == lived[step.changes.revision as usize]
                    .resolved()
                    .map(|it| (it.id, it.object))
                    .collect()
            );
        }
        let mut level = lived[from].clone();
        level.apply(&remote.deltas(from as u64, to as u64).await.unwrap());
        assert!(level == lived[to] && view.len() == lived[to].resolved().count());
    }
    for (revision, object, _) in writers.iter().step_by(7) {
        let at = random.usize(*revision..=last);
        for blame in remote.blame(*object, Some(&at.to_string())).await.unwrap() {
            let written = writers
                .iter()
                .rfind(|(number, id, field)| *number <= at && id == object && *field == blame.field);
            assert_eq!(
                blame.revision as usize,
                written.map_or(1, |(number, ..)| *number),
                "{} at {at}",
                blame.field
            );
        }
    }
}

#[tokio::test]
async fn the_log_filters_folds_and_pages() {
    let (server, remote) = Server::with_level("yard", &["Crate", "Lid", "Barrel"]).await;
    server.run(["edit", "yard", "reparent", "Lid", "--parent", "Crate"]).text();
    let ana = server.invite("Ana", Role::Editor).await.level("yard");
    for edit in [moving("Lid", 1), moving("Lid", 2), moving("Barrel", 1)] {
        ana.edit(&edit).await.unwrap();
    }
    let mut stock = YWebsocket::start(&server.invite("Yjs", Role::Editor).await, "yard", &[1]);
    stock.sync();
    stock.set(id("Crate"), json!({ "translation": [1, 0, 2] }));
    stock.sync();
    remote.edit(&Edit::new("Tidy\u{1b}[2J\nup", [Command::delete(id("Lid"))])).await.unwrap();

    let log = |options: &[&str]| server.run([&["log", "yard", "--json"], options].concat()).json();
    assert_eq!(column(&log(&[]), "author"), json!(["owner", "Yjs", "Ana", "Ana", "Ana", "owner", "owner"]));
    assert_eq!(
        column(&log(&["--fold", "--since", "2", "--until", "6"]), "label"),
        json!(["Move Crate", "Move Lid ×2, Move Barrel"])
    );
    assert_eq!(column(&log(&["--author", "Ana", "-n", "2"]), "revision"), json!([5, 4]));
    assert_eq!(column(&log(&["--object", "Lid"]), "revision"), json!([7, 4, 3, 2, 1]));
    assert_eq!(
        column(&log(&["--subtree", "Crate", "--since", "yesterday"]), "revision"),
        json!([7, 6, 4, 3, 2, 1])
    );
    assert!(server.run(["log", "yard"]).text().lines().next().unwrap().ends_with(r"Tidy\u{1b}[2J\nup"));
    server.run(["log", "yard", "--author", "ana"]).fails_with("the authors are Ana, Yjs, owner");

    for query in [
        LogQuery::default(),
        LogQuery { object: Some(id("Lid")), ..LogQuery::default() },
        LogQuery { fold: true, ..LogQuery::default() },
    ] {
        let (whole, mut paged, mut until) = (remote.log(&query).await.unwrap().entries, Vec::new(), Some(7));
        while let Some(next) = until {
            let page = remote
                .log(&LogQuery { limit: Some(2), until: Some(next.to_string()), ..query.clone() })
                .await
                .unwrap();
            paged.extend(page.entries);
            until = page.next;
        }
        assert_eq!(paged, whole);
    }
    let blame = server.run(["blame", "yard", "Barrel", "--json"]).json();
    assert_eq!(column(&blame, "author"), json!(["owner", "owner", "owner", "Ana"]));
    let diff = server.run(["diff", "yard", "4", "--json"]).json();
    assert_eq!(diff["objects"].as_array().unwrap().iter().filter(|it| it["change"] == "deleted").count(), 1);
    assert!(server.run(["diff", "yard", "3", "4"]).text().contains("translation: [1,0,0] -> [2,0,0]"));
    let page = remote
        .diff(&RangeQuery { from: Some("4".into()), limit: Some(2), ..RangeQuery::default() })
        .await
        .unwrap();
    assert_eq!((page.objects.len(), page.next), (2, Some(page.objects[1].object)));
    assert_eq!(
        server.run(["replay", "yard", "--from", "7", "--to", "2", "--speed", "1000"]).text().lines().count(),
        5
    );
}

#[tokio::test]
async fn a_state_is_a_revision_a_tag_or_a_time_and_anything_else_gets_a_clear_message() {
    let (server, remote) = Server::with_level("yard", &["A"]).await;
    for x in 1..3 {
        std::thread::sleep(std::time::Duration::from_millis(5));
        remote.edit(&moving("A", x)).await.unwrap();
    }
    server.run(["tag", "yard", "v1.0", "--at", "2"]).text();
    let time = server.run(["log", "yard", "--json"]).json()[1]["time"].as_str().unwrap().to_owned();
    let show = |at: &str| server.run(["show", "yard", "--json", "--at", at]);
    for at in ["2", "r2", " v1.0", &time, &time.replace('T', " ").replace('Z', "")] {
        assert_eq!(show(at).json()["revision"], 2, "{at}");
    }
    assert_eq!(["now", "today", "HEAD"].map(|at| show(at).json()["revision"].clone()), [3, 3, 3]);
    show("4").fails_with("no revision 4; its newest is 3");
    show("v2").fails_with("no tag \"v2\"");
    show("2 days ago").fails_with("did not exist yet");
    show("01/02/2027").fails_with("day or the month first");
    server.run(["tag", "yard", "v1.0"]).fails_with("names revision 2 already");
    server.run(["tag", "yard", "yesterday"]).fails_with("would be read as a revision or a time");
}

#[tokio::test]
async fn reverting_four_hundred_deleted_props_costs_nobody_their_hour() {
    let server = Server::start();
    let props: Vec<String> =
        (0..400).map(|index| format!("prop {index}")).chain(["A".into(), "B".into()]).collect();
    let remote = server.create("yard", &props.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let (start, ana) = (current(&remote).await, server.invite("Ana", Role::Editor).await.level("yard"));
    let mishap = Edit::new(
        "Oops",
        [
            Command::new(Op::Delete, props[..400].iter().map(|it| id(it))),
            Command::update(id("A")).set(field::NAME, "oops"),
        ],
    );
    ana.edit(&mishap).await.unwrap();
    remote.edit(&rename("A", "an hour's work")).await.unwrap();
    let answer = server.run(["revert", "yard", "2", "--json"]).json();
    assert_eq!((&answer["revision"], column(&answer["skipped"], "field")), (&json!(4), json!(["name"])));
    assert_eq!(
        (current(&remote).await.live().len(), current(&remote).await.name(id("A"))),
        (402, "an hour's work")
    );

    for (author, edit) in
        [(&ana, moving("A", 1)), (&ana, moving("B", 1)), (&remote, moving("B", 2)), (&ana, moving("A", 3))]
    {
        author.edit(&edit).await.unwrap();
    }
    server.run(["revert", "yard", "--author", "Ana", "--since", "4"]).text();
    let level = current(&remote).await;
    assert_eq!(
        ["A", "B"].map(|name| level.own(id(name), &field::TRANSLATION).map(|it| it.to_string())),
        [None, Some("[2,0,0]".into())]
    );

    remote.revert(&Revert::Object { id: id("A"), to: "1".into(), subtree: false }).await.unwrap();
    assert_eq!(
        start.diff(&current(&remote).await).iter().map(|delta| delta.id).collect::<Vec<_>>(),
        [id("B")]
    );
    server.run(["edit", "yard", "group", "A", "B"]).text();
    let grouped = current(&remote).await.to_json(0);
    server.run(["revert", "yard", "--to", "1"]).text();
    assert_eq!(current(&remote).await.to_json(0), start.to_json(0));
    remote.undo().await.unwrap();
    assert_eq!(current(&remote).await.to_json(0), grouped);
}

#[tokio::test(flavor = "multi_thread")]
async fn merging_twice_or_both_ways_does_not_repeat_a_clash() {
    let (mut server, main) = Server::with_level("main", &["A", "B"]).await;
    server.run(["branch", "main", "night"]).text();
    let night = server.owner().level("night");
    let blob = crate::harness::upload(&night, crate::harness::image("stars")).await;
    let sky = Edit::new("", [Command::add(Kind::Texture).id(id("Sky")).set(field::IMAGE, blob)]);
    for (level, edit) in [
        (&main, rename("A", "day")),
        (&main, moving("B", 1)),
        (&night, rename("A", "night")),
        (&night, moving("A", 2)),
        (&night, sky),
    ] {
        level.edit(&edit).await.unwrap();
    }
    let plan = server.run(["merge", "main", "night", "--dry-run", "--json"]).json();
    assert_eq!(
        (&plan["changed"], column(&plan["answer"]["held"], "value"), main.info(None).await.unwrap().revision),
        (&json!(2), json!(["night"]), 3)
    );

    assert_eq!(main.merge("night", false).await.unwrap().answer.held.len(), 1);
    assert_eq!(
        (main.blob(blob).await.unwrap(), current(&main).await.name(id("A"))),
        (crate::harness::image("stars").into(), "day")
    );
    server.restart();
    assert!(server.run(["merge", "main", "night"]).text().starts_with("Nothing changed"));
    for (into, from) in [(&night, "main"), (&main, "night"), (&night, "main")] {
        assert_eq!(into.merge(from, false).await.unwrap().answer.held, []);
    }
    assert_eq!((current(&main).await, main.conflicts().await.unwrap().len()), (current(&night).await, 1));

    night.branch("dusk", Some("1")).await.unwrap();
    server.owner().level("dusk").edit(&rename("B", "dusk")).await.unwrap();
    assert_eq!(main.merge("dusk", false).await.unwrap().changed, 1);
    server.create("stranger", &["A"]).await;
    server.run(["merge", "main", "stranger"]).fails_with("not branches of one level");
    server.run(["branch", "main", "night"]).fails_with("exists already");
}

#[tokio::test]
async fn comments_are_pinned_threaded_and_resolved() {
    let mut server = Server::start();
    server.create("yard", &["A"]).await.edit(&moving("A", 1)).await.unwrap();
    let (reviewer, viewer) =
        (server.invite("Rae", Role::Reviewer).await, server.invite("Vic", Role::Viewer).await);
    let text = "Too close'); DROP TABLE records;--\nto the edge";
    server
        .run_as(
            &reviewer,
            [
                "comment",
                "yard",
                text,
                "--object",
                "A",
                "--point",
                "-1,0,2",
                "--view",
                "0,5,9,0,0,0",
                "--at",
                "1",
            ],
        )
        .text();
    server.run(["comment", "yard", "Moved", "--thread", "1", "--resolve"]).text();
    server.run_as(&viewer, ["comment", "yard", "Me too"]).fails_with("may not comment");
    server.run(["comment", "yard", "Hm", "--thread", "2"]).fails_with("no thread 2");
    server.restart();
    assert_eq!(server.run(["comment", "yard", "--json"]).json(), json!([]));
    let thread = viewer.level("yard").threads().await.unwrap().remove(0);
    assert_eq!(
        (thread.revision, thread.object, thread.point, thread.camera.unwrap().position),
        (1, Some(id("A")), Some([-1.0, 0.0, 2.0]), [0.0, 5.0, 9.0])
    );
    assert_eq!(
        thread.comments.iter().map(|it| (&*it.author, &*it.text)).collect::<Vec<_>>(),
        [("Rae", text), ("owner", "Moved")]
    );
    assert_eq!(thread.resolved_by.as_deref(), Some("owner"));
}

#[tokio::test]
async fn a_diff_names_authors_counts_every_page_and_calls_only_new_things_added() {
    let (server, owner) = Server::with_level("yard", &["A", "B", "C", "D"]).await;
    let (ana, bo) = (server.invite("Ana", Role::Editor).await, server.invite("Bo", Role::Editor).await);
    let (ana, bo) = (ana.level("yard"), bo.level("yard"));
    owner.edit(&moving("C", 4)).await.unwrap();
    let made = apply(&owner, [Command::new(Op::MakePrefab, [id("A")])]).await;
    let part = Command { part: vec![id("A")], ..Command::update(made.created[1]) };
    apply(&ana, [part.set(field::NAME, "Lid"), Command::delete(id("D"))]).await;
    ana.edit(&moving("B", 1)).await.unwrap();
    apply(&bo, [Command::update(id("B")).set(field::NAME, "Bench")]).await;
    apply(&bo, [Command::new(Op::Group, [id("C")])]).await;
    owner.edit(&moving("B", 2)).await.unwrap();

    let diff = server.json("diff yard 3 7");
    assert_eq!(diff["counts"], json!({ "added": 1, "changed": 3, "deleted": 1 }));
    let of = |name: &str| diff["objects"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(column(&of("Bench")["fields"], "author"), json!(["Bo", "Ana"]));
    assert_eq!((&of("D")["change"], &of("D")["authors"]), (&json!("deleted"), &json!(["Ana"])));
    assert_eq!((&of("C")["change"], &of("C")["stayed"]), (&json!("changed"), &json!(true)));
    assert_eq!((&of("A")["change"], &of("A")["within"]), (&json!("changed"), &json!("A")));
    assert_eq!(
        of("A")["fields"],
        json!([{ "field": "name", "before": "A", "after": "Lid", "author": "Ana" }])
    );
    assert_eq!(diff["names"][of("Group")["object"].as_str().unwrap()], "Group");
    let all = server.json("diff yard 0 1");
    assert_eq!(all["objects"][0]["authors"], json!(["owner"]));
}
