//! Who may connect, and how: passwords and the TLS certificate.

use std::env::{self, VarError};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tarn_storage::{Roles, SUPERUSER};
use tarn_types::{Error, Result, SqlState};

use super::reader::Reader;
use super::writer::Writer;
use super::{Channel, protocol_violation, random};
use crate::database::Database;
use crate::failed;
use crate::session::Login;
use crate::statement::blocking;
use crate::verifier::Verifier;

pub struct Access {
    /// That of the role `tarn`. Without one, only a role that has a password of its own is asked for it.
    password: Option<Verifier>,
    /// Stands in for the lake's secret until it has a catalog.
    secret: [u8; 16],
    tls: Option<TlsAcceptor>,
    scram: ScramServerAuth,
}

impl Access {
    /// Reads `TARN_PASSWORD`, and the certificate and its key. Refuses to let the network in without a password.
    pub fn new(address: SocketAddr, tls_files: Option<(&Path, &Path)>) -> Result<Self> {
        let password = password_from_environment()?;
        if password.is_none() && !address.ip().to_canonical().is_loopback() {
            let message = format!("cannot listen on {address} without a password");
            return Err(Error::new(SqlState::CONFIG_FILE_ERROR, message)
                .hint("Set TARN_PASSWORD, or listen on a loopback address."));
        }
        let mut access = Self { password, secret: random()?, tls: None, scram: ScramServerAuth::new() };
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

    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }

    pub fn tls(&self) -> Option<TlsAcceptor> {
        self.tls.clone()
    }

    /// Finds the role that a client is, once it has proved that where it must.
    pub(super) async fn admit(
        &self,
        database: &Database,
        user: &str,
        channel: Channel,
        reader: &mut Reader,
        writer: &mut Writer,
    ) -> Result<Login> {
        let roles = self.roles(database, user).await?;
        let found = roles.find(user);
        let attributes = found.and_then(|role| roles.get(role)).map(|role| &role.attributes);
        let own = attributes.and_then(|it| Some((it.verifier.as_deref()?, it.valid_until)));
        if self.password.is_some() || own.is_some() {
            // A user that cannot log in goes through the same exchange, so that it does not tell which users exist.
            let decoy = Verifier::decoy(roles.secret().map_or(&self.secret[..], str::as_bytes), user);
            let verifier = match found {
                Some(SUPERUSER) => self.password.clone(),
                _ => own.and_then(|(text, valid_until)| current_verifier(text, valid_until)),
            };
            let verifier = verifier.unwrap_or(decoy);
            match channel {
                Channel::Console => check_password(user, verifier, reader, writer).await?,
                _ => self.authenticate(user, verifier, channel == Channel::Tls, reader, writer).await?,
            }
        }
        if attributes.is_some_and(|it| !it.login) {
            let message = format!("role \"{user}\" is not permitted to log in");
            return Err(Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message));
        }
        match found {
            Some(role) if roles.may_connect(role) => Ok(Login { role, alias: None, roles }),
            None if self.password.is_none() => Ok(Login { role: SUPERUSER, alias: Some(user.into()), roles }),
            _ => Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "permission denied for the database")
                .detail("User does not have CONNECT privilege.")),
        }
    }

    /// When the catalog cannot be read, whoever could be a superuser anyway still gets in, and can find out why.
    async fn roles(&self, database: &Database, user: &str) -> Result<Roles> {
        let lake = Arc::clone(&database.lake);
        blocking(move || lake.roles()).await.or_else(|error| {
            let roles = database.lake.last_seen_roles();
            if self.password.is_none() || roles.find(user) == Some(SUPERUSER) {
                return Ok(roles);
            }
            tracing::warn!("could not read the roles for a login: {error}");
            Err(Error::new(SqlState::CANNOT_CONNECT_NOW, "could not read the roles in the lake's catalog"))
        })
    }

    /// Runs the SCRAM-SHA-256 exchange.
    async fn authenticate(
        &self,
        user: &str,
        verifier: Verifier,
        secure: bool,
        reader: &mut Reader,
        writer: &mut Writer,
    ) -> Result<()> {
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
            .on_client_first_message_with_secret(&first.data.unwrap_or_default(), verifier.into())
            .map_err(protocol_violation)?;

        let last = ask(Authentication::SASLContinue(challenge.into()), reader, writer).await?;
        match scram.on_client_final_message(&last.into_sasl_response().map_err(protocol_violation)?.data) {
            Ok(signature) => {
                writer.send(Authentication::SASLFinal(signature.into()));
                Ok(())
            }
            Err(_) => Err(wrong_password(user)),
        }
    }
}

/// The console has the password itself, and its connection never leaves the process.
async fn check_password(user: &str, verifier: Verifier, reader: &mut Reader, writer: &mut Writer) -> Result<()> {
    let reply = ask(Authentication::CleartextPassword, reader, writer).await?;
    let password = reply.into_password().map_err(protocol_violation)?.password;
    if blocking(move || verifier.accepts(&password)).await? { Ok(()) } else { Err(wrong_password(user)) }
}

fn wrong_password(user: &str) -> Error {
    Error::new(SqlState::INVALID_PASSWORD, format!("password authentication failed for user \"{user}\""))
}

fn password_from_environment() -> Result<Option<Verifier>> {
    match env::var("TARN_PASSWORD") {
        Ok(text) if !text.is_empty() => Verifier::of(&text).map(Some),
        Ok(_) | Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::new(SqlState::CONFIG_FILE_ERROR, "TARN_PASSWORD is not UTF-8")),
    }
}

/// `None` if the password has expired.
fn current_verifier(text: &str, valid_until: Option<i64>) -> Option<Verifier> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_micros() as i64;
    Verifier::parse(text).filter(|_| valid_until.is_none_or(|end| now <= end))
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
