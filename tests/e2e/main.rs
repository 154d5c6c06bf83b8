//! End-to-end tests: the real binary and real components, with a scripted model over real HTTP.
//! They prove the harness, and nothing about how well any model does a task.

#![allow(clippy::unwrap_used, reason = "a test should stop where its set-up fails")]

mod agent;
mod bench;
mod browser;
mod chat;
mod conversations;
mod escapes;
mod executable;
mod fixtures;
mod full_disk;
mod leaks;
mod limits;
mod manual;
mod minimal;
mod models;
mod network;
mod ocr;
mod office;
mod packages;
mod pdf;
mod permissions;
mod platform;
mod podman;
mod probes;
mod programs;
mod protocols;
mod released;
mod research;
mod researchharness;
mod runaways;
mod sessions;
mod settings;
mod terminal;
mod web;
mod workspace;
