//! Finds where the members of one container begin and end.
//!
//! The container itself is held to JSON's grammar. Of those nested in it, only that their strings
//! and brackets close is checked here; the rest is checked if they are opened in turn.

use wide::u8x16;

/// Where a scan ended: after the thing scanned, or at the byte that is not JSON.
type Scanned = Result<usize, usize>;

/// Calls `found` with the key (empty in an array) and the text of each member of the value in
/// `text`; a scalar has none. Says whether any key has an escape, or where the JSON goes wrong.
pub fn members<'a>(text: &'a str, mut found: impl FnMut(&'a str, &'a str)) -> Result<bool, usize> {
    let bytes = text.as_bytes();
    let expect = |at: usize, byte: u8| match bytes.get(at) {
        Some(&here) if here == byte => Ok(skip_space(bytes, at + 1)),
        _ => Err(at),
    };
    let mut escaped_keys = false;
    let mut at = skip_space(bytes, 0);

    if let Some(&open @ (b'{' | b'[')) = bytes.get(at) {
        let close = if open == b'{' { b'}' } else { b']' };
        at = expect(at, open)?;
        let mut more = bytes.get(at) != Some(&close);
        while more {
            let mut key = "";
            if open == b'{' {
                if bytes.get(at) != Some(&b'"') {
                    return Err(at);
                }
                let end = skip_string(bytes, at, &mut escaped_keys)?;
                key = &text[at + 1..end - 1];
                at = expect(skip_space(bytes, end), b':')?;
            }
            let end = skip_value(bytes, at)?;
            found(key, &text[at..end]);
            at = skip_space(bytes, end);
            more = bytes.get(at) == Some(&b',');
            if more {
                at = skip_space(bytes, at + 1);
            }
        }
        at = expect(at, close)?;
    } else {
        at = skip_space(bytes, skip_value(bytes, at)?);
    }
    if at == bytes.len() { Ok(escaped_keys) } else { Err(at) }
}

#[inline(always)]
fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    // The first comparison alone settles it in minified text.
    while bytes.get(at).is_some_and(|&byte| byte <= b' ' && b" \n\r\t".contains(&byte)) {
        at += 1;
    }
    at
}

#[inline(always)]
fn skip_value(bytes: &[u8], at: usize) -> Scanned {
    match &bytes[at..] {
        [b'"', ..] => skip_string(bytes, at, &mut false),
        [b'{' | b'[', ..] => skip_container(bytes, at),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        _ => skip_number(bytes, at),
    }
}

#[inline(never)]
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

#[inline(always)]
fn skip_string(bytes: &[u8], quote: usize, escaped: &mut bool) -> Scanned {
    let mut at = quote + 1;
    while let Some(&lane) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let lane = u8x16::from_array(lane);
        let stops = (equal(lane, b'"') | equal(lane, b'\\')).to_bitmask();
        if stops == 0 {
            at += 16;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        if bytes[at] == b'"' {
            return Ok(at + 1);
        }
        *escaped = true;
        at += 2;
    }
    loop {
        match bytes.get(at).ok_or(bytes.len())? {
            b'"' => return Ok(at + 1),
            b'\\' => (*escaped, at) = (true, at + 2),
            _ => at += 1,
        }
    }
}

/// Passes over 64 bytes at a time, as bit masks, and looks only at the brackets outside strings.
#[inline(never)]
fn skip_container(bytes: &[u8], mut at: usize) -> Scanned {
    let mut depth = 0_usize;
    // Carried from block to block: all ones inside a string, and 1 after a live backslash.
    let (mut in_string, mut escape) = (0_u64, 0_u64);
    while at < bytes.len() {
        let block: [u8; 64] = load(&bytes[at..]);
        let (lanes, _) = block.as_chunks::<16>();
        let lanes = [0, 1, 2, 3].map(|lane| u8x16::from_array(lanes[lane]));

        let mut quotes = mask(lanes.map(|lane| equal(lane, b'"')));
        let backslashes = lanes.map(|lane| equal(lane, b'\\'));
        let [a, b, c, d] = backslashes;
        if (a | b | c | d).to_bitmask() != 0 || escape != 0 {
            quotes &= !escaped_bytes(mask(backslashes), &mut escape);
        }
        let strings = prefix_xor(quotes) ^ in_string;
        in_string = (strings >> 63).wrapping_neg();

        // Setting this bit turns `[` and `]` into `{` and `}`.
        let folded = lanes.map(|lane| lane | u8x16::splat(0x20));
        let mut brackets = !strings & mask(folded.map(|lane| equal(lane, b'{') | equal(lane, b'}')));
        while brackets != 0 {
            let position = at + brackets.trailing_zeros() as usize;
            brackets &= brackets - 1;
            depth = if bytes[position] | 0x20 == b'{' { depth + 1 } else { depth - 1 };
            if depth == 0 {
                return Ok(position + 1);
            }
        }
        at += 64;
    }
    Err(bytes.len())
}

/// The first `N` bytes, with zeros after the end.
#[inline(always)]
fn load<const N: usize>(bytes: &[u8]) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
        let mut block = [0; N];
        block[..bytes.len()].copy_from_slice(bytes);
        block
    }
    match bytes.first_chunk() {
        Some(block) => *block,
        None => padded(bytes),
    }
}

#[inline(always)]
fn equal(lane: u8x16, byte: u8) -> u8x16 {
    lane.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn mask(lanes: [u8x16; 4]) -> u64 {
    let [a, b, c, d] = lanes.map(|lane| u64::from(lane.to_bitmask()));
    a | b << 16 | c << 32 | d << 48
}

/// The bytes that a backslash escapes. `carry` is 1 if the block before ended in such a backslash.
fn escaped_bytes(backslashes: u64, carry: &mut u64) -> u64 {
    let mut escaped = std::mem::take(carry);
    let mut live = backslashes & !escaped;
    while live != 0 {
        let first = live & live.wrapping_neg();
        escaped |= first << 1;
        *carry = first >> 63;
        live &= !(first | first << 1);
    }
    escaped
}

/// Sets each bit that has an odd number of set bits at or below it: from quotes, the strings.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
