//! Who may reach the console at all, and what a browser may do with its responses.

use std::net::IpAddr;

use hyper::HeaderMap;
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;

use super::{Visitor, scheme};

/// The page loads only its own files, cannot be framed, and has no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

/// Says why a request is refused, if it is. The page is refused too, so that nobody types a password into it in vain.
pub fn check(headers: &HeaderMap, visitor: Visitor, has_password: bool) -> Result<(), &'static str> {
    if !visitor.address.ip().to_canonical().is_loopback() {
        if !has_password {
            return Err("Without TARN_PASSWORD, the console is open only to the server's own machine.");
        }
        if !visitor.secure {
            return Err("From another machine, the console needs https://, and the server --tls-cert and --tls-key.");
        }
    }
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    let host = host.ok_or("The request has no valid Host.")?;
    // Any site can point its own name at this server. Under TLS, the certificate gives that away.
    if !visitor.secure && !is_beyond_dns(host.host()) {
        return Err("Without TLS, the console answers only to localhost or an IP address.");
    }
    let own_origin = format!("{}://{host}", scheme(visitor.secure));
    match headers.get(header::ORIGIN) {
        Some(origin) if *origin != own_origin => Err("The console takes no requests from other sites."),
        _ => Ok(()),
    }
}

fn is_beyond_dns(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

pub fn protect(headers: &mut HeaderMap) {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(address: &str, host: &'static str, secure: bool, has_password: bool) -> bool {
        let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
        let address = address.parse().unwrap();
        check(&headers, Visitor { address, server_address: address, secure }, has_password).is_ok()
    }

    #[test]
    fn another_machine_needs_both_tls_and_a_password() {
        for (secure, has_password) in [(false, false), (false, true), (true, false), (true, true)] {
            assert_eq!(admits("192.0.2.7:1", "192.0.2.1", secure, has_password), secure && has_password);
            assert!(admits("[::ffff:127.0.0.1]:1", "[::1]:8432", secure, has_password));
        }
    }

    #[test]
    fn a_name_needs_tls() {
        for host in ["tarn.example", "localhost.example:8432", "127.0.0.1.example"] {
            assert!(!admits("127.0.0.1:1", host, false, true), "{host}");
            assert!(admits("127.0.0.1:1", host, true, true), "{host}");
        }
    }
}
