//! Setdress packs, patches and shader libraries, and the loader that a game links.
