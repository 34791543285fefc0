//! Materials. `ufbx` maps Phong, Lambert, MTL and each program's PBR shader to one set of properties.
//!
//! An image takes the place of the value that it is linked to, where in glTF it multiplies that value.

use setdress_import::{AtPlace, Draft, Loss, Result};
use setdress_model::{Field, Id, Kind, field};
use ufbx::{MaterialMap, ShaderType};

use crate::fields::SURFACE;
use crate::importer::{Importer, place};
use crate::packing;
use crate::properties::draft_of;
use crate::textures::{LinkedImage, option, uv_set};

/// What the programs give a new material.
const GREY: [f32; 3] = [0.8; 3];

#[derive(Clone, Copy)]
pub struct FbxMaterial {
    pub id: Id,
    /// How many UV sets a mesh needs for its textures.
    pub uv_sets: usize,
    /// Whether it has no colour or colour texture of its own.
    pub is_grey: bool,
}

impl Importer<'_> {
    /// It comes once more for a mesh whose UV sets are in another order.
    pub fn material(&mut self, material: &ufbx::Material, mesh: &ufbx::Mesh) -> Result<FbxMaterial> {
        let textures = material.textures.iter().flat_map(|it| &it.texture.file_textures);
        let key = (material.element.typed_id, textures.map(|texture| uv_set(texture, mesh)).collect());
        if let Some(known) = self.materials.get(&key) {
            return Ok(*known);
        }
        let (name, draft) = (&*material.element.name, draft_of(&material.element));
        let mut reader =
            MaterialReader { importer: self, material, mesh, draft, uv_sets: 0, unknown: Vec::new() };
        reader.read().at(place(Kind::Material, name))?;
        let MaterialReader { draft, uv_sets, unknown, .. } = reader;
        let id = self.add_asset(Kind::Material, name, draft)?;
        if !unknown.is_empty() {
            self.imported.unknown.push((id, unknown));
        }
        let color = &material.pbr.base_color;
        let [red, green, blue] = rgb(color).unwrap_or(GREY);
        let is_grey = color.texture.is_none() && (red - green).abs().max((red - blue).abs()) < 0.05;
        Ok(*self.materials.entry(key).or_insert(FbxMaterial { id, uv_sets, is_grey }))
    }
}

struct MaterialReader<'a, 'b> {
    importer: &'a mut Importer<'b>,
    material: &'a ufbx::Material,
    mesh: &'a ufbx::Mesh,
    draft: Draft,
    uv_sets: usize,
    /// The fields that a missing file would have decided, or that the shader has no switch for.
    unknown: Vec<Field>,
}

impl<'a> MaterialReader<'a, '_> {
    fn read(&mut self) -> Result<()> {
        if self.is_mtl() && self.material.element.props.props.is_empty() && self.material.textures.is_empty()
        {
            self.draft.lose(Loss::LeftOut("no material library describes it, so it is plain grey"));
            self.unknown.extend_from_slice(SURFACE);
        }
        self.color()?;
        self.metallic_roughness()?;
        self.emission()?;
        self.normals()?;
        let fields = [field::OCCLUSION_TEXTURE, field::OCCLUSION_UV];
        if let Some(map) = self.map(&self.material.pbr.ambient_occlusion, &fields) {
            self.set_texture(fields, &map)?;
        }
        let features = &self.material.features;
        self.draft.set(field::DOUBLE_SIDED, features.double_sided.enabled.then_some(true));
        self.draft.set(field::UNLIT, features.unlit.enabled.then_some(true));
        if self.material.shader_type != ShaderType::GltfMaterial {
            self.unknown.extend([field::DOUBLE_SIDED, field::UNLIT]);
        }
        Ok(())
    }

    fn is_mtl(&self) -> bool {
        self.material.shader_type == ShaderType::WavefrontMtl
    }

    /// The property's image. `fields` are those that depend on it.
    fn map(&mut self, property: &'a MaterialMap, fields: &[Field]) -> Option<LinkedImage<'a>> {
        self.importer.map(property, &mut self.draft).unwrap_or_else(|loss| {
            if !self.draft.losses.contains(&loss) {
                self.draft.lose(loss);
            }
            self.unknown.extend_from_slice(fields);
            None
        })
    }

    fn set_texture(&mut self, fields: [Field; 2], map: &LinkedImage) -> Result<()> {
        let set = self.importer.set_texture(fields, map, self.mesh, &mut self.draft)?;
        self.uv_sets = self.uv_sets.max(set + 1);
        Ok(())
    }

    /// Call before the texels of these are read. An image that is made of them has one mapping, the first one's.
    fn prepare_packing<const COUNT: usize>(&mut self, maps: [Option<&LinkedImage>; COUNT]) -> Result<()> {
        let maps: Vec<_> = maps.into_iter().flatten().collect();
        let mapping =
            |it: &LinkedImage| (uv_set(it.texture, self.mesh), self.importer.uv_transform(it.texture));
        if maps.iter().any(|it| mapping(it) != mapping(maps[0])) {
            self.draft.lose(Loss::LeftOut(
                "two maps that share an image in the level lose the difference in their UVs",
            ));
        }
        self.importer.images.count_texels(maps.iter().map(|it| &*it.image))
    }

    fn color(&mut self) -> Result<()> {
        let ufbx::Material { pbr, fbx, .. } = self.material;
        let fields = [field::BASE_COLOR_TEXTURE, field::BASE_COLOR_UV, field::BASE_COLOR, field::ALPHA_MODE];
        let mut map = self.map(&pbr.base_color, &fields);
        let factor = number(&pbr.base_factor).unwrap_or(1.0);
        let color = rgb(&pbr.base_color).map_or(GREY, |color| color.map(|channel| channel * factor));
        let [red, green, blue] = if map.is_some() { [1.0; 3] } else { color };

        let mut alpha = self.opacity();
        let mut mode = if alpha < 1.0 { "blend" } else { "opaque" };
        let linked = [&pbr.opacity, &fbx.transparency_color, &fbx.transparency_factor];
        let linked = linked.into_iter().find(|it| it.texture.is_some());
        if let Some(opacity) = linked.and_then(|it| self.map(it, &fields)) {
            self.prepare_packing([map.as_ref(), Some(&opacity)])?;
            let image;
            (image, mode) = packing::with_opacity(map.as_ref().map(|it| &it.image), &opacity.image)?;
            (map, alpha) = (Some(LinkedImage { image, ..map.unwrap_or(opacity) }), 1.0);
        } else if linked.is_some() && alpha == 0.0 {
            // The value stands in for the missing map, and would hide the surface.
            (mode, alpha) = ("opaque", 1.0);
        }
        self.draft.set_clamped(field::BASE_COLOR, [red, green, blue, alpha]);
        self.draft.set_unless_default(field::ALPHA_MODE, mode);
        map.map_or(Ok(()), |map| self.set_texture([field::BASE_COLOR_TEXTURE, field::BASE_COLOR_UV], &map))
    }

    fn opacity(&self) -> f32 {
        let ufbx::Material { pbr, fbx, element, shader_type, .. } = self.material;
        let own = |name| element.props.find_prop(name).map(|it| it.value_vec4.x as f32);
        let opacity = match shader_type {
            // Programs disagree on how the factor and the colour combine, so most also write the result.
            ShaderType::FbxLambert
            | ShaderType::FbxPhong
            | ShaderType::BlenderPhong
            | ShaderType::Unknown => {
                let color = rgb(&fbx.transparency_color).map_or(0.0, |it| it.iter().sum::<f32>() / 3.0);
                own("Opacity").or(number(&fbx.transparency_factor).map(|factor| 1.0 - factor * color))
            }
            ShaderType::WavefrontMtl => own("d").or(own("Tr").map(|it| 1.0 - it)),
            _ => number(&pbr.opacity),
        };
        opacity.unwrap_or(1.0)
    }

    fn metallic_roughness(&mut self) -> Result<()> {
        let ufbx::Material { pbr, element, shader_type, .. } = self.material;
        let fields = [field::METALLIC_ROUGHNESS_TEXTURE, field::METALLIC_ROUGHNESS_UV];
        let dependent = [&fields[..], &[field::METALLIC, field::ROUGHNESS]].concat();
        // A map of Phong's exponent is bright where the surface is smooth, but Blender puts roughness there.
        let is_phong = *shader_type == ShaderType::FbxPhong;
        let roughness = self.map(&pbr.roughness, &dependent).map(|map| (map, is_phong));
        let roughness = roughness.or_else(|| Some((self.map(&pbr.glossiness, &dependent)?, true)));
        let metalness = self.map(&pbr.metalness, &dependent).map(|map| (map, false));

        let own = |name| element.props.find_prop(name).map(|it| it.value_vec4.x as f32);
        let value = match own("Ns") {
            // MTL's exponent goes up to 1,000, and FBX's to 100.
            Some(exponent) if own("Pr").is_none() => Some(1.0 - (exponent / 1000.0).clamp(0.0, 1.0).sqrt()),
            // Where the shader states glossiness, `ufbx` does not mark the roughness as having a value.
            _ => number(&pbr.roughness).or(number(&pbr.glossiness).map(|glossiness| 1.0 - glossiness)),
        };
        let value = value.filter(|_| roughness.is_none()).unwrap_or(1.0);
        self.draft.set(field::ROUGHNESS, value.clamp(0.0, 1.0));
        let value = if metalness.is_some() { 1.0 } else { number(&pbr.metalness).unwrap_or(0.0) };
        self.draft.set_clamped(field::METALLIC, value);

        let Some((first, _)) = roughness.as_ref().or(metalness.as_ref()) else { return Ok(()) };
        self.prepare_packing([&roughness, &metalness].map(|it| it.as_ref().map(|(map, _)| map)))?;
        let maps = [&roughness, &metalness]
            .map(|it| it.as_ref().map(|(map, is_inverted)| (&*map.image, *is_inverted)));
        let image = packing::metallic_roughness(maps)?;
        self.set_texture(fields, &LinkedImage { image, ..*first })
    }

    fn emission(&mut self) -> Result<()> {
        let pbr = &self.material.pbr;
        let fields = [field::EMISSIVE_TEXTURE, field::EMISSIVE_UV, field::EMISSIVE, field::EMISSIVE_STRENGTH];
        let map = self.map(&pbr.emission_color, &fields);
        let color = if map.is_some() { [1.0; 3] } else { rgb(&pbr.emission_color).unwrap_or_default() };
        // A material library has no factor.
        let factor = number(&pbr.emission_factor).filter(|_| !self.is_mtl()).unwrap_or(1.0);
        if factor > 0.0 && color != [0.0; 3] {
            let color = color.map(|channel| channel * factor);
            self.draft.set_radiance([field::EMISSIVE, field::EMISSIVE_STRENGTH], Some(color), None);
            if let Some(map) = map {
                self.set_texture([field::EMISSIVE_TEXTURE, field::EMISSIVE_UV], &map)?;
            }
        }
        Ok(())
    }

    fn normals(&mut self) -> Result<()> {
        let ufbx::Material { pbr, fbx, .. } = self.material;
        let fields = [field::NORMAL_TEXTURE, field::NORMAL_UV, field::NORMAL_SCALE];
        let linked =
            [&pbr.normal_map, &fbx.normal_map, &fbx.bump].into_iter().find(|it| it.texture.is_some());
        let Some(map) = linked.and_then(|it| self.map(it, &fields)) else { return Ok(()) };
        let is_sure = !self.is_mtl() && fbx.normal_map.texture.is_some();
        if !is_sure {
            self.prepare_packing([Some(&map)])?;
        }
        if !is_sure && !packing::has_normals(&map.image)? {
            self.draft.lose(Loss::LeftOut("a bump map of heights is not kept; bake it to a normal map"));
            return Ok(());
        }
        let strength = option(map.texture, "bm").map(|it| it.value_vec4.x as f32);
        let strength = strength.or(number(&fbx.bump_factor).filter(|it| *it > 0.0));
        self.draft.set_unless_default(field::NORMAL_SCALE, strength);
        self.set_texture([field::NORMAL_TEXTURE, field::NORMAL_UV], &map)
    }
}

fn number(property: &MaterialMap) -> Option<f32> {
    property.has_value.then_some(property.value_vec4.x as f32)
}

/// One number stands for a grey.
fn rgb(property: &MaterialMap) -> Option<[f32; 3]> {
    let ufbx::Vec4 { x, y, z, .. } = property.value_vec4;
    let color = if property.value_components == 1 { [x; 3] } else { [x, y, z] };
    property.has_value.then(|| color.map(|channel| channel as f32))
}
