//! Builds the tree from the parser's events, within limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, Tag};

use super::folding::joins_commands;
use super::{Content, Node};
use crate::{Diagnostic, Location};

const MAX_DEPTH: usize = 100;
/// What aliases may copy in one document. A node counts 64 bytes and its text.
const MAX_ALIASED_MEBIBYTES: usize = 32;
const MAX_REREAD_BYTES: usize = 4 << 20;
const MAX_NODES: usize = 5_000_000;

/// Reads one YAML or JSON document. An empty one is null.
pub fn parse(text: &str, file: impl AsRef<Path>) -> Result<Node, Diagnostic> {
    let (mut text, mut reread) = (Cow::Borrowed(text), 0);
    loop {
        let mut builder = Builder::new(file.as_ref());
        match (builder.read(&text), builder.tight_comment) {
            (Ok(()), _) => return Ok(builder.finish()),
            // PyYAML takes `[a]# note`, so files that have it must load.
            (Err(_), Some(offset)) if reread < MAX_REREAD_BYTES => {
                reread += offset;
                text.to_mut().insert(offset, ' ');
            }
            (Err(fault), _) => return Err(fault.quoting(&text)),
        }
    }
}

struct Builder {
    file: Arc<Path>,
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    texts: HashSet<Arc<str>>,
    copied: usize,
    nodes: usize,
    root: Option<Node>,
    /// Where reading stopped at a `#` with no space before it.
    tight_comment: Option<usize>,
}

/// A list or a map whose end is still to come. A map's keys and values alternate.
struct Collection {
    location: Location,
    tag: Option<Box<str>>,
    anchor: usize,
    children: Vec<Node>,
}

impl Builder {
    fn new(file: &Path) -> Self {
        Self {
            file: file.into(),
            open: vec![],
            anchors: HashMap::new(),
            texts: HashSet::new(),
            copied: 0,
            nodes: 0,
            root: None,
            tight_comment: None,
        }
    }

    fn finish(self) -> Node {
        let (location, content) =
            (Location::new(&self.file, 1, 1), Content::Scalar { text: "".into(), plain: true, folded: false });
        self.root.unwrap_or(Node { location, tag: None, content })
    }

    fn read(&mut self, text: &str) -> Result<(), Diagnostic> {
        let options = granit_parser::options! { emit_comments: false };
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|fault| {
                let offset = text.char_indices().nth(fault.marker().index());
                self.tight_comment = offset
                    .filter(|(at, c)| *c == '#' && text[..*at].ends_with([']', '}', '"', '\'', ',']))
                    .map(|(at, _)| at);
                Diagnostic::new(format!("cannot parse YAML: {}", fault.info())).at(&self.locate(fault.marker()))
            })?;
            let location = self.locate(&span.tag_start().unwrap_or(span.start));
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let spans_lines = span.start.line() < span.end.line();
                    let folded = spans_lines && span.slice(text).is_some_and(|it| joins_commands(style, it, &value));
                    let text = self.shared(if style.is_omitted() { "" } else { &value });
                    let content = Content::Scalar { text, plain: style.is_plain(), folded };
                    self.add(Node { location, tag: written(tag.as_deref()), content }, anchor_id)?;
                }
                Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                    self.refuse_depth(1, &location)?;
                    let tag = written(tag.as_deref());
                    self.open.push(Collection { location, tag, anchor: anchor_id, children: Vec::new() });
                }
                Event::SequenceEnd { .. } => self.close(|items| Ok(Content::List(items.into())))?,
                Event::MappingEnd { .. } => self.close(map)?,
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, location)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// A large document says the same few words over and over.
    fn shared(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    fn locate(&self, marker: &Marker) -> Location {
        Location { file: self.file.clone(), line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    fn refuse_depth(&self, more: usize, location: &Location) -> Result<(), Diagnostic> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(too_much(format!("it nests deeper than {MAX_DEPTH} levels"), location));
        }
        Ok(())
    }

    fn close(&mut self, content: fn(Vec<Node>) -> Result<Content, Diagnostic>) -> Result<(), Diagnostic> {
        let Some(Collection { location, tag, anchor, children }) = self.open.pop() else { return Ok(()) };
        self.add(Node { location, tag, content: content(children)? }, anchor)
    }

    fn alias(&mut self, anchor: usize, location: Location) -> Result<(), Diagnostic> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(too_much("an alias stands inside its own anchor".into(), &location));
        };
        self.refuse_depth(depth(&node), &location)?;
        self.charge_copy(&node, &location)?;
        self.add(Node { location, ..node }, 0)
    }

    fn charge_copy(&mut self, node: &Node, location: &Location) -> Result<(), Diagnostic> {
        self.copied += node.descendants().map(|node| 64 + node.text().map_or(0, str::len)).sum::<usize>();
        if self.copied > MAX_ALIASED_MEBIBYTES << 20 {
            return Err(too_much(format!("its aliases expand to more than {MAX_ALIASED_MEBIBYTES} MiB"), location));
        }
        Ok(())
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Diagnostic> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(too_much(format!("it has more than {MAX_NODES} values"), &node.location));
        }
        if anchor != 0 {
            self.charge_copy(&node, &node.location)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                let fault = Diagnostic::new("cannot parse YAML: a second document starts here").at(&node.location);
                return Err(fault.help("remove the `---` before it"));
            }
        }
        Ok(())
    }
}

fn too_much(reason: String, location: &Location) -> Diagnostic {
    Diagnostic::new(format!("cannot parse YAML: {reason}")).at(location).help("simplify the document")
}

fn written(tag: Option<&Tag>) -> Option<Box<str>> {
    tag.map(|tag| tag.original().into())
}

fn depth(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().map(|(.., value)| value));
    children.map(|child| 1 + depth(child)).max().unwrap_or(0)
}

fn map(children: Vec<Node>) -> Result<Content, Diagnostic> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut inherited = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match &key.content {
            Content::Scalar { text, plain: true, .. } if &**text == "<<" => match value.content {
                Content::List(maps) => inherited.extend(maps),
                _ => inherited.push(value),
            },
            Content::Scalar { .. } => entries.push((key, value)),
            _ => return Err(key.expected("a key").help("a value that starts with `{{` needs quotes around it")),
        }
    }
    if !inherited.is_empty() {
        let mut names: HashSet<_> = entries.iter().map(|(key, _)| key.text().map(str::to_owned)).collect();
        for parent in inherited {
            let Content::Map(more) = parent.content else { return Err(parent.expected("a map after `<<`")) };
            entries.extend(more.into_iter().filter(|(key, _)| names.insert(key.text().map(str::to_owned))));
        }
    }
    Ok(Content::Map(entries.into()))
}
