//! Renaming, archiving and deleting levels, the list of them, and people's roles.

use setdress_model::{Command, Edit, Kind, field};
use setdress_sdk::{
    Status,
    api::{ApprovalsQuery, AuditQuery, Code, Grant, OverviewQuery, Role, TagsQuery, Time},
};

use crate::{
    harness::{Server, apply, current, eventually, fixture, id, image, limited_to, upload},
    socket::{Socket, YjsClient, place},
    together::rename,
};

fn names(server: &Server, line: &str) -> Vec<String> {
    let levels = server.run_line(line).json();
    levels.as_array().unwrap().iter().map(|level| level["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_renamed_level_keeps_its_clients_and_a_new_one_of_its_old_name_inherits_nothing() {
    let (server, old) = Server::with_level("yard", &["A", "B", "C"]).await;
    let hash = upload(&old, image("bark")).await;
    server.run_line("tag yard alpha").text();
    server.run_line("export yard -o stamped.glb").text();
    let ana = server.grant(limited_to(&["yard"], "Ana", Role::Editor)).await;
    let (online, away) = (ana.level("yard").open().await.unwrap(), server.path("laptop"));
    drop(server.owner().level("yard").open_in(&away).await.unwrap());
    let mut stock = YjsClient::join(&ana, "yard").await;

    // The rename falls in the midst of these.
    let receipts: Vec<_> =
        (0..40).map(|count| online.edit(rename("A", &count.to_string())).unwrap()).collect();
    assert_eq!(old.rename("dock").await.unwrap().name, "dock");
    for receipt in receipts {
        assert!(receipt.saved().await.unwrap().held.is_empty());
    }
    server.run_line("show yard").fails_with("renamed to dock");
    assert_eq!(stock.closed().await.0, 1013);
    YjsClient::join(&ana, "yard").await.put("C", 7).await;

    let new = server.create("yard", &["A", "B"]).await;
    server.run_line("rename dock yard").fails_with("exists already");
    server.run_line("rename dock a/b").fails_with("no name for a level");
    let returned = server.owner().level("yard").open_in(&away).await.unwrap();
    returned.edit(rename("B", "from the laptop")).unwrap().saved().await.unwrap();
    let texture = Edit::new("", [Command::add(Kind::Texture).set(field::IMAGE, hash)]);
    assert!(online.remote().edit(&texture).await.unwrap().held.is_empty());

    let dock = ana.level("dock");
    eventually("the stock client's edit lands", async || place(&current(&dock).await, "C") == 7).await;
    let level = current(&dock).await;
    assert_eq!([level.name(id("A")), level.name(id("B"))], ["39", "from the laptop"]);
    assert_eq!(dock.tags().await.unwrap().len(), 1);
    server.run_line("import stamped.glb --level dock").text();
    assert_eq!(current(&dock).await.name(id("A")), "39");
    assert_eq!((new.info(None).await.unwrap().revision, new.tags().await.unwrap()), (1, vec![]));
    assert_eq!(new.blob(hash).await.unwrap_err().code(), Some(Code::NotFound));
    assert_eq!(ana.level("yard").info(None).await.unwrap_err().code(), Some(Code::Forbidden));
    server.run_line("check data").text();
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[tokio::test]
async fn an_archived_level_is_only_read_and_takes_its_waiting_edits_once_it_is_restored() {
    let (mut server, yard) = Server::with_level("yard", &["A"]).await;
    let laptop = server.path("laptop");
    drop(yard.open_in(&laptop).await.unwrap());
    server.run_line("archive yard").text();
    server.kill();
    let session = yard.open_in(&laptop).await.unwrap();
    session.edit(rename("A", "waiting")).unwrap();
    server.restart();

    assert!(session.sync().await.unwrap_err().to_string().contains("archived"));
    drop(session);
    assert!(names(&server, "levels --json").is_empty());
    assert_eq!(names(&server, "levels --archived --json"), ["yard"]);
    assert_eq!(names(&server, "levels --archived --search YAR --json"), ["yard"]);
    assert!(names(&server, "levels --archived --search dock --json").is_empty());
    for line in
        ["edit yard delete A", "undo yard", "tag yard alpha", "comment yard Hello", "rename yard dock"]
    {
        server.run_line(line).fails_with("is archived");
    }
    server.run_line("create yard").fails_with("is archived");
    server.run_line("export yard -o yard.glb").text();
    let viewer = server.invite("Vi", Role::Viewer).await;
    server.run_as(&viewer, ["unarchive", "yard"]).fails_with("may not edit");

    server.run_line("unarchive yard").text();
    yard.open_in(&laptop).await.unwrap().sync().await.unwrap();
    assert_eq!(current(&yard).await.name(id("A")), "waiting");
}

#[tokio::test]
async fn a_protected_level_takes_no_edit_from_anyone_and_can_still_be_reviewed_and_branched() {
    let (server, yard) = Server::with_level("yard", &["A"]).await;
    let ana = server.invite("Ana", Role::Editor).await;
    ana.level("yard").edit(&rename("A", "B")).await.unwrap();
    server.run_as(&ana, ["lock", "yard", "B"]).text();
    server.run_as(&ana, ["protect", "yard"]).fails_with("ask an owner");
    server.run_line("export yard -o yard.glb").text();

    server.run_line("protect yard").text();

    for line in [
        "branch yard night",
        "edit night delete B",
        "tag yard alpha",
        "comment yard Hi",
        "merge yard night --dry-run",
    ] {
        server.run_line_as(&ana, line).text();
    }
    for line in [
        "edit yard delete B",
        "undo yard",
        "revert yard 2",
        "lock yard B",
        "merge yard night",
        "import yard.glb --level yard",
    ] {
        server.run_line(line).fails_with("yard is protected: make a branch");
    }
    let mut stock = YjsClient::join(&ana, "yard").await;
    stock.put("A", 7).await;
    assert_eq!(stock.closed().await.0, 4403);
    server.run_as(&ana, ["approve", "yard"]).fails_with("may not approve");
    server.run_as(&ana, ["archive", "yard"]).fails_with("ask an owner");
    assert_eq!((yard.info(None).await.unwrap().revision, yard.locks().await.unwrap()), (2, vec![]));

    server.run_line("protect yard --off").text();
    server.run_line("merge yard night").text();
}

#[tokio::test]
async fn deleting_takes_an_owner_two_steps_and_leaves_branches_whole() {
    let (server, yard) = Server::with_level("yard", &["A"]).await;
    let hash = upload(&yard, image("bark")).await;
    apply(&yard, [Command::add(Kind::Texture).set(field::IMAGE, hash)]).await;
    let ana = server.grant(limited_to(&["yard"], "Ana", Role::Editor)).await;
    let lead = server.grant(limited_to(&["yard"], "Lead", Role::Reviewer)).await;
    ana.level("yard").branch("night", None).await.unwrap();
    yard.branch("secret", None).await.unwrap();
    ana.level("night").edit(&rename("A", "dark")).await.unwrap();
    assert_eq!(current(&lead.level("night")).await.name(id("A")), "dark");
    assert_eq!(ana.level("secret").info(None).await.unwrap_err().code(), Some(Code::Forbidden));
    server.run_line("tag yard alpha").text();
    server.run_line("untag yard alpha").text();
    server.run_line("untag yard alpha").fails_with("has no tag");
    let session = yard.open().await.unwrap();

    server.run_line("delete yard --yes").fails_with("archive yard first");
    server.run_line("archive yard").text();
    server.run_line("delete yard").fails_with("2 branches would stay");
    server.run_as(&ana, ["delete", "yard", "--yes"]).fails_with("ask an owner");
    assert_eq!(yard.delete("night").await.unwrap_err().code(), Some(Code::Invalid));
    server.run_line("delete yard --yes").text();

    server.run_line("log yard").fails_with("has been deleted");
    let new = server.create("yard", &["A"]).await;
    let is_told = async || matches!(session.status(), Status::Refused(why) if why.error.contains("deleted"));
    eventually("the session is told", is_told).await;
    assert_eq!(new.blob(hash).await.unwrap_err().code(), Some(Code::NotFound));
    assert_eq!(ana.me().await.unwrap().levels.unwrap(), ["night"]);
    server.run_line("merge secret night").fails_with("deleted");

    server.run_line("backup copy").text();
    server.run_line("check copy").text();
    assert_eq!(ana.level("night").blob(hash).await.unwrap(), image("bark"));
    let overview = ana.overview(&OverviewQuery::default()).await.unwrap();
    assert!(overview.total == 1 && overview.families[0].level.is_orphan);
}

#[tokio::test]
async fn the_overview_has_the_latest_work_first_with_branches_under_their_level_and_opens_none() {
    let mut server = Server::start();
    for name in ["Attic", "barn", "cellar", "shed"] {
        server.create(name, &["A"]).await;
    }
    server.run_all(["branch Attic dusk", "branch dusk night", "archive shed"]);
    server.invite("Ana", Role::Editor).await.level("barn").edit(&rename("A", "Hay")).await.unwrap();
    server.restart();
    let page = async |query| server.owner().overview(&query).await.unwrap();

    let first = page(OverviewQuery { limit: Some(2), ..Default::default() }).await;
    let second = page(OverviewQuery { after: first.next.clone(), ..Default::default() }).await;

    let listed: Vec<_> =
        first.families.iter().chain(&second.families).map(|it| &it.level.info.name).collect();
    assert_eq!(listed, ["barn", "Attic", "cellar"]);
    assert_eq!((first.total, second.next), (3, None));
    assert_eq!(&*first.families[0].level.latest.as_ref().unwrap().author, "Ana");
    assert_eq!(first.families[1].branches.len(), 2);
    let found = page(OverviewQuery { search: Some("NIG".into()), ..Default::default() }).await.families;
    assert_eq!([&found[0].level.info.name, &found[0].branches[0].info.name], ["Attic", "night"]);
    assert_eq!(page(OverviewQuery { archived: true, ..Default::default() }).await.total, 1);
    assert_eq!(crate::socket::metric(&server, "rooms").await, 0);
}

#[tokio::test]
async fn a_role_changes_on_open_connections_and_the_log_says_who_did_what() {
    let (server, yard) = Server::with_level("yard", &["A"]).await;
    let ana = server.invite("Ana", Role::Editor).await;
    server.run_as(&ana, ["lock", "yard", "A"]).text();
    let mut socket = Socket::thin(&ana, "yard").await;

    server.run_line("role Ana viewer").text();

    socket.is_closed_with(1013, "has changed").await;
    assert_eq!(ana.level("yard").edit(&rename("A", "no")).await.unwrap_err().code(), Some(Code::Forbidden));
    assert_eq!(yard.locks().await.unwrap(), []);
    server.run_as(&ana, ["role", "Ana", "owner"]).fails_with("ask an owner");
    server.run_as(&ana, ["audit"]).fails_with("ask an owner");

    // An owner whose token will end is no stand-in for one whose token lasts.
    let expires = Some(Time(Time::now().0 + 3_600_000));
    server.grant(Grant { expires, ..Grant::new("Temp", Role::Owner) }).await;
    server.run_line("role owner editor").fails_with("last owner");
    server.run_line("role Ana owner").text();
    server.run_as(&ana, ["tokens", "--revoke", "owner"]).text();
    server.run_as(&ana, ["rename", "yard", "dock"]).text();

    let first = ana.audit(&AuditQuery { limit: Some(2), before: None }).await.unwrap();
    let rest = ana.audit(&AuditQuery { limit: None, before: first.next }).await.unwrap();
    let lines: Vec<_> =
        first.entries.iter().chain(&rest.entries).map(|it| format!("{} {}", it.by, it.text)).collect();
    let expected = [
        "Ana renamed yard to dock",
        "Ana revoked token 1 of owner, owner",
        "owner changed Ana from viewer to owner (token 2)",
        "owner invited Temp as owner",
        "owner changed Ana from editor to viewer (token 2)",
        "owner invited Ana as editor",
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn a_limited_editor_cannot_take_a_name_that_is_kept_for_others() {
    let (server, _) = Server::with_level("yard", &["A"]).await;
    let ana = server.grant(limited_to(&["yard", "dusk"], "Ana", Role::Editor)).await;
    let ben = server.grant(limited_to(&["sequel"], "Ben", Role::Editor)).await;
    let plugin = fixture("release-0.1/plugin");
    server.run(["plugin", "install", plugin.to_str().unwrap(), "--level", "finale"]).text();

    for command in ["branch", "rename"] {
        for name in ["sequel", "finale"] {
            server.run_as(&ana, [command, "yard", name]).fails_with("is kept for others");
        }
    }

    assert_eq!(ben.level("sequel").info(None).await.unwrap_err().code(), Some(Code::NotFound));
    for line in ["branch yard dusk", "branch yard night", "rename night dawn"] {
        server.run_line_as(&ana, line).text();
    }
    server.run_line("branch yard sequel").text();
    assert_eq!(ana.level("sequel").info(None).await.unwrap_err().code(), Some(Code::Forbidden));
}

#[tokio::test]
async fn tags_approvals_and_tokens_come_whole_or_in_pages() {
    let server = Server::start_with(&[]);
    server.create("yard", &["crate"]).await;
    for name in ["c", "a", "d", "b"] {
        server.run(["tag", "yard", name]).text();
        server.run(["approve", "yard", "-m", name]).text();
        server.invite(name, Role::Viewer).await;
    }
    server.owner().level("yard").withdraw_approval(2, "").await.unwrap();
    let listed = |line: &str, pointer: &str| {
        let list = server.json(line);
        Vec::from_iter(
            list.as_array().unwrap().iter().map(|it| it.pointer(pointer).unwrap().as_str().unwrap()),
        )
        .join(" ")
    };
    for (line, pointer, expected) in [
        ("tag yard", "/name", "c a d b"),
        ("tag yard --limit 2", "/name", "d b"),
        ("tag yard --limit 1 --before d", "/name", "a"),
        ("approve yard --list", "/note", "c d b"),
        ("approve yard --list --limit 2 --before 4", "/note", "c d"),
        ("approve yard --list --all --limit 2 --before 4", "/note", "a d"),
        ("tokens", "/grant/name", "owner c a d b"),
        ("tokens --limit 2 --before 5", "/grant/name", "a d"),
    ] {
        assert_eq!(listed(line, pointer), expected, "{line}");
    }
    let yard = server.owner().level("yard");
    for revision in 2..=6 {
        yard.edit(&Edit::new("", [Command::add(Kind::Node)])).await.unwrap();
        server.run_all([&format!("tag yard at-{revision}"), "approve yard --profile web"]);
    }
    let tags = yard.tags_page(&TagsQuery { since: Some(4), ..TagsQuery::default() }).await.unwrap();
    assert_eq!(Vec::from_iter(tags.iter().map(|it| it.revision)), [5, 6]);
    let web = ApprovalsQuery { profile: Some("web".into()), ..ApprovalsQuery::default() };
    for (query, expected) in [
        (ApprovalsQuery { since: Some(4), ..web.clone() }, vec![5, 6]),
        (ApprovalsQuery { around: Some(4), ..web.clone() }, vec![3, 4, 6]),
        (ApprovalsQuery { around: Some(1), ..web }, vec![6]),
    ] {
        let found = yard.approvals_page(&query).await.unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.revision)), expected);
    }
    server.run_line("tag yard --before e").fails_with("no tag");
    server.run_line("tokens --limit 0").fails_with("limit is from 1 to");
    server.run_line("audit --limit 501").fails_with("limit is from 1 to 500");
}
