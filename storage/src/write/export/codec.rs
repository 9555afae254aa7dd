//! The compression of exported files.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use parquet::basic::Compression;
use tarn_types::{Error, Result, SqlState};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    None,
    Gzip,
    Zstd,
    Snappy,
}

/// Compresses a whole file, into a buffer that may be drained at any time.
pub(super) enum Compressor {
    None(Vec<u8>),
    Gzip(GzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Codec {
    /// Parquet compresses its pages. Other formats are compressed whole, as their extension says.
    pub fn choose(name: Option<&str>, location: &str, is_parquet: bool) -> Result<Self> {
        let invalid = |message: String| Error::new(SqlState::INVALID_PARAMETER_VALUE, message);
        let implied = [Self::Gzip, Self::Zstd].into_iter().find(|it| location.to_lowercase().ends_with(it.suffix()));
        let codec = match name {
            None => implied.unwrap_or(if is_parquet { Self::Snappy } else { Self::None }),
            Some("none" | "uncompressed") => Self::None,
            Some("gzip") => Self::Gzip,
            Some("zstd") => Self::Zstd,
            Some("snappy") if is_parquet => Self::Snappy,
            Some(other) => {
                return Err(invalid(format!("COPY compression \"{other}\" not recognized"))
                    .hint("The choices are none, gzip, zstd, and for Parquet also snappy."));
            }
        };
        match implied.filter(|&implied| is_parquet || implied != codec) {
            Some(implied) => Err(invalid(format!("the extension \"{}\" would misname the file", implied.suffix()))),
            None => Ok(codec),
        }
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::None | Self::Snappy => "",
        }
    }

    pub fn for_pages(self) -> Compression {
        match self {
            Self::None => Compression::UNCOMPRESSED,
            Self::Gzip => Compression::GZIP(Default::default()),
            Self::Zstd => Compression::ZSTD(Default::default()),
            Self::Snappy => Compression::SNAPPY,
        }
    }
}

impl Compressor {
    pub fn new(codec: Codec) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Gzip(GzEncoder::new(Vec::new(), flate2::Compression::default())),
            Codec::Zstd => Self::Zstd(zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?),
            Codec::None | Codec::Snappy => Self::None(Vec::new()),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::None(out) => out.write_all(bytes),
            Self::Gzip(encoder) => encoder.write_all(bytes),
            Self::Zstd(encoder) => encoder.write_all(bytes),
        }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::None(_) => Ok(()),
            Self::Gzip(encoder) => encoder.try_finish(),
            Self::Zstd(encoder) => encoder.do_finish(),
        }
    }

    pub fn buffer(&mut self) -> &mut Vec<u8> {
        match self {
            Self::None(out) => out,
            Self::Gzip(encoder) => encoder.get_mut(),
            Self::Zstd(encoder) => encoder.get_mut(),
        }
    }

    /// With a rough figure for the codec's window and tables.
    pub fn memory(&self) -> usize {
        match self {
            Self::None(out) => out.capacity(),
            Self::Gzip(encoder) => encoder.get_ref().capacity() + (512 << 10),
            Self::Zstd(encoder) => encoder.get_ref().capacity() + (4 << 20),
        }
    }
}
