//! glTF import and export for Setdress levels.
