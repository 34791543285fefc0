//! Review requests, and merging exactly what was seen.

use serde_json::{Value as Json, json};
use setdress_model::{Command, Edit, Kind, Op, field};
use setdress_sdk::{
    Client, Remote,
    api::{
        Choices, NewRequestStep, NewReviewRequest, RequestAction, RequestState, Review, ReviewQuery, Role,
    },
};

use crate::harness::{Server, apply, current, id};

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
    let server = Server::start();
    let main = server.create("yard", &["A", "B", "C"]).await;
    server.run_line("branch yard night").text();
    let night = server.owner().level("night");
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
}

#[tokio::test]
async fn a_request_merges_what_was_approved_with_the_reviewers_choices() {
    let server = Server::start();
    let main = server.create("yard", &["A", "B", "C", "D", "E"]).await;
    server.run_line("branch yard night").text();
    let (ana, lea) = (server.invite("Ana", Role::Editor).await, server.invite("Lea", Role::Reviewer).await);
    let night = ana.level("night");
    apply(&night, [moved("A", 1), moved("B", 2), moved("C", 300), Command::delete(id("D"))]).await;
    apply(&main, [moved("A", 10), moved("B", 20)]).await;
    let run = |who: &Client, line: &str| server.run_as(who, line.split(' '));
    run(&ana, "request new yard Night --branch night --reviewer Bo").fails_with("these can: Lea, owner");
    run(&ana, "request new yard Night --branch night --reviewer Lea").text();
    assert!(run(&lea, "inbox").text().contains("Ana asked for review in request 1: Night"));
    apply(&night, [moved("E", 5)]).await;

    let shown = run(&lea, "request show yard 1 --take 2 --leave-out D --json").json();
    assert_eq!(
        (&shown["newer"], &shown["authors"]["Ana"]),
        (&json!(1), &json!({ "added": 0, "changed": 1, "deleted": 1 }))
    );
    assert_eq!(shown["areas"].as_array().unwrap().len(), 2);
    let [first, second] = &shown["clashes"].as_array().unwrap()[..] else { panic!("{shown}") };
    let taken = second["name"].as_str().unwrap();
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
    run(&lea, &approval.replace("--take 2 --leave-out D ", "")).text();
    run(&server.invite("Eve", Role::Editor).await, "request update yard 1")
        .fails_with("only Ana, or a reviewer");

    // A colleague's edit of a value that the merge would replace needs another look. Any other does not.
    apply(&main, [moved(taken, 21)]).await;
    run(&ana, "request merge yard 1").fails_with("must be approved again");
    main.undo().await.unwrap();
    apply(&main, [Command::update(id("C")).set(field::NAME, "Cart")]).await;
    let before = current(&main).await;
    run(&ana, "request merge yard 1").text();
    assert_eq!(x_of(&main, first["name"].as_str().unwrap()).await, side(first, "theirs"));
    assert_eq!(x_of(&main, taken).await, side(second, "value"));
    assert_eq!([x_of(&main, "C").await, x_of(&main, "E").await], [300.0, 0.0]);
    assert!(current(&main).await.is_live(id("D")) && main.conflicts().await.unwrap().is_empty());
    run(&ana, "request merge yard 1").fails_with("is done");
    assert_eq!(run(&lea, "request show yard 1 --json").json()["outcome"], shown["outcome"]);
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
    let server = Server::start();
    let main = server.create("yard", &["A", "B", "C"]).await;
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
    let server = Server::start();
    let main = server.create("yard", &["A"]).await;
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
    assert!(areas.contains(&("Around Bo", 100, 1)) && areas[3] == ("Assets and settings", 1, 1), "{areas:?}");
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
    let server = Server::start();
    let main = server.create("yard", &["A"]).await;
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
