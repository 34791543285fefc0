//! No bytes may make the loader panic or hang. `SETDRESS_FUZZ_RUNS` asks for a longer run.

use fastrand::Rng;
use serde::ser::{Serialize, SerializeTuple, Serializer};
use setdress_pack::*;

use crate::sample;

/// Encodes as exactly these bytes.
struct Raw(Vec<u8>);

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(self.0.len())?;
        self.0.iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    }
}

fn seeds() -> impl Iterator<Item = Rng> {
    (0..std::env::var("SETDRESS_FUZZ_RUNS").map_or(10_000, |runs| runs.parse().unwrap())).map(Rng::with_seed)
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.u32(1..4) {
        let at = random.usize(..=bytes.len());
        let (removed, inserted) = match random.u32(0..6) {
            0 => (random.usize(1..9), Vec::new()),
            1 => (0, vec![random.u8(..)]),
            2 => (1, vec![0xff, 0xff, 0xff, 0xff, 0x0f]),
            3 => (1, vec![random.u8(..5)]),
            4 => (16, vec![random.u8(9..13); 16]),
            _ => (1, vec![random.u8(..)]),
        };
        bytes.splice(at..(at + removed).min(bytes.len()), inserted);
    }
}

/// Does all that a game would, and says whether the level verified.
fn play(level: &CookedLevel) -> bool {
    let mut world = World::default();
    world.update(&sample::level()).unwrap();
    let placed = world.update(level).is_ok();
    let mut posed = true;
    for geometry in level.ids(Kind::Geometry).filter_map(|id| level.geometry(id).ok()) {
        let mut indices = geometry.lods.iter().flat_map(|lod| &lod.indices);
        assert!(indices.all(|&at| (at as usize) < geometry.positions.len()));
        posed &= world.nodes().all(|placed| world.pose(level, placed.node.id, &mut geometry.clone()).is_ok());
    }
    for texture in level.ids(Kind::Texture).filter_map(|id| level.texture(id).ok()) {
        assert_eq!(texture.to_rgba8().mips[0].len() as u32, texture.width * texture.height * 4);
    }
    let verified = level.verify().is_ok();
    assert!(!verified || placed && posed, "a level that verifies must play");
    verified
}

#[test]
fn any_flipped_bit_or_lost_end_is_refused() {
    let bytes = sample::pack(&sample::level(), None).to_bytes().unwrap();
    for at in 0..bytes.len() {
        assert!(Pack::from_bytes(bytes[..at].to_vec()).is_err(), "cut at {at}");
        for bit in 0..8 {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << bit;
            assert!(Pack::from_bytes(flipped).is_err(), "bit {bit} of byte {at}");
        }
    }
    assert!(Pack::from_bytes([&bytes[..], &[0]].concat()).is_err());
}

#[test]
fn a_wrong_manifest_with_a_right_hash_never_gives_a_wrong_level() {
    let level = sample::level();
    let bytes = sample::pack(&level, None).to_bytes().unwrap();
    let (manifest, blocks) =
        bytes[32..].split_at(u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize);
    let mut mounted = 0;
    for mut random in seeds() {
        let mut manifest = manifest.to_vec();
        mutate(&mut manifest, &mut random);
        let length = (manifest.len() as u32).to_le_bytes();
        let file = [&bytes[..12], &length, &Id::of(&manifest).0, &manifest, blocks].concat();
        let mut mounts = Mounts::default();
        if Pack::from_bytes(file).and_then(|pack| mounts.mount(&pack)).is_ok() {
            mounted += 1;
            for (key, _) in mounts.level().entries() {
                assert!(
                    mounts.level().bytes(key).ok().is_none_or(|bytes| bytes == level.bytes(key).unwrap())
                );
            }
        }
    }
    assert!(mounted > 0);
}

#[test]
fn wrong_entries_with_right_hashes_fail_cleanly_or_play() {
    let whole = sample::level();
    let keys: Vec<Key> = whole.entries().map(|(key, _)| key).collect();
    let mut outcomes = [0, 0];
    for mut random in seeds() {
        let key = *random.choice(&keys).unwrap();
        let mut bytes = whole.bytes(key).unwrap().to_vec();
        mutate(&mut bytes, &mut random);
        let (mut level, entry) = (whole.clone(), Entry::encode(&Raw(bytes)));
        level.insert(if key.kind.is_content_addressed() { key.kind.key(entry.hash()) } else { key }, entry);
        outcomes[usize::from(play(&level))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

#[test]
fn any_block_of_any_texture_format_decodes() {
    use TextureFormat::*;
    for mut random in seeds() {
        let format = random.choice([Bc7, Bc5, Etc2Rgb, Etc2Rgba, EacRg]).unwrap();
        let block: Vec<u8> = (0..format.block().1).map(|_| random.u8(..)).collect();
        let texture = Texture { format, srgb: false, width: 4, height: 4, mips: vec![block.into()] };
        assert_eq!(texture.to_rgba8().mips[0].len(), 64);
    }
}
