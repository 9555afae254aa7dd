//! Turns a file's bytes into UTF-8 that has no NUL.
//!
//! A file with no mark and no option is UTF-8 or Windows-1252. The two agree on ASCII, so the choice waits for the
//! first other byte, however late that comes.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use tarn_types::{Charset, Error, Result, SqlState};

use super::bytes::Source;

/// The first bytes of files that are often taken for text, with what they are and what to do about it.
const SIGNATURES: [(&[u8], &str, &str); 9] = [
    (b"PK\x03\x04", "an Excel workbook or another zip archive", "Save it as CSV, or unpack it."),
    (b"\xd0\xcf\x11\xe0", "an Excel 97-2003 workbook", "Save it as CSV."),
    (b"PAR1\x15", "a Parquet file", "Use read_parquet."),
    (b"%PDF-", "a PDF document", "Export the data as CSV."),
    (b"SQLite format 3\0", "a SQLite database", "Export the data as CSV."),
    (b"BZh91AY&SY", "compressed with bzip2", "Unpack it, or compress it with gzip or zstd."),
    (b"\xfd7zXZ\0", "compressed with xz", "Unpack it, or compress it with gzip or zstd."),
    (b"\xff\xfe\0\0", "in UTF-32", "Save it in the UTF-8 encoding."),
    (b"\0\0\xfe\xff", "in UTF-32", "Save it in the UTF-8 encoding."),
];

const ENCODING_HINT: &str = "Give the file's encoding, such as encoding => 'windows-1252'.";

/// Knows PostgreSQL's and Python's names too.
pub(super) fn named(name: &str) -> Option<&'static Encoding> {
    let name = name.to_lowercase().replace("-sig", "").replace("latin-", "latin").replace("utf16", "utf-16");
    let name = name.strip_prefix("win").filter(|page| page.len() == 4).map_or(name.clone(), |page| format!("cp{page}"));
    [name.replace('_', "-"), name].iter().find_map(|name| Encoding::for_label_no_replacement(name.as_bytes()))
}

pub(super) struct Decoder {
    pub source: Source,
    /// `None` while there has been only ASCII.
    encoding: Option<&'static Encoding>,
    is_guessed: bool,
    /// For any encoding but UTF-8.
    transcoder: Option<encoding_rs::Decoder>,
    /// The start of a UTF-8 character that the last read cut short.
    held: Vec<u8>,
    /// Of all that has been read.
    pub charset: Charset,
}

impl Decoder {
    pub fn new(mut source: Source, given: Option<&'static Encoding>) -> Result<Self> {
        if let Some((_, kind, hint)) = SIGNATURES.iter().find(|(signature, ..)| source.head.starts_with(signature)) {
            return Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, format!("the file is {kind}")).hint(*hint));
        }
        let marked = Encoding::for_bom(&source.head);
        source.read(marked.map_or(0, |(_, len)| len), &mut Vec::new())?;
        let encoding = marked.map(|(encoding, _)| encoding).or(given).or_else(|| unmarked_utf16(&source.head));
        let transcoder = encoding.filter(|&it| it != UTF_8).map(Encoding::new_decoder_without_bom_handling);
        Ok(Self { source, encoding, is_guessed: false, transcoder, held: Vec::new(), charset: Charset::Ascii })
    }

    pub fn encoding_name(&self) -> &'static str {
        self.encoding.unwrap_or(UTF_8).name()
    }

    /// Appends the text of `len` more bytes, and tells whether the file has ended. After an error, `text` ends at it.
    pub fn read(&mut self, len: usize, text: &mut Vec<u8>) -> Result<bool> {
        let start = text.len();
        text.append(&mut self.held);
        let has_ended = self.source.read(len, text)?;
        if self.transcoder.is_none() && is_plain(&text[start..]) {
            return Ok(has_ended);
        }
        self.charset = Charset::Utf8;
        if let Some(nul) = memchr::memchr(0, &text[start..]).filter(|_| !self.is_utf16()) {
            text.truncate(start + nul);
            return Err(binary());
        }
        if self.transcoder.is_none() {
            self.check_utf8(text, start, has_ended)?;
        }
        if self.transcoder.is_some() {
            self.transcode(text, start, has_ended)?;
        }
        Ok(has_ended)
    }

    fn is_utf16(&self) -> bool {
        self.encoding.is_some_and(|encoding| [UTF_16LE, UTF_16BE].contains(&encoding))
    }

    /// Turns to Windows-1252 if the first bytes that are not ASCII are not UTF-8 either.
    fn check_utf8(&mut self, text: &mut Vec<u8>, start: usize, has_ended: bool) -> Result<()> {
        let fault = simdutf8::compat::from_utf8(&text[start..]).err();
        let end = fault.map_or(text.len(), |fault| start + fault.valid_up_to());
        if !text[start..end].is_ascii() {
            self.encoding = Some(UTF_8);
        }
        if fault.is_none_or(|fault| fault.error_len().is_none() && !has_ended) {
            self.held = text.split_off(end);
        } else if self.encoding.is_none() {
            (self.encoding, self.is_guessed) = (Some(WINDOWS_1252), true);
            self.transcoder = Some(WINDOWS_1252.new_decoder_without_bom_handling());
        } else {
            let error = self.invalid(text[end]);
            text.truncate(end);
            return Err(error.detail("The text before it is UTF-8, so the file may mix encodings."));
        }
        Ok(())
    }

    fn transcode(&mut self, text: &mut Vec<u8>, start: usize, has_ended: bool) -> Result<()> {
        if let Some(at) = self.is_guessed.then(|| not_western(&text[start..])).flatten() {
            let message = format!("cannot tell the file's encoding at byte 0x{:02x}", text[start + at]);
            text.truncate(start + at);
            return Err(Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message)
                .detail("The file is not UTF-8, and does not look like Windows-1252.")
                .hint(ENCODING_HINT));
        }
        let Some(transcoder) = &mut self.transcoder else { return Ok(()) };
        let bytes = text.split_off(start);
        text.resize(start + transcoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0), 0);
        let (outcome, read, written) =
            transcoder.decode_to_utf8_without_replacement(&bytes, &mut text[start..], has_ended);
        text.truncate(start + written);
        if outcome != DecoderResult::InputEmpty {
            return Err(self.invalid(bytes[..read].last().copied().unwrap_or(0)));
        }
        let Some(nul) = memchr::memchr(0, &text[start..]) else { return Ok(()) };
        text.truncate(start + nul);
        Err(binary())
    }

    fn invalid(&self, byte: u8) -> Error {
        let message = format!("invalid byte sequence for encoding \"{}\": 0x{byte:02x}", self.encoding_name());
        Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message).hint(ENCODING_HINT)
    }
}

fn binary() -> Error {
    Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, "the file is binary: it has a NUL byte, which text cannot hold")
}

/// Whether all is ASCII and nothing is NUL, in a loop that is vectorized.
fn is_plain(bytes: &[u8]) -> bool {
    bytes.iter().fold(i8::MAX, |least, byte| least.min(byte.cast_signed())) > 0
}

/// In UTF-16, every other byte of ASCII text is zero.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let is_ascii_in = |low: usize| {
        let pairs = head.chunks_exact(2);
        pairs.clone().filter(|pair| pair[low] != 0 && pair[1 - low] == 0).count() * 2 > pairs.len()
    };
    [(0, UTF_16LE), (1, UTF_16BE)].into_iter().find(|&(low, _)| is_ascii_in(low)).map(|(_, encoding)| encoding)
}

/// The first place that western text in Windows-1252 would not have.
fn not_western(bytes: &[u8]) -> Option<usize> {
    let is_odd = |at: usize| {
        let follows_letter = at > 0 && bytes[at - 1].is_ascii_lowercase();
        match bytes[at..] {
            // Unassigned.
            [0x81 | 0x8d | 0x8f | 0x90 | 0x9d, ..] => true,
            // UTF-8.
            [0xc2 | 0xc3, 0x80..=0xbf, ..] | [0xe2, 0x80..=0xbf, 0x80..=0xbf, ..] => true,
            // A word in another script.
            [_, 0xa1..=0xff, 0xa1..=0xff, 0xa1..=0xff, 0xa1..=0xff, ..] => true,
            // Within a word, these are letters of DOS or the old Macintosh.
            [0x82..=0x84 | 0x86..=0x8c | 0x8e | 0x9f, ..] => follows_letter,
            [0x93 | 0x94, b'a'..=b'z', ..] => follows_letter,
            _ => false,
        }
    };
    (0..bytes.len()).find(|&at| !bytes[at].is_ascii() && is_odd(at))
}
