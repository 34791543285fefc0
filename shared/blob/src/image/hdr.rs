//! Images of linear floats, which can be brighter than white: OpenEXR and Radiance HDR.
//!
//! A level stores them as they came. Whatever needs eight bits makes them with [`decode_bytes`], once it knows what the
//! image is for.

use std::io::{BufRead, Cursor, Seek};

use exr::{
    meta::MetaData,
    prelude::{
        Image, ReadChannels, ReadLayers, ReadSpecificChannel, SpecificChannels, Text, Vec2, WritableImage,
    },
};
use image::{DynamicImage, ImageDecoder, Rgba, Rgba32FImage, RgbaImage, codecs::hdr::HdrDecoder};

use super::{Format, decode};

/// An EXR's colours are multiplied by its opacity. One that was made from another file says this if they are not.
const STRAIGHT_ALPHA: &str = "straight alpha";

/// What an image's numbers are to the material that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Light, which eight bits hold on the sRGB curve.
    Color,
    /// Anything else, such as normals or roughness.
    Data,
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

/// Some programs sign their files `#?RGBE`, which the strict decoder refuses.
fn radiance_decoder<R: BufRead>(file: R) -> Result<HdrDecoder<R>, String> {
    HdrDecoder::new_nonstrict(file).map_err(text)
}

pub(super) fn radiance_size(file: impl BufRead) -> Result<(u32, u32), String> {
    Ok(radiance_decoder(file)?.dimensions())
}

pub(super) fn decode_radiance(file: &[u8]) -> Result<DynamicImage, String> {
    DynamicImage::from_decoder(radiance_decoder(file)?).map_err(text)
}

/// What an EXR says of its first part.
pub(super) struct ExrHeader {
    pub size: (u32, u32),
    /// The channel that is its red or its grey.
    first_channel: String,
    is_grey: bool,
    has_straight_alpha: bool,
}

pub(super) fn exr_header(file: impl BufRead) -> Result<ExrHeader, String> {
    let header = MetaData::read_from_buffered(file, false).map_err(text)?.headers.into_iter().next();
    let header = header.filter(|it| !it.deep).ok_or("it has no flat image")?;
    let mut names: Vec<_> = header.channels.list.iter().map(|channel| channel.name.to_string()).collect();
    let is_grey = !names.iter().any(|name| name == "G" || name == "B");
    names.retain(|name| !["G", "B", "A"].contains(&name.as_str()));
    let first = match &names[..] {
        _ if names.iter().any(|name| name == "R") => "R",
        [grey] => grey,
        _ => return Err("it has neither the channels R, G and B nor a single grey one".to_owned()),
    };
    let side = |side: usize| u32::try_from(side).unwrap_or(u32::MAX);
    Ok(ExrHeader {
        size: (side(header.layer_size.width()), side(header.layer_size.height())),
        first_channel: first.to_owned(),
        is_grey,
        has_straight_alpha: header.own_attributes.comments.as_ref().is_some_and(|it| it == STRAIGHT_ALPHA),
    })
}

pub(super) fn encode_exr(image: &Rgba32FImage, has_straight_alpha: bool) -> Result<Vec<u8>, String> {
    let texel = |Vec2(x, y): Vec2<usize>| <(f32, f32, f32, f32)>::from(image[(x as u32, y as u32)].0);
    let mut exr = Image::from_channels(
        (image.width() as usize, image.height() as usize),
        SpecificChannels::rgba(texel),
    );
    exr.layer_data.attributes.comments = has_straight_alpha.then(|| Text::from(STRAIGHT_ALPHA));
    let mut file = Cursor::new(Vec::new());
    exr.write().to_buffered(&mut file).map_err(text)?;
    Ok(file.into_inner())
}

/// `image` would refuse the grey files that roughness and height maps are, and take twice the memory.
pub(super) fn decode_exr(mut file: impl BufRead + Seek) -> Result<DynamicImage, String> {
    let ExrHeader { size: (width, height), first_channel: first, is_grey, .. } = exr_header(&mut file)?;
    file.rewind().map_err(text)?;
    let channels = exr::prelude::read().no_deep_data().largest_resolution_level().specific_channels();
    let channels = channels.required(first.as_str()).optional("G", 0.0).optional("B", 0.0).optional("A", 1.0);
    let put = move |image: &mut Rgba32FImage, Vec2(x, y): Vec2<usize>, texel: (f32, f32, f32, f32)| {
        let (red, green, blue, alpha) = texel;
        let texel = if is_grey { [red, red, red, alpha] } else { [red, green, blue, alpha] };
        if let Some(place) = image.get_pixel_mut_checked(x as u32, y as u32) {
            *place = Rgba(texel);
        }
    };
    let texels = channels.collect_pixels(|_, _| Rgba32FImage::new(width, height), put);
    let image = texels.first_valid_layer().all_attributes().from_buffered(file).map_err(text)?;
    Ok(image.layer_data.channel_data.pixels.into())
}

/// Any image that a level stores, in eight bits for each channel. What is brighter than white becomes white.
pub fn decode_bytes(file: &[u8], meaning: Meaning) -> Result<RgbaImage, String> {
    let image = decode(file)?;
    let is_multiplied = Format::of(file) == Some(Format::Exr) && !exr_header(file)?.has_straight_alpha;
    let byte = |value: f32| (value * 255.0 + 0.5) as u8;
    let color = |light: f32, alpha: f32| {
        let light = if is_multiplied && alpha > 0.0 && alpha < 1.0 { light / alpha } else { light };
        byte(if light <= 0.003_130_8 { light * 12.92 } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 })
    };
    let encode = |[red, green, blue, alpha]: [f32; 4]| match meaning {
        Meaning::Color => Rgba([color(red, alpha), color(green, alpha), color(blue, alpha), byte(alpha)]),
        Meaning::Data => Rgba([red, green, blue, alpha].map(byte)),
    };
    let (width, height) = (image.width(), image.height());
    Ok(match image {
        DynamicImage::ImageRgba32F(image) => {
            RgbaImage::from_fn(width, height, |x, y| encode(image[(x, y)].0))
        }
        DynamicImage::ImageRgb32F(image) => RgbaImage::from_fn(width, height, |x, y| {
            let [red, green, blue] = image[(x, y)].0;
            encode([red, green, blue, 1.0])
        }),
        image => image.into_rgba8(),
    })
}
