//! Setdress shader sources to variants in each format.
