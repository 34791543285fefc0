//! Copying an asset again.

use setdress_model::{Command, field};

use super::{all_named, kit, named, part, parts, place_bench, roughness, set_roughness};
use crate::harness::{Server, apply, current, id};

#[tokio::test]
async fn a_second_copy_merges_the_fix_into_the_first() {
    let server = Server::start();
    let (kit, park) = (kit(&server).await, server.create("park", &[]).await);
    server.run_line("assets kit --copy Bench --copy Stool --to park").text();
    place_bench(&park).await;
    assert!(server.run_line("assets kit --copy Bench --to park").text().contains("Nothing changed"));
    apply(&park, [Command::update(named(&current(&park).await, "Seat")).set(field::NAME, "Plank")]).await;

    apply(&kit, [part("Arm", "Bench")]).await;
    // The two share the material, which each copy takes a step further.
    for (asset, value) in [("Stool", 0.25), ("Bench", 0.5)] {
        set_roughness(&kit, value).await;
        server.run(["assets", "kit", "--copy", asset, "--to", "park"]).text();
        assert_eq!(roughness(&park).await, value);
    }
    let expected =
        [("Arm", true), ("Back", false), ("Plank", true)].map(|(name, shown)| (name.to_owned(), shown));
    assert_eq!((parts(&park).await, park.conflicts().await.unwrap()), (expected.to_vec(), vec![]));
    assert_eq!(all_named(&current(&park).await, "Bench"), [id("Bench")]);
}
