//! A Setdress level as a yrs document, and the messages on the wire.
