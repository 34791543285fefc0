//! Being told: mentions, the inbox, live events and webhooks.

mod receiver;
mod scenarios;

use std::{path::Path, process::Command};

use setdress_model::{Command as Change, Kind, field};
use setdress_sdk::api::{self, Call, DeliveryState, Event, Grant, NewWebhook, Role, Time};

use crate::{
    harness::{RunToEnd, Server, apply, current, eventually, fixture, id, limited_to},
    socket::Socket,
};
use receiver::Receiver;
use scenarios::saying;

#[tokio::test]
async fn the_inbox_has_mentions_replies_conflicts_and_deleted_work() {
    let server = Server::start();
    scenarios::inbox(&server, &server).await;
}

#[tokio::test]
async fn webhooks_get_each_event_once_while_another_receiver_hangs() {
    let server = Server::start();
    scenarios::webhooks(&server, &server).await;
}

#[tokio::test]
async fn the_command_line_shows_the_inbox_and_only_sockets_that_ask_hear_of_activity() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    let ana = server.invite("Ana", Role::Viewer).await;
    let mut plain = Socket::thin(&ana, "yard").await;
    let path = format!("/api/levels/yard/live?format=msgpack&activity=true&token={}", ana.token());
    let mut asking = Socket::open(&server.url, &path).await;
    while !matches!(asking.event().await.unwrap(), Event::Ready { .. }) {}

    yard.comment(&saying("@Ana \x1b[2J\nlook")).await.unwrap();

    while !matches!(asking.event().await.unwrap(), Event::Inbox { .. }) {}
    plain.send(api::to_msgpack(&api::Request { id: Some(1), call: Call::Peers })).await;
    loop {
        match plain.event().await.unwrap() {
            Event::Activity(_) | Event::Inbox { .. } => panic!("it did not ask for this"),
            Event::Reply { .. } => break,
            _ => {}
        }
    }
    assert_eq!(server.run_as(&ana, ["inbox", "--json"]).json()[0]["activity"]["text"], "@Ana \x1b[2J\nlook");
    let shown = server.run_as(&ana, ["inbox", "--read"]).text();
    assert!(
        shown.contains(&format!("look\n    {}/#level=yard&thread=1", server.url)) && !shown.contains('\x1b')
    );
    assert_eq!(server.run_as(&ana, ["inbox"]).text(), "Nothing waits for you.\n");
    assert_eq!(server.run_as(&ana, ["inbox", "--all", "--json"]).json()[0]["unread"], false);
}

#[tokio::test]
async fn a_webhook_is_for_owners_follows_no_redirect_and_is_retried_after_a_crash() {
    let (mut server, yard) = Server::with_level("yard", &[]).await;
    let elsewhere = Receiver::start(Some("200 OK"));
    let receiver = Receiver::start(Some(&format!("307 Temporary Redirect\r\nlocation: {}", elsewhere.url)));
    let added = server.run(["webhook", "add", &receiver.url, "--topics", "comments", "--json"]).json();
    let secret = added["secret"].as_str().unwrap();
    let limited = limited_to(&["yard"], "Lim", Role::Owner);
    for client in [server.invite("Ana", Role::Editor).await, server.grant(limited).await] {
        for action in
            [&["add", &receiver.url][..], &["list"], &["test", "1"], &["deliveries", "1"], &["remove", "1"]]
        {
            let refused = server.run_as(&client, ["webhook"].iter().chain(action));
            refused.fails_with(if client.me().await.unwrap().levels.is_some() { "limited" } else { "owner" });
        }
    }
    server.run_line("webhook add ci/hook").fails_with("starts with https://");
    server.run_line("webhook test 1").fails_with("redirects are not followed");

    yard.comment(&saying("Hello")).await.unwrap();
    let latest = async |server: &Server| server.owner().deliveries(1).await.unwrap().remove(0);
    eventually("it has failed twice", async || latest(&server).await.attempts >= 2).await;
    server.kill();
    receiver.answer("204 No Content");
    server.restart();
    eventually("it is delivered", async || latest(&server).await.state == DeliveryState::Delivered).await;

    let posts = receiver.posts("comment");
    assert!(
        posts.len() >= 3 && posts.iter().all(|it| it.headers["webhook-id"] == posts[0].headers["webhook-id"])
    );
    assert!(posts.last().unwrap().is_signed_by(secret));
    assert!(elsewhere.posts("test").is_empty() && elsewhere.posts("comment").is_empty());
    assert_eq!(server.run_line("webhook test 1").text(), "Delivered: 204 No Content\n");
    assert!(server.run_line("webhook deliveries 1").text().contains("yard: owner commented in thread 1"));
    assert!(!(server.run_line("webhook list --json").text() + &server.log()).contains(secret));
    server.run_line("webhook remove 1").text();
    server.run_line("webhook deliveries 1").fails_with("there is no webhook 1");
}

#[tokio::test]
async fn a_webhook_stops_when_its_author_is_revoked_demoted_or_expires_and_the_log_says_so() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    let (theirs, ours) = (Receiver::start(Some("200 OK")), Receiver::start(Some("200 OK")));
    let hook = |to: &Receiver| NewWebhook { url: format!("{}?key=hush", to.url), ..NewWebhook::default() };
    for name in ["Ana", "Ben"] {
        server.invite(name, Role::Owner).await.add_webhook(&hook(&theirs)).await.unwrap();
    }
    let end = Time(Time::now().0 + 3000);
    let brief = server.grant(Grant { expires: Some(end), ..Grant::new("Cy", Role::Owner) }).await;
    brief.add_webhook(&hook(&theirs)).await.unwrap();
    server.owner().add_webhook(&hook(&ours)).await.unwrap();

    server.run_all(["tokens --revoke Ana", "role Ben editor", "role Ben owner"]);
    eventually("the token has expired", async || Time::now() > end).await;
    yard.comment(&saying("Hello")).await.unwrap();

    ours.wait_for(1, "comment").await;
    eventually("nothing waits", async || server.owner().deliveries(3).await.unwrap().is_empty()).await;
    assert!(theirs.posts("comment").is_empty());
    assert_eq!(server.run_line("webhook list").text().matches("no longer an owner").count(), 3);
    server.run_line("webhook test 1").fails_with("stopped when Ana");
    server.run_line("webhook remove 1").text();
    let log = server.run_line("audit").text();
    for part in ["Ana added webhook 1 to 127.0.0.1", "because Cy is no longer", "owner removed webhook 1"] {
        assert!(log.contains(part) && !log.contains("hush"), "{part:?} is not in {log}");
    }
}

#[tokio::test]
async fn the_ci_example_fails_over_budget_or_unapproved_and_failed_builds_are_posted() {
    let (server, receiver) = (Server::start_with(&[]), Receiver::start(Some("200 OK")));
    server
        .run(["import", "--level", "yard", fixture("release-0.1/source/yard.glb").to_str().unwrap()])
        .text();
    server.run(["webhook", "add", &receiver.url]).text();
    let viewer = server.invite("CI", Role::Viewer).await;
    let check = |state: &str| {
        let binaries = Path::new(env!("CARGO_BIN_EXE_setdress")).parent().unwrap();
        Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/ci/check-level.sh"))
            .args(["yard", state])
            .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
            .envs([("SETDRESS_URL", &*server.url), ("SETDRESS_TOKEN", viewer.token())])
            .run()
    };

    check("head").fails_with("is approved for desktop");
    server.run_line("approve yard -m Ship").text();
    assert_eq!(receiver.wait_for(1, "approval_given").await[0].event["text"], "Ship");
    assert!(check("head").text().contains("triangles"));
    server.run_line(r#"edit yard update --set budget={"triangles":1}"#).text();
    server.run_line("approve yard").text();
    check("head").fails_with("over budget");
    check("1").text();

    let yard = server.owner().level("yard");
    let shader =
        Change::add(Kind::Shader).id(id("Broken")).set(field::NAME, "Broken").set(field::SOURCE, "oops");
    let level = current(&yard).await;
    let uses = level
        .of_kind(Kind::Material)
        .into_iter()
        .map(|(it, _)| Change::update(it).set(field::SHADER, id("Broken")));
    apply(&yard, [shader].into_iter().chain(uses)).await;
    // Neither of these is a build that failed.
    let reviewer = server.invite("Lea", Role::Reviewer).await.level("yard");
    assert_eq!(
        reviewer.report_failed_build(1, "web", "Made up").await.unwrap_err().code(),
        Some(api::Code::Forbidden)
    );
    reviewer.run(None, &api::Task::Content { profile: "Made up".into() }).await.unwrap_err();
    server.run_line("cook yard --profile web -o yard.pack").fails_with("Broken");
    server.run_line("approve yard").fails_with("Broken");
    let failures = receiver.wait_for(2, "build_failed").await;
    assert!(failures.iter().all(|it| it.event["text"].as_str().unwrap().contains("Broken")));
    let deliveries = server.owner().deliveries(1).await.unwrap();
    assert_eq!(deliveries.iter().filter(|it| it.summary.contains("The build of")).count(), 2);
}

#[tokio::test]
async fn a_websocket_of_no_level_tells_of_the_inbox_and_of_the_level_that_it_names() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    let shed = server.create("shed", &[]).await;
    let ana = server.invite("Ana", Role::Editor).await;
    let mut socket =
        Socket::open(&server.url, &format!("/api/live?format=msgpack&level=yard&token={}", ana.token()))
            .await;
    assert!(matches!(socket.event().await.unwrap(), Event::Inbox { .. }));

    shed.comment(&saying("Not for her")).await.unwrap();
    shed.comment(&saying("@Ana look")).await.unwrap();
    assert_eq!(socket.event().await.unwrap(), Event::Inbox { level: shed.info(None).await.unwrap().id });
    yard.comment(&saying("Here")).await.unwrap();
    assert!(matches!(socket.event().await.unwrap(), Event::Activity(it) if it.what.note() == "Here"));
    assert_eq!(socket.call(Call::Peers).await.unwrap(), api::Reply::Done);
    server.run_line("tokens --revoke Ana").text();
    assert_eq!(socket.next().await.unwrap_err().0, 4401);
}

#[tokio::test]
async fn a_websocket_hears_of_a_branch_that_its_token_has_come_to_open() {
    let server = Server::start();
    server.create("yard", &[]).await;
    let ana =
        server.grant(Grant { levels: Some(vec!["yard".into()]), ..Grant::new("Ana", Role::Editor) }).await;
    let mut socket =
        Socket::open(&server.url, &format!("/api/live?format=msgpack&token={}", ana.token())).await;
    assert!(matches!(socket.event().await.unwrap(), Event::Inbox { .. }));

    let night = ana.level("yard").branch("night", None).await.unwrap();
    server.owner().level("night").comment(&saying("@Ana look")).await.unwrap();

    assert_eq!(socket.event().await.unwrap(), Event::Inbox { level: night.id });
}
