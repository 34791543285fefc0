//! The material block: its layout, and the WESL that reads it.
//!
//! A block is rows of four floats. The properties come first and the alpha cutoff among them; then
//! two rows for each texture slot, up to the last one that the material fills:
//!
//! | Row | x | y | z | w |
//! |---|---|---|---|---|
//! | 0 | the first column of the UV matrix | | its second column | |
//! | 1 | UV offset | | UV set | array layer, which the renderer fills in |

use std::fmt::Write;

use crate::declaration::{Declaration, Property, TextureKind};

pub(crate) const ROW_FLOATS: usize = 4;
pub(crate) const TEXTURE_ROWS: usize = 2;

/// Where each value starts, in floats. No value crosses the end of a row.
#[derive(Debug)]
pub(crate) struct BlockLayout {
    pub properties: Vec<usize>,
    pub alpha_cutoff: usize,
    pub property_rows: usize,
}

impl BlockLayout {
    pub fn of(properties: &[Property]) -> Self {
        let mut filled: Vec<usize> = Vec::new();
        let mut place = |width: usize| {
            let row = filled.iter().position(|used| used + width <= ROW_FLOATS).unwrap_or_else(|| {
                filled.push(0);
                filled.len() - 1
            });
            filled[row] += width;
            row * ROW_FLOATS + filled[row] - width
        };
        let properties = properties.iter().map(|property| place(property.default.len())).collect();
        let alpha_cutoff = place(1);
        Self { properties, alpha_cutoff, property_rows: filled.len() }
    }

    /// The module `setdress::block`.
    pub fn block_module(&self, declaration: &Declaration) -> String {
        let read = |start: usize, width: usize| {
            format!("blocks[block + {}u].{}", start / ROW_FLOATS, &"xyzw"[start % ROW_FLOATS..][..width])
        };
        let values: Vec<String> = std::iter::zip(&self.properties, &declaration.properties)
            .map(|(&start, property)| read(start, property.default.len()))
            .collect();
        format!(
            "import setdress::author::Properties;
             import setdress::frame::blocks;
             fn properties(block: u32) -> Properties {{ return Properties({}); }}
             fn alpha_cutoff(block: u32) -> f32 {{ return {}; }}
             const reach = {:?}f;",
            values.join(", "),
            read(self.alpha_cutoff, 1),
            declaration.reach.unwrap_or_default(),
        )
    }

    /// The module `setdress::textures`: for each texture `NAME`, `NAME_uv` and `NAME_at`. With
    /// `in_arrays`, each is a layer of an array texture.
    pub fn textures_module(
        &self,
        declaration: &Declaration,
        is_set: impl Fn(&str) -> bool,
        in_arrays: bool,
    ) -> String {
        let image_type = if in_arrays { "texture_2d_array" } else { "texture_2d" };
        let mut module =
            String::from("import setdress::frame::blocks; import setdress::surface::Fragment;\n");
        for (slot, texture) in declaration.textures.iter().enumerate() {
            let name = &texture.name;
            let row = self.property_rows + slot * TEXTURE_ROWS;
            let (uv, texel) = if is_set(&texture.keyword()) {
                let placement = format!("blocks[fragment.block + {}u]", row + 1);
                let uv = format!(
                    "let columns = blocks[fragment.block + {row}u];
                     let placement = {placement};
                     let uv = select(fragment.uv0, fragment.uv1, placement.z > 0.5);
                     return columns.xy * uv.x + columns.zw * uv.y + placement.xy;"
                );
                let layer = if in_arrays { format!(", i32({placement}.w)") } else { String::new() };
                (uv, format!("textureSample(image_{slot}, sampler_{slot}, uv{layer})"))
            } else if texture.kind == TextureKind::Normal {
                ("return fragment.uv0;".to_owned(), "vec4f(0.5, 0.5, 1.0, 1.0)".to_owned())
            } else {
                ("return fragment.uv0;".to_owned(), "vec4f(1.0)".to_owned())
            };
            let (image, sampler) = (2 * slot, 2 * slot + 1);
            writeln!(
                module,
                "@group(2) @binding({image}) var image_{slot}: {image_type}<f32>;
                 @group(2) @binding({sampler}) var sampler_{slot}: sampler;
                 fn {name}_uv(fragment: Fragment) -> vec2f {{ {uv} }}
                 fn {name}_at(fragment: Fragment, uv: vec2f) -> vec4f {{ return {texel}; }}
                 fn {name}(fragment: Fragment) -> vec4f {{ return {name}_at(fragment, {name}_uv(fragment)); }}"
            )
            .expect("writing to a string cannot fail");
        }
        module
    }
}
