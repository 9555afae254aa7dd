//! Who may connect, and how: the password and the TLS certificate.

use std::env::{self, VarError};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, ScramServerAuth, gen_salted_password};
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tarn_types::{Error, Result, SqlState};

use super::reader::Reader;
use super::writer::Writer;
use super::{protocol_violation, random};
use crate::failed;

/// The one user that can log in when there is a password.
const SUPERUSER: &str = "tarn";

pub struct Access {
    password: Option<Password>,
    tls: Option<TlsAcceptor>,
    scram: ScramServerAuth,
}

struct Password {
    salt: [u8; 16],
    salted: Vec<u8>,
}

impl Access {
    /// Reads `TARN_PASSWORD`, and the certificate and its key. Refuses to let the network in without a password.
    pub fn new(address: SocketAddr, tls_files: Option<(&Path, &Path)>) -> Result<Self> {
        let password = Password::from_environment()?;
        if password.is_none() && !address.ip().to_canonical().is_loopback() {
            let message = format!("cannot listen on {address} without a password");
            return Err(Error::new(SqlState::CONFIG_FILE_ERROR, message)
                .hint("Set TARN_PASSWORD, or listen on a loopback address."));
        }
        let mut access = Self { password, tls: None, scram: ScramServerAuth::new() };
        if let Some((certificate, key)) = tls_files {
            access.load_tls(certificate, key)?;
        }
        Ok(access)
    }

    fn load_tls(&mut self, certificate: &Path, key: &Path) -> Result<()> {
        let read_certificate = format!("read the TLS certificate \"{}\"", certificate.display());
        let pem = std::fs::read(certificate).map_err(|error| failed(&read_certificate, error))?;
        let chain = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|error| failed(&read_certificate, error))?;
        if chain.is_empty() {
            return Err(failed(&read_certificate, "the file holds no PEM certificate"));
        }
        let key = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| failed(&format!("read the TLS key \"{}\"", key.display()), error))?;
        let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| failed("use the TLS certificate with its key", error))?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        self.tls = Some(TlsAcceptor::from(Arc::new(config)));
        if let Err(error) = self.scram.configure_certificate(&pem) {
            tracing::warn!("SCRAM channel binding is off, since the certificate does not allow it: {error}");
        }
        Ok(())
    }

    pub(super) fn tls(&self) -> Option<TlsAcceptor> {
        self.tls.clone()
    }

    /// Runs the SCRAM-SHA-256 exchange, if there is a password.
    pub(super) async fn authenticate(
        &self,
        user: &str,
        secure: bool,
        reader: &mut Reader,
        writer: &mut Writer,
    ) -> Result<()> {
        let Some(password) = &self.password else { return Ok(()) };
        let mut scram = self.scram.clone();
        scram.set_channel_binding_supported(secure);
        let mut methods = vec![SCRAM_SHA_256_METHOD.to_owned()];
        if scram.supports_channel_binding() {
            methods.insert(0, SCRAM_SHA_256_PLUS_METHOD.to_owned());
        }

        let first = ask(Authentication::SASL(methods.clone()), reader, writer).await?;
        let first = first.into_sasl_initial_response().map_err(protocol_violation)?;
        if !methods.contains(&first.auth_method) {
            return Err(protocol_violation("client selected an invalid SASL authentication mechanism"));
        }
        let (challenge, scram) = scram
            .on_client_first_message_with_secret(&first.data.unwrap_or_default(), password.secret())
            .map_err(protocol_violation)?;

        let last = ask(Authentication::SASLContinue(challenge.into()), reader, writer).await?;
        // Any other user goes through the same exchange, so that the answer does not tell which users exist.
        match scram.on_client_final_message(&last.into_sasl_response().map_err(protocol_violation)?.data) {
            Ok(signature) if user == SUPERUSER => {
                writer.send(Authentication::SASLFinal(signature.into()));
                Ok(())
            }
            _ => {
                let message = format!("password authentication failed for user \"{user}\"");
                Err(Error::new(SqlState::INVALID_PASSWORD, message))
            }
        }
    }
}

impl Password {
    fn from_environment() -> Result<Option<Self>> {
        match env::var("TARN_PASSWORD") {
            Ok(text) if !text.is_empty() => {
                let salt = random()?;
                Ok(Some(Self { salt, salted: gen_salted_password(&text, &salt, SCRAM_ITERATIONS) }))
            }
            Ok(_) | Err(VarError::NotPresent) => Ok(None),
            Err(VarError::NotUnicode(_)) => Err(Error::new(SqlState::CONFIG_FILE_ERROR, "TARN_PASSWORD is not UTF-8")),
        }
    }

    fn secret(&self) -> ScramSecret {
        ScramSecret::verifier_from_salted_password(self.salt.to_vec(), self.salted.clone(), SCRAM_ITERATIONS)
    }
}

async fn ask(request: Authentication, reader: &mut Reader, writer: &mut Writer) -> Result<PasswordMessageFamily> {
    writer.send(request);
    writer.flush().await?;
    match reader.next().await?.map(|frame| frame.message).transpose()? {
        Some(PgWireFrontendMessage::PasswordMessageFamily(reply)) => Ok(reply),
        Some(_) => Err(protocol_violation("expected a SASL response")),
        None => Err(Error::new(SqlState::CONNECTION_FAILURE, "the client left without giving a password")),
    }
}
