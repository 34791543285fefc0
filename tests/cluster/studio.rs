//! Changes to levels and tokens reach every server, and survive a move.

use setdress_model::{BlobHash, Command, Edit, Kind, field};
use setdress_sdk::api::{AuditQuery, Code, OverviewQuery, PurgeRequest, Role};

use crate::{
    harness::{Server, current, eventually, id, image, limited_to},
    site::{Site, adding, labels, stop, uploading},
};

#[tokio::test]
async fn a_level_is_renamed_purged_archived_and_deleted_through_any_server() {
    let site = Site::with_s3();
    let mut servers: [_; 2] = site.servers("60");
    let [first, second] = [0, 1].map(|index| servers[index].owner());
    let yard = servers[0].create("yard", &[]).await;
    yard.edit(&uploading(&yard, "moon").await.unwrap()).await.unwrap();
    let shader = Command::add(Kind::Shader).id(id("glow")).set(field::SOURCE, "// secret");
    yard.edit(&Edit::new("glow", [shader])).await.unwrap();
    yard.branch("night", None).await.unwrap();
    let night = second.level("night").open().await.unwrap();
    let limited = limited_to(&["yard"], "Ana", Role::Editor);
    let invitation = first.invite(&limited).await.unwrap();
    let ana = servers[1].client(&invitation.token);
    let session = ana.level("yard").open().await.unwrap();
    assert_eq!(["yard", "night"].map(|name| site.holder(name, &servers)), [Some(0), Some(1)]);

    let renaming = second.level("yard");
    let editing = async {
        for count in 0..30 {
            session.edit(adding(&count.to_string())).unwrap().saved().await.unwrap();
        }
    };
    tokio::join!(renaming.rename("dock"), editing).0.unwrap();
    let (dock, new) = (first.level("dock"), servers[1].create("yard", &[]).await);
    session.edit(adding("last")).unwrap().saved().await.unwrap();
    assert_eq!((labels(&dock).await.len(), labels(&new).await.len()), (33, 0));

    let (store, moon) = (site.store(), BlobHash::of(&image("moon")));
    dock.edit(&uploading(&dock, "sun").await.unwrap()).await.unwrap();
    store.put_cooked(id("cooked moon"), &image("moon").into()).unwrap();
    assert_eq!(store.blob(&moon).unwrap(), image("moon"));
    for asset in ["moon", "glow"] {
        dock.purge(&PurgeRequest { asset: id(asset), confirm: true, scope: None }).await.unwrap();
    }
    assert!(store.blob(&moon).unwrap_err().to_string().contains("is missing"));
    assert!(store.cooked(id("cooked moon")).unwrap().is_none());
    assert_eq!(store.blob(&BlobHash::of(&image("sun"))).unwrap(), image("sun"));
    drop(store);
    for level in [current(&second.level("night")).await, dock.level_at(Some("3")).await.unwrap().1] {
        assert_eq!(level.own(id("moon"), &field::IMAGE), None);
        assert!(level.own(id("glow"), &field::SOURCE).unwrap().to_string().contains("purged"));
    }
    night.edit(adding("star")).unwrap().saved().await.unwrap();

    first.set_role(invitation.id, Role::Viewer).await.unwrap();
    let is_refused = async || session.edit(adding("refused")).is_err();
    eventually("the other server's connection has the new role", is_refused).await;
    second.level("dock").archive().await.unwrap();
    assert_eq!(dock.edit(&adding("late")).await.unwrap_err().code(), Some(Code::Forbidden));
    dock.delete("dock").await.unwrap();
    second.level("yard").archive().await.unwrap();
    site.run(&["check"]).text();

    let seen = async |server: &Server| {
        let (client, query) = (server.client(first.token()), OverviewQuery::default());
        let audit = client.audit(&AuditQuery::default()).await.unwrap();
        (
            client.all_levels().await.unwrap(),
            client.overview(&query).await.unwrap(),
            audit,
            client.latest_purge().await,
        )
    };
    let before = seen(&servers[1]).await;
    assert!(before.1.total == 1 && before.1.families[0].level.is_orphan);
    for server in &mut servers {
        stop(server).await;
    }
    let mut home = Server::start();
    home.kill();
    std::fs::remove_dir_all(home.path("data")).unwrap();
    site.run(&["migrate", "--back", "--data", home.path("data").to_str().unwrap()]).text();
    home.restart();
    assert_eq!(seen(&home).await, before);
    home.run_line("log dock").fails_with("has been deleted");
}
