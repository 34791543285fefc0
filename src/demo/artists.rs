//! Three scripted artists, each with a session of its own over a real websocket.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use glam::Vec3;
use setdress_model::{Command, Edit, Id, Kind, Op, Transform, field, order};
use setdress_sdk::{
    Client, Session,
    api::{Drag, Grant, LockRequest, Presence, Role, UnlockRequest, Viewpoint},
};

use super::level::on_land;
use crate::{output::message, source::find_object};

const DRAG_STEPS: u32 = 24;
const FRAME: Duration = Duration::from_millis(40);

struct Artist {
    name: &'static str,
    session: Session,
    /// Where it looks from.
    position: [f32; 3],
}

pub struct Artists([Artist; 3]);

impl Artists {
    pub async fn connect(owner: &Client, level: &str) -> Result<Self> {
        let connect = async |name, position| {
            let token = owner.invite(&Grant::new(name, Role::Editor)).await?.token;
            let session = Client::new(owner.url(), &token)?.level(level).open().await?;
            let artist = Artist { name, position, session };
            artist.show(Vec::new(), Vec::new(), [0.0; 3]);
            anyhow::Ok(artist)
        };
        let artists = tokio::try_join!(
            connect("Props bot", [-8.0, 6.0, 9.0]),
            connect("Boats bot", [12.0, 7.0, 20.0]),
            connect("Paint bot", [3.0, 9.0, 6.0]),
        )?;
        Ok(Self(artists.into()))
    }

    /// All three work at once: they move, add and delete nodes, change materials and move the road.
    pub async fn run_edits(&self, skip_pauses: bool) -> Result<()> {
        let [props, boats, paint] = &self.0;
        let frame = if skip_pauses { Duration::ZERO } else { FRAME };
        let props = async {
            props.drag("Crate 3", [6.4, 1.0, -1.4], frame).await?;
            for (label, name, place) in [
                ("Stack a crate by the market", "Market Crate", [5.9, 1.9, -1.3]),
                ("Unload a crate", "Pier Crate", [-5.6, 0.94, 5.5]),
            ] {
                let copy = Command::new(Op::Duplicate, [props.find("Crate 4")?]).set(field::NAME, name);
                props.edit(label, [copy.set(field::TRANSLATION, place)]).await?;
            }
            props.edit("Clear a barrel away", [Command::delete(props.find("Barrel 4")?)]).await
        };
        let boats = async {
            boats.drag("Boat Petrel", [9.5, 0.0, 10.0], frame).await?;
            let copy =
                Command::new(Op::Duplicate, [boats.find("Boat Skiff")?]).set(field::NAME, "Boat Dinghy");
            boats.edit("Moor a second skiff", [copy.set(field::TRANSLATION, [-1.5, 0.0, 11.0])]).await
        };
        let paint = async {
            let colour = |name, colour: [f32; 4]| {
                anyhow::Ok(Command::update(paint.find(name)?).set(field::BASE_COLOR, colour))
            };
            paint.edit("Paint the trawler green", [colour("Hull Red", [0.02, 0.28, 0.14, 1.0])?]).await?;
            paint.edit("Paint the inn lilac", [colour("Coral Wall", [0.5, 0.3, 0.62, 1.0])?]).await?;
            let bend = Command::update(paint.find("Hill Road")?)
                .set(field::PATH.entry(order::nth(2)), on_land([2.0, -27.0]));
            paint.edit("Take the road over the knoll", [bend]).await?;
            // No other material is unlit, so the patch has to bring this one's shader.
            let glow = Id::random();
            let material =
                Command::add(Kind::Material).id(glow).set(field::NAME, "Buoy Glow").set(field::UNLIT, true);
            let buoy = Command::update(paint.find("Buoy 1")?).set(field::MATERIALS.entry(0), glow);
            paint
                .edit("Make a buoy glow", [material.set(field::BASE_COLOR, [1.0, 0.55, 0.05, 1.0]), buoy])
                .await
        };
        tokio::try_join!(props, boats, paint).map(drop)
    }

    /// Keeps all three moving things to and fro, for as long as anyone watches.
    pub async fn keep_editing(&self) -> Result<()> {
        let rounds = [
            ("Crate 3", [[7.6, 1.0, -2.6], [6.4, 1.0, -1.4]]),
            ("Boat Petrel", [[5.0, 0.0, 14.0], [9.5, 0.0, 10.0]]),
            ("Barrel 6", [[14.2, 1.0, -0.6], [13.4, 1.0, -1.6]]),
        ];
        let work = self.0.iter().zip(rounds).map(async |(artist, (name, places))| {
            for place in places.into_iter().cycle() {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(3000..9000))).await;
                // Whoever watches may have locked, renamed or deleted it, and that is their right.
                if let Err(error) = artist.drag(name, place, 2 * FRAME).await {
                    tracing::debug!(%error, "an artist left {name} alone");
                }
            }
            anyhow::Ok(())
        });
        try_join_all(work).await.map(drop)
    }
}

impl Artist {
    fn find(&self, name: &str) -> Result<Id> {
        find_object(&self.session.level(), name)
    }

    fn show(&self, selection: Vec<Id>, drags: Vec<Drag>, target: [f32; 3]) {
        let camera = Some(Viewpoint { position: self.position, target, field_of_view: None });
        self.session.set_presence(Presence { camera, selection, drags, ..Presence::default() });
    }

    async fn edit(&self, label: &str, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        let answer = self.session.edit(Edit::new(label, commands))?.saved().await?;
        let label = answer.label.unwrap_or_default();
        message(format_args!("  {:>3}  {}: {label}", answer.revision, self.name));
        Ok(())
    }

    /// Moves a node as an editor would: locked, shown on the way as presence, and written once.
    async fn drag(&self, name: &str, to: [f32; 3], frame: Duration) -> Result<()> {
        let id = self.find(name)?;
        let from =
            Vec3::from(self.session.level().object(id).map_or(to, |node| Transform::of(node).translation));
        self.session.lock(LockRequest { objects: vec![id], subtree: false, seconds: Some(10) }).await?;
        for step in 1..=DRAG_STEPS {
            let place = from.lerp(to.into(), step as f32 / DRAG_STEPS as f32).to_array();
            let drag = Drag { object: id, translation: Some(place), rotation: None, scale: None };
            self.show(vec![id], vec![drag], place);
            tokio::time::sleep(frame).await;
        }
        let moved = self.edit("", [Command::update(id).set(field::TRANSLATION, to)]).await;
        self.show(vec![id], Vec::new(), to);
        self.session.unlock(UnlockRequest::default()).await?;
        moved
    }
}
