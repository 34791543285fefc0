use setdress_geometry::*;

fn square(mode: Mode, indices: Option<Vec<u32>>) -> Geometry {
    let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [1.0, 2.0, -3.0]];
    Geometry::new(mode, indices).with(POSITION, Array::from_floats(&corners))
}

fn coloured_and_morphed() -> Geometry {
    let colours = Array::new(Component::U8, Shape::Vec3, true, [255, 0, 51].repeat(4)).unwrap();
    let mut geometry = square(Mode::Triangles, Some(vec![0, 1, 2])).with(COLOR_0, colours);
    geometry.targets.push(square(Mode::Points, None).attributes);
    geometry
}

#[test]
fn geometry_keeps_its_component_types_and_targets() {
    let geometry = coloured_and_morphed();
    let decoded = Geometry::decode(&geometry.encode().unwrap()).unwrap();
    assert_eq!(decoded, geometry);
    assert_eq!(decoded.attribute(COLOR_0, [1.0; 4]).unwrap()[3], [1.0, 0.0, 0.2, 1.0]);
    assert_eq!(decoded.bounds().map(|it| it.corners()), Some([[0.0, 0.0, -3.0], [1.0, 2.0, 0.0]]));
}

#[test]
fn the_stored_form_of_a_point_never_changes() {
    let point =
        Geometry::new(Mode::Points, Some(vec![0])).with(POSITION, Array::from_floats(&[[1.0, 0.0, 0.0]]));
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let rest = words(&[5126, 2, 0, 12, 1f32.to_bits(), 0, 0, 0, 1, 2, 0]);
    assert_eq!(point.encode().unwrap(), [b"SDGE", &words(&[1, 0, 1, 8])[..], b"POSITION", &rest].concat());
}

#[test]
fn indices_widen_when_sixteen_bits_are_too_few() {
    for (vertices, component) in [(65_535, Component::U16), (65_536, Component::U32)] {
        let positions = Array::from_floats(&vec![[0.0; 3]; vertices as usize]);
        let geometry = Geometry::new(Mode::Points, Some(vec![vertices - 1])).with(POSITION, positions);
        assert_eq!(geometry.index_array().unwrap().component(), component);
        assert_eq!(Geometry::decode(&geometry.encode().unwrap()).unwrap(), geometry);
    }
}

#[test]
fn strips_fans_and_loops_unfold_as_gltf_says() {
    assert_eq!(square(Mode::TriangleStrip, None).triangles(), [[0, 1, 2], [1, 3, 2]]);
    assert_eq!(square(Mode::TriangleFan, None).triangles(), [[1, 2, 0], [2, 3, 0]]);
    assert_eq!(square(Mode::LineLoop, Some(vec![0, 1, 3])).lines(), [[0, 1], [1, 3], [3, 0]]);
    assert_eq!(square(Mode::Lines, None).lines(), [[0, 1], [2, 3]]);
    assert!(square(Mode::Lines, None).triangles().is_empty());
}

#[test]
fn the_least_signed_value_reads_as_minus_one() {
    let array = Array::new(Component::I8, Shape::Vec3, true, vec![128, 129, 127]).unwrap();
    assert_eq!(array.floats(), [-1.0, -1.0, 1.0]);
}

#[test]
fn inconsistent_geometry_is_not_stored() {
    let past_the_end = square(Mode::Points, Some(vec![4]));
    assert_eq!(past_the_end.encode(), Err(Error::IndexOutOfRange { index: 4, vertices: 4 }));
    let short = square(Mode::Points, None).with(NORMAL, Array::from_floats(&[[0.0; 3]]));
    assert!(matches!(short.encode(), Err(Error::AttributeLength { found: 1, expected: 4, .. })));
    let flat = square(Mode::Points, None).with(NORMAL, Array::from_floats(&[[0.0; 2]; 4]));
    assert!(matches!(flat.encode(), Err(Error::AttributeShape { .. })));
}

#[test]
fn a_damaged_blob_is_refused_or_still_consistent() {
    let blob = coloured_and_morphed().encode().unwrap();
    for position in 0..blob.len() {
        assert!(Geometry::decode(&blob[..position]).is_err());
        for flip in [1, 0x80, 0xff] {
            let mut damaged = blob.clone();
            damaged[position] ^= flip;
            if let Ok(geometry) = Geometry::decode(&damaged) {
                let indices = geometry.triangles().into_flattened();
                assert!(indices.iter().all(|&index| (index as usize) < geometry.vertex_count()));
            }
        }
    }
}

#[test]
fn matrices_and_curves_round_trip_and_are_told_apart() {
    let matrices = Array::from_floats(&[[0.5; 16]; 2]);
    assert_eq!(Array::decode(&matrices.encode().unwrap()).unwrap(), matrices);
    let (times, values) = (Array::from_floats(&[[0.0], [1.0]]), Array::from_floats(&[[1.0; 3]; 2]));
    let mut curves = Curves(vec![Curve { interpolation: Interpolation::Step, times, values }]);
    let blob = curves.encode().unwrap();
    assert_eq!(Curves::decode(&blob).unwrap(), curves);
    assert_eq!(Geometry::decode(&blob), Err(Error::WrongTag("geometry")));
    curves.0[0].interpolation = Interpolation::CubicSpline;
    assert_eq!(curves.encode(), Err(Error::CurveLength { times: 2, values: 2 }));
}
