//! The classic clashes, each with stock Yjs and with the Rust replica, and each with the late author's
//! client id below and above the early one's: that id is how Yjs would pick the winner.

use serde_json::{Value as Json, json};
use setdress_model::{Command, Edit, Level, Reason, Value, field};
use setdress_sdk::{
    Remote,
    api::{Role, Selection},
};

use crate::{
    clients::{ManualClient, YWebsocket},
    harness::{Server, apply, current, id},
};

const CLIENT_IDS: [u64; 2] = [1, u32::MAX as u64];

/// An artist and the same account over HTTP.
struct Participant {
    artist: ManualClient,
    remote: Remote,
}

/// Two artists who both have the nodes A, B and C.
struct Race {
    early: Participant,
    late: Participant,
    /// A stock client's writes have no base, so they are guarded only field by field.
    is_stock: bool,
}

impl Race {
    /// Runs a test in every pairing.
    async fn each(test: impl AsyncFn(&mut Self)) {
        let server = Server::start();
        let (early, late) =
            (server.invite("Early", Role::Editor).await, server.invite("Late", Role::Editor).await);
        for (stock, client_id) in [true, false].into_iter().flat_map(|stock| CLIENT_IDS.map(|id| (stock, id)))
        {
            let name = format!("{}-{client_id}", if stock { "stock" } else { "rust" });
            println!("in {name}");
            server.create(&name, &["A", "B", "C"]).await;
            let early = Participant {
                artist: ManualClient::join(stock, &early, &name, 1000).await,
                remote: early.level(&name),
            };
            let late = Participant {
                artist: ManualClient::join(stock, &late, &name, client_id).await,
                remote: late.level(&name),
            };
            test(&mut Self { early, late, is_stock: stock }).await;
        }
    }

    /// Syncs the early artist and then the late one, and gives the level that all must now show.
    async fn settle(&mut self) -> Level {
        self.early.artist.sync().await;
        self.late.artist.sync().await;
        self.early.artist.sync().await;
        let level = self.early.remote.level_at(None).await.unwrap().1;
        assert_eq!(level.diff(&self.early.artist.level()), []);
        assert_eq!(level.diff(&self.late.artist.level()), []);
        level
    }

    /// Each as its author, field, value and reason.
    async fn conflicts(&self) -> Json {
        let conflicts = self.early.remote.conflicts().await.unwrap();
        conflicts.iter().map(|it| json!([it.author, it.field, it.value, it.reason])).collect()
    }
}

fn x_of(level: &Level, name: &str) -> f32 {
    level.value(id(name), &field::TRANSLATION).unwrap().as_floats::<3>().unwrap()[0]
}

#[tokio::test]
async fn a_week_old_offline_write_does_not_replace_what_the_team_has_changed() {
    Race::each(async |race| {
        race.late.artist.set(id("A"), json!({ "translation": [-1, 0, 0] }));
        race.late.artist.set(id("A"), json!({ "translation": [-2, 0, 0], "name": "From the train" }));
        for day in 1..=7 {
            race.early.artist.set(id("A"), json!({ "translation": [day, 0, 0] }));
            race.early.artist.sync().await;
        }
        let level = race.settle().await;
        assert_eq!((x_of(&level, "A"), level.name(id("A"))), (7.0, "From the train"));
        assert_eq!(race.conflicts().await, json!([["Late", "translation", [-2, 0, 0], "changed"]]));

        race.late.remote.apply_conflicts(&Selection { all: true, ..Selection::default() }).await.unwrap();
        assert_eq!((x_of(&race.settle().await, "A"), race.conflicts().await), (-2.0, json!([])));
    })
    .await;
}

#[tokio::test]
async fn a_under_b_racing_b_under_a_leaves_a_tree() {
    Race::each(async |race| {
        race.early.artist.set(id("A"), json!({ "parent": id("B") }));
        race.late.artist.set(id("B"), json!({ "parent": id("A"), "translation": [5, 0, 0] }));
        let level = race.settle().await;
        assert_eq!(
            (level.parent(id("A")), level.own(id("B"), &field::PARENT), x_of(&level, "B")),
            (Some(id("B")), None, 0.0)
        );
        assert_eq!(
            race.conflicts().await,
            json!([["Late", "parent", id("A"), "cycle"], ["Late", "translation", [5, 0, 0], "cycle"]])
        );
    })
    .await;
}

#[tokio::test]
async fn an_add_inside_what_has_just_been_deleted_is_held_whole_or_lands_at_the_root() {
    Race::each(async |race| {
        race.early.artist.set(id("A"), json!({ "deleted": true }));
        race.late
            .artist
            .set(id("New"), json!({ "kind": "node", "name": "New", "parent": id("A"), "order": "a5" }));
        let level = race.settle().await;
        if !race.is_stock {
            assert!(!level.is_live(id("New")));
            race.late.remote.apply_conflicts(&Selection { all: true, ..Selection::default() }).await.unwrap();
            let level = race.settle().await;
            return assert!(level.is_live(id("New")) && level.parent(id("New")) == Some(id("A")));
        }
        assert!(level.is_live(id("New")) && level.parent(id("New")).is_none() && !level.is_live(id("A")));
        assert_eq!(
            race.conflicts().await,
            json!([["Late", "parent", id("A"), "deleted"], ["Late", "order", "a5", "deleted"]])
        );
    })
    .await;
}

#[tokio::test]
async fn a_delete_after_an_add_inside_it_is_held_or_else_the_colleague_is_told() {
    Race::each(async |race| {
        race.early.artist.set(id("New"), json!({ "kind": "node", "name": "New", "parent": id("A") }));
        race.late.artist.set(id("A"), json!({ "deleted": true }));
        if !race.is_stock {
            assert!(race.settle().await.is_live(id("New")));
            assert_eq!(race.conflicts().await, json!([["Late", "deleted", true, "changed"]]));
            race.late.remote.apply_conflicts(&Selection { all: true, ..Selection::default() }).await.unwrap();
        }
        assert!(!race.settle().await.is_live(id("New")));
        let notices = race.early.remote.notices().await.unwrap();
        assert_eq!((notices.len(), &*notices[0].by, &notices[0].objects[..]), (1, "Late", &[id("New")][..]));

        race.late.remote.undo().await.unwrap();
        assert_eq!(race.settle().await.parent(id("New")), Some(id("A")));
        assert_eq!(race.early.remote.notices().await.unwrap(), []);
    })
    .await;
}

#[tokio::test]
async fn undoing_a_reparent_whose_old_parent_is_gone_leaves_the_node_in_sight() {
    Race::each(async |race| {
        for (parent, x) in [("A", 1), ("B", 2)] {
            race.late.artist.set(id("C"), json!({ "parent": id(parent), "translation": [x, 0, 0] }));
            race.settle().await;
        }
        race.early.artist.set(id("A"), json!({ "deleted": true }));
        race.settle().await;
        let answer = race.late.remote.undo().await.unwrap();
        assert_eq!(answer.held.iter().map(|held| held.reason).collect::<Vec<_>>(), [Reason::Deleted; 2]);
        let level = race.settle().await;
        assert_eq!((level.parent(id("C")), x_of(&level, "C")), (Some(id("B")), 2.0));
    })
    .await;
}

#[tokio::test]
async fn undoing_the_winner_of_a_conflict_does_not_bring_in_the_loser() {
    Race::each(async |race| {
        race.early.artist.set(id("A"), json!({ "name": "Winner" }));
        race.late.artist.set(id("A"), json!({ "name": "Loser" }));
        race.settle().await;
        race.early.remote.undo().await.unwrap();
        assert_eq!(race.settle().await.name(id("A")), "A");
        let conflict = race.late.remote.conflicts().await.unwrap().remove(0);
        assert_eq!((conflict.value, conflict.theirs), (Some("Loser".into()), Some("A".into())));

        // Having seen how it stands, its author may write it again, which settles the conflict.
        race.late.artist.set(id("A"), json!({ "name": "Second try" }));
        assert_eq!((race.settle().await.name(id("A")), race.conflicts().await), ("Second try", json!([])));
    })
    .await;
}

#[tokio::test]
async fn a_hundred_undos_leave_all_of_a_colleagues_edits() {
    Race::each(async |race| {
        race.late.artist.set(id("A"), json!({ "name": "Mine" }));
        race.late.artist.sync().await;
        if let ManualClient::YWebsocket(stock) = &mut race.late.artist {
            // Online, each transaction is a step of its own.
            stock.sync();
        }
        for step in 1..100 {
            race.late.artist.set(id("A"), json!({ "translation": [step, 0, 0] }));
        }
        race.settle().await;
        for step in 1..=100 {
            let theirs = Command::update(id("A"))
                .set(field::NAME, format!("Theirs {step}"))
                .set(field::EXTRAS.entry(step), true);
            race.early.remote.edit(&Edit::new("", [theirs])).await.unwrap();
            assert_eq!(race.late.remote.undo().await.unwrap().skipped.len(), usize::from(step == 100));
        }
        let level = race.settle().await;
        let object = level.object(id("A")).unwrap();
        assert_eq!(
            (object.name(), object.entries(&field::EXTRAS).len(), object.get(&field::TRANSLATION)),
            ("Theirs 100", 100, None)
        );
        assert!(race.late.remote.undo().await.unwrap_err().to_string().contains("nothing to undo"));
    })
    .await;
}

/// Runs a test of one stock client under each client id. It must end with the server's level.
async fn each_stock(tabs: u64, test: impl AsyncFn(&mut YWebsocket, &Remote)) {
    let server = Server::start();
    for client_id in CLIENT_IDS {
        let remote = server.create(&format!("level-{client_id}"), &["A", "B"]).await;
        let client_ids: Vec<u64> = (0..tabs).map(|tab| client_id ^ (tab << 8)).collect();
        let mut stock =
            YWebsocket::start(&server.invite("Yjs", Role::Editor).await, remote.name(), &client_ids);
        stock.sync();
        test(&mut stock, &remote).await;
        stock.sync();
        assert_eq!(current(&remote).await.diff(&stock.level()), []);
    }
}

#[tokio::test]
async fn nan_a_string_for_a_vector_and_an_unknown_field_are_held_and_corrected() {
    each_stock(1, async |stock, remote| {
        stock.set(id("A"), json!({ "scale": [2, 2, 2] }));
        stock.set(id("A"), json!({ "translation": ["NaN", 0, 0], "scale": "big", "colour": 1, "roughness": 0.5, "name": "Fine" }));
        stock.ask("set", json!({ "not a key": 1 }));
        stock.sync();
        let fields = ["translation", "scale", "colour", "roughness", "name"].map(|field| stock.get(id("A"), field));
        assert_eq!((json!(fields), stock.ask("get", "not a key".into())), (json!([null, [2, 2, 2], null, null, "Fine"]), Json::Null));
        let conflicts = remote.conflicts().await.unwrap();
        assert!(conflicts.len() == 5 && conflicts.iter().all(|conflict| conflict.reason == Reason::Invalid), "{conflicts:?}");
        stock.set(id("A"), json!({ "translation": [1, 0, 0] }));
        stock.sync();
        assert_eq!(remote.conflicts().await.unwrap().len(), 4);
    })
    .await;
}

#[tokio::test]
async fn map_delete_is_no_write_and_the_value_comes_back() {
    each_stock(1, async |stock, remote| {
        stock.set(id("A"), json!({ "translation": [1, 0, 0] }));
        stock.ask("delete", format!("{}/translation", id("A")).into());
        stock.ask("delete", id("B").to_string().into());
        stock.sync();
        assert_eq!((stock.get(id("A"), "translation"), stock.level().name(id("B"))), (json!([1, 0, 0]), "B"));
        stock.set(id("A"), json!({ "translation": null }));
        stock.sync();
        assert_eq!(
            (remote.info(None).await.unwrap().revision, remote.conflicts().await.unwrap()),
            (3, vec![])
        );
    })
    .await;
}

#[tokio::test]
async fn two_tabs_of_one_browser_are_never_held() {
    each_stock(2, async |stock, remote| {
        for (online, step) in
            [true, false].into_iter().flat_map(|online| (0..6).map(move |step| (online, step)))
        {
            // The second tab hears the first directly, whether or not either has the server.
            stock.tab = step % 2;
            if online {
                stock.sync();
            } else {
                ["offline", "isolate"].into_iter().for_each(|command| drop(stock.ask(command, Json::Null)));
            }
            stock.set(id("A"), json!({ "name": format!("{online} {step}") }));
        }
        stock.sync();
        assert_eq!(
            (current(remote).await.name(id("A")), remote.conflicts().await.unwrap()),
            ("false 5", vec![])
        );
        stock.tab = 0;
    })
    .await;
}

#[tokio::test]
async fn a_field_has_the_same_form_in_yjs_as_in_level_json() {
    each_stock(1, async |stock, remote| {
        let exact: Value = r#"{"big": 12345678901234567890, "none": null, "hp": 3}"#.parse().unwrap();
        let edit = Command::update(id("A"))
            .set(field::TRANSLATION, [0.1, 0.8, 2.0])
            .set(field::PARENT, id("B"))
            .set(field::EXTRAS, exact);
        apply(remote, [edit]).await;
        stock.set(id("B"), json!({ "extras": { "team": "red" } }));
        stock.set(id("B"), json!({ "extras": { "team": "blue" } }));
        stock.sync();
        let fields = ["translation", "parent", "extras.hp"].map(|field| stock.get(id("A"), field));
        assert_eq!(
            (json!(fields), stock.get(id("B"), "extras.team")),
            (json!([[0.1, 0.8, 2], id("B"), 3]), json!("blue"))
        );
        assert_eq!(remote.conflicts().await.unwrap(), []);
    })
    .await;
}
