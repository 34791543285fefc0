//! Cooks a Setdress level to pack entries.
