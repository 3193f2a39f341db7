//! What a name can stand for.

use lzofs_storage::FileType;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Views {
    pub lzo: bool,
    pub index: bool,
    pub plain: bool,
    pub splits: bool,
}

impl Views {
    pub const PLAIN: Self = Self {
        lzo: false,
        index: false,
        plain: true,
        splits: false,
    };

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut views = Self::default();
        for name in text.split([',', '+']) {
            *match name {
                "lzo" => &mut views.lzo,
                "index" => &mut views.index,
                "plain" => &mut views.plain,
                "splits" => &mut views.splits,
                _ => {
                    return Err(format!(
                        "{name:?} is not one of lzo, index, plain and splits"
                    ));
                }
            } = true;
        }
        Ok(views)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Index,
    Plain,
    Splits,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    Real(FileType),
    /// With the name of its source.
    View(View, Vec<u8>),
    /// A table's regular file, which is decoded if it starts with lzop's magic. Only a listing
    /// gives this, since it need not know.
    Unopened,
}

impl Target {
    pub fn file_type(&self) -> FileType {
        match self {
            Self::Real(file_type) => *file_type,
            Self::View(View::Splits, _) => FileType::Directory,
            Self::View(..) | Self::Unopened => FileType::RegularFile,
        }
    }
}
