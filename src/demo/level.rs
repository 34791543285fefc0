//! The demo level: a small harbour, made entirely by code.

mod boats;
mod builder;
mod buildings;
mod ground;
mod land;
mod palette;
mod props;
mod shape;

use glam::Vec2;
use setdress_import::Blobs;
use setdress_model::{Kind, Level, field};

use self::builder::{Builder, ORIGIN, Pose};
use self::ground::QUAY;
pub use self::land::on_land;
use self::land::{COTTAGES, land_height};
use self::palette::*;
use self::props::CRATE_SIZE;

/// The harbour and its blobs. The quay is free for new props from x = -9 to 9 and z = -4 to 0.
pub fn harbour() -> (Level, Blobs) {
    let mut builder = Builder::default();
    let lens = [(field::FIELD_OF_VIEW, 0.56.into()), (field::NEAR, 0.5.into()), (field::FAR, 400.into())];
    builder.add_aimed(Kind::Camera, "Camera", lens, [[-13.0, 12.0, 41.0], [2.0, 4.2, -1.0]]);
    let sunlight = [
        (field::LIGHT_TYPE, "directional".into()),
        (field::COLOR, [1.0, 0.86, 0.68].into()),
        (field::INTENSITY, 3.5.into()),
    ];
    builder.add_aimed(Kind::Light, "Sun", sunlight, [[20.0, 23.0, 26.0], [0.0; 3]]);
    builder.set_level([
        (field::SKY_COLOR, [0.42, 0.66, 0.98].into()),
        (field::GROUND_COLOR, [0.5, 0.5, 0.45].into()),
    ]);
    coast(&mut builder);
    town(&mut builder);
    boats(&mut builder);
    cargo(&mut builder);
    woods(&mut builder);
    builder.finish()
}

fn on_quay(x: f32, z: f32, degrees: f32) -> Pose {
    Pose([x, QUAY, z], degrees, 1.0)
}

fn coast(builder: &mut Builder) {
    let parts: [(_, fn(&mut _), _); 3] = [
        ("Sea", ground::sea, ORIGIN),
        ("Quay", ground::quay, ORIGIN),
        ("Pier", ground::pier, Pose([-5.5, 0.0, 1.0], 0.0, 1.0)),
    ];
    for (name, build, pose) in parts {
        let model = builder.model(name, build);
        builder.place("Coast", name, model, pose, &[]);
    }
    let mut random = fastrand::Rng::with_seed(4);
    let around_lighthouse =
        (0..10).map(|step| Vec2::new(17.3, 7.5) + Vec2::from_angle(step as f32 * 0.52 - 0.8) * 2.7);
    let strays =
        [[19.4, 3.0], [19.3, 0.6], [19.5, -2.0], [22.5, 10.5], [-18.2, 1.2], [-20.0, 2.6], [-17.6, 3.2]]
            .map(Vec2::from);
    let poses = around_lighthouse
        .chain(strays)
        .map(|place| Pose([place.x, 0.0, place.y], random.f32() * 360.0, 0.7 + random.f32() * 0.6));
    let rock = builder.model("Rock", props::rock);
    builder.copies("Coast", rock, poses);
    let cloud = builder.model("Cloud", props::cloud);
    let clouds = [
        [42.0, 20.0, -110.0, 2.6],
        [84.0, 15.0, -105.0, 1.9],
        [104.0, 21.0, -70.0, 2.2],
        [12.0, 25.0, -125.0, 1.8],
    ];
    builder.copies("Sky", cloud, clouds.map(|[x, y, z, size]| Pose([x, y, z], -25.0, size)));
}

fn town(builder: &mut Builder) {
    let tall = builder.model("Tall House", |shape| buildings::house(shape, 3.3, 3));
    let wide = builder.model("Wide House", |shape| buildings::house(shape, 4.4, 2));
    let cottage = builder.model("Cottage", |shape| buildings::house(shape, 3.3, 1));
    let on_hill = |place: Vec2, degrees| Pose([place.x, land_height(place), place.y], degrees, 0.9);
    let houses = [
        ("Net Loft", cottage, on_quay(-14.3, -7.0, 8.0), [SAGE, SLATE]),
        ("Chandlery", wide, on_quay(-9.8, -8.0, 0.0), [OCHRE, ROOF]),
        ("Pilot's House", tall, on_quay(-5.6, -8.4, 0.0), [SKY, SLATE]),
        ("Inn", wide, on_quay(-1.4, -7.8, 0.0), [CORAL, ROOF]),
        ("Customs House", tall, on_quay(2.8, -8.3, 0.0), [CREAM, ROOF]),
        ("Bakery", tall, on_quay(6.5, -8.6, 0.0), [OCHRE, SLATE]),
        ("Fish Market", wide, on_quay(10.9, -8.0, -5.0), [SKY, ROOF]),
        ("Hill Cottage", cottage, on_hill(COTTAGES[0], 25.0), [CREAM, ROOF]),
        ("Beach Cottage", cottage, on_hill(COTTAGES[1], 40.0), [CORAL, SLATE]),
    ];
    for (name, model, pose, paints) in houses {
        builder.place("Town", name, model, pose, &paints);
    }
    let lighthouse = builder.model("Lighthouse", buildings::lighthouse);
    builder.place("Town", "Lighthouse", lighthouse, Pose([17.3, 0.6, 7.5], -50.0, 1.0), &[]);
    let stall = builder.model("Stall", buildings::stall);
    builder.copies("Town", stall, [on_quay(11.3, -2.6, -12.0), on_quay(-11.6, -2.8, 10.0)]);
    let lamp = builder.model("Lamp", props::lamp);
    builder.copies("Town", lamp, [-14.5, -7.4, 0.5, 8.4, 15.2].map(|x| on_quay(x, 0.2, 0.0)));
    let bollard = builder.model("Bollard", props::bollard);
    builder.copies("Town", bollard, [-12.0, -9.5, -2.0, 3.0, 6.0, 12.5].map(|x| on_quay(x, 0.8, 0.0)));
}

fn boats(builder: &mut Builder) {
    let fleet: [(_, _, fn(&mut _), _); 3] = [
        ("Boat Marigold", "Trawler", boats::trawler, Pose([1.5, 0.0, 4.2], 176.0, 1.0)),
        ("Boat Petrel", "Sloop", boats::sloop, Pose([7.0, 0.0, 13.5], -25.0, 0.92)),
        ("Boat Skiff", "Skiff", boats::skiff, Pose([-8.4, 0.0, 7.0], -65.0, 1.0)),
    ];
    for (name, design, build, pose) in fleet {
        let model = builder.model(design, build);
        builder.place("Boats", name, model, pose, &[]);
    }
    let buoy = builder.model("Buoy", props::buoy);
    let buoys = [[-3.0, 15.0], [36.0, -24.0], [-13.0, 9.5]];
    builder.copies("Boats", buoy, buoys.map(|[x, z]| Pose([x, 0.0, z], 0.0, 1.0)));
}

fn cargo(builder: &mut Builder) {
    let cargo_crate = builder.model("Crate", props::cargo_crate);
    let stacked = Pose([-3.0, QUAY + CRATE_SIZE, -1.5], 20.0, 1.0);
    let on_pier = Pose([-5.1, QUAY - 0.06, 8.6], 12.0, 0.85);
    let loose =
        [[-3.5, -1.4, 5.0], [-2.45, -1.6, -8.0], [-1.3, -0.7, 30.0], [5.4, -1.2, -15.0], [-15.6, -1.5, 20.0]];
    let loose = loose.map(|[x, z, degrees]| on_quay(x, z, degrees));
    builder.copies("Cargo", cargo_crate, loose.into_iter().chain([stacked, on_pier]));
    let barrel = builder.model("Barrel", props::barrel);
    let barrels =
        [[3.4, -1.0], [4.1, -1.5], [3.3, -1.9], [-8.6, -1.2], [-9.2, -1.9], [13.4, -1.6], [17.6, 2.5]];
    builder.copies("Cargo", barrel, barrels.map(|[x, z]| on_quay(x, z, x * 40.0)));
}

fn woods(builder: &mut Builder) {
    let (tree, pine) = (builder.model("Tree", props::tree), builder.model("Pine", props::pine));
    builder.copies("Town", tree, [on_quay(14.6, -3.2, 70.0), on_quay(-16.2, -3.6, 200.0)]);
    land::hills(builder, [tree, pine]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_harbour_is_a_valid_level_with_all_its_blobs_and_the_same_on_every_run() {
        let (level, blobs) = harbour();
        setdress_model::validate(&level).unwrap();
        assert!(level.blobs().iter().eq(blobs.keys()));
        assert!(level.all().flat_map(|(_, object)| object.references()).all(|id| level.is_live(id)));
        assert_eq!(level.to_json(1), harbour().0.to_json(1));
    }
}
