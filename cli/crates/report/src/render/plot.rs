//! Bars of time or of bytes, as HTML that needs no script and has the styles of a call's timeline.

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

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Bytes,
}

impl Unit {
    fn show(self, size: u64) -> String {
        match self {
            Unit::Nanoseconds => units::duration(size),
            Unit::Bytes => units::bytes(size),
        }
    }

    /// The distance between the ticks of an axis that ends at `longest`.
    fn tick(self, longest: u64) -> u64 {
        if let Unit::Bytes = self {
            return (longest / 7 + 1).next_power_of_two();
        }
        let power = 10_u64.pow((longest / 5).max(100).ilog10());
        let mut steps = [1, 2, 5].into_iter().map(|factor| factor * power);
        steps.find(|step| longest / step < 7).unwrap_or(10 * power)
    }
}

pub struct Plot {
    pub caption: &'static str,
    pub unit: Unit,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// The parts are laid end to end, and parts of one name have one colour.
    pub parts: Vec<Part>,
    /// Single measurements of the whole.
    pub dots: Vec<u64>,
    /// The figure at the end of the bar.
    pub whole: u64,
}

pub struct Part {
    pub name: String,
    pub size: u64,
}

impl Bar {
    fn end(&self) -> u64 {
        let sizes = self.parts.iter().map(|part| part.size);
        let sum = sizes.fold(0, u64::saturating_add);
        self.dots.iter().copied().fold(sum, u64::max)
    }
}

fn colour(palette: &mut Palette, name: &str) -> String {
    let (number, _) = palette.insert_full(name.to_owned());
    let is_striped = number / COLOURS % 2 == 1;
    let stripes = if is_striped { " striped" } else { "" };
    format!("colour{}{stripes}", number % COLOURS)
}

impl Plot {
    pub(super) fn write_html(&self, out: &mut dyn Write, palette: &mut Palette) -> io::Result<()> {
        let (mut bars, mut caption) = (Vec::from_iter(&self.bars), self.caption);
        while let Some(longest @ 1..) = bars.iter().map(|bar| bar.end()).max() {
            let text = escape::html(caption);
            write!(
                out,
                r#"<figure><figcaption class="dim">{text}</figcaption>"#
            )?;
            write_bars(out, &bars, longest, self.unit, palette)?;
            writeln!(out, "</figure>")?;
            bars.retain(|bar| bar.end() < longest / TOO_SHORT);
            caption = match self.unit {
                Unit::Nanoseconds => "The quicker of these, enlarged",
                Unit::Bytes => "The smaller of these, enlarged",
            };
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
    unit: Unit,
    palette: &mut Palette,
) -> io::Result<()> {
    let percent = |size: u64| format!("{:.2}%", size as f64 / longest as f64 * 100.0);
    writeln!(out, r#"<div class="plot">"#)?;
    for bar in bars {
        let [label, figure] = [&bar.label, &unit.show(bar.whole)].map(|text| escape::html(text));
        write!(
            out,
            r#"<div>{label}</div><div class="tracks"><div class="track">"#
        )?;
        let mut start = 0;
        for Part { name, size } in &bar.parts {
            let (colour, name) = (colour(palette, name), escape::html(name));
            let place = format!("left:{};width:{}", percent(start), percent(*size));
            let tip = format!("{name}: {}", unit.show(*size));
            let label = if *size > longest / 12 { &*name } else { "" };
            write!(
                out,
                r#"<div class="mark {colour}" style="{place}" title="{tip}">"#
            )?;
            write!(out, "<span>{label}</span></div>")?;
            start = start.saturating_add(*size);
        }
        write!(out, r#"</div><div class="runs">"#)?;
        for &dot in &bar.dots {
            write!(out, r#"<i style="left:{}"></i>"#, percent(dot))?;
        }
        writeln!(out, "</div></div><div>{figure}</div>")?;
    }
    write!(out, r#"<div></div><div class="axis dim">"#)?;
    for size in (0..longest - longest / 14).step_by(unit.tick(longest) as usize) {
        let text = match size {
            0 => "0".to_owned(),
            _ => unit.show(size),
        };
        write!(out, r#"<span style="left:{}">{text}</span>"#, percent(size))?;
    }
    writeln!(out, "</div></div>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plot_of_bytes_has_no_times() {
        let (name, size) = ("sm_90".to_owned(), 20 << 10);
        let bar = Bar {
            label: String::new(),
            parts: vec![Part { name, size }],
            dots: Vec::new(),
            whole: size,
        };
        let plot = Plot {
            caption: "",
            unit: Unit::Bytes,
            bars: vec![bar],
        };
        let mut out = Vec::new();
        plot.write_html(&mut out, &mut Palette::new()).unwrap();
        let html = String::from_utf8(out).unwrap();
        assert!(html.contains("sm_90: 20 KiB") && html.contains(">4 KiB<"));
        assert!(!html.contains("µs"));
    }
}
