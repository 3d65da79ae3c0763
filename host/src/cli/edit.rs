//! Changing `sluice.toml` as its owner would: comments, order and line endings stay.

use crate::config::{Config, Document, Overrides};
use crate::home::{self, Home};
use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

pub struct Edit {
    original: Option<String>,
    document: DocumentMut,
}

impl Edit {
    pub fn open(home: &Home) -> Result<Self> {
        let original = Config::read(home)?;
        let text = original.as_deref().unwrap_or_default();
        Document { file: &home.config_file().display().to_string(), text }.parse::<toml::Table>()?;
        let mut document: DocumentMut = text.parse()?;
        if document.is_empty() {
            // Comments with nothing after them count as the file's end, and would sink below new tables.
            document.set_trailing("");
            document.decor_mut().set_prefix(text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
        }
        Ok(Self { document, original })
    }

    /// The table at `path`, which is made if need be.
    pub fn table(&mut self, path: &[&str]) -> Result<&mut dyn TableLike> {
        path.iter().try_fold(self.document.as_table_mut() as &mut dyn TableLike, |table, key| {
            let mut new = Table::new();
            new.set_implicit(true);
            if !table.contains_key(key) {
                table.insert(key, Item::Table(new));
            }
            table
                .get_mut(key)
                .and_then(Item::as_table_like_mut)
                .with_context(|| format!("`{key}` in the config is not a table"))
        })
    }

    /// Writes only a config that loads, and returns it.
    pub fn save(&self, home: &Home) -> Result<Config> {
        let mut text = self.document.to_string();
        if self.original.as_ref().is_some_and(|original| original.contains("\r\n")) {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let config = Config::parse(home, Some(text.clone()), Overrides::default())?;
        if self.original.as_ref() != Some(&text) {
            home::replace(&home.config_file(), text.as_bytes())?;
        }
        Ok(config)
    }
}

pub fn inline<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Item {
    toml_edit::value(InlineTable::from_iter(entries))
}

/// Replaces a value, and keeps the comments around it.
pub fn set(table: &mut dyn TableLike, key: &str, mut item: Item) {
    if let (Some(old), Some(new)) = (table.get(key).and_then(Item::as_value), item.as_value_mut()) {
        *new.decor_mut() = old.decor().clone();
    }
    *table.entry(key).or_insert(Item::None) = item;
}
