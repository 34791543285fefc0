//! Requests, carried out on a history in memory. These tests need a graphics adapter; a software one will do.

mod corpus;
mod history;
mod jobs;
