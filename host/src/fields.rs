//! Names and values, in order.

use serde::{Deserialize, Serialize};

/// As the handler contract passes them.
pub type Fields = Vec<(String, String)>;

/// The first value called `name`.
pub fn field<'a>(fields: &'a [(String, String)], name: &str) -> Option<&'a str> {
    fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

pub fn fields_size(fields: &[(String, String)]) -> usize {
    fields.iter().map(|(name, value)| name.len() + value.len()).sum()
}

/// In one piece, for those that every request has: two allocations, and few cache lines for another
/// core to fetch. Serialized as [`Fields`] are.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Fields")]
pub struct Packed {
    text: String,
    /// Where each name starts, where its value does, and where that ends.
    bounds: Vec<[usize; 3]>,
}

impl Packed {
    pub fn push(&mut self, name: &str, value: &str) {
        if self.bounds.is_empty() {
            (self.text, self.bounds) = (String::with_capacity(256), Vec::with_capacity(12));
        }
        let start = self.text.len();
        self.text.extend([name, value]);
        self.bounds.push([start, start + name.len(), self.text.len()]);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.bounds.iter().map(|&[name, value, end]| (&self.text[name..value], &self.text[value..end]))
    }

    /// The first value called `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Packed {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        let mut packed = Self::default();
        fields.into_iter().for_each(|(name, value)| packed.push(name.as_ref(), value.as_ref()));
        packed
    }
}

impl From<Fields> for Packed {
    fn from(fields: Fields) -> Self {
        fields.into_iter().collect()
    }
}

impl Serialize for Packed {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
