//! The Setdress journal, checkpoints, blobs and accounts.
