//! Changes a tree in place.

use super::{Content, Node};
use crate::Location;

impl Node {
    /// A scalar that is text, whatever it looks like.
    pub fn quoted(text: &str, location: &Location) -> Self {
        Self::new(Content::Scalar { text: text.into(), plain: false, folded: false }, location)
    }

    /// A scalar that is written without quotes, such as `false`.
    pub fn plain(text: &str, location: &Location) -> Self {
        Self::new(Content::Scalar { text: text.into(), plain: true, folded: false }, location)
    }

    pub fn new(content: Content, location: &Location) -> Self {
        Self { location: location.clone(), tag: None, content }
    }

    /// A map's entries, each as the key's text and the value; none for anything else.
    pub fn entries_mut(&mut self) -> impl Iterator<Item = (&str, &mut Node)> {
        let entries = if let Content::Map(entries) = &mut self.content { &mut entries[..] } else { &mut [] };
        entries.iter_mut().map(|(key, value)| (key.text().unwrap_or_default(), value))
    }

    /// A list's items, or a map's values.
    pub fn children_mut(&mut self) -> Vec<&mut Node> {
        match &mut self.content {
            Content::Scalar { .. } => vec![],
            Content::List(items) => items.iter_mut().collect(),
            Content::Map(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.entries_mut().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Gives a map's key this value. Anything but a map stays as it is.
    pub fn set(&mut self, key: &str, value: Node) {
        if let Some(old) = self.get_mut(key) {
            *old = value;
        } else if let Content::Map(entries) = &mut self.content {
            *entries =
                std::mem::take(entries).into_iter().chain([(Self::plain(key, &value.location), value)]).collect();
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Content::Map(entries) = &mut self.content {
            *entries = std::mem::take(entries).into_iter().filter(|(name, _)| name.text() != Some(key)).collect();
        }
    }
}
