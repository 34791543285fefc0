//! The stored form of Setdress geometry.
