//! Cutting text into messages that a platform takes, each escaped so that it stays text.

use crate::provider::TextRules;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use std::ops::Range;
use unicode_segmentation::GraphemeCursor;

/// A fence's first line is repeated in each piece, so a long one is not.
const MAX_FENCE_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// A code block that has to be cut is closed, and opened again in the next piece.
    Markdown,
    /// Nothing is added, and this many units are left free in each piece.
    Verbatim { spare: usize },
}

struct Fence<'a> {
    range: Range<usize>,
    opening: &'a str,
}

impl Fence<'_> {
    fn closing(&self) -> &str {
        &self.opening[..self.opening.len() - self.opening.trim_start_matches(['`', '~']).len()]
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

pub fn pieces(text: &str, rules: &TextRules, style: Style) -> Vec<String> {
    let (fences, spare) = match style {
        Style::Markdown => (fences(text), 0),
        Style::Verbatim { spare } => (Vec::new(), spare),
    };
    let limit = rules.limit - spare - units(&rules.mark);
    let fence_at = |at: usize| {
        fences.get(fences.partition_point(|fence| fence.range.end <= at)).filter(|fence| fence.range.start < at)
    };
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let mut window = limit;
        // Escaping comes after cutting, since a cut can put any word at the start of a line. So a
        // piece is measured escaped, and cut again if it has grown too long.
        let (end, piece) = loop {
            let end = cut(text, start, window, &fence_at);
            let mut piece =
                fence_at(start).map_or_else(String::new, |fence| format!("{}\n", fence.opening)) + &text[start..end];
            if let Some(fence) = fence_at(end) {
                piece.extend([if piece.ends_with('\n') { "" } else { "\n" }, fence.closing()]);
            }
            let piece = escape(piece, rules);
            match units(&piece) {
                length if length <= limit || window <= 2 => break (end, piece),
                length => window = (units(&text[start..end]) * limit / length).clamp(2, window - 1),
            }
        };
        if !text[start..end].trim().is_empty() {
            pieces.push(piece + &rules.mark);
        }
        start = end;
    }
    pieces
}

/// Where a piece of at most `window` units ends: before a code block, or after a paragraph, a line,
/// a word or a character, whichever comes first in that list without leaving the piece short.
fn cut<'a>(text: &str, start: usize, window: usize, fence_at: &impl Fn(usize) -> Option<&'a Fence<'a>>) -> usize {
    let mut used = 0;
    let over = text[start..].char_indices().find(|(_, c)| {
        used += c.len_utf16();
        used > window
    });
    let Some(end) = over.map(|(at, _)| start + at) else { return text.len() };
    let line_start = |at: usize| text[start..at].rfind('\n').map(|newline| start + newline + 1);
    if let Some(before) =
        fence_at(end).filter(|fence| fence.range.start > start).and_then(|fence| line_start(fence.range.start))
    {
        return before;
    }
    let shortest = start + (end - start) / 4;
    let after = |separator: &str| text[start..end].rfind(separator).map(|at| start + at + separator.len());
    let breaks = ["\n\n", "\r\n\r\n", "\n", " "].into_iter().filter_map(after);
    let outside_whole_blocks = |&at: &usize| fence_at(at).is_none_or(|fence| fence.range.end > end);
    breaks.filter(outside_whole_blocks).find(|&at| at > shortest).unwrap_or_else(|| {
        let rest = &text[start..text.ceil_char_boundary(end + 1)];
        let boundary = GraphemeCursor::new(rest.len(), rest.len(), true).prev_boundary(rest, 0);
        boundary.ok().flatten().filter(|&at| at > 0).map_or(end, |at| start + at)
    })
}

fn fences(text: &str) -> Vec<Fence<'_>> {
    let blocks = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))));
    let fences = blocks
        .map(|(_, range)| Fence { opening: text[range.clone()].lines().next().unwrap_or_default().trim(), range });
    fences.filter(|fence| fence.opening.len() <= MAX_FENCE_BYTES).collect()
}

fn escape(piece: String, rules: &TextRules) -> String {
    rules.escape.iter().fold(piece, |text, rule| {
        if !rule.find.is_match(&text) {
            return text;
        }
        let is_code =
            |event: &Event| rule.outside_code && matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
        // In a table, a code span ends with its cell.
        let code: Vec<_> = Parser::new_ext(&text, Options::ENABLE_TABLES)
            .into_offset_iter()
            .filter(|(event, _)| is_code(event))
            .map(|(_, range)| range)
            .collect();
        let mut escaped = String::new();
        let mut done = 0;
        for range in code.into_iter().chain(std::iter::once(text.len()..text.len())) {
            escaped.extend([&rule.find.replace_all(&text[done..range.start], &rule.put), &text[range.clone()]]);
            done = range.end;
        }
        escaped
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(extra: &str) -> TextRules {
        toml::from_str(&format!("limit = 200\n{extra}")).unwrap()
    }

    #[test]
    fn pieces_fit_and_lose_nothing() {
        let rules = rules(r#"escape = [{ find = "<", put = "&lt;" }]"#);
        let words = ["a", "word ", "\n", "\n\n", "日本語", "👩‍👩‍👧", "<<<<", "\r\n"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let choices = &words[random.usize(..4)..=random.usize(4..words.len())];
            let text: String = (0..random.usize(1..600)).map(|_| *random.choice(choices).unwrap()).collect();
            let cut = pieces(&text, &rules, Style::Markdown);
            assert!(cut.iter().all(|piece| units(piece) <= 200), "seed {seed}");
            assert!(
                cut.iter().all(|piece| !piece.starts_with('\u{200d}') && !piece.ends_with('\u{200d}')),
                "seed {seed}"
            );
            assert_eq!(cut.concat().replace("&lt;", "<").trim_end(), text.trim_end(), "seed {seed}");
        }
    }

    #[test]
    fn a_code_block_that_fits_is_kept_whole() {
        let block = format!("```rust\n{}\n{}```", "let a = 1;\n".repeat(6), "let b = 2;\n".repeat(6));
        let text = format!("{}\n{block}\nThe end.", "word ".repeat(25));
        assert_eq!(pieces(&text, &rules(""), Style::Markdown)[1], format!("{block}\nThe end."));
    }

    #[test]
    fn a_longer_block_is_closed_and_opened_again() {
        let cut = pieces(&format!("````md\n{}````", "a line\n".repeat(100)), &rules(""), Style::Markdown);
        assert!(
            cut.iter().all(|piece| piece.starts_with("````md\na line") && piece.ends_with("a line\n````")),
            "{cut:?}"
        );
        assert_eq!(cut.concat().matches("a line").count(), 100);
    }
}
