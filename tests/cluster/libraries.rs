//! Libraries and the levels that link them, on different servers.

use setdress_model::{Command, Kind, field};

use crate::{
    harness::{apply, current, eventually, id},
    site::Site,
};

#[tokio::test]
async fn a_level_follows_a_library_that_another_server_holds() {
    let site = Site::start();
    let [near, far] = site.servers("20");
    let (kit, park) = (near.create("kit", &[]).await, far.create("park", &[]).await);
    apply(&kit, [Command::add(Kind::Material).id(id("Oak"))]).await;
    far.run_line("link park kit --follow").text();

    apply(&kit, [Command::update(id("Oak")).set(field::NAME, "Oak")]).await;
    eventually("the park follows", async || current(&park).await.all().any(|(_, it)| it.name() == "Oak"))
        .await;
    assert_eq!(park.info(None).await.unwrap().revision, 3);
    assert_eq!(kit.linked_by().await.unwrap()[0].level, "park");
}
