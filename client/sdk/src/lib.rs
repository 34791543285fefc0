//! The Rust client for Setdress: a replica that works offline.
