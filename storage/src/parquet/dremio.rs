//! Mends the footers that Dremio wrote before the format gave a meaning to field 15 of a column's metadata.
//!
//! Dremio put a list there, which the parquet crate reads as the integer that the field has since become. Raising the
//! field's id makes it one that the crate skips.

use super::thrift::{LIST, walk};

/// The ids of the fields that lead to it: row groups, columns, metadata.
const PATH: [u8; 4] = [4, 1, 3, 15];

/// `None` if the footer has no such field, or is malformed in another way.
pub(super) fn mend(footer: &[u8]) -> Option<Vec<u8>> {
    let mut mended = footer.to_vec();
    walk(footer, &mut |path, header| {
        if path == PATH && footer[header] & 0xf == LIST && footer[header] >> 4 != 0 {
            mended[header] |= 0xf0;
        }
        Some(())
    })?;
    (mended != footer).then_some(mended)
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
