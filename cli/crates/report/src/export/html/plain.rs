//! A report's document as a page with its plots. It has no script.

use std::io::{self, Write};

use super::assets::STYLES;
use crate::render::markup::{self, Block};
use crate::render::plot::Palette;
use crate::render::{Document, escape};

const MORE_STYLES: &str = include_str!("page/document.css");
/// The sections that are open at first: the answer, and the first call.
const OPEN_SECTIONS: usize = 2;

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
    let (mut palette, mut sections) = (Palette::new(), 0);
    // Each heading begins a section that folds, so that the headings are the page's contents.
    let markup = |out: &mut dyn Write, block: Block<'_>| {
        let is_heading = matches!(block, Block::Heading(_));
        if is_heading {
            let before = if sections > 0 { "</details>" } else { "" };
            let is_open = sections < OPEN_SECTIONS;
            let state = if is_open { " open" } else { "" };
            sections += 1;
            write!(out, "{before}<details{state}><summary>")?;
        }
        markup::html(out, block, &mut palette)?;
        write!(out, "{}", if is_heading { "</summary>" } else { "" })
    };
    fill(&mut Document::of_page(out, Box::new(markup)))?;
    let last = if sections > 0 { "</details>" } else { "" };
    writeln!(out, "{last}</main>")
}
