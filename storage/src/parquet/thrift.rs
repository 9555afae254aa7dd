//! Goes through a footer's fields without building anything, for what must be known before the parquet crate reads it.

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
pub(super) const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Is given the ids that lead to a field, and where its header is. `None` ends the walk.
type Visit<'a> = dyn FnMut(&[u8], usize) -> Option<()> + 'a;

/// Gives `None` if the footer is malformed.
pub(super) fn walk<'a>(footer: &'a [u8], visit: &'a mut Visit<'a>) -> Option<()> {
    Walk { bytes: footer, visit, at: 0, path: Vec::new() }.value(STRUCT)
}

/// How deeply the schema nests. It is a flat list, in which each group says how many children follow it.
pub(super) fn schema_depth(footer: &[u8]) -> usize {
    const NAME: [u8; 2] = [2, 4];
    const CHILDREN: [u8; 2] = [2, 5];
    // For each open group, how many of its children are still to come.
    let (mut open, mut deepest) = (Vec::<usize>::new(), 0);
    walk(footer, &mut |path, header| {
        if path == NAME {
            while open.pop_if(|left| *left == 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
        } else if path == CHILDREN {
            let mut field = Walk { bytes: footer, visit: &mut |_, _| None, at: header + 1, path: Vec::new() };
            if footer[header] >> 4 == 0 {
                field.varint()?;
            }
            open.push(field.varint()? / 2);
            deepest = deepest.max(open.len());
        }
        // The row groups, which are most of a footer, come later.
        (path[0] <= NAME[0] || deepest == 0).then_some(())
    });
    deepest
}

struct Walk<'a> {
    bytes: &'a [u8],
    visit: &'a mut Visit<'a>,
    at: usize,
    path: Vec<u8>,
}

impl Walk<'_> {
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
            let (start, step, ty) = (self.at - 1, header >> 4, header & 0xf);
            id = if step == 0 { (self.varint()? / 2).try_into().ok()? } else { id.checked_add(step)? };
            self.path.push(id);
            (self.visit)(&self.path, start)?;
            self.value(ty)?;
            self.path.pop();
        }
        Some(())
    }
}
