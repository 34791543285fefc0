//! Cooked textures.

use image::{ImageFormat, RgbaImage};
use setdress_cook::{Compression, Cooker, Profile};
use setdress_model::{Field, Kind, field};
use setdress_pack::{Filter, Sampler, Texture, TextureFormat, Wrap};

use crate::builder::*;

fn cook_file(
    file: Vec<u8>,
    slot: Field,
    alpha_mode: &str,
    compression: Compression,
) -> Result<Texture, String> {
    let mut builder = LevelBuilder::default();
    let blob = builder.blob(file);
    let texture = builder.add(Kind::Texture, [(field::IMAGE, blob.into())]);
    let material = builder.show([(slot, texture.into()), (field::ALPHA_MODE, alpha_mode.into())]);
    let cooked =
        builder.try_cook(&mut Cooker::new(Profile { compression, ..QUICK })).map_err(|it| it.to_string())?;
    Ok(cooked.texture(cooked.material(packed(material)).unwrap().textures[0].texture).unwrap())
}

fn cook(image: &RgbaImage, slot: Field, alpha_mode: &str, compression: Compression) -> Texture {
    cook_file(image_file(image, ImageFormat::Png), slot, alpha_mode, compression).unwrap()
}

/// The one texel of the smallest mip of two texels.
fn mean(texels: [[u8; 4]; 2], slot: Field, alpha_mode: &str) -> Vec<u8> {
    cook(&image(2, 1, |x, _| texels[x as usize]), slot, alpha_mode, Compression::None).mips[1].to_vec()
}

#[test]
fn mips_average_light_for_colours_and_numbers_for_data() {
    let texels = [[0, 0, 0, 255], [255; 4]];
    assert_eq!(mean(texels, field::BASE_COLOR_TEXTURE, "opaque"), [188, 188, 188, 255]);
    assert_eq!(mean(texels, field::OCCLUSION_TEXTURE, "opaque"), [128, 128, 128, 255]);
}

#[test]
fn a_flat_colour_is_the_same_in_every_mip() {
    let ramp = image(256, 2, |x, _| [(x / 2) as u8, 128 + (x / 2) as u8, 0, 255]);
    let ramp = cook(&ramp, field::EMISSIVE_TEXTURE, "opaque", Compression::None);
    assert_eq!(ramp.mips[1], (0..128).flat_map(|x| [x, 128 + x, 0, 255]).collect::<Vec<u8>>());
}

#[test]
fn clear_texels_do_not_darken_their_neighbours_unless_alpha_is_ignored() {
    let texels = [[255, 0, 0, 255], [0; 4]];
    assert_eq!(mean(texels, field::BASE_COLOR_TEXTURE, "blend"), [255, 0, 0, 128]);
    assert_eq!(mean(texels, field::BASE_COLOR_TEXTURE, "opaque"), [188, 0, 0, 128]);
}

#[test]
fn averaged_normals_have_unit_length() {
    let texels = [[255, 128, 128, 255], [128, 128, 255, 255]];
    assert_eq!(mean(texels, field::NORMAL_TEXTURE, "opaque")[..3], [218, 128, 218]);
}

#[test]
fn each_block_format_decodes_close_to_its_source() {
    let wave = |value: u32| (128.0 + 100.0 * (value as f32 / 25.0).sin()) as u8;
    for (compression, slot, alpha, format, channels) in [
        (Compression::Bc, field::BASE_COLOR_TEXTURE, true, TextureFormat::Bc7, 4),
        (Compression::Bc, field::NORMAL_TEXTURE, false, TextureFormat::Bc5, 2),
        (Compression::Etc2, field::BASE_COLOR_TEXTURE, false, TextureFormat::Etc2Rgb, 4),
        (Compression::Etc2, field::BASE_COLOR_TEXTURE, true, TextureFormat::Etc2Rgba, 4),
        (Compression::Etc2, field::NORMAL_TEXTURE, false, TextureFormat::EacRg, 2),
    ] {
        let source = image(128, 96, |x, y| {
            [wave(x), wave(y), wave(x + y), if alpha { wave(2 * x + 40) } else { 255 }]
        });
        let texture = cook(&source, slot, "blend", compression);
        assert_eq!((texture.format, texture.mips.len(), texture.srgb), (format, 8, channels == 4));
        let decoded = texture.to_rgba8();
        for channel in 0..channels {
            let errors = decoded.mips[0].iter().zip(source.iter()).skip(channel).step_by(4);
            let mean = errors.map(|(a, b)| f32::from(a.abs_diff(*b))).sum::<f32>() / (128.0 * 96.0);
            let is_etc_color =
                channel < 3 && matches!(format, TextureFormat::Etc2Rgb | TextureFormat::Etc2Rgba);
            assert!(mean < if is_etc_color { 4.0 } else { 2.0 }, "{format:?}, channel {channel}: {mean}");
        }
    }
}

#[test]
fn sizes_are_fitted_to_whole_blocks_and_to_the_profile() {
    for (size, expected) in [((101, 70), (104, 72)), ((1200, 300), (300, 76)), ((5, 3), (5, 3))] {
        let source = image(size.0, size.1, |_, _| [10, 90, 200, 255]);
        let texture = cook(&source, field::BASE_COLOR_TEXTURE, "opaque", Compression::Bc);
        assert_eq!((texture.width, texture.height), expected);
        let last = texture.to_rgba8().mips.pop().unwrap();
        assert_eq!(last, [10, 90, 200, 255][..]);
    }
}

#[test]
fn a_palette_keeps_its_exact_colours() {
    let palette = image(16, 16, |x, y| [(x * 97 + y * 31) as u8, (x * y * 53) as u8, (y * 151) as u8, 255]);
    let texture = cook(&palette, field::BASE_COLOR_TEXTURE, "opaque", Compression::Bc);
    assert_eq!(texture.mips[0], *palette.as_raw());
}

#[test]
fn jpeg_and_webp_are_read_by_their_content() {
    for format in [ImageFormat::Jpeg, ImageFormat::WebP] {
        let file = image_file(&image(8, 8, |_, _| [200, 100, 50, 255]), format);
        let texture = cook_file(file, field::BASE_COLOR_TEXTURE, "opaque", Compression::None).unwrap();
        let mut channels = texture.mips[3].iter().zip([200, 100, 50, 255]);
        assert!(channels.all(|(a, b)| a.abs_diff(b) <= 2), "{format:?}");
    }
}

#[test]
fn broken_and_oversized_images_are_refused() {
    let whole = image_file(&image(40, 40, |x, y| [x as u8, y as u8, 0, 255]), ImageFormat::Png);
    for (file, cause) in [
        (whole[..whole.len() / 2].to_vec(), "its image cannot be read"),
        (b"\xabKTX 20\xbb\r\n\x1a\n and no more".to_vec(), "Basis Universal"),
        (image_file(&RgbaImage::new(16_385, 1), ImageFormat::Png), "it is 16385x1"),
    ] {
        let error = cook_file(file, field::BASE_COLOR_TEXTURE, "opaque", Compression::Bc).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn textures_with_one_image_share_it_and_keep_their_samplers() {
    let mut builder = LevelBuilder::default();
    let textures = [(); 2].map(|_| builder.texture(&image(4, 4, |_, _| [7; 4])));
    builder.set(textures[1], field::WRAP_V, "mirrored_repeat");
    builder.set(textures[1], field::MIN_FILTER, "nearest");
    let materials = textures.map(|texture| builder.show([(field::BASE_COLOR_TEXTURE, texture.into())]));

    let cooked = builder.cook();
    let [plain, mirrored] = materials.map(|id| cooked.material(packed(id)).unwrap().textures.remove(0));
    assert_eq!((plain.texture, plain.sampler), (mirrored.texture, Sampler::default()));
    let wrap = [Wrap::Repeat, Wrap::Mirror];
    let expected = Sampler { magnify: Filter::Linear, minify: Filter::Nearest, mipmap: None, wrap };
    assert_eq!(mirrored.sampler, expected);
}
