//! An example plugin that aligns and distributes nodes.
