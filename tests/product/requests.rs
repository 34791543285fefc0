//! Review requests, and merging exactly what was seen.

use serde_json::{Value as Json, json};
use setdress_model::{Command, Edit, Kind, Op, field};
use setdress_sdk::{
    Client, Remote,
    api::{
        ActivityKind, Choices, ClashChoice, Event, NewRequestStep, NewReviewRequest, RequestAction,
        RequestState, RequestsQuery, Review, ReviewQuery, Role,
    },
};

use crate::{
    harness::{Server, apply, column, current, id},
    socket::Socket,
};

fn moved(name: &str, x: i32) -> Command {
    Command::update(id(name)).set(field::TRANSLATION, [x, 0, 0])
}

async fn x_of(remote: &Remote, name: &str) -> f32 {
    current(remote).await.own_fields(id(name)).vector::<3>(&field::TRANSLATION)[0]
}

fn of_branch(branch: &str) -> NewReviewRequest {
    NewReviewRequest { title: "Night".into(), branch: Some(branch.into()), ..NewReviewRequest::default() }
}

async fn approve(remote: &Remote, request: u64, choices: Choices) -> Review {
    let query = ReviewQuery { choices: Some(choices.clone()), ..ReviewQuery::default() };
    let review = remote.review(request, &query).await.unwrap();
    let step = NewRequestStep {
        choices: Some(choices),
        outcome: Some(review.outcome.clone()),
        ..step(RequestAction::Approve)
    };
    remote.step_request(request, &step).await.unwrap();
    review
}

fn step(action: RequestAction) -> NewRequestStep {
    NewRequestStep::new(action, "")
}

#[tokio::test]
async fn a_merge_takes_only_what_its_preview_showed() {
    let (server, main) = Server::with_level("yard", &["A", "B", "C"]).await;
    server.run_line("branch yard night").text();
    let night = server.invite("Ana", Role::Editor).await.level("night");
    apply(&night, [moved("A", 1)]).await;
    let preview = main.merge("night", true).await.unwrap();
    let (seen, outcome) = (preview.source, preview.outcome);
    apply(&main, [moved("A", 7)]).await;
    server
        .run_line(&format!("merge yard night --outcome {outcome}"))
        .fails_with("has changed since you looked");
    main.undo().await.unwrap();
    // The branch then takes in the level's own work, which its earlier state knows nothing of.
    apply(&night, [moved("B", 2)]).await;
    apply(&main, [moved("C", 3)]).await;
    night.merge("yard", false).await.unwrap();

    server.run_line(&format!("merge yard night --at {seen} --outcome {outcome}")).text();
    assert_eq!([x_of(&main, "A").await, x_of(&main, "B").await, x_of(&main, "C").await], [1.0, 0.0, 3.0]);
    server.run_line("merge yard night").text();
    assert_eq!([x_of(&main, "A").await, x_of(&main, "B").await, x_of(&main, "C").await], [1.0, 2.0, 3.0]);
    server.run_line(&format!("merge yard night --at {seen}")).fails_with("up to revision 4 already");
    assert!(server.run_line("blame yard B").text().contains("Ana, merged by owner"));
}

#[tokio::test]
async fn a_request_merges_what_was_approved_with_the_reviewers_choices() {
    let (server, main) = Server::with_level("yard", &["A", "B", "C", "D", "E"]).await;
    server.run_line("branch yard night").text();
    let (ana, lea) = (server.invite("Ana", Role::Editor).await, server.invite("Lea", Role::Reviewer).await);
    let night = ana.level("night");
    apply(&night, [moved("A", 1), moved("B", 2), moved("C", 300), Command::delete(id("D"))]).await;
    apply(&main, [moved("A", 10), moved("B", 20)]).await;
    let run = |who: &Client, line: &str| server.run_line_as(who, line);
    run(&ana, "request new yard Night --branch night --reviewer Bo").fails_with("these can: Lea, owner");
    run(&ana, "request new yard Night --branch night --reviewer Lea").text();
    assert!(run(&lea, "inbox").text().contains("Ana asked for review in request 1: Night"));
    apply(&night, [moved("E", 5)]).await;

    let shown = run(&lea, "request show yard 1 --take 2 --leave-out D --json").json();
    let [first, second] = &shown["clashes"].as_array().unwrap()[..] else { panic!("{shown}") };
    let taken = second["name"].as_str().unwrap();
    let moves =
        if taken == "A" { "moved C by 300 m; moved A by 9 m" } else { "moved B and C by up to 300 m" };
    let summary = Vec::from_iter(moves.split("; "));
    assert_eq!(
        shown["authors"]["Ana"],
        json!({ "added": 0, "changed": 2, "deleted": 0, "summary": summary })
    );
    let areas = shown["areas"].as_array().unwrap();
    assert_eq!(
        (&shown["newer"], areas.len(), &areas[2]["name"]),
        (&json!(1), 3, &json!("Brought by your choices"))
    );
    let side = |clash: &Json, side: &str| clash[side][0].as_f64().unwrap() as f32;
    let approval = format!(
        "request approve yard 1 --take 2 --leave-out D --outcome {}",
        shown["outcome"].as_str().unwrap()
    );
    run(&ana, &approval).fails_with("someone else must approve");
    run(&lea, &approval.replace("--take 2 ", "")).fails_with("has changed since you looked");
    run(&ana, "request merge yard 1").fails_with("is not approved");
    run(&lea, &approval).text();
    assert_eq!(run(&lea, "request show yard 1 --json").json()["taken"], json!([2]));
    run(&lea, &approval.replace("--take 2 ", "")).text();
    run(&server.invite("Eve", Role::Editor).await, "request update yard 1")
        .fails_with("only Ana, or a reviewer");

    // A colleague's edit of a value that the merge would replace needs another look. Any other does not.
    apply(&main, [moved(taken, 21)]).await;
    let state = || run(&ana, "request list yard --json").json()[0]["state"].clone();
    assert_eq!(state(), "outdated");
    run(&ana, "request merge yard 1").fails_with("must be approved again");
    main.undo().await.unwrap();
    apply(&main, [Command::update(id("C")).set(field::NAME, "Cart")]).await;
    assert_eq!(state(), "approved");
    let before = current(&main).await;
    run(&ana, "request merge yard 1").text();
    assert_eq!(x_of(&main, first["name"].as_str().unwrap()).await, side(first, "theirs"));
    assert_eq!(x_of(&main, taken).await, side(second, "value"));
    assert_eq!([x_of(&main, "C").await, x_of(&main, "E").await], [300.0, 0.0]);
    assert!(current(&main).await.is_live(id("D")) && main.conflicts().await.unwrap().is_empty());
    run(&ana, "request merge yard 1").fails_with("is done");
    let ended = run(&lea, "request show yard 1 --json").json();
    assert_eq!(
        (&ended["outcome"], &ended["counts"]),
        (&shown["outcome"], &json!({ "added": 0, "changed": 2, "deleted": 0 }))
    );
    let sides = |clash: &Json| [clash["clash"]["by"].clone(), clash["author"].clone()];
    assert_eq!(Vec::from_iter(ended["clashes"].as_array().unwrap().iter().map(sides)), [["owner", "Ana"]; 2]);
    assert_eq!(run(&lea, "request list yard --json").json(), json!([]));

    assert_eq!(main.merge("night", true).await.unwrap().changed, 1);
    ana.level("yard").undo().await.unwrap();
    assert_eq!(current(&main).await, before);

    server.run_line("archive night").text();
    server.run_line("delete night --yes").text();
    assert!(run(&lea, "request show yard 1").text().contains("Lea, approved"));
}

#[tokio::test]
async fn leaving_out_one_piece_of_a_group_or_a_prefab_harms_nothing_else() {
    let (server, main) = Server::with_level("yard", &["A", "B", "C"]).await;
    apply(&main, [moved("A", 1), moved("B", 5), moved("C", 9)]).await;
    let before = current(&main).await;
    for (number, op) in [(1, Op::Group), (2, Op::MakePrefab), (3, Op::MakePrefab)] {
        let name = format!("try-{number}");
        main.branch(&name, None).await.unwrap();
        let branch = server.owner().level(&name);
        let made = branch
            .edit(&Edit::new("", [Command::new(op, [id("A"), id("B")][..3 - number.min(2)].to_vec())]))
            .await;
        main.ask_for_review(&of_branch(&name)).await.unwrap();
        let left_out = made.unwrap().created[usize::from(number == 3)];
        let review =
            approve(&main, number as u64, Choices { leave_out: vec![left_out], take: Vec::new() }).await;
        assert!(review.also_left_out.contains_key(&id("A")), "{review:?}");
        main.step_request(number as u64, &step(RequestAction::Merge)).await.unwrap();
        assert_eq!(current(&main).await, before, "{op:?}");
    }
}

#[tokio::test]
async fn a_day_of_edits_is_summed_up_by_author_and_area_and_parts_can_be_taken_back() {
    let (server, main) = Server::with_level("yard", &["A"]).await;
    for (number, name) in ["Ana", "Bo", "Cy"].into_iter().enumerate() {
        let place = |step: usize| [500.0 * number as f32 + (step % 10) as f32, 0.0, (step / 10) as f32];
        let add = |step| Command::add(Kind::Node).set(field::NAME, name).set(field::TRANSLATION, place(step));
        apply(&server.invite(name, Role::Editor).await.level("yard"), (0..100).map(add)).await;
    }
    apply(&main, [Command::update(setdress_model::Id::LEVEL).set(field::EXPOSURE, 2)]).await;
    let asked =
        NewReviewRequest { title: "Monday".into(), from: Some("1".into()), ..NewReviewRequest::default() };
    main.ask_for_review(&asked).await.unwrap();

    let review = main.review(1, &ReviewQuery::default()).await.unwrap();
    let areas: Vec<_> =
        review.areas.iter().map(|it| (it.name.as_str(), it.counts.total(), it.authors.len())).collect();
    assert_eq!(areas.len(), 4);
    assert!(
        areas.contains(&("Bo", 100, 1)) && areas[0] == ("owner changed the exposure of the level", 1, 1),
        "{areas:?}"
    );
    assert_eq!((review.changes.len(), review.total), (200, 301));
    let query = ReviewQuery { author: Some("Cy".into()), offset: 99, ..ReviewQuery::default() };
    let last = main.review(1, &query).await.unwrap().changes;
    assert_eq!(last.len(), 1);

    approve(&main, 1, Choices { leave_out: vec![last[0].object], take: Vec::new() }).await;
    assert_eq!(main.step_request(1, &step(RequestAction::Merge)).await.unwrap().state, RequestState::Done);
    assert_eq!(current(&main).await.of_kind(Kind::Node).len(), 300);
    main.ask_for_review(&asked).await.unwrap();
    let first = main.review(2, &ReviewQuery::default()).await.unwrap().changes.pop().unwrap().object;
    apply(&main, [Command::update(first).set(field::NAME, "Since renamed")]).await;
    let choices = Some(Choices { leave_out: vec![first], take: Vec::new() });
    let review = main.review(2, &ReviewQuery { choices, ..ReviewQuery::default() }).await.unwrap();
    assert!(review.obstacle.unwrap().contains("cannot be taken back"));
    approve(&main, 2, Choices::default()).await;
    assert_eq!(main.review(2, &ReviewQuery::default()).await.unwrap().request.state, RequestState::Done);
}

#[tokio::test]
async fn a_crowd_of_changes_is_cut_evenly_whatever_strays_there_are_and_what_needs_a_left_out_asset_is_named()
{
    let (server, main) = Server::with_level("yard", &["A"]).await;
    main.branch("night", None).await.unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let node = |index: i32| {
        let reach = if index < 12 { 5000.0 } else { 200.0 };
        Command::add(Kind::Node).set(field::TRANSLATION, [random.f32() * reach, 0.0, random.f32() * reach])
    };
    let oak = Command { id: Some(id("Oak")), ..Command::add(Kind::Material) };
    let painted = moved("A", 1).set("materials.0", id("Oak"));
    apply(&server.owner().level("night"), (0..1200).map(node).chain([oak, painted])).await;
    main.ask_for_review(&of_branch("night")).await.unwrap();

    let choices = Some(Choices { leave_out: vec![id("Oak")], take: Vec::new() });
    let review = main.review(1, &ReviewQuery { choices, ..ReviewQuery::default() }).await.unwrap();
    let [least, most] = review.areas[0].bounds.unwrap();
    assert!(review.areas[0].counts.total() < 250 && most[0] - least[0] < 230.0, "{:?}", review.areas);
    assert_eq!(Vec::from_iter(review.partly_left_out.into_values()), ["A"]);
}

#[tokio::test]
async fn an_approval_is_listed_as_outdated_whenever_its_merge_would_be_refused() {
    let (server, main) = Server::with_level("yard", &["A", "B", "C"]).await;
    for (name, node) in [("one", "A"), ("two", "B")] {
        main.branch(name, None).await.unwrap();
        apply(&server.owner().level(name), [moved(node, 1)]).await;
        let asked = main.ask_for_review(&of_branch(name)).await.unwrap();
        approve(&main, asked.id, Choices::default()).await;
        apply(&server.owner().level(name), [moved(node, 2)]).await;
    }
    apply(&main, [moved("C", 1)]).await;
    server.run_line("request new yard Range --since 1").text();
    approve(&main, 3, Choices { leave_out: vec![id("C")], take: Vec::new() }).await;
    let listed = || server.run_line("request list yard").text();
    assert_eq!(listed().matches(" approved ").count(), 3);

    main.merge("one", false).await.unwrap();
    server.run_line("archive two").text();
    server.run_line("delete two --yes").text();
    apply(&main, [moved("C", 2)]).await;
    assert_eq!(listed().matches("approval outdated").count(), 3);
    for (number, cause) in [(1, "up to revision 3 already"), (2, "has been deleted"), (3, "approved again")] {
        server.run_line(&format!("request merge yard {number}")).fails_with(cause);
    }
}

#[tokio::test]
async fn a_busy_day_reads_as_jobs_with_its_mistakes_first_and_its_artists_are_told_and_credited() {
    let (server, main) = Server::with_level("yard", &["Bridge", "Rock", "Well"]).await;
    let node = |name: String, [x, z]: [i32; 2]| {
        let node = Command::add(Kind::Node).id(id(&name)).set(field::NAME, name);
        node.set(field::TRANSLATION, [x, 0, z]).set(field::SHAPE, "box")
    };
    let spot = |index: i32| [10 * (index % 6), 10 * (index / 6)];
    let leaves = Command::add(Kind::Material).id(id("Leaves")).set(field::NAME, "Leaves");
    let grass =
        (0..36).map(|index| node(format!("Grass {index}"), spot(index)).set("materials.0", id("Leaves")));
    apply(&main, [leaves].into_iter().chain(grass)).await;
    main.branch("day", None).await.unwrap();
    let (ana, bo) = (server.invite("Ana", Role::Editor).await, server.invite("Bo", Role::Editor).await);
    let nudge = |index: i32| {
        let [x, z] = spot(index).map(|it| it as f32);
        Command::update(id(&format!("Grass {index}"))).set(field::TRANSLATION, [x + 0.25, 0.0, z])
    };
    let lift = |y: i32| Command::update(id("Rock")).set(field::TRANSLATION, [0, y, 0]);
    let walls = (0..21).map(|index| node(format!("Wall {index}"), [if index < 20 { index } else { 400 }, 5]));
    apply(&ana.level("day"), walls.chain([Command::delete(id("Bridge"))])).await;
    apply(&ana.level("day"), (0..8).map(|index| node(format!("Tent.00{index}"), [40 + index, 40]))).await;
    let magenta = Command::update(id("Leaves")).set(field::BASE_COLOR, [1, 0, 1, 1]);
    apply(&bo.level("day"), (0..36).map(nudge).chain([lift(60), magenta])).await;
    server.run_as(&ana, "request new yard Monday --branch day".split(' ')).text();

    let shown = server.run_line("request show yard 1 --leave-out Rock").text();
    let expected = "\
Area 1 stands out: Bo moved Rock up by 60 m [left out]
Area 2 stands out: Ana added Wall 20 far from the others
Area 3 stands out: Bo changed the base color of the material Leaves, used by 36 nodes
Area 4 stands out: Ana deleted Bridge
Area 5, Wall:
  Ana added 20 Wall
Area 6, Tent:
  Ana added 8 Tent
Area 7, Small adjustments all over:
  Bo moved 36 Grass by up to 0.25 m
";
    assert!(
        shown.contains(expected) && shown.contains("Left out: Rock (") && shown.lines().count() < 25,
        "{shown}"
    );
    let shown =
        server.run(["request", "show", "yard", "1", "--leave-out", "Wall 3", "--leave-out", "Bridge"]).text();
    for line in ["  Ana added 19 Wall [1 more left out]\n", "By Ana: added 20 Wall and 8 Tent\n"] {
        assert!(shown.contains(line), "{shown}");
    }
    server.run_line("request show yard 1 --author bo").fails_with("its authors are Ana, Bo");

    // A change that was left out and then mended is decided anew, and the update says what else came with it.
    let choices = Some(Choices { leave_out: vec![id("Rock"), id("Leaves")], take: Vec::new() });
    let wish = NewRequestStep { choices, ..NewRequestStep::new(RequestAction::WantChanges, "It floats") };
    main.step_request(1, &wish).await.unwrap();
    apply(&bo.level("day"), [lift(1), Command::update(id("Well")).set(field::SCALE, [4, 4, 4])]).await;
    let updated = ana.level("yard").step_request(1, &step(RequestAction::Update)).await.unwrap();
    assert_eq!(
        (&updated.choices.leave_out, &updated.steps[2].undecided),
        (&vec![id("Leaves")], &vec!["Rock".to_owned()])
    );
    let review = approve(&main, 1, updated.choices).await;
    let news = Vec::from_iter(review.update.unwrap().groups.into_iter().map(|it| it.text));
    assert_eq!(news, ["moved Rock down by 59 m", "scaled Well by 4 times"]);
    assert_eq!(server.json("inbox"), json!([]));

    let path = format!("/api/live?format=msgpack&level=yard&token={}", ana.token());
    let mut anas = Socket::open(&server.url, &path).await;
    assert!(matches!(anas.event().await.unwrap(), Event::Inbox { .. }));
    main.step_request(1, &step(RequestAction::Merge)).await.unwrap();
    // What Bo has lost is not for the others who listen.
    server.run_line("comment yard Done").text();
    loop {
        let Event::Activity(heard) = anas.event().await.unwrap() else { continue };
        assert!(!matches!(heard.what, ActivityKind::WorkLeftOut(_)));
        if heard.what.note() == "Done" {
            break;
        }
    }
    let told = server.run_as(&bo, ["inbox"]).text();
    assert!(told.contains("Some of your work was left out") && told.contains("Leaves"), "{told}");
    server.run_line("archive day").text();
    server.run_line("delete day --yes").text();
    let log = server.run_line("log yard --author Bo").text();
    assert!(log.contains("Merge request 1: Monday [work by Ana, Bo]") && log.lines().count() == 1, "{log}");
    server.run_line("log yard --author Cy").fails_with("has made no edit here");
    assert!(server.run_line("blame yard Rock").text().contains("Bo, merged by owner"));
    let diff = server.run_line("diff yard 2 3").text();
    assert!(
        diff.contains(&format!("- node Bridge ({}) by Ana", id("Bridge"))) && !diff.contains("by owner"),
        "{diff}"
    );
}

#[tokio::test]
async fn first_lights_and_mistakes_that_no_picture_shows_stand_out() {
    let (server, main) = Server::with_level("yard", &["Fort", "Gate", "Spawn"]).await;
    apply(&main, [Command::update(id("Gate")).set(field::COLLIDER, "box")]).await;
    main.branch("day", None).await.unwrap();
    let lamp = |index: i32| {
        let node = Command::add(Kind::Node).set(field::NAME, format!("Lamp {index}"));
        node.set(field::TRANSLATION, [index, 0, 0]).set(field::LIGHT, id("Bulb"))
    };
    let others = [
        Command::add(Kind::Light).id(id("Bulb")),
        Command::update(id("Fort")).set(field::VISIBLE, false),
        Command::update(id("Gate")).unset(field::COLLIDER),
        Command::update(id("Spawn")).set(field::TRANSLATION, [0, -5, 0]),
    ];
    apply(&server.owner().level("day"), others.into_iter().chain((0..20).map(lamp))).await;
    main.ask_for_review(&of_branch("day")).await.unwrap();

    let shown = server.run_line("request show yard 1").text();
    for line in [
        "added 20 Lamp, which turns off the default sun",
        "moved Spawn down by 5 m",
        "hid Fort",
        "removed the collider of Gate",
    ] {
        assert!(shown.contains(&format!("stands out: owner {line}\n")), "{shown}");
    }
}

#[tokio::test]
async fn a_variant_is_named_as_one_with_what_it_overrides() {
    let (server, main) = Server::with_level("yard", &["Lid"]).await;
    let named = |command: Command, name: &str| command.set(field::NAME, name);
    let oak = named(Command::add(Kind::Material).id(id("Oak")), "Oak");
    let chest = named(Command::new(Op::MakePrefab, [id("Lid")]), "Chest");
    let chest = apply(&main, [chest]).await.created[0];
    apply(&main, [oak]).await;
    main.branch("night", None).await.unwrap();
    let night = server.owner().level("night");
    let variant = |of, name| named(Command::new(Op::MakeVariant, [of]), name);
    let made = apply(&night, [variant(id("Oak"), "Wet"), variant(chest, "Wreck")]).await.created;
    let lid = Command { part: vec![id("Lid")], ..Command::update(made[2]) };
    apply(&night, [lid.set("materials.0", made[0])]).await;
    main.ask_for_review(&of_branch("night")).await.unwrap();

    let shown = server.run_line("request show yard 1").text();
    for words in [
        "the prefab Wreck (a variant of Chest)",
        "the material Wet (a variant of Oak)",
        "owner changed the material of Lid in Wreck\n",
        "by owner, a variant of Oak\n",
        "materials.0: Wet\n",
    ] {
        assert!(shown.contains(words), "{shown}");
    }
}

#[tokio::test]
async fn requests_are_commented_on_closed_and_listed_in_pages_or_by_branch() {
    let (server, main) = Server::with_level("yard", &["A"]).await;
    for name in ["one", "two", "three"] {
        main.branch(name, None).await.unwrap();
        apply(&server.owner().level(name), [moved("A", 1)]).await;
        main.ask_for_review(&of_branch(name)).await.unwrap();
    }
    server.run_all([
        "request comment yard 1 -m Why?",
        "request changes yard 1 -m No",
        "request close yard 2",
    ]);
    let listed = |options: &str| column(&server.json(&format!("request list yard {options}")), "state");
    assert_eq!(listed("--all"), json!(["changes_wanted", "closed", "open"]));
    assert_eq!(listed("--limit 1"), json!(["open"]));
    assert_eq!(listed("--limit 1 --before 3"), json!(["changes_wanted"]));
    for (name, expected) in [("one", vec![1]), ("two", vec![])] {
        let branch = Some(server.owner().level(name).info(None).await.unwrap().id);
        let found =
            main.review_requests(&RequestsQuery { branch, ..RequestsQuery::default() }).await.unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.id)), expected);
    }
}

#[tokio::test]
async fn an_area_holds_the_place_that_a_taken_clash_gives_its_object() {
    let (server, main) = Server::with_level("yard", &["A"]).await;
    main.branch("night", None).await.unwrap();
    apply(&server.owner().level("night"), [moved("A", 200).set(field::VISIBLE, false)]).await;
    apply(&main, [moved("A", 1)]).await;
    main.ask_for_review(&of_branch("night")).await.unwrap();

    let reach = |options| {
        server.json(&format!("request show yard {options}"))["areas"][0]["bounds"][1][0].as_f64().unwrap()
    };
    assert_eq!([reach("1"), reach("1 --take 1")], [1.0, 200.0]);
}

#[tokio::test]
async fn an_approval_ends_when_the_level_works_on_what_it_deletes_or_sculpts() {
    let later = [
        ("edit yard reparent Tower --parent House", RequestState::Outdated),
        ("edit yard update House --set translation=2,0,0", RequestState::Outdated),
        ("terrain flatten yard -p 20,-20 --radius 12 --height 0", RequestState::Outdated),
        ("terrain raise yard -p -20,20 --radius 4 --height 1", RequestState::Approved),
        ("edit yard update Tower --set translation=20,0,-20", RequestState::Outdated),
        ("edit yard update Tower --set translation=2,0,0", RequestState::Approved),
    ];
    let (server, main) = Server::with_level("yard", &["House", "Tower"]).await;
    server.run_all([
        "terrain create yard Hills",
        "branch yard night",
        "edit night delete House",
        "terrain raise night -p 20,-20 --radius 8 --height 6",
        "edit yard update House --set translation=1,0,0",
        "request new yard Night --branch night",
    ]);
    let take = vec![ClashChoice { object: id("House"), field: field::DELETED }];
    let read = approve(&main, 1, Choices { leave_out: Vec::new(), take }).await.listing;
    for (line, state) in later {
        server.run_line(line).text();
        let listing = main.review(1, &ReviewQuery::default()).await.unwrap().listing;
        assert_eq!(listing == read, state == RequestState::Approved, "{line}");
        assert_eq!(main.review_request(1).await.unwrap().state, state, "{line}");
        main.undo().await.unwrap();
    }
}

#[tokio::test]
async fn work_that_was_left_out_and_lands_later_is_credited_to_its_artist() {
    let (server, main) = Server::with_level("yard", &["A"]).await;
    main.branch("night", None).await.unwrap();
    let wall = Command::add(Kind::Node).id(id("Wall")).set(field::NAME, "Wall");
    apply(&server.invite("Mika", Role::Editor).await.level("night"), [wall, moved("A", 1)]).await;
    let land = async |request, leave_out| {
        main.ask_for_review(&of_branch("night")).await.unwrap();
        approve(&main, request, Choices { leave_out, take: Vec::new() }).await;
        main.step_request(request, &step(RequestAction::Merge)).await.unwrap();
    };
    land(1, vec![id("Wall")]).await;
    apply(&server.invite("Dev", Role::Editor).await.level("night"), [moved("Wall", 3)]).await;
    land(2, Vec::new()).await;

    let blame = server.run_line("blame yard Wall").text();
    assert!(blame.contains("Mika, merged by") && blame.contains("Dev, merged by"), "{blame}");
}
