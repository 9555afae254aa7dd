//! Digests and checksums.

use crc_fast::CrcAlgorithm;
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use tarn_macros::scalar;
use tarn_types::text::write_hex;

use crate::text::write_bytes;

/// Gives the MD5 digest, in hexadecimal.
#[scalar("md5(text) -> text", "md5(bytea) -> text", example("md5('')", "d41d8cd98f00b204e9800998ecf8427e"))]
fn md5(bytes: impl AsRef<[u8]>, out: &mut String) {
    write_bytes(out, |out| write_hex(&Md5::digest(bytes.as_ref()), out));
}

/// Gives the SHA-224 digest.
#[scalar("sha224(bytea) -> bytea", example("substr(sha224(''), 1, 4)", "\\xd14a028c"))]
fn sha224(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&Sha224::digest(bytes));
}

/// Gives the SHA-256 digest.
#[scalar("sha256(bytea) -> bytea", example("substr(sha256(''), 1, 4)", "\\xe3b0c442"))]
fn sha256(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&Sha256::digest(bytes));
}

/// Gives the SHA-384 digest.
#[scalar("sha384(bytea) -> bytea", example("substr(sha384(''), 1, 4)", "\\x38b060a7"))]
fn sha384(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&Sha384::digest(bytes));
}

/// Gives the SHA-512 digest.
#[scalar("sha512(bytea) -> bytea", example("substr(sha512(''), 1, 4)", "\\xcf83e135"))]
fn sha512(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&Sha512::digest(bytes));
}

/// Gives the CRC-32 checksum.
#[scalar("crc32(bytea) -> int8", example("crc32('123456789')", "3421780262"))]
fn crc32(bytes: &[u8]) -> i64 {
    crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, bytes) as i64
}

/// Gives the CRC-32C checksum.
#[scalar("crc32c(bytea) -> int8", example("crc32c('123456789')", "3808858755"))]
fn crc32c(bytes: &[u8]) -> i64 {
    crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, bytes) as i64
}
