//! Heightmaps as files: raw ones that say nothing of themselves, and exports that come back.

use serde_json::json;
use setdress_world::{ByteOrder, Heightmap, RawError};

use crate::{TestLevel, id};

/// Hills on a slope, with some noise.
fn hills([columns, rows]: [usize; 2]) -> Heightmap {
    let mut random = fastrand::Rng::with_seed(3);
    let height = |index: usize| {
        let (x, z) = ((index % columns) as f32, (index / columns) as f32);
        (20_000.0 + 9000.0 * (x / 17.0).sin() * (z / 13.0).cos() + 40.0 * z) as u16 + random.u16(..12)
    };
    Heightmap { columns, rows, values: (0..columns * rows).map(height).collect() }
}

fn raw(heights: &Heightmap, order: ByteOrder) -> Vec<u8> {
    let bytes = if order == ByteOrder::Big { u16::to_be_bytes } else { u16::to_le_bytes };
    heights.values.iter().copied().flat_map(bytes).collect()
}

#[test]
fn the_shape_and_byte_order_of_a_raw_file_are_found_from_its_ground() {
    for size in [[128, 128], [256, 64], [64, 256], [513, 257], [129, 129], [512, 32], [300, 300]] {
        for order in [ByteOrder::Little, ByteOrder::Big] {
            for likely in [None, Some([128, 128])] {
                let found = Heightmap::from_raw(&raw(&hills(size), order), None, likely, None);
                assert!(found == Ok((hills(size), order)), "{size:?}, {order:?}, {likely:?}");
            }
        }
    }
}

#[test]
fn a_raw_file_that_could_be_read_in_several_ways_has_the_default_or_is_refused() {
    let read = |file: &[u8], likely| {
        Heightmap::from_raw(file, None, likely, None).map(|(it, order)| (it.columns, it.rows, order))
    };
    assert_eq!(read(&[0; 2 * 64], None), Ok((8, 8, ByteOrder::Little)));
    assert_eq!(read(&[0; 2 * 64], Some([16, 4])), Ok((16, 4, ByteOrder::Little)));
    assert!(matches!(read(&[0; 2 * 48], None), Err(RawError::UnclearShape(..))));
    for bytes in [0, 129, 2 * 101] {
        assert_eq!(read(&vec![0; bytes], None), Err(RawError::NoShape(bytes)));
    }

    let mut coarse = hills([128, 128]);
    coarse.values.iter_mut().for_each(|value| *value &= 0xff00);
    assert_eq!(read(&raw(&coarse, ByteOrder::Little), None), Ok((128, 128, ByteOrder::Little)));
    let big = raw(&coarse, ByteOrder::Big);
    assert_eq!(read(&big, None), Err(RawError::UnclearByteOrder));
    assert!(Heightmap::from_raw(&big, None, None, Some(ByteOrder::Big)) == Ok((coarse, ByteOrder::Big)));
}

#[test]
fn an_export_notes_the_sculpting_that_it_includes() {
    let mut test = TestLevel::new(json!({"columns": 33, "rows": 33}));
    test.add("other", "terrain", json!({}));
    let dab = |tool| json!({"tool": tool, "points": [[0, 0, 0]]});
    test.add("hill", "stroke", dab("raise"));
    test.add("paint", "stroke", dab("paint"));
    let (heights, notes) = test.world.terrain(id("land")).unwrap().heightmap();
    let notes = notes.exported_at(7, &test.level);
    assert_eq!(notes.strokes, [id("hill")]);
    assert_eq!(Heightmap::notes(&heights.to_png(Some(notes.clone())).unwrap()), Some(notes.clone()));

    test.add("later", "stroke", dab("lower"));
    test.update("hill", json!({"name": "Knoll"}));
    assert!(notes.matches(&test.level));
    let changes: [fn(&mut TestLevel); 4] = [
        |test| test.update("hill", json!({"height": 40})),
        |test| test.update("land", json!({"spacing": 2})),
        |test| test.delete("hill"),
        |test| drop(test.add("lane", "road", json!({}))),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut changed = test.clone();
        change(&mut changed);
        assert!(!notes.matches(&changed.level), "{number}");
    }
}

#[test]
fn a_raw_file_that_is_cut_off_or_of_an_unusual_shape_is_refused_until_its_size_is_given() {
    let whole = raw(&hills([129, 129]), ByteOrder::Little);
    let by_chance = [20_000, 2 * 128 * 128, 2 * 127 * 127, 2 * 101 * 101, 16_384, 8192, 2 * 129 * 100];
    for bytes in by_chance.into_iter().chain((2000..whole.len()).step_by(1000)) {
        for likely in [None, Some([129, 129])] {
            assert!(Heightmap::from_raw(&whole[..bytes], None, likely, None).is_err(), "{bytes}, {likely:?}");
        }
    }
    let (size, odd) = ([300, 200], raw(&hills([300, 200]), ByteOrder::Little));
    assert_eq!(Heightmap::from_raw(&odd, None, None, None).err(), Some(RawError::UnusualShape(size)));
    for (given, likely) in [(Some(size), None), (None, Some(size))] {
        assert!(Heightmap::from_raw(&odd, given, likely, None) == Ok((hills(size), ByteOrder::Little)));
    }
}

#[test]
fn a_raw_file_of_8_bits_has_its_own_shape_and_one_of_32_is_refused() {
    for size in [[256, 256], [257, 257], [128, 512], [512, 128], [513, 257]] {
        let mut heights = hills(size);
        let floats = heights.values.iter().map(|value| f32::from(*value) / 65_535.0);
        for bytes in [f32::to_le_bytes, f32::to_be_bytes] {
            let file: Vec<u8> = floats.clone().flat_map(bytes).collect();
            for given in [None, Some(size)] {
                assert_eq!(
                    Heightmap::from_raw(&file, given, None, None).err(),
                    Some(RawError::ThirtyTwoBits)
                );
            }
        }
        let narrow: Vec<u8> = heights.values.iter().map(|value| (value >> 8) as u8).collect();
        heights.values = narrow.iter().map(|byte| u16::from(*byte) * 257).collect();
        for (given, likely) in [(None, None), (Some(size), None), (None, Some([128, 256]))] {
            let read = Heightmap::from_raw(&narrow, given, likely, None).map(|(it, _)| it == heights);
            assert_eq!(read, Ok(true), "{size:?}, {given:?}, {likely:?}");
        }
        let read =
            Heightmap::from_raw(&heights.to_raw(), None, Some(size), None).map(|(it, _)| it == heights);
        assert_eq!(read, Ok(true), "{size:?} in 16 bits");
    }
    let half = &hills([128, 128]).to_raw()[..128 * 128];
    assert!(matches!(
        Heightmap::from_raw(half, Some([128, 128]), None, None),
        Err(RawError::WrongSize { .. })
    ));
}
