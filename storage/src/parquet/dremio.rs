//! Mends the footers that Dremio wrote before the format gave a meaning to field 15 of a column's metadata.
//!
//! Dremio put a list there, which the parquet crate reads as the integer that the field has since become. Raising the
//! field's id makes it one that the crate skips.

/// The ids of the fields that lead to it: row groups, columns, metadata.
const PATH: [u8; 4] = [4, 1, 3, 15];
/// Deeper than any footer.
const MOST_DEPTH: usize = 16;

/// Types of Thrift's compact protocol.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// `None` if the footer has no such field, or is malformed in another way.
pub(super) fn mend(footer: &[u8]) -> Option<Vec<u8>> {
    let mut walk = Walk { bytes: footer.to_vec(), at: 0, path: Vec::new() };
    walk.value(STRUCT)?;
    (walk.bytes != footer).then_some(walk.bytes)
}

struct Walk {
    bytes: Vec<u8>,
    at: usize,
    path: Vec<u8>,
}

impl Walk {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn value(&mut self, ty: u8) -> Option<()> {
        let length = match ty {
            TRUE | FALSE => 0,
            BYTE => 1,
            I16..=I64 => self.varint().map(|_| 0)?,
            DOUBLE => size_of::<f64>(),
            BINARY => self.varint()?,
            LIST => self.elements().map(|()| 0)?,
            STRUCT if self.path.len() < MOST_DEPTH => self.fields().map(|()| 0)?,
            _ => return None,
        };
        self.at = self.at.checked_add(length).filter(|&end| end <= self.bytes.len())?;
        Some(())
    }

    fn elements(&mut self) -> Option<()> {
        let header = self.byte()?;
        let count = if header >> 4 == 0xf { self.varint()? } else { usize::from(header >> 4) };
        match header & 0xf {
            // No footer has a list of lists, which could nest without limit.
            LIST => None,
            TRUE | FALSE => (0..count).try_for_each(|_| self.value(BYTE)),
            ty => (0..count).try_for_each(|_| self.value(ty)),
        }
    }

    /// Each field's header has its type, and how far its id is from the one before.
    fn fields(&mut self) -> Option<()> {
        let mut id = 0u8;
        while let header @ 1.. = self.byte()? {
            let (step, ty) = (header >> 4, header & 0xf);
            id = if step == 0 { (self.varint()? / 2).try_into().ok()? } else { id.checked_add(step)? };
            self.path.push(id);
            if self.path == PATH && ty == LIST && step != 0 {
                self.bytes[self.at - 1] |= 0xf0;
            }
            self.value(ty)?;
            self.path.pop();
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A footer with nothing but one column's metadata, whose field 13 is 1 and is followed by `rest`.
    fn footer(rest: &[u8]) -> Vec<u8> {
        [&[0x49, 0x1c, 0x19, 0x1c, 0x3c, 0xd5, 2], rest, &[0; 4]].concat()
    }

    #[test]
    fn only_a_list_in_that_field_is_renumbered() {
        assert_eq!(mend(&footer(&[0x29, 0x15, 6])), Some(footer(&[0xf9, 0x15, 6])));
        assert_eq!(mend(&footer(&[0x25, 6])), None);
        assert_eq!(mend(&footer(&[0x19, 0x15, 6])), None);
        assert_eq!(mend(&footer(&[0x29, 0xf5, 0xff, 0x7f])), None);
    }
}
