//! Writes the blocks of a document as Markdown or as HTML.

use std::io::{self, Write};

use itertools::Itertools;

use super::escape;
use super::plot::{Palette, Plot};
use super::table::{Column, Table};

/// A part of a document. Its texts are not yet escaped.
pub enum Block<'a> {
    Title(&'a str),
    Heading(&'a str),
    /// A heading that is a name from the program.
    CodeHeading(&'a str),
    Paragraph(&'a str),
    /// A label in bold, and its text.
    Labelled(&'a str, &'a str),
    List(&'a [String]),
    /// A language, and lines in it.
    Code(&'a str, Vec<&'a str>),
    Table(&'a Table),
    Plot(&'a dyn Fn() -> Plot),
}

/// What writes each block in turn.
pub type Markup<'a> = Box<dyn FnMut(&mut dyn Write, Block<'_>) -> io::Result<()> + 'a>;

pub fn markdown(out: &mut dyn Write, block: Block<'_>) -> io::Result<()> {
    use escape::markdown;
    match block {
        Block::Title(text) => writeln!(out, "## {}", markdown(text)),
        Block::Heading(text) => writeln!(out, "\n### {}", markdown(text)),
        Block::CodeHeading(text) => writeln!(out, "\n### {}", escape::markdown_code(text)),
        Block::Paragraph(text) => writeln!(out, "\n{}", markdown(text)),
        Block::Labelled(label, text) => writeln!(out, "\n**{label}:** {}", markdown(text)),
        Block::List(items) => {
            let items = items.iter().map(|item| markdown(item));
            writeln!(out, "\n- {}", items.format("\n- "))
        }
        Block::Code(language, lines) => {
            // The fence is longer than any inside, so nothing there can close the block.
            let text = lines.into_iter().map(escape::terminal).join("\n");
            let fence = "`".repeat(escape::most_backticks(&text).max(2) + 1);
            writeln!(out, "\n{fence}{language}\n{text}\n{fence}")
        }
        Block::Table(table) => {
            let rule = |column: &Column| if column.right { "--:" } else { "---" };
            let headings = table.marked_up().map(|column| markdown(&column.heading));
            writeln!(out, "\n| {} |", headings.format(" | "))?;
            writeln!(out, "| {} |", table.marked_up().map(rule).format(" | "))?;
            (table.marked_up_rows())
                .try_for_each(|row| writeln!(out, "| {} |", row.map(markdown_cell).format(" | ")))
        }
        Block::Plot(_) => Ok(()),
    }
}

fn markdown_cell((column, text): (&Column, &str)) -> String {
    // A backslash before a bar would undo the bar's escape, and a code span cannot escape it.
    if column.code && !text.contains("\\|") {
        escape::markdown_code(text).replace('|', "\\|")
    } else {
        escape::markdown(text.trim_start())
    }
}

/// `palette` has the names that the page's earlier plots have given a colour.
pub fn html(out: &mut dyn Write, block: Block<'_>, palette: &mut Palette) -> io::Result<()> {
    use escape::html;
    match block {
        Block::Title(text) => writeln!(out, "<h2>{}</h2>", html(text)),
        Block::Heading(text) => writeln!(out, "<h3>{}</h3>", html(text)),
        Block::CodeHeading(text) => writeln!(out, "<h3><code>{}</code></h3>", html(text)),
        Block::Paragraph(text) => writeln!(out, "<p>{}</p>", html(text)),
        Block::Labelled(label, text) => writeln!(out, "<p><b>{label}:</b> {}</p>", html(text)),
        Block::List(items) => {
            let items = items.iter().map(|item| html(item));
            writeln!(out, "<ul><li>{}</ul>", items.format("\n<li>"))
        }
        Block::Code(_, lines) => {
            let lines = lines.into_iter().map(html);
            writeln!(out, "<pre><code>{}</code></pre>", lines.format("\n"))
        }
        Block::Table(table) => {
            let heading = |column: &Column| html_cell("th", column, &html(&column.heading));
            let cell = |(column, text): (&Column, &str)| match column.code {
                true => html_cell("td", column, &format!("<code>{}</code>", html(text))),
                false => html_cell("td", column, &html(text)),
            };
            let headings = table.marked_up().map(heading).format("");
            writeln!(out, "<table><thead><tr>{headings}</tr></thead><tbody>")?;
            for row in table.marked_up_rows() {
                writeln!(out, "<tr>{}</tr>", row.map(cell).format(""))?;
            }
            writeln!(out, "</tbody></table>")
        }
        Block::Plot(plot) => plot().write_html(out, palette),
    }
}

fn html_cell(tag: &str, column: &Column, contents: &str) -> String {
    let class = if column.right { " class=right" } else { "" };
    format!("<{tag}{class}>{contents}</{tag}>")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(markup: impl Fn(&mut dyn Write, Block<'_>) -> io::Result<()>) -> String {
        let columns = [Column::left("step").code(), Column::right("grid")];
        let table = Table::new(columns).with_rows([["k<a|b>\x1b", "1"]]);
        let mut out = Vec::new();
        markup(&mut out, Block::Table(&table)).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_name_stays_text_inside_its_cell() {
        let expected = "\n| step | grid |\n| --- | --: |\n| `k<a\\|b>\\u{1b}` | 1 |\n";
        assert_eq!(written(markdown), expected);
        let row = r"<tr><td><code>k&lt;a|b>\u{1b}</code></td><td class=right>1</td></tr>";
        assert!(written(|out, block| html(out, block, &mut Palette::new())).contains(row));
    }
}
