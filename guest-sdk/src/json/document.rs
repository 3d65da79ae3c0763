//! A text, with where its strings and containers stand. One pass finds those, and does nothing for
//! each member: under fuel, that would cost more than all of a handler's look-ups.

use std::fmt;

use super::Json;
use super::scan::{self, Quotes, skip_space};

/// The table of a long `[[],[],…]` takes four times the memory of its text.
const MAX_CONTAINERS: usize = 1 << 22;
const MAX_TOP_MEMBERS: usize = 32;

pub(super) static EMPTY: Document =
    Document { text: "", quotes: Vec::new(), containers: Vec::new(), top: None, escaped_keys: false };

/// JSON text that is ready for look-ups.
#[derive(Default)]
pub struct Document<'a> {
    text: &'a str,
    /// For each 64 bytes, and one more.
    quotes: Vec<Quotes>,
    /// In the order in which they close, so each comes straight after those that it holds.
    containers: Vec<Container>,
    /// The keys of the outermost object, where most look-ups begin, and their values. `None` if it has many.
    top: Option<Vec<(&'a str, Span)>>,
    /// Whether any key has an escape. Almost none do, and the rest can be searched for as written.
    escaped_keys: bool,
}

#[derive(Clone, Copy)]
struct Container {
    start: u32,
    end: u32,
    /// The place in the table of the first container that it holds, or else its own.
    first: u32,
}

/// Where a value stands in the text, and in the table if it is a container.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: usize,
    end: usize,
    container: usize,
}

/// The text is not JSON, is cut short, or holds too much.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    Invalid { offset: usize },
    TooLarge,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Invalid { offset } => write!(f, "not valid JSON (at byte {offset})"),
            Self::TooLarge => write!(f, "JSON of over {MAX_CONTAINERS} objects and arrays, or 4 GiB"),
        }
    }
}

impl std::error::Error for Error {}

impl<'a> Document<'a> {
    /// It is an error if the top level of `text` is not JSON, or if any string or bracket is left
    /// open. What is nested is checked only if it is read.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        u32::try_from(text.len()).map_err(|_| Error::TooLarge)?;
        let mut document = Self { text, containers: Vec::with_capacity(32), ..Self::default() };
        let mut open = Vec::with_capacity(8);
        document.quotes = scan::structure(text.as_bytes(), |at| document.note(at, &mut open))?;
        if open.is_empty() { document.read_top_level() } else { Err(text.len()) }
            .map_err(|offset| Error::Invalid { offset })?;
        Ok(document)
    }

    /// Takes in what [`scan::structure`] finds.
    #[inline(never)]
    fn note(&mut self, at: usize, open: &mut Vec<Container>) -> Result<(), Error> {
        let bytes = self.text.as_bytes();
        // Setting this bit turns `[` and `]` into `{` and `}`.
        let byte = bytes[at] | 0x20;
        if byte == b'{' {
            if self.containers.len() + open.len() == MAX_CONTAINERS {
                return Err(Error::TooLarge);
            }
            open.push(Container { start: at as u32, end: 0, first: self.containers.len() as u32 });
        } else if byte == b'}' {
            let container = open.pop().ok_or(Error::Invalid { offset: at })?;
            self.containers.push(Container { end: at as u32 + 1, ..container });
        } else {
            self.escaped_keys |= bytes.get(skip_space(bytes, at + 1)) == Some(&b':');
        }
        Ok(())
    }

    fn read_top_level(&mut self) -> Result<(), usize> {
        let (bytes, last) = (self.text.as_bytes(), self.containers.len().checked_sub(1));
        let rest = skip_space(bytes, self.value(skip_space(bytes, 0), last)?.end);
        let mut top = Vec::with_capacity(MAX_TOP_MEMBERS + 1);
        let keep = |key, value| {
            if top.len() <= MAX_TOP_MEMBERS {
                top.push((key, value));
            }
            true
        };
        last.map(|last| self.members(last, keep)).transpose()?;
        self.top = (top.len() <= MAX_TOP_MEMBERS).then_some(top);
        if rest == bytes.len() { Ok(()) } else { Err(rest) }
    }

    pub(super) fn json(&self, Span { start, end, container }: Span) -> Json<'_> {
        Json { document: self, raw: &self.text[start..end], container }
    }

    /// The outermost value.
    pub fn root(&self) -> Json<'_> {
        Json { document: self, raw: self.text.trim_ascii(), container: self.containers.len().saturating_sub(1) }
    }

    /// [`Json::at`], from the outermost value.
    pub fn at(&self, pointer: &str) -> Json<'_> {
        self.root().at(pointer)
    }

    /// The value that starts at `start`. `next` is the first container from there on.
    #[inline(always)]
    fn value(&self, start: usize, next: Option<usize>) -> Result<Span, usize> {
        let end = match next.map(|next| self.containers[next]) {
            Some(container) if container.start as usize == start => container.end as usize,
            _ if self.text.as_bytes().get(start) == Some(&b'"') => self.skip_string(start)?,
            _ => scan::skip_literal(self.text.as_bytes(), start)?,
        };
        Ok(Span { start, end, container: next.unwrap_or_default() })
    }

    #[inline(always)]
    fn skip_string(&self, quote: usize) -> Result<usize, usize> {
        scan::closing_quote(&self.quotes, quote + 1).map(|closing| closing + 1).ok_or(self.text.len())
    }

    /// The containers directly in this one, from the last to the first.
    fn children(&self, container: usize) -> impl Iterator<Item = usize> {
        let first = self.containers[container].first as usize;
        let before = move |place: usize| (place > first).then(|| place - 1);
        std::iter::successors(before(container), move |&child| before(self.containers[child].first as usize))
    }

    /// Calls `found` with the key (empty in an array) and the value of each member, for as long as it
    /// asks for more, and holds the container to JSON's grammar on the way.
    pub(super) fn members(&self, container: usize, mut found: impl FnMut(&'a str, Span) -> bool) -> Result<(), usize> {
        let bytes = self.text.as_bytes();
        let expect =
            |at: usize, byte: u8| if bytes.get(at) == Some(&byte) { Ok(skip_space(bytes, at + 1)) } else { Err(at) };
        let mut children: Vec<_> = self.children(container).collect();
        let start = self.containers[container].start as usize;
        let close = if bytes[start] == b'{' { b'}' } else { b']' };
        let mut at = skip_space(bytes, start + 1);
        let mut more = bytes.get(at) != Some(&close);
        while more {
            let mut key = "";
            if close == b'}' {
                expect(at, b'"')?;
                let end = self.skip_string(at)?;
                key = &self.text[at + 1..end - 1];
                at = expect(skip_space(bytes, end), b':')?;
            }
            let value = self.value(at, children.last().copied())?;
            children.pop_if(|child| self.containers[*child].start as usize == at);
            if !found(key, value) {
                return Ok(());
            }
            at = skip_space(bytes, value.end);
            more = bytes.get(at) == Some(&b',');
            if more {
                at = skip_space(bytes, at + 1);
            }
        }
        expect(at, close).map(drop)
    }

    pub(super) fn can_search(&self, key: &[u8]) -> bool {
        !self.escaped_keys && key.len() < 63
    }

    /// An object's last member of this key. Only the text between its children is searched.
    pub(super) fn search(&self, object: usize, key: &[u8]) -> Option<Span> {
        if let Some(top) = self.top.as_ref().filter(|_| object + 1 == self.containers.len()) {
            let found = top.iter().rfind(|(own, _)| own.len() == key.len() && same(own.as_bytes(), key));
            return found.map(|&(_, value)| value);
        }
        let own = self.containers[object];
        let (mut end, mut next) = (own.end, None);
        let mut children = self.children(object);
        loop {
            let child = children.next();
            let start = child.map_or(own.start, |child| self.containers[child].end);
            if (end - start) as usize > key.len() + 2
                && let Some(value) = self.search_between(start as usize, end as usize, key)
            {
                return self.value(value, next).ok();
            }
            (end, next) = (self.containers[child?].start, child);
        }
    }

    /// Where the value starts. The masks show each string that is as long as the key.
    #[inline(always)]
    fn search_between(&self, start: usize, mut end: usize, key: &[u8]) -> Option<usize> {
        let bytes = self.text.as_bytes();
        loop {
            end = scan::last_string(&self.quotes, start, end, key.len())?;
            let closing = end + 1 + key.len();
            if same(&bytes[end + 1..closing], key) && scan::closing_quote(&self.quotes, end + 1) == Some(closing) {
                let colon = skip_space(bytes, closing + 1);
                if bytes.get(colon) == Some(&b':') {
                    return Some(skip_space(bytes, colon + 1));
                }
            }
        }
    }
}

/// Compares two texts of one length, with no loop if they are short.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        2..4 => ends::<2>(a, b),
        4..8 => ends::<4>(a, b),
        8..16 => ends::<8>(a, b),
        16..32 => ends::<16>(a, b),
        _ => a == b,
    }
}
