//! PostgreSQL as it is run in earnest: with standbys, and over TLS.

use std::{fs, path::Path, process::Command};

use setdress_sdk::api::Code;

use crate::{
    engines::PASSWORD,
    harness::{RunToEnd, Server, eventually},
    relay::Relay,
    site::{Site, adding, labels},
};

fn serve(site: &Site, database: &str) -> Server {
    let blobs = site.urls.blobs.as_ref().unwrap();
    Server::start_with(&["--no-worker", "--lease", "2", "--database", database, "--blobs", blobs])
}

async fn wait_for_lagging_standbys(servers: &[Server], count: u32) {
    let line = format!("\nsetdress_lagging_standbys {count}\n");
    for server in servers {
        let get = || {
            reqwest::Client::new().get(format!("{}/metrics", server.url)).bearer_auth(server.owner().token())
        };
        eventually(&line, async || get().send().await.unwrap().text().await.unwrap().contains(&line)).await;
    }
}

#[tokio::test]
async fn a_standby_that_is_not_synchronous_is_noticed_by_any_role() {
    let site = Site::start();
    let role = format!("CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'");
    site.postgres.execute(&[&role, "ALTER DATABASE main OWNER TO plain"]);
    let url = site.urls.database.as_ref().unwrap();
    let start = || [url.replace("setdress:", "plain:"), url.clone()].map(|url| serve(&site, &url));
    let has_warned = |server: &Server| server.log().contains("a standby that is not synchronous");
    let wait_for = |names: &str| {
        let setting = format!("ALTER SYSTEM SET synchronous_standby_names = '{names}'");
        site.postgres.execute(&[&setting, "SELECT pg_reload_conf()"]);
    };
    let servers = start();
    // Making a client chooses the TLS provider that reqwest needs.
    servers[0].create("yard", &[]).await;
    wait_for_lagging_standbys(&servers, 0).await;
    assert!(!servers.iter().any(has_warned));

    let _standby = site.postgres.standby();
    wait_for_lagging_standbys(&servers, 1).await;
    eventually("both warn", async || servers.iter().all(has_warned)).await;
    for (names, count) in [("*", 0), ("another", 1), ("ANY 1 (another, \"WalReceiver\")", 0)] {
        wait_for(names);
        wait_for_lagging_standbys(&servers, count).await;
    }

    let servers = start();
    // It ends only after every server has looked at the database again.
    servers[0].invite("ana", setdress_sdk::api::Role::Editor).await;
    servers[0].run(["tokens", "--revoke", "ana"]).text();
    assert!(!servers.iter().any(has_warned));
}

#[tokio::test]
async fn a_server_recovers_after_its_database_s_address_has_led_to_a_standby() {
    let site = Site::start();
    let relay = Relay::to(site.postgres.port);
    let server = serve(&site, &relay.in_url(site.urls.database.as_ref().unwrap()));
    let remote = server.create("yard", &[]).await;
    remote.edit(&adding("before")).await.unwrap();
    let standby = site.postgres.standby();
    let health = async || reqwest::get(format!("{}/healthz", server.url)).await.unwrap().status();

    relay.lead_to(standby.port);
    relay.end_connections();
    eventually("its lease lapses", async || health().await == 503).await;
    assert_eq!(remote.edit(&adding("lost")).await.unwrap_err().code(), Some(Code::Unavailable));
    // The standby stays up, and any connection to it stays open.
    relay.lead_to(site.postgres.port);

    eventually("it recovers", async || health().await == 200).await;
    remote.edit(&adding("after")).await.unwrap();
    assert_eq!(labels(&remote).await, ["before", "after"]);

    let (primary, url) = (format!(":{}", site.postgres.port), site.urls.database.as_ref().unwrap());
    let both = url.replace(&primary, &format!(":{},127.0.0.1{primary}", standby.port));
    serve(&site, &format!("{both}?target_session_attrs=primary")).create("quay", &[]).await;
}

/// Writes `NAME.key` and `NAME.pem`, which is for 127.0.0.1 if an authority signs it, and else is one.
fn make_certificate(folder: &Path, name: &str, authority: Option<&str>) {
    let signed = authority.map_or_else(String::new, |it| {
        format!("-CA {it}.pem -CAkey {it}.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE")
    });
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem \
         -days 2 -subj /CN={name} {signed}"
    );
    Command::new("openssl").args(request.split_whitespace()).current_dir(folder).run().text();
}

#[tokio::test]
async fn tls_to_the_database_checks_what_its_url_asks_for() {
    let mut site = Site::start();
    let folder = site.folder.path().to_owned();
    for (name, authority) in
        [("ours", None), ("theirs", None), ("server", Some("ours")), ("setdress", Some("ours"))]
    {
        make_certificate(&folder, name, authority);
    }
    for file in ["ours.pem", "server.pem", "server.key"] {
        site.postgres.write(&format!("data/{file}"), fs::read(folder.join(file)).unwrap());
    }
    let settings = "ssl = on\nssl_cert_file = 'server.pem'\nssl_ca_file = 'ours.pem'\n";
    site.postgres.write("data/postgresql.auto.conf", settings);
    let admit_by = |site: &mut Site, method: &str| {
        site.postgres.write("data/pg_hba.conf", format!("hostssl all all 127.0.0.1/32 {method}\n"));
        site.postgres.crash();
        site.postgres.resume();
    };
    let (database, blobs) = (site.urls.database.clone().unwrap(), site.urls.blobs.clone().unwrap());
    let url = |host: &str, mode: &str, authority: &str| {
        let address = database.replace("127.0.0.1", host);
        format!("{address}?sslmode={mode}&sslrootcert={}/{authority}.pem", folder.display())
    };

    admit_by(&mut site, "scram-sha-256");
    for (level, url) in [
        ("full", url("127.0.0.1", "verify-full", "ours")),
        ("unnamed", url("localhost", "verify-ca", "ours")),
        ("required", url("localhost", "require", "ours")),
    ] {
        serve(&site, &url).create(level, &[]).await;
    }
    for (url, cause) in [
        (url("127.0.0.1", "verify-ca", "theirs"), "UnknownIssuer"),
        (url("127.0.0.1", "verify-full", "theirs"), "UnknownIssuer"),
        (url("localhost", "verify-full", "ours"), "not valid for name \"localhost\""),
        (url("127.0.0.1", "verify-full", "absent"), "sslrootcert that cannot be read"),
        (format!("{database}?sslmode=require"), "UnknownIssuer"),
        (format!("{database}?sslmode=disable"), "no encryption"),
    ] {
        site.assert_refuses(&url, &blobs, cause);
    }
    // With the system's authorities, the name is checked whatever the mode.
    for options in ["require&sslrootcert=system", "verify-ca"] {
        let url = format!("{}?sslmode={options}", database.replace("127.0.0.1", "localhost"));
        let mut check = crate::harness::setdress(&folder);
        check.args(["backup", "copy", "--database", &url, "--blobs", &blobs]);
        check.env("SSL_CERT_FILE", folder.join("ours.pem")).run().fails_with("not valid for name");
    }

    admit_by(&mut site, "cert");
    let url = url("127.0.0.1", "verify-full", "ours").replace(&format!(":{PASSWORD}"), "");
    site.assert_refuses(&url, &blobs, "requires a valid client certificate");
    let url = format!("{url}&sslcert={0}/setdress.pem&sslkey={0}/setdress.key", folder.display());
    assert_eq!(serve(&site, &url).owner().levels().await.unwrap().len(), 3);
}
