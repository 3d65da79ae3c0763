//! Passing over JSON text, many bytes at a time.

use wide::u8x16;

/// Where a scan ended: after the thing scanned, or at the byte that is not JSON.
type Scanned = Result<usize, usize>;

#[inline(always)]
pub fn skip_space(bytes: &[u8], at: usize) -> usize {
    // This comparison alone settles it in minified text.
    if bytes.get(at).is_some_and(|&byte| byte > b' ') { at } else { skip_long_space(bytes, at) }
}

#[inline(never)]
fn skip_long_space(bytes: &[u8], at: usize) -> usize {
    at + bytes.iter().skip(at).take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count()
}

/// Any value but a string or a container.
#[inline(never)]
pub fn skip_literal(bytes: &[u8], at: usize) -> Scanned {
    match &bytes[at..] {
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        _ => skip_number(bytes, at),
    }
}

fn skip_number(bytes: &[u8], mut at: usize) -> Scanned {
    let is = |at: usize, set: &[u8]| bytes.get(at).is_some_and(|byte| set.contains(byte));
    let digits = |at: usize| match bytes[at..].iter().take_while(|b| b.is_ascii_digit()).count() {
        0 => Err(at),
        count => Ok(at + count),
    };
    at += usize::from(is(at, b"-"));
    at = if is(at, b"0") { at + 1 } else { digits(at)? };
    if is(at, b".") {
        at = digits(at + 1)?;
    }
    if is(at, b"eE") {
        at = digits(at + 1 + usize::from(is(at + 1, b"+-")))?;
    }
    Ok(at)
}

/// The place of the first closing quote from `at` on.
#[inline(always)]
pub fn closing_quote(quotes: &[Quotes], mut at: usize) -> Option<usize> {
    loop {
        match quotes.get(at / 64)?.closing >> (at % 64) {
            0 => at = (at | 63) + 1,
            ahead => return Some(at + ahead.trailing_zeros() as usize),
        }
    }
}

/// The quotes among 64 bytes, a bit for each byte.
#[derive(Clone, Copy, Default)]
pub struct Quotes {
    pub opening: u64,
    pub closing: u64,
}

/// Reads 64 bytes at a time, as bit masks. Calls `found` with the place of each bracket outside the
/// strings, of the closing quote of each string that has an escape, and of a few bytes that are not JSON.
#[inline(never)]
pub fn structure<E>(bytes: &[u8], mut found: impl FnMut(usize) -> Result<(), E>) -> Result<Vec<Quotes>, E> {
    let (whole, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut all = vec![Quotes::default(); whole.len() + 2];
    // Carried from block to block: all ones inside a string; whether a backslash escapes the first
    // byte; and whether the string that is open has had an escape.
    let (mut in_string, mut escape, mut had_escape) = (0_u64, false, false);
    let block = |number: usize| whole.get(number).unwrap_or(&last);
    // Each turn reads the next block, so that this work overlaps with the bit arithmetic on the current one.
    let mut ahead = classify(block(0));
    for (number, slot) in all[..=whole.len()].iter_mut().enumerate() {
        let [mut marks, mut quotes, backslashes] = std::mem::replace(&mut ahead, classify(block(number + 1)));
        let strings;
        if backslashes | u64::from(escape | had_escape) == 0 {
            strings = prefix_xor(quotes) ^ in_string;
        } else {
            quotes &= !escaped_bytes(backslashes, &mut escape);
            strings = prefix_xor(quotes) ^ in_string;
            // Adding a bit to a string's run of ones carries it to the closing quote.
            let ends;
            (ends, had_escape) = strings.carrying_add(backslashes & strings, had_escape);
            marks |= ends;
        }
        marks &= !strings;
        in_string = (strings >> 63).wrapping_neg();
        *slot = Quotes { opening: quotes & strings, closing: quotes & !strings };
        while marks != 0 {
            found(number * 64 + marks.trailing_zeros() as usize)?;
            marks &= marks - 1;
        }
    }
    Ok(all)
}

/// A block's brackets, quotes and backslashes.
#[inline(always)]
fn classify(block: &[u8; 64]) -> [u64; 3] {
    let (lanes, _) = block.as_chunks::<16>();
    let lanes = each([0, 1, 2, 3], |lane| u8x16::from_array(lanes[lane]));
    let backslashes @ [a, b, c, d] = each(lanes, |lane| equal(lane, b'\\'));
    [
        // One test finds the four brackets, and four bytes that JSON has only in strings: `Y`, `_`, `y` and DEL.
        mask(each(lanes, |lane| equal(lane | u8x16::splat(0x26), 0x7f))),
        mask(each(lanes, |lane| equal(lane, b'"'))),
        if (a | b | c | d).to_bitmask() == 0 { 0 } else { mask(backslashes) },
    ]
}

/// The last opening quote in `start..end` that has a closing one `length` bytes on. That is below 63.
#[inline(always)]
pub fn last_string(quotes: &[Quotes], start: usize, end: usize, length: usize) -> Option<usize> {
    let (first, mut wanted) = (start / 64, (1 << (end % 64)) - 1);
    let mut blocks = &quotes[first..end / 64 + 2];
    while let [.., this, next] = blocks {
        let found = wanted & this.opening & (this.closing >> (length + 1) | next.closing << (63 - length));
        if let Some(bit) = found.checked_ilog2() {
            return Some((first + blocks.len() - 2) * 64 + bit as usize).filter(|&quote| quote >= start);
        }
        (blocks, wanted) = (&blocks[..blocks.len() - 1], u64::MAX);
    }
    None
}

/// `array::map`, which a build for size leaves as a call and a loop.
#[inline(always)]
fn each<T, U>([a, b, c, d]: [T; 4], change: impl Fn(T) -> U) -> [U; 4] {
    [change(a), change(b), change(c), change(d)]
}

#[inline(always)]
fn equal(lane: u8x16, byte: u8) -> u8x16 {
    lane.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn mask(lanes: [u8x16; 4]) -> u64 {
    let [a, b, c, d] = each(lanes, |lane| u64::from(lane.to_bitmask()));
    a | b << 16 | c << 32 | d << 48
}

/// The bytes that a backslash escapes, by simdjson's method. `carry` says so of the first byte, and
/// then of the next block's.
#[inline(always)]
fn escaped_bytes(backslashes: u64, carry: &mut bool) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let live = backslashes & !u64::from(*carry);
    let after_one = live << 1 | u64::from(*carry);
    // Adding its first bit clears a run, so this leaves the runs that start on an even bit.
    let even_runs;
    (even_runs, *carry) = live.overflowing_add(live & !after_one & !EVEN);
    (EVEN ^ even_runs << 1) & after_one
}

/// Sets each bit that has an odd number of set bits at or below it: from quotes, the strings.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    let spread = |bits: u64, shift: u32| bits ^ bits << shift;
    spread(spread(spread(spread(spread(spread(bits, 1), 2), 4), 8), 16), 32)
}
