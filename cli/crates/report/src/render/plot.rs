//! Bars of time, as HTML that needs no script and has the styles of a call's timeline.

use std::io::{self, Write};

use indexmap::IndexSet;
use itertools::Itertools;
use launchtrace_text::units;

use super::escape;

/// The colours that the page's styles have. The next so many names get them with stripes.
const COLOURS: usize = 12;
/// A bar that is shorter than this part of the longest is drawn again, to a larger scale.
const TOO_SHORT: u64 = 5;

/// The names that have a colour, which each keeps in all the plots of a page.
pub type Palette = IndexSet<String>;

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

impl Bar {
    fn end(&self) -> u64 {
        let sum = self.parts.iter().map(|part| part.size).sum();
        self.dots.iter().copied().fold(sum, u64::max)
    }
}

fn colour(palette: &mut Palette, name: &str) -> String {
    let (number, _) = palette.insert_full(name.to_owned());
    let stripes = if number / COLOURS % 2 == 1 {
        " striped"
    } else {
        ""
    };
    format!("colour{}{stripes}", number % COLOURS)
}

impl Plot {
    /// Writes nothing for a plot without bars.
    pub(super) fn write_html(&self, out: &mut dyn Write, palette: &mut Palette) -> io::Result<()> {
        let (mut bars, mut caption) = (Vec::from_iter(&self.bars), &*self.caption);
        while let Some(longest @ 1..) = bars.iter().map(|bar| bar.end()).max() {
            let text = escape::html(caption);
            write!(
                out,
                r#"<figure><figcaption class="dim">{text}</figcaption>"#
            )?;
            write_bars(out, &bars, longest, palette)?;
            writeln!(out, "</figure>")?;
            bars.retain(|bar| bar.end() < longest / TOO_SHORT);
            caption = "The quicker of these, enlarged";
        }
        write!(out, r#"<div class="toolbar">"#)?;
        let parts = self.bars.iter().flat_map(|bar| &bar.parts);
        for name in parts.map(|part| &part.name).unique() {
            let (colour, name) = (colour(palette, name), escape::html(name));
            let swatch = format!(r#"<span class="swatch {colour}"></span>"#);
            write!(out, r#"<span class="label">{swatch}{name}</span>"#)?;
        }
        writeln!(out, "</div>")
    }
}

fn write_bars(
    out: &mut dyn Write,
    bars: &[&Bar],
    longest: u64,
    palette: &mut Palette,
) -> io::Result<()> {
    let percent = |size: u64| format!("{:.2}%", size as f64 / longest as f64 * 100.0);
    writeln!(out, r#"<div class="plot">"#)?;
    for bar in bars {
        let [label, figure] = [&bar.label, &bar.figure].map(|text| escape::html(text));
        write!(
            out,
            r#"<div>{label}</div><div class="tracks"><div class="track">"#
        )?;
        let mut start = 0;
        for Part { name, size } in &bar.parts {
            let (colour, name) = (colour(palette, name), escape::html(name));
            let place = format!("left:{};width:{}", percent(start), percent(*size));
            let tip = format!("{name}: {}", units::duration(*size));
            let label = if *size > longest / 12 { &*name } else { "" };
            write!(
                out,
                r#"<div class="mark {colour}" style="{place}" title="{tip}">"#
            )?;
            write!(out, "<span>{label}</span></div>")?;
            start += size;
        }
        write!(out, r#"</div><div class="runs">"#)?;
        for &dot in &bar.dots {
            write!(out, r#"<i style="left:{}"></i>"#, percent(dot))?;
        }
        writeln!(out, "</div></div><div>{figure}</div>")?;
    }
    write!(out, r#"<div></div><div class="axis dim">"#)?;
    let power = 10_u64.pow((longest / 5).max(100).ilog10());
    let mut steps = [1, 2, 5].into_iter().map(|factor| factor * power);
    let step = steps.find(|step| longest / step < 7).unwrap_or(10 * power);
    for time in (0..longest - longest / 14).step_by(step as usize) {
        let text = if time == 0 {
            "0".to_owned()
        } else {
            units::duration(time)
        };
        write!(out, r#"<span style="left:{}">{text}</span>"#, percent(time))?;
    }
    writeln!(out, "</div></div>")
}
