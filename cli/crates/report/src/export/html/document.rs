//! A report's document as a page with its plots. It has no script.

use std::io::{self, Write};

use pulldown_cmark::{Options, Parser, html};

use super::STYLES;
use crate::render::document::Layout;
use crate::render::{Document, ENDLESS, Format, escape};

const MORE_STYLES: &str = include_str!("page/document.css");

pub fn write(
    out: &mut dyn Write,
    title: &str,
    fill: impl FnOnce(&mut Document) -> io::Result<()>,
) -> io::Result<()> {
    let mut markdown = Vec::new();
    let layout = Layout::whole(Format::Markdown, ENDLESS);
    fill(&mut Document::new(&mut markdown, layout).with_plots())?;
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
    let markdown = String::from_utf8_lossy(&markdown);
    html::write_html_io(
        &mut *out,
        Parser::new_ext(&markdown, Options::ENABLE_TABLES),
    )?;
    writeln!(out, "</main>")
}
