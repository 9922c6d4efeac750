//! Figures as people read them.

/// `1,234,567`
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut grouped = String::with_capacity(digits.len() * 4 / 3);
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `×1,200`
pub fn times(value: u64) -> String {
    format!("×{}", number(value))
}

/// `1 kernel`, `1,200 kernels`, `2 copies`, `3 launches`
pub fn count(value: u64, noun: &str) -> String {
    if value == 1 {
        return format!("1 {noun}");
    }
    format!("{} {}", number(value), plural(noun))
}

pub fn plural(noun: &str) -> String {
    if ["s", "x", "ch", "sh"].iter().any(|end| noun.ends_with(end)) {
        return format!("{noun}es");
    }
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ => format!("{noun}s"),
    }
}

/// `0.8 µs`, `160.2 µs`, `1.25 ms`, `3.10 s`. Nothing is in nanoseconds, so that a column of
/// kernel times shares one unit.
pub fn duration(nanoseconds: u64) -> String {
    let ns = nanoseconds as f64;
    // Each bound is where rounding would reach the next form.
    match nanoseconds {
        1..50 => "<0.1 µs".to_owned(),
        0..999_950 => format!("{:.1} µs", ns / 1e3),
        999_950..99_995_000 => format!("{:.2} ms", ns / 1e6),
        99_995_000..999_950_000 => format!("{:.1} ms", ns / 1e6),
        _ => format!("{:.2} s", ns / 1e9),
    }
}

/// `8 B`, `9.5 KiB`, `15 KiB`, `1.2 MiB`
pub fn bytes(value: u64) -> String {
    if value < 1024 {
        return format!("{value} B");
    }
    let mut scaled = value as f64 / 1024.0;
    let mut unit = "KiB";
    for larger in ["MiB", "GiB", "TiB", "PiB", "EiB"] {
        if scaled < 1023.5 {
            break;
        }
        (scaled, unit) = (scaled / 1024.0, larger);
    }
    let decimals = usize::from(scaled < 100.0);
    let digits = format!("{scaled:.decimals$}");
    format!("{} {unit}", digits.trim_end_matches(".0"))
}

/// A size as [`bytes`] gives it, or a bare `0`, which stands out less in a column of sizes.
pub fn bytes_or_zero(value: u64) -> String {
    if value == 0 { "0".into() } else { bytes(value) }
}

/// A grid or block without its trailing ones: `412`, `4×2`, `4×1×2`.
pub fn dim3([x, y, z]: [u32; 3]) -> String {
    match (y, z) {
        (1, 1) => x.to_string(),
        (_, 1) => format!("{x}×{y}"),
        _ => format!("{x}×{y}×{z}"),
    }
}

/// The first few of a list: `a, b, c and 4 more`.
pub fn few(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(AsRef::as_ref)).join(", ");
    match names.len() {
        ..=SHOWN => shown,
        all => format!("{shown} and {} more", all - SHOWN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_and_plural() {
        assert_eq!(count(1, "kernel"), "1 kernel");
        assert_eq!(count(0, "copy"), "0 copies");
        assert_eq!(count(999, "replay"), "999 replays");
        assert_eq!(count(1_234_567, "launch"), "1,234,567 launches");
    }

    #[test]
    fn durations_change_unit_before_rounding_to_a_thousand() {
        let shown = [0, 20, 800, 160_200, 999_960, 999_960_000].map(duration);
        let expected = [
            "0.0 µs",
            "<0.1 µs",
            "0.8 µs",
            "160.2 µs",
            "1.00 ms",
            "1.00 s",
        ];
        assert_eq!(shown, expected);
    }

    #[test]
    fn sizes_drop_a_zero_decimal() {
        let shown = [8, 9728, 15_360, 102_400, (1 << 20) - 1, u64::MAX].map(bytes);
        let expected = ["8 B", "9.5 KiB", "15 KiB", "100 KiB", "1 MiB", "16 EiB"];
        assert_eq!(shown, expected);
    }

    #[test]
    fn dimensions_drop_trailing_ones() {
        let shown = [[412, 1, 1], [4, 2, 1], [4, 1, 2]].map(dim3);
        assert_eq!(shown, ["412", "4×2", "4×1×2"]);
    }
}
