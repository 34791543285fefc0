//! Heightmaps as files: raw ones that say nothing of themselves, and exports that come back.

use serde_json::json;
use setdress_world::{ByteOrder, Heightmap, RawError, edit};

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
    for size in [[128, 128], [256, 64], [64, 256], [513, 257], [129, 129], [512, 32], [300, 200]] {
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
    let (heights, mut notes) = test.world.terrain(id("land")).unwrap().heightmap();
    assert_eq!(Heightmap::notes(&heights.to_png(Some(notes.clone())).unwrap()), Some(notes.clone()));
    test.add("later", "stroke", dab("lower"));

    assert_eq!(edit::included_strokes(&test.level, id("land"), Some(&notes)), Some(vec![id("hill")]));
    assert_eq!(edit::included_strokes(&test.level, id("other"), Some(&notes)), Some(Vec::new()));
    notes.terrain = Some(id("other"));
    assert_eq!(edit::included_strokes(&test.level, id("land"), Some(&notes)), None);
}
