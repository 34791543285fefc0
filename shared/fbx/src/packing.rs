//! Images that are made of two, since glTF keeps opacity with the colour, and roughness with metalness.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use image::imageops::{FilterType, resize};
use image::{DynamicImage, GrayImage, Rgba, RgbaImage};
use setdress_blob::image::{Meaning, convert, decode_bytes, write_png};
use setdress_import::{Result, invalid};
use setdress_model::BlobHash;

use crate::images::Image;

const WHITE: Rgba<u8> = Rgba([u8::MAX; 4]);

/// The latest results of work on texels. The pieces of a kit all name the same maps, and each is read by itself.
struct Recent<K, V>(Mutex<VecDeque<(K, Pending<V>)>>);

type Pending<V> = Arc<OnceLock<Outcome<V>>>;

type Outcome<V> = Result<V, String>;

impl<K: Eq, V: Clone> Recent<K, V> {
    const KEPT: usize = 16;

    const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    fn get_or_make(&self, key: K, make: impl FnOnce() -> Outcome<V>) -> Result<V> {
        let mut results = self.0.lock().expect("nothing panics under it");
        let earlier = results.iter().position(|it| it.0 == key).and_then(|index| results.remove(index));
        let result = earlier.map(|it| it.1).unwrap_or_default();
        results.push_front((key, result.clone()));
        results.truncate(Self::KEPT);
        drop(results);
        result.get_or_init(make).clone().map_err(|why| invalid!("{why}"))
    }
}

/// An image's hash, its name, which the result takes, and whether it is to be inverted.
type Key = Option<(BlobHash, String, bool)>;

fn key(image: &Image, is_inverted: bool) -> Key {
    Some((image.hash, image.name.clone(), is_inverted))
}

/// The colour with the opacity map as its alpha, and the `alpha_mode` that shows it.
///
/// The map's own alpha counts if it has any, and else its brightness. Programs also link a colour's image to the
/// opacity when it has no alpha, which means nothing.
pub fn with_opacity(color: Option<&Arc<Image>>, opacity: &Image) -> Result<(Arc<Image>, &'static str)> {
    static MADE: Recent<[Key; 2], (Arc<Image>, &str)> = Recent::new();
    MADE.get_or_make([color.and_then(|it| key(it, false)), key(opacity, false)], || {
        let map = texels(opacity, Meaning::Data)?;
        let own = color.filter(|color| color.hash == opacity.hash);
        let mut alpha = GrayImage::from_fn(map.width(), map.height(), |x, y| [map[(x, y)][3]].into());
        if own.is_none() && alpha.iter().all(|it| *it == u8::MAX) {
            alpha = DynamicImage::from(map).into_luma8();
        }
        let mode = match alpha.iter().filter(|it| **it < u8::MAX).max() {
            None => "opaque",
            Some(0) => "mask",
            Some(_) => "blend",
        };
        let image = match (own, color) {
            (Some(own), _) => own.clone(),
            (_, Some(color)) => encode(&color.name, with_channel(texels(color, Meaning::Color)?, 3, alpha))?,
            (_, None) => encode(&opacity.name, with_channel(RgbaImage::from_pixel(1, 1, WHITE), 3, alpha))?,
        };
        Ok((image, mode))
    })
}

/// Roughness in green and metalness in blue. Each map comes with whether it is to be inverted.
pub fn metallic_roughness(maps: [Option<(&Image, bool)>; 2]) -> Result<Arc<Image>> {
    static MADE: Recent<[Key; 2], Arc<Image>> = Recent::new();
    MADE.get_or_make(maps.map(|map| map.and_then(|(image, is_inverted)| key(image, is_inverted))), || {
        let (mut packed, mut name) = (RgbaImage::from_pixel(1, 1, WHITE), None);
        for (channel, map) in (1..).zip(maps) {
            let Some((image, is_inverted)) = map else { continue };
            // In a grey map all channels are alike, and in one that is packed already this is the right one.
            let map = texels(image, Meaning::Data)?;
            let value =
                |x, y| if is_inverted { u8::MAX - map[(x, y)][channel] } else { map[(x, y)][channel] };
            let values = GrayImage::from_fn(map.width(), map.height(), |x, y| [value(x, y)].into());
            packed = with_channel(packed, channel, values);
            name = name.or(Some(&*image.name));
        }
        encode(name.unwrap_or_default(), packed)
    })
}

/// Whether it is a normal map rather than heights. Programs put either in the slot for bumps.
pub fn has_normals(image: &Image) -> Result<bool> {
    static FOUND: Recent<Key, bool> = Recent::new();
    FOUND.get_or_make(key(image, false), || {
        let texels = texels(image, Meaning::Data)?;
        let is_bluish = |Rgba([red, green, blue, _]): &&Rgba<u8>| blue > red.min(green) && *blue >= 128;
        Ok(texels.pixels().filter(is_bluish).count() * 2 > texels.pixels().len())
    })
}

fn texels(image: &Image, meaning: Meaning) -> Outcome<RgbaImage> {
    let decoded =
        convert(&image.bytes).and_then(|png| decode_bytes(png.as_deref().unwrap_or(&image.bytes), meaning));
    decoded.map_err(|why| format!("the image {:?} cannot be read: {why}", image.name))
}

fn encode(name: &str, texels: RgbaImage) -> Outcome<Arc<Image>> {
    let mut bytes = Vec::new();
    write_png(texels.into(), &mut bytes).map_err(|error| format!("{name:?} cannot be encoded: {error}"))?;
    Ok(Arc::new(Image { name: name.to_owned(), hash: BlobHash::of(&bytes), bytes }))
}

/// The texels with one channel replaced, at the size of the larger of the two.
fn with_channel(mut texels: RgbaImage, channel: usize, mut values: GrayImage) -> RgbaImage {
    let (width, height) =
        if values.len() > texels.pixels().len() { values.dimensions() } else { texels.dimensions() };
    if texels.dimensions() == (1, 1) {
        texels = RgbaImage::from_pixel(width, height, texels[(0, 0)]);
    } else if texels.dimensions() != (width, height) {
        texels = resize(&texels, width, height, FilterType::Triangle);
    }
    if values.dimensions() != (width, height) {
        values = resize(&values, width, height, FilterType::Triangle);
    }
    for (texel, value) in texels.pixels_mut().zip(values.iter()) {
        texel[channel] = *value;
    }
    texels
}
