//! The batched wgpu renderer for Setdress packs.
