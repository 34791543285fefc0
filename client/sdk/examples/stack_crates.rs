//! Adds a stack of nodes to a level, takes the last one back, and then prints what colleagues change.
//!
//! ```sh
//! SETDRESS_TOKEN=... cargo run -p setdress-sdk --example stack_crates -- http://127.0.0.1:7700 harbour
//! ```

use setdress_sdk::{
    Client, SessionEvent,
    model::{Command, Edit, Kind, field},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, level] = &arguments[..] else { return Err("give the server's URL and a level".into()) };
    let client = Client::new(url, &std::env::var("SETDRESS_TOKEN")?)?;
    // `open_in(folder)` would keep the replica on disk, to work offline.
    let session = client.level(level).open().await?;

    let meshes = session.level();
    let mesh =
        meshes.of_kind(Kind::Mesh).into_iter().find(|(_, mesh)| mesh.name() == "Crate").map(|(id, _)| id);
    for height in 1..=4 {
        let add = Command::add(Kind::Node)
            .set(field::NAME, format!("Stacked crate {height}"))
            .set(field::MESH, mesh)
            .set(field::TRANSLATION, [0.0, 0.1 + 0.9 * f64::from(height), -2.5]);
        // The edit is in the replica at once. Waiting is only to learn its revision.
        let answer = session.edit(Edit::new("Stack a crate", [add]))?.saved().await?;
        println!("saved as revision {}", answer.revision);
    }
    println!("{}", session.undo().await?.label.unwrap_or_default());

    let (_, mut events) = session.subscribe();
    while let Some(event) = events.next().await {
        if let SessionEvent::Changed(changes) = event {
            changes.objects.values().for_each(|object| println!("{} has changed", object.name()));
        }
    }
    Ok(())
}
