//! The Setdress level: schema, commands and the ruling.
