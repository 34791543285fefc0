//! The Setdress worker, which cooks levels and draws previews.
