//! `core-site.xml` and `hdfs-site.xml`, read as Hadoop reads them. `hdfs-native` gets the result,
//! since it knows no includes, variables or final values.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use lzofs_format::error::{Error, Result};
use lzofs_storage::shown;
use roxmltree::{Document, Node, ParsingOptions};

use crate::keys::{invalid, variable};

/// Of includes within includes, and of variables in one value. The latter is Hadoop's limit.
const MAX_DEPTH: usize = 20;

#[derive(Default)]
pub struct Settings {
    pub values: HashMap<String, String>,
    /// Later files cannot change these.
    final_names: HashSet<String>,
}

impl Settings {
    pub fn load() -> Result<Self> {
        let home = || Some(Path::new(&variable("HADOOP_HOME")?).join("etc/hadoop"));
        let mut settings = Self::default();
        if let Some(folder) = variable("HADOOP_CONF_DIR").map(PathBuf::from).or_else(home) {
            for name in ["core-site.xml", "hdfs-site.xml"] {
                settings.add_file(&folder.join(name), 0)?;
            }
        }
        let expand = |(name, value): (&String, &String)| (name.clone(), settings.expand(value));
        settings.values = settings.values.iter().map(expand).collect();
        Ok(settings)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.values.get(name).filter(|value| !value.is_empty());
        value.map(String::as_str)
    }

    pub fn is_on(&self, name: &str) -> bool {
        (self.get(name)).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Returns whether there is such a file.
    fn add_file(&mut self, path: &Path, depth: usize) -> Result<bool> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            text => text.map_err(|error| unusable(path, error))?,
        };
        // The parser borrows an entity's text. Few settings have any, so leaking it costs little.
        let entity = |_: Option<&str>, name: &str| match fs::read_to_string(beside(path, name)) {
            Ok(text) => Ok(Some(&*text.leak())),
            Err(error) => Err(error.to_string()),
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&entity),
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&text, options);
        let document = document.map_err(|error| unusable(path, error))?;
        self.add_element(document.root_element(), path, depth)?;
        Ok(true)
    }

    fn add_element(&mut self, element: Node, path: &Path, depth: usize) -> Result<()> {
        match element.tag_name().name() {
            _ if depth > MAX_DEPTH => return Err(unusable(path, "it includes itself")),
            "property" => self.add_property(element),
            "include" => {
                let name = element.attribute("href").unwrap_or_default();
                if !self.add_file(&beside(path, name), depth + 1)? {
                    let missing =
                        || unusable(path, format!("it includes {name:?}, which is missing"));
                    let fallback = child(element, "fallback").ok_or_else(missing)?;
                    self.add_element(fallback, path, depth + 1)?;
                }
            }
            "configuration" | "fallback" => {
                for inner in element.children() {
                    self.add_element(inner, path, depth)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_property(&mut self, property: Node) {
        let field = |name: &str| {
            let texts = child(property, name).map(|field| field.children().filter(Node::is_text));
            let text: Option<String> = texts.map(|texts| texts.filter_map(|t| t.text()).collect());
            let text = text.or(property.attribute(name).map(String::from))?;
            Some(text.trim().to_owned())
        };
        let name = match field("name").as_deref() {
            Some("fs.default.name") => "fs.defaultFS".to_owned(),
            Some(name) => name.to_owned(),
            None => return,
        };
        if let Some(value) = field("value").filter(|value| !value.is_empty())
            && !self.final_names.contains(&name)
        {
            self.values.insert(name.clone(), value);
        }
        if field("final").as_deref() == Some("true") {
            self.final_names.insert(name);
        }
    }

    /// Replaces each `${NAME}`, innermost first. As in Hadoop, an unknown one ends the work.
    fn expand(&self, value: &str) -> String {
        let mut value = value.to_owned();
        for _ in 0..MAX_DEPTH {
            let place = value.find("${").and_then(|first| {
                let end = first + value[first..].find('}')?;
                Some((value[..end].rfind("${")?, end))
            });
            let Some((start, end)) = place else { break };
            let Some(text) = self.value_of(&value[start + 2..end]) else {
                break;
            };
            value.replace_range(start..=end, &text);
        }
        value
    }

    fn value_of(&self, name: &str) -> Option<String> {
        let Some(name) = name.strip_prefix("env.") else {
            return match name {
                "user.name" => variable("USER"),
                "user.home" => variable("HOME"),
                name => self.values.get(name).cloned(),
            };
        };
        match (name.split_once(":-"), name.split_once('-')) {
            (Some((name, default)), _) => variable(name).or(Some(default.into())),
            (None, Some((name, default))) => std::env::var(name).ok().or(Some(default.into())),
            (None, None) => std::env::var(name).ok(),
        }
    }
}

fn child<'a, 'text>(element: Node<'a, 'text>, name: &str) -> Option<Node<'a, 'text>> {
    (element.children()).find(|child| child.tag_name().name() == name)
}

/// The file that another names by a path or a `file:` URL.
fn beside(path: &Path, name: &str) -> PathBuf {
    path.with_file_name(name.strip_prefix("file:").unwrap_or(name))
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> Error {
    invalid(format!("{}: {why}", shown(path)))
}
