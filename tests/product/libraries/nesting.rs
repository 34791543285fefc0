//! Libraries that link libraries.

use setdress_model::{Kind, field};

use super::{add, kit, named, roughness, set_roughness, waits};
use crate::harness::{Server, apply, current, id};

#[tokio::test]
async fn a_diamond_gives_one_copy_of_the_newest_version_and_a_circle_is_refused() {
    let server = Server::start();
    let (kit, town) = (kit(&server).await, server.create("town", &[]).await);
    for name in ["garden", "station"] {
        let library = server.create(name, &[]).await;
        server.run(["link", name, "kit", "Bench"]).text();
        let bench = named(&current(&library).await, "Bench");
        let nested = add(Kind::Node, "Nested").set(field::PARENT, id(name)).set(field::PREFAB, bench);
        apply(&library, [add(Kind::Prefab, name), nested]).await;
        server.run(["link", "town", name, name]).text();
    }
    let level = current(&town).await;
    assert_eq!(level.users(named(&level, "Bench")).count(), 2);

    for (library, value) in [("station", 0.5), ("garden", 0.25)] {
        set_roughness(&kit, value).await;
        assert!(!waits(&town).await);
        server.run(["update", library]).text();
        server.run_line("update town").text();
        assert_eq!((roughness(&town).await, waits(&town).await), (value, false));
    }
    let links = kit.linked_by().await.unwrap();
    let benches: Vec<_> =
        links.iter().filter(|it| it.name == "Bench").map(|it| (&*it.level, it.users)).collect();
    assert_eq!(benches, [("garden", 1), ("station", 1), ("town", 0)]);

    server.run_line("link kit kit").fails_with("cannot link itself");
    server.run_line("link kit garden").fails_with("garden links kit, and libraries cannot link in a circle");
    server.run_line("link kit town").fails_with("town links kit through another library");
}

#[tokio::test]
async fn an_asset_that_a_library_and_its_level_have_both_made_local_stays_the_levels() {
    let server = Server::start();
    let (_, _, town) =
        (kit(&server).await, server.create("garden", &[]).await, server.create("town", &[]).await);
    server.run_all([
        "link garden kit",
        "link town garden",
        "unlink garden kit Oak",
        "update town",
        "unlink town garden Oak",
    ]);
    server.run_line("edit town update Oak --set roughness=0.25").text();
    assert_eq!((roughness(&town).await, waits(&town).await), (0.25, false));
}
