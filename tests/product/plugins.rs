//! Plugins, through the real server.
