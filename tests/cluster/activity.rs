//! Being told, when levels and connections are on different servers.
