//! Plugins, through the real server: what they may do, and what they cannot.

mod actions;
mod checks;
mod confinement;
mod examples;
mod installing;
mod processes;
mod scripted;
