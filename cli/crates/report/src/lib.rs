//! Writes summaries and analyses as text, Markdown, JSON and web pages, and rows as exports.

#![forbid(unsafe_code)]

pub mod export;
pub mod render;
pub mod views;
