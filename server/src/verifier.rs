//! What is kept of a password: enough to check a SCRAM-SHA-256 exchange, and too little to make one.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, gen_salted_password};
use sha2::{Digest, Sha256};
use tarn_types::{Error, Result};

use crate::wire::random;

const SALT_BYTES: usize = 16;
const KEY_BYTES: usize = 32;

#[derive(Clone)]
pub struct Verifier {
    iterations: usize,
    salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Verifier {
    pub fn of(password: &str) -> Result<Self> {
        Self::derive(password, random::<SALT_BYTES>()?.to_vec(), SCRAM_ITERATIONS)
    }

    pub fn accepts(&self, password: &str) -> Result<bool> {
        let given = Self::derive(password, self.salt.clone(), self.iterations)?;
        Ok(is_same_secret(&given.stored_key, &self.stored_key))
    }

    fn derive(password: &str, salt: Vec<u8>, iterations: usize) -> Result<Self> {
        let salted = gen_salted_password(password, &salt, iterations);
        match ScramSecret::verifier_from_salted_password(salt, salted, iterations) {
            ScramSecret::Verifier { salt, iterations, stored_key, server_key } => {
                Ok(Self { iterations, salt, stored_key, server_key })
            }
            ScramSecret::SaltedPassword { .. } => Err(Error::internal("a password was not turned into a verifier")),
        }
    }

    /// One that no password fits. Like a real one, it shows the same salt each time that `user` tries.
    pub fn decoy(secret: &[u8], user: &str) -> Self {
        let salt = Sha256::new().chain_update(secret).chain_update(user).finalize()[..SALT_BYTES].to_vec();
        Self { iterations: SCRAM_ITERATIONS, salt, stored_key: vec![0; KEY_BYTES], server_key: vec![0; KEY_BYTES] }
    }

    /// Reads PostgreSQL's form, which is the one that is shown.
    pub fn parse(text: &str) -> Option<Self> {
        let (parameters, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
        let ((iterations, salt), (stored_key, server_key)) = (parameters.split_once(':')?, keys.split_once(':')?);
        let key = |text: &str| STANDARD.decode(text).ok().filter(|key| key.len() == KEY_BYTES);
        Some(Self {
            iterations: iterations.parse().ok().filter(|&count| count > 0)?,
            salt: STANDARD.decode(salt).ok()?,
            stored_key: key(stored_key)?,
            server_key: key(server_key)?,
        })
    }
}

/// Every byte is compared, so that the time taken does not tell how much of a guess was right.
pub fn is_same_secret(guess: &[u8], secret: &[u8]) -> bool {
    guess.iter().zip(secret).fold(u8::from(guess.len() != secret.len()), |wrong, (a, b)| wrong | (a ^ b)) == 0
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [salt, stored, server] = [&self.salt, &self.stored_key, &self.server_key].map(|it| STANDARD.encode(it));
        write!(f, "SCRAM-SHA-256${}:{salt}${stored}:{server}", self.iterations)
    }
}

impl From<Verifier> for ScramSecret {
    fn from(Verifier { iterations, salt, stored_key, server_key }: Verifier) -> Self {
        Self::Verifier { salt, iterations, stored_key, server_key }
    }
}
