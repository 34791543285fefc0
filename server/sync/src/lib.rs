//! The Setdress server: rooms, history and endpoints.
