//! TGA, TIFF and BMP, which an import turns into a format that a level stores, and that looks the same.

mod tiffs;

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use self::tiffs::{decode_unusual, has_associated_alpha, with_spare_channel_as_alpha};
use super::{CUT_OFF, Format, check_size, hdr::encode_exr, limits};

fn foreign_format(file: &[u8]) -> Option<ImageFormat> {
    match *file {
        _ if Format::of(file).is_some() => None,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(ImageFormat::Tiff),
        [b'B', b'M', ..] => Some(ImageFormat::Bmp),
        // A TGA has no signature, but few values are valid for its palette, its type and its depth.
        [_, 0 | 1, 1..=3 | 9..=11, ..] if matches!(file.get(16), Some(8 | 15 | 16 | 24 | 32)) => {
            Some(ImageFormat::Tga)
        }
        _ => None,
    }
}

/// Whether a file starts like an image that can be a texture, as it is or once it is [converted](convert).
pub fn is_importable(file: &[u8]) -> bool {
    match Format::of(file) {
        Some(format) => !matches!(format, Format::Avif | Format::Dds),
        None => needs_converting(file),
    }
}

pub fn needs_converting(file: &[u8]) -> bool {
    foreign_format(file).is_some()
}

/// A TGA, TIFF or BMP as a PNG of the same depth or, if it has floats, as an EXR. Any other file gives nothing.
pub fn convert(file: &[u8]) -> Result<Option<Vec<u8>>, String> {
    let Some(format) = foreign_format(file) else { return Ok(None) };
    let with_alpha = with_spare_channel_as_alpha(file);
    let file = with_alpha.as_deref().unwrap_or(file);
    let mut image = match decode_unusual(file)? {
        Some(image) => image,
        None => decode_usual(file, format)?,
    };

    let is_multiplied = format == ImageFormat::Tiff && has_associated_alpha(file);
    match &mut image {
        DynamicImage::ImageRgba8(image) if is_multiplied => divide_by_alpha(image, u8::MAX),
        DynamicImage::ImageRgba16(image) if is_multiplied => divide_by_alpha(image, u16::MAX),
        DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_) => {
            return encode_exr(&image.into_rgba32f(), !is_multiplied).map(Some);
        }
        _ => {}
    }
    let mut converted = Cursor::new(Vec::new());
    image.write_to(&mut converted, ImageFormat::Png).map_err(cause)?;
    Ok(Some(converted.into_inner()))
}

fn decode_usual(file: &[u8], format: ImageFormat) -> Result<DynamicImage, String> {
    let reader = || ImageReader::with_format(Cursor::new(file), format);
    let (width, height) = reader().into_dimensions().map_err(cause)?;
    let mut reader = reader();
    reader.limits(limits(check_size(width, height)?));
    let mut decoder = reader.into_decoder().map_err(cause)?;
    let orientation = decoder.orientation().map_err(cause)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(cause)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn cause(error: ImageError) -> String {
    match error {
        // The file is in memory, so nothing else can go wrong with reading it.
        ImageError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => CUT_OFF.to_owned(),
        ImageError::Unsupported(error) if error.format_hint() == ImageFormat::Tiff.into() => {
            format!("save it as an RGB or RGBA TIFF of 8, 16 or 32 bits, or as PNG ({error})")
        }
        error => error.to_string(),
    }
}

fn divide_by_alpha<T: Copy + Into<u32> + TryFrom<u32>>(channels: &mut [T], white: T) {
    for [colors @ .., alpha] in channels.as_chunks_mut::<4>().0 {
        let alpha: u32 = (*alpha).into();
        for color in colors {
            let divided = ((*color).into() * white.into() + alpha / 2).checked_div(alpha).unwrap_or(0);
            *color = T::try_from(divided).unwrap_or(white);
        }
    }
}

#[cfg(test)]
mod tests {
    use image::{ImageBuffer, Rgb, Rgb32FImage, Rgba, RgbaImage};
    use tiff::encoder::{TiffEncoder, colortype};
    use tiff::tags::Tag;

    use super::*;
    use crate::image::{Meaning, decode, decode_bytes};

    fn file(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    #[test]
    fn converting_keeps_every_texel_and_refuses_a_file_that_is_cut_off() {
        let clear = RgbaImage::from_fn(5, 3, |x, y| Rgba([x as u8 * 50, y as u8, 7, x as u8 * 60])).into();
        let deep = ImageBuffer::from_fn(5, 3, |x, y| Rgb([x as u16 * 9001, y as u16, 257])).into();
        let (tga, tiff, bmp) = (ImageFormat::Tga, ImageFormat::Tiff, ImageFormat::Bmp);
        for (image, format) in [(&clear, tga), (&clear, tiff), (&clear, bmp), (&deep, tiff)] {
            let file = file(image, format);
            assert_eq!(decode(&convert(&file).unwrap().unwrap()).unwrap(), *image, "{format:?}");
            assert!(convert(&file[..file.len() / 2]).is_err(), "{format:?}");
        }
    }

    #[test]
    fn a_tiffs_fourth_channel_is_its_opacity_however_it_is_declared() {
        for (extra_samples, red) in [(0_u16, 100), (1, 199), (2, 100)] {
            let mut file = Cursor::new(Vec::new());
            let mut encoder = TiffEncoder::new(&mut file).unwrap();
            let mut image = encoder.new_image::<colortype::RGBA8>(1, 1).unwrap();
            image.encoder().write_tag(Tag::ExtraSamples, extra_samples).unwrap();
            image.write_data(&[100, 0, 0, 128]).unwrap();
            let png = convert(file.get_ref()).unwrap().unwrap();
            assert_eq!(decode(&png).unwrap().as_bytes(), [red, 0, 0, 128], "{extra_samples}");
        }
    }

    /// A TIFF of one strip, converted and decoded.
    fn from_tiff([width, height]: [u16; 2], tags: &[(Tag, &[u16])], strip: &[u8]) -> DynamicImage {
        let mut file = Cursor::new(Vec::new());
        let mut encoder = TiffEncoder::new(&mut file).unwrap();
        let mut directory = encoder.image_directory().unwrap();
        let start = directory.write_data(strip).unwrap() as u16;
        let place = [(Tag::StripOffsets, start), (Tag::StripByteCounts, strip.len() as u16)];
        for (tag, value) in [[(Tag::ImageWidth, width), (Tag::ImageLength, height)], place].concat() {
            directory.write_tag(tag, value).unwrap();
        }
        tags.iter().for_each(|(tag, values)| directory.write_tag(*tag, *values).unwrap());
        directory.finish().unwrap();
        decode(&convert(file.get_ref()).unwrap().unwrap()).unwrap()
    }

    #[test]
    fn a_tiffs_palette_gives_its_colours() {
        for (bits, indices) in [(8_u16, &[1_u8, 0, 2, 2, 2, 1][..]), (4, &[0x10, 0x20, 0x22, 0x10])] {
            let mut palette = vec![0_u16; 3 << bits];
            (palette[1], palette[(2 << bits) + 2]) = (0xffff, 0x8080);
            let tags = [
                (Tag::ColorMap, &palette[..]),
                (Tag::PhotometricInterpretation, &[3]),
                (Tag::BitsPerSample, &[bits]),
            ];
            let (red, blue) = ([255, 0, 0], [0, 0, 128]);
            let expected = [red, [0; 3], blue, blue, blue, red].concat();
            assert_eq!(from_tiff([3, 2], &tags, indices).as_bytes(), expected, "{bits}");
        }
    }

    #[test]
    fn a_tiff_of_half_floats_or_of_grey_floats_keeps_its_range() {
        let texel = |colors: u16, channels: u16, bits: u16, strip: &[u8]| {
            let tags = [
                (Tag::PhotometricInterpretation, &[colors][..]),
                (Tag::SamplesPerPixel, &[channels]),
                (Tag::BitsPerSample, &[bits; 3][..channels.into()]),
                (Tag::SampleFormat, &[3; 3][..channels.into()]),
            ];
            from_tiff([1, 1], &tags, strip).to_rgb32f()[(0, 0)].0
        };
        assert_eq!(texel(2, 3, 16, &[0x3800, 0, 0x5400].map(u16::to_ne_bytes).concat()), [0.5, 0.0, 64.0]);
        assert_eq!(texel(1, 1, 32, &2.5_f32.to_ne_bytes()), [2.5; 3]);
    }

    #[test]
    fn floats_keep_their_range_and_become_bytes_by_their_meaning() {
        let image = Rgb32FImage::from_pixel(2, 2, Rgb([0.5, 0.0, 64.0])).into();
        let tiff = convert(&file(&image, ImageFormat::Tiff)).unwrap().unwrap();
        for file in [tiff, file(&image, ImageFormat::OpenExr), file(&image, ImageFormat::Hdr)] {
            assert_eq!(convert(&file), Ok(None));
            let decoded = decode(&file).unwrap();
            assert_eq!(decoded.to_rgb32f()[(1, 1)].0, [0.5, 0.0, 64.0]);
            assert_eq!(decode_bytes(&file, Meaning::Color).unwrap()[(1, 1)].0, [188, 0, 255, 255]);
            assert_eq!(decode_bytes(&file, Meaning::Data).unwrap()[(1, 1)].0, [128, 0, 255, 255]);
            assert!(decode(&file[..file.len() - 3]).is_err());
        }
    }

    #[test]
    fn opacity_scales_no_float_and_a_lone_red_channel_is_grey() {
        use exr::prelude::{Image, SpecificChannels, WritableImage};

        let faint = image::Rgba32FImage::from_pixel(1, 1, Rgba([0.5, 0.25, 1.0, 0.25])).into();
        let exr = convert(&file(&faint, ImageFormat::Tiff)).unwrap().unwrap();
        assert_eq!(decode_bytes(&exr, Meaning::Data).unwrap()[(0, 0)].0, [128, 64, 255, 64]);
        assert_eq!(decode_bytes(&exr, Meaning::Color).unwrap()[(0, 0)].0, [188, 137, 255, 64]);

        let (red, mut exr) = (SpecificChannels::build().with_channel("R"), Cursor::new(Vec::new()));
        Image::from_channels((1, 1), red.with_pixel_fn(|_| (0.5_f32,)))
            .write()
            .to_buffered(&mut exr)
            .unwrap();
        assert_eq!(decode_bytes(exr.get_ref(), Meaning::Data).unwrap()[(0, 0)].0, [128, 128, 128, 255]);
    }

    #[test]
    fn a_header_that_promises_too_much_is_refused_before_any_memory_is_taken() {
        let tga = [&[0, 0, 10][..], &[0; 9], &[0xff; 4], &[32, 8]].concat();
        assert!(convert(&tga).unwrap_err().contains("65535x65535"));
        assert!(decode(b"#?RGBE\n\n-Y 99999 +X 9\n").unwrap_err().contains("9x99999"));
    }
}
