//! What must hold on one server, and alike when `near` and `far` are two servers of a cluster.

use setdress_model::{Command, Edit, field};
use setdress_sdk::{
    Client, SessionEvent,
    api::{
        ActivityKind, DeliveryState, Grant, InboxQuery, MarkRead, NewThread, NewWebhook, Revert, Role,
        Selection, ThreadCounts, ThreadQuery, ThreadUpdate, Topic,
    },
};
use tokio::time::timeout;

use super::receiver::Receiver;
use crate::harness::{Server, TIMEOUT, apply, eventually, id};

pub fn saying(text: &str) -> NewThread {
    NewThread { text: text.to_owned(), ..NewThread::default() }
}

fn moving(x: f32) -> Command {
    Command::update(id("Crate")).set(field::TRANSLATION, [x, 0.0, 0.0])
}

/// Waits until the unread items are these, newest first.
async fn assert_unread(client: &Client, expected: &[&str]) {
    let query = InboxQuery { unread: Some(true), ..InboxQuery::default() };
    eventually(&format!("the inbox has {expected:?}"), async || {
        let page = client.inbox(&query).await.unwrap();
        let lines = page.items.iter().map(|it| format!("{}: {}", it.activity.level, it.activity.summary));
        lines.eq(expected.iter().copied()) && page.unread == expected.len() as u64
    })
    .await;
}

pub async fn inbox(near: &Server, far: &Server) {
    let yard = near.create("yard", &["Crate"]).await;
    let dock = far.create("dock", &["Crate"]).await;
    let only_yard = |name| Grant { levels: Some(vec!["yard".into()]), ..Grant::new(name, Role::Editor) };
    let (ana, ruiz) = (far.invite("Ana", Role::Editor).await, far.grant(only_yard("Ana Ruiz")).await);
    let ana_in_yard = near.grant(only_yard("Ana")).await;
    yard.threads().await.unwrap();
    let session = ana.level("yard").open().await.unwrap();
    let (_, mut events) = session.subscribe();

    // Ana Ruiz cannot open the dock, and Ana is not meant.
    assert!(dock.comment(&saying("@Ana Ruiz, see this")).await.unwrap().comments[0].mentions.is_empty());
    dock.comment(&saying("And you, @ana")).await.unwrap();
    while !matches!(timeout(TIMEOUT, events.next()).await.unwrap().unwrap(), SessionEvent::Inbox) {}
    let thread = yard.comment(&saying("@Ana Ruiz \0 100%")).await.unwrap().id;
    let heard = loop {
        if let SessionEvent::Activity(activity) = timeout(TIMEOUT, events.next()).await.unwrap().unwrap() {
            break activity;
        }
    };
    assert_eq!(heard.what, ActivityKind::Comment { thread, text: "@Ana Ruiz \0 100%".into() });
    assert_eq!(heard.link, "#level=yard&thread=1");
    assert_eq!(dock.people().await.unwrap().iter().filter(|name| name.starts_with("Ana")).count(), 1);

    let reply = ThreadUpdate { text: Some("Done".into()), resolved: Some(true) };
    ana.level("yard").update_thread(thread, &reply).await.unwrap();
    let replied = "yard: Ana commented in thread 1";
    assert_unread(&near.owner(), &[replied]).await;
    assert_unread(&ruiz, &[replied, "yard: owner commented in thread 1"]).await;
    assert_unread(&ana, &["dock: owner commented in thread 2"]).await;
    let everything = MarkRead { up_to: Some(u64::MAX), ..MarkRead::default() };
    assert_unread(&ana_in_yard, &[]).await;
    assert_eq!(ana_in_yard.mark_read(&everything).await.unwrap(), 0);
    assert_eq!(ana.mark_read(&everything).await.unwrap(), 1);

    let first = ruiz.inbox(&InboxQuery { limit: Some(1), ..InboxQuery::default() }).await.unwrap();
    let second = ruiz.inbox(&InboxQuery { before: first.next, ..InboxQuery::default() }).await.unwrap();
    assert!(!first.items[0].mentioned && second.items[0].mentioned && second.next.is_none());

    apply(&yard, [moving(1.0)]).await;
    ana.level("yard").edit(&Edit { base: Some(1), ..Edit::new("", [moving(2.0)]) }).await.unwrap();
    assert_unread(&ana, &["yard: 1 conflict waits for you"]).await;
    ana.level("yard").apply_conflicts(&Selection { all: true, ..Selection::default() }).await.unwrap();
    assert_unread(&ana, &[]).await;
    apply(&yard, [Command::delete(id("Crate"))]).await;
    let notice = ana.level("yard").notices().await.unwrap().remove(0);
    assert_unread(&ana, &[&format!("yard: {}", notice.text)]).await;
    yard.revert(&Revert::Restore(vec![id("Crate")])).await.unwrap();
    assert_unread(&ana, &[]).await;

    dock.comment(&saying("@Ana, once more")).await.unwrap();
    dock.rename("quay").await.unwrap();
    assert_unread(&ana, &["quay: owner commented in thread 3"]).await;
    assert_eq!(
        ana.inbox(&InboxQuery::default()).await.unwrap().items[0].activity.link,
        "#level=quay&thread=3"
    );
    near.owner().level("quay").archive().await.unwrap();
    near.owner().level("quay").delete("quay").await.unwrap();
    near.create("quay", &[]).await;
    assert_eq!(ana.inbox(&InboxQuery::default()).await.unwrap().items, []);

    for text in ["2", r#""resolved_by":"x""#, "4"] {
        yard.comment(&saying(text)).await.unwrap();
    }
    assert_eq!(yard.thread_counts().await.unwrap(), ThreadCounts { open: 3, resolved: 1 });
    for (resolved, before, limit, expected) in [
        (None, None, None, &[1, 2, 3, 4][..]),
        (None, None, Some(2), &[3, 4]),
        (Some(false), Some(3), Some(2), &[2]),
        (Some(true), Some(99), None, &[1]),
    ] {
        let page = yard.threads_page(&ThreadQuery { resolved, before, limit }).await.unwrap();
        assert_eq!(page.iter().map(|thread| thread.id).collect::<Vec<_>>(), expected);
    }
}

pub async fn webhooks(near: &Server, far: &Server) {
    let (harbour, other) = (near.create("harbour", &["Crate"]).await, far.create("other", &[]).await);
    let (all, tags, silent) =
        (Receiver::start(Some("200 OK")), Receiver::start(Some("200 OK")), Receiver::start(None));
    let hook = |receiver: &Receiver| NewWebhook { url: receiver.url.clone(), ..NewWebhook::default() };
    let added = far.owner().add_webhook(&hook(&all)).await.unwrap();
    far.owner().add_webhook(&hook(&silent)).await.unwrap();
    let only = NewWebhook { topics: vec![Topic::Tags], level: Some("harbour".into()), ..hook(&tags) };
    far.owner().add_webhook(&only).await.unwrap();

    other.tag("early", None).await.unwrap();
    for number in 0..20 {
        [&harbour, &other][number % 2].comment(&saying(&format!("Note «{number}»"))).await.unwrap();
        apply(&harbour, [moving(1.0 + number as f32)]).await;
    }
    for _ in 0..2 {
        harbour.tag("alpha", None).await.unwrap();
        harbour.report_failed_build(21, "web", "no such shader").await.unwrap();
    }
    eventually("the edits are posted", async || {
        all.posts("edits").iter().any(|it| it.event["revision"] == 21)
    })
    .await;
    eventually("all is delivered", async || {
        let deliveries = near.owner().deliveries(added.webhook.id).await.unwrap();
        deliveries.iter().all(|it| it.state == DeliveryState::Delivered && it.attempts == 1)
    })
    .await;

    let (comments, mut edits) = (all.posts("comment"), all.posts("edits"));
    let texts: std::collections::BTreeSet<_> = comments.iter().map(|it| it.event["text"].as_str()).collect();
    assert!(comments.len() == 20 && texts.len() == 20 && texts.contains(&Some("Note «7»")));
    assert!(comments[0].is_signed_by(&added.secret) && !comments[0].is_signed_by("whsec_AAAA"));
    edits.sort_by_key(|it| it.event["from"].as_u64());
    assert!(edits.len() < 10 && edits[0].event["from"] == 1 && edits[0].event["authors"][0] == "owner");
    assert!(edits.windows(2).all(|pair| pair[0].event["revision"] == pair[1].event["from"]));
    assert_eq!((all.posts("tag_added").len(), all.posts("build_failed").len()), (2, 1));
    assert_eq!(tags.wait_for(1, "tag_added").await[0].event["name"], "alpha");
    assert!(tags.posts("comment").is_empty());

    harbour.rename("port").await.unwrap();
    let port = far.owner().level("port");
    port.tag("beta", None).await.unwrap();
    port.archive().await.unwrap();
    port.delete("port").await.unwrap();
    assert_eq!(tags.wait_for(2, "tag_added").await[1].event["level"], "port");
    assert_eq!(all.wait_for(1, "level_renamed").await[0].event["old_name"], "harbour");
    assert_eq!(all.wait_for(1, "level_deleted").await[0].event["level"], "port");
}
