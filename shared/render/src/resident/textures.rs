//! Textures of one size and format are layers of one array, so that changing them breaks no batch.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use foldhash::HashMap;
use setdress_pack::{self as pack, CookedLevel, Filter, Id, Sampler, TextureFormat, Wrap};

use crate::gpu::{Gpu, array_view, texture_descriptor};
use crate::{Error, Result};

/// A class whose textures come to more than this is spread over several arrays.
const ARRAY_BYTES_MAX: usize = 256 << 20;

/// What textures must share to be layers of one array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Class {
    pub width: u32,
    pub height: u32,
    mips: u32,
    format: TextureFormat,
    srgb: bool,
}

/// Where a texture is.
#[derive(Clone, Copy)]
pub(crate) struct Layer {
    pub class: Class,
    pub array: u32,
    pub layer: u32,
}

#[derive(Default)]
struct TextureArray {
    texture: Option<wgpu::Texture>,
    layers: Vec<Option<Id>>,
}

#[derive(Default)]
pub(crate) struct TextureStore {
    pub layers: HashMap<Id, Layer>,
    arrays: BTreeMap<Class, Vec<TextureArray>>,
    samplers: HashMap<Sampler, wgpu::Sampler>,
}

impl TextureStore {
    pub fn sync(
        &mut self,
        gpu: &Gpu,
        level: &CookedLevel,
        used: &BTreeSet<Id>,
        uploaded: &mut u64,
    ) -> Result<()> {
        for (_, place) in self.layers.extract_if(|id, _| !used.contains(id)) {
            if let Some(arrays) = self.arrays.get_mut(&place.class) {
                arrays[place.array as usize].layers[place.layer as usize] = None;
            }
        }
        self.arrays.retain(|_, arrays| arrays.iter().any(|array| array.layers.iter().any(Option::is_some)));

        let mut added = HashMap::default();
        for &id in used {
            if !self.layers.contains_key(&id) {
                let texture = read(gpu, level, id)?;
                self.place(gpu, id, &texture);
                added.insert(id, texture);
            }
        }
        let arrays = self.arrays.iter_mut().flat_map(|(class, arrays)| iter::repeat(class).zip(arrays));
        for (class, array) in arrays {
            let needed = array.layers.len() as u32;
            let kept = array.texture.take().filter(|texture| texture.depth_or_array_layers() >= needed);
            let is_new = kept.is_none();
            let target = array.texture.insert(kept.unwrap_or_else(|| create(gpu, class, needed)));
            for (layer, id) in (0..).zip(&array.layers).filter_map(|(layer, id)| Some((layer, (*id)?))) {
                match added.remove(&id) {
                    Some(texture) => *uploaded += write(gpu, target, layer, &texture),
                    None if is_new => *uploaded += write(gpu, target, layer, &read(gpu, level, id)?),
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn place(&mut self, gpu: &Gpu, id: Id, texture: &pack::Texture) {
        let &pack::Texture { format, srgb, width, height, .. } = texture;
        let class = Class { width, height, mips: texture.mips.len() as u32, format, srgb };
        let bytes: usize = texture.mips.iter().map(|mip| mip.len()).sum();
        let layers_max =
            (ARRAY_BYTES_MAX / bytes).clamp(1, gpu.device.limits().max_texture_array_layers as usize);
        let arrays = self.arrays.entry(class).or_default();
        let has_room = |array: &TextureArray| array.layers.len() < layers_max || array.layers.contains(&None);
        let array = arrays.iter().position(has_room).unwrap_or_else(|| {
            arrays.push(TextureArray::default());
            arrays.len() - 1
        });
        let layers = &mut arrays[array].layers;
        let layer = layers.iter().position(Option::is_none).unwrap_or_else(|| {
            layers.push(None);
            layers.len() - 1
        });
        layers[layer] = Some(id);
        self.layers.insert(id, Layer { class, array: array as u32, layer: layer as u32 });
    }

    pub fn view(&self, class: Class, array: u32) -> wgpu::TextureView {
        array_view(
            self.arrays[&class][array as usize].texture.as_ref().expect("every array is created by `sync`"),
        )
    }

    pub fn sampler(&mut self, gpu: &Gpu, sampler: Sampler) -> wgpu::Sampler {
        let filter = |filter| {
            if filter == Filter::Linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest }
        };
        let [address_mode_u, address_mode_v] = sampler.wrap.map(|wrap| match wrap {
            Wrap::Repeat => wgpu::AddressMode::Repeat,
            Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
            Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
        });
        let is_trilinear = Sampler { wrap: sampler.wrap, ..Sampler::default() } == sampler;
        let descriptor = wgpu::SamplerDescriptor {
            address_mode_u,
            address_mode_v,
            mag_filter: filter(sampler.magnify),
            min_filter: filter(sampler.minify),
            mipmap_filter: match sampler.mipmap {
                Some(Filter::Linear) => wgpu::MipmapFilterMode::Linear,
                _ => wgpu::MipmapFilterMode::Nearest,
            },
            // A quarter still tells minification from magnification, and rounds to the largest mip.
            lod_max_clamp: if sampler.mipmap.is_some() { 32.0 } else { 0.25 },
            anisotropy_clamp: if is_trilinear && !gpu.is_software { 8 } else { 1 },
            ..Default::default()
        };
        self.samplers.entry(sampler).or_insert_with(|| gpu.device.create_sampler(&descriptor)).clone()
    }
}

/// The texture in a format and a size that the adapter takes.
fn read(gpu: &Gpu, level: &CookedLevel, id: Id) -> Result<pack::Texture> {
    let mut texture = level.texture(id)?;
    let side_max = gpu.device.limits().max_texture_dimension_2d;
    let is_supported =
        gpu.device.features().contains(format(texture.format, texture.srgb).required_features());
    if !is_supported || texture.width.max(texture.height) > side_max {
        texture = texture.to_rgba8();
    }
    while texture.width.max(texture.height) > side_max && !texture.mips.is_empty() {
        (texture.width, texture.height) = texture.mip_size(1);
        texture.mips.remove(0);
    }
    if texture.mips.first().is_none_or(|mip| mip.is_empty()) {
        let problem = "it has no mip that this adapter can hold".to_owned();
        return Err(Error::Asset { kind: "texture", id, problem });
    }
    Ok(texture)
}

fn format(format: TextureFormat, srgb: bool) -> wgpu::TextureFormat {
    let linear = match format {
        TextureFormat::Rgba8 => wgpu::TextureFormat::Rgba8Unorm,
        TextureFormat::Bc7 => wgpu::TextureFormat::Bc7RgbaUnorm,
        TextureFormat::Bc5 => wgpu::TextureFormat::Bc5RgUnorm,
        TextureFormat::Etc2Rgb => wgpu::TextureFormat::Etc2Rgb8Unorm,
        TextureFormat::Etc2Rgba => wgpu::TextureFormat::Etc2Rgba8Unorm,
        TextureFormat::EacRg => wgpu::TextureFormat::EacRg11Unorm,
    };
    if srgb { linear.add_srgb_suffix() } else { linear }
}

fn create(gpu: &Gpu, class: &Class, layers: u32) -> wgpu::Texture {
    let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
    let size = [class.width, class.height, layers];
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        mip_level_count: class.mips,
        texture_binding_view_dimension: Some(wgpu::TextureViewDimension::D2Array),
        ..texture_descriptor("textures", size, format(class.format, class.srgb), usage)
    })
}

/// Returns how many bytes that was.
fn write(gpu: &Gpu, array: &wgpu::Texture, layer: u32, texture: &pack::Texture) -> u64 {
    let (side, block_bytes) = texture.format.block();
    for (mip, bytes) in texture.mips.iter().enumerate() {
        let (width, height) = texture.mip_size(mip);
        let (width, height) = (width.next_multiple_of(side), height.next_multiple_of(side));
        let origin = wgpu::Origin3d { x: 0, y: 0, z: layer };
        let target = wgpu::TexelCopyTextureInfo { mip_level: mip as u32, origin, ..array.as_image_copy() };
        let bytes_per_row = Some(width / side * block_bytes as u32);
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() };
        let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        gpu.queue.write_texture(target, bytes, layout, size);
    }
    texture.mips.iter().map(|mip| mip.len() as u64).sum()
}
