//! Whether values travel as text or in their binary forms.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Binary,
}

/// The formats of some values: none, which means text; one for all; or one for each.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<Format>);

impl Formats {
    pub fn all_binary(binary: bool) -> Self {
        Self(if binary { vec![Format::Binary] } else { Vec::new() })
    }

    pub fn get(&self, index: usize) -> Format {
        self.0.get(index).or(self.0.first()).copied().unwrap_or(Format::Text)
    }
}
