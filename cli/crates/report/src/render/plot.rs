//! Bars to one scale, as HTML that needs no script.

use std::fmt::Write;

use super::escape;

/// The colours that the page's styles have.
const COLOURS: usize = 12;

pub struct Plot {
    pub caption: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// They are laid end to end, and those of one name have one colour.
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
    /// It is one line, which Markdown passes through as it is.
    pub(super) fn to_html(&self) -> String {
        let ends = self.bars.iter().flat_map(|bar| {
            let sum = bar.parts.iter().map(|part| part.size).sum();
            bar.dots.iter().copied().chain([sum])
        });
        let longest = ends.max().unwrap_or(0).max(1) as f64;
        let percent = |size: u64| format!("{:.2}%", size as f64 / longest * 100.0);
        let (mut names, mut html) = (Vec::new(), String::new());
        let mut add = |piece: std::fmt::Arguments| html.write_fmt(piece).expect("it is a string");
        let caption = escape::html(&self.caption);
        add(format_args!(
            r#"<figure><figcaption class="dim">{caption}</figcaption><div class="plot">"#
        ));
        for bar in &self.bars {
            add(format_args!(
                r#"<div>{}</div><div class="bar">"#,
                escape::html(&bar.label)
            ));
            for part in &bar.parts {
                let name = escape::html(&part.name);
                let known = names.iter().position(|known| *known == name);
                let (colour, width) = (known.unwrap_or(names.len()) % COLOURS, percent(part.size));
                add(format_args!(
                    r#"<span class="colour{colour}" style="width:{width}" title="{name}"></span>"#
                ));
                names.extend(known.is_none().then_some(name));
            }
            for &dot in &bar.dots {
                add(format_args!(r#"<i style="left:{}"></i>"#, percent(dot)));
            }
            add(format_args!(
                "</div><div>{}</div>",
                escape::html(&bar.figure)
            ));
        }
        add(format_args!(r#"</div><div class="toolbar">"#));
        for (at, name) in names.iter().enumerate() {
            let colour = at % COLOURS;
            add(format_args!(
                r#"<span class="label"><span class="swatch colour{colour}"></span>{name}</span>"#
            ));
        }
        html + "</div></figure>"
    }
}
