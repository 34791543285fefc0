//! `EXT_meshopt_compression` and `KHR_meshopt_compression`.
//!
//! The library checks the compressed bytes but only asserts its arguments, so those are checked here.

use setdress_import::{Result, invalid};

use super::document::Meshopt;

const MAX_STRIDE: usize = 256;

pub fn decode(view: &Meshopt, encoded: &[u8]) -> Result<Vec<u8>> {
    let (count, stride) = (view.count.0, view.byte_stride.0);
    let indices = match (view.mode.as_str(), stride) {
        ("ATTRIBUTES", 4..=MAX_STRIDE) if stride.is_multiple_of(4) => {
            return decode_attributes(view, encoded);
        }
        ("TRIANGLES", 2 | 4) if count.is_multiple_of(3) => {
            meshopt::decode_index_buffer::<u32>(encoded, count)
        }
        ("INDICES", 2 | 4) => meshopt::decode_index_sequence::<u32>(encoded, count),
        (mode, _) => return Err(invalid!("mode {mode:?} cannot have {count} elements of {stride} bytes")),
    };
    let indices = indices.map_err(|_| damaged())?;
    Ok(indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(stride)).collect())
}

fn decode_attributes(view: &Meshopt, encoded: &[u8]) -> Result<Vec<u8>> {
    let (count, stride) = (view.count.0, view.byte_stride.0);
    let mut words = vec![0u32; count * stride / 4];
    // SAFETY: `words` holds `count` elements of `stride` bytes, and the stride is one that the decoder
    // accepts. The crate's safe wrapper needs the stride at compile time.
    let status = unsafe {
        let output = words.as_mut_ptr().cast();
        meshopt::ffi::meshopt_decodeVertexBuffer(output, count, stride, encoded.as_ptr(), encoded.len())
    };
    if status != 0 {
        return Err(damaged());
    }
    match (view.filter.as_deref().unwrap_or("NONE"), stride) {
        ("NONE", _) => {}
        ("OCTAHEDRAL", 4) => meshopt::decode_filter_oct::<i8>(bytemuck::cast_slice_mut(&mut words)),
        ("OCTAHEDRAL", 8) => meshopt::decode_filter_oct::<i16>(bytemuck::cast_slice_mut(&mut words)),
        ("QUATERNION", 8) => meshopt::decode_filter_quat(bytemuck::cast_slice_mut(&mut words)),
        ("EXPONENTIAL", _) => meshopt::decode_filter_exp::<1>(bytemuck::cast_slice_mut(&mut words)),
        ("COLOR", 4) => meshopt::decode_filter_color::<u8>(bytemuck::cast_slice_mut(&mut words)),
        ("COLOR", 8) => meshopt::decode_filter_color::<u16>(bytemuck::cast_slice_mut(&mut words)),
        (filter, _) => return Err(invalid!("filter {filter:?} cannot have elements of {stride} bytes")),
    }
    Ok(bytemuck::cast_slice(&words).to_vec())
}

fn damaged() -> setdress_import::Error {
    invalid!("the meshopt data is damaged")
}
