//! A report's document as a page with its plots. It has no script.

use std::io::{self, Write};

use super::assets::STYLES;
use crate::render::{Document, escape};

const MORE_STYLES: &str = include_str!("page/document.css");

pub fn write(
    out: &mut dyn Write,
    title: &str,
    fill: impl FnOnce(&mut Document) -> io::Result<()>,
) -> io::Result<()> {
    let title = escape::html(title);
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title} · launchtrace</title>
<style>
{STYLES}{MORE_STYLES}</style>
<main class="document card">
"#
    )?;
    fill(&mut Document::html(out))?;
    writeln!(out, "</main>")
}
