//! Reading a PostgreSQL URL as libpq does. No message quotes a value of it, since one may be a password.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use percent_encoding::percent_decode_str;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result, tls::Trust};

const CONNECTING: Duration = Duration::from_secs(5);
/// The options that are read here, and not by the client library.
const OWN_OPTIONS: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "target_session_attrs"];
/// Options of libpq's that change nothing here.
const IDLE_OPTIONS: [&str; 6] = [
    "client_encoding",
    "fallback_application_name",
    "gssencmode",
    "keepalives_count",
    "sslcompression",
    "sslsni",
];

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the database's URL {why}"))
}

fn malformed() -> Error {
    Error::Invalid(
        "the database is not a URL such as postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=require; \
         write @, / and % in a password as %40, %2F and %25"
            .to_owned(),
    )
}

pub(super) fn parse(url: &str) -> Result<(Config, Option<MakeRustlsConnect>)> {
    let (mut config, options) = split(url)?;
    let option = |name| options.get(name).map(String::as_str);
    // A standby that answers at the primary's address for a moment must never be kept.
    config.target_session_attrs(TargetSessionAttrs::ReadWrite).connect_timeout(CONNECTING);
    if !matches!(option("target_session_attrs"), None | Some("any" | "read-write" | "primary")) {
        return Err(invalid(
            "must leave target_session_attrs at any, read-write or primary: a server writes",
        ));
    }
    // The system's authorities sign for anyone, so with them only the name tells the database from another host.
    let own_authorities = option("sslrootcert").filter(|path| *path != "system");
    let checks_name = match option("sslmode") {
        Some("disable") => None,
        // Preferring would let whoever is on the way ask for no encryption.
        None | Some("allow" | "prefer") if stays_here(&config) && option("sslrootcert").is_none() => None,
        Some("verify-ca" | "require") => Some(own_authorities.is_none()),
        None | Some("allow" | "prefer" | "verify-full") => Some(true),
        Some(_) => {
            return Err(invalid("has an sslmode that is not disable, require, verify-ca or verify-full"));
        }
    };
    config.ssl_mode(if checks_name.is_some() { SslMode::Require } else { SslMode::Disable });
    let Some(checks_name) = checks_name else { return Ok((config, None)) };

    let authorities = match own_authorities {
        None => rustls_native_certs::load_native_certs().certs,
        Some(path) => certificates("sslrootcert", path)?,
    };
    let tls = Trust { authorities, checks_name, ..Trust::default() }.configure();
    let mut tls = match (option("sslcert"), option("sslkey")) {
        (None, None) => tls.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            let unusable =
                |why: &dyn std::fmt::Display| invalid(format_args!("has an unusable sslkey: {why}"));
            let key = PrivateKeyDer::from_pem_file(key).map_err(|why| unusable(&why))?;
            tls.with_client_auth_cert(certificates("sslcert", chain)?, key).map_err(|why| unusable(&why))?
        }
        _ => return Err(invalid("must give both sslcert and sslkey, or neither")),
    };
    tls.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((config, Some(MakeRustlsConnect::new(tls))))
}

/// What the client library makes of the URL, and the options that it was not shown.
fn split(url: &str) -> Result<(Config, BTreeMap<&str, String>)> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let is_url = ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
    if !is_url || address.matches('@').count() > 1 {
        return Err(malformed());
    }
    let (mut own, mut passed) = (BTreeMap::new(), Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').ok_or_else(malformed)?;
        if !name.bytes().all(|letter| letter.is_ascii_lowercase() || letter == b'_') {
            return Err(malformed());
        } else if OWN_OPTIONS.contains(&name) {
            own.insert(name, percent_decode_str(value).decode_utf8().map_err(|_| malformed())?.into_owned());
        } else if !IDLE_OPTIONS.contains(&name) {
            let is_known = format!("postgres://host?{option}").parse::<Config>().is_ok();
            passed.push(is_known.then_some(option).ok_or_else(|| {
                invalid(format_args!("has the option {name}, which is not supported or has a wrong value"))
            })?);
        }
    }
    Ok((format!("{address}?{}", passed.join("&")).parse().map_err(|_| malformed())?, own))
}

fn stays_here(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn certificates(option: &str, path: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => {
            Err(invalid(format_args!("has an {option} that holds no certificate in PEM")))
        }
        Ok(found) => Ok(found),
        Err(why) => Err(invalid(format_args!("has an {option} that cannot be read: {why}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_on_another_machine_is_reached_over_tls_unless_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://ana@127.0.0.1/levels", SslMode::Disable),
            (
                "postgres://ana@127.0.0.1/levels?target_session_attrs=primary&gssencmode=disable",
                SslMode::Disable,
            ),
            ("postgresql://ana@localhost/levels?sslmode=verify-full", SslMode::Require),
            ("postgresql://ana@localhost/levels?sslmode=verify-ca&sslrootcert=system", SslMode::Require),
            ("postgres://ana@database.example/levels", SslMode::Require),
            ("postgres://ana@localhost,database.example/levels?sslmode=prefer", SslMode::Require),
            ("postgres://ana@database.example/levels?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(parse(url).unwrap().0.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn an_option_that_cannot_be_followed_is_named_and_its_value_is_not() {
        for name in ["sslmode", "sslrootcert", "sslcert", "target_session_attrs", "passfile"] {
            let error = parse(&format!("postgres://database.example/levels?{name}=secret")).err().unwrap();
            assert!(error.to_string().contains(name) && !error.to_string().contains("secret"), "{error}");
        }
    }
}
