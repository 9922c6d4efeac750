//! Bars to one scale, as HTML that needs no script.

use std::io::{self, Write};

use indexmap::IndexSet;

use super::escape;

/// The colours that the page's styles have.
const COLOURS: usize = 12;

pub struct Plot {
    pub caption: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// The parts are laid end to end, and parts of one name have one colour.
    pub parts: Vec<Part>,
    /// Single measurements of the whole.
    pub dots: Vec<u64>,
    /// The whole, with its unit.
    pub figure: String,
}

pub struct Part {
    pub name: String,
    pub size: u64,
}

impl Plot {
    /// Writes nothing for a plot without bars.
    pub(super) fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let ends = self.bars.iter().flat_map(|bar| {
            let sum = bar.parts.iter().map(|part| part.size).sum();
            bar.dots.iter().copied().chain([sum])
        });
        let Some(longest) = ends.max() else {
            return Ok(());
        };
        let percent = |size: u64| format!("{:.2}%", size as f64 / longest.max(1) as f64 * 100.0);
        let caption = escape::html(&self.caption);
        writeln!(
            out,
            r#"<figure><figcaption class="dim">{caption}</figcaption><div class="plot">"#
        )?;
        let mut names = IndexSet::new();
        for bar in &self.bars {
            let [label, figure] = [&bar.label, &bar.figure].map(|text| escape::html(text));
            write!(out, r#"<div>{label}</div><div class="bar">"#)?;
            for part in &bar.parts {
                let colour = names.insert_full(&part.name).0 % COLOURS;
                let style = format!(
                    r#"class="colour{colour}" style="width:{}""#,
                    percent(part.size)
                );
                write!(
                    out,
                    r#"<span {style} title="{}"></span>"#,
                    escape::html(&part.name)
                )?;
            }
            for &dot in &bar.dots {
                write!(out, r#"<i style="left:{}"></i>"#, percent(dot))?;
            }
            writeln!(out, "</div><div>{figure}</div>")?;
        }
        write!(out, r#"</div><div class="toolbar">"#)?;
        for (number, name) in names.iter().enumerate() {
            let swatch = format!(r#"<span class="swatch colour{}"></span>"#, number % COLOURS);
            write!(
                out,
                r#"<span class="label">{swatch}{}</span>"#,
                escape::html(name)
            )?;
        }
        writeln!(out, "</div></figure>")
    }
}
