//! History that spans days, as people in two time zones see it. The server is in UTC.

use serde_json::{Value, json};
use setdress_model::{Delta, Kind, field, order};
use setdress_sdk::api::Time;
use setdress_store::{Batch, Position, Revision, Store};

use crate::harness::{CommandOutput, RunToEnd, Server, object};

const MINUTE: u64 = 60_000;
const HOUR: u64 = 60 * MINUTE;

/// A server whose level `yard` has a revision of Ana's at each of these times. Revision 3 adds the node `3`.
fn server_with_history(times: impl IntoIterator<Item = u64>) -> Server {
    let mut server = Server::start();
    server.kill();
    let (store, mut level) = (Store::open(&server.path("data")).unwrap(), None);
    for (number, time) in (1u64..).zip(times) {
        let (id, node) =
            object(&number.to_string(), Kind::Node, [(field::ORDER, order::nth(number as usize).into())]);
        let mut batch =
            Batch { position: Position { revision: number, sequence: number }, ..Batch::default() };
        batch.revisions.push(&Revision {
            number,
            author: "Ana".into(),
            time: Time(time),
            label: format!("Add {number}"),
            previous_of_author: number - 1,
            deltas: vec![Delta::creating(id, node)],
            previous_of_object: vec![0],
            ..Revision::default()
        });
        match &level {
            Some(level) => store.append(level, &batch).unwrap(),
            None => level = Some(store.create_level("yard", None, &batch).unwrap()),
        }
    }
    drop(store);
    server.restart();
    server
}

fn run_in(zone: &str, server: &Server, line: &str) -> CommandOutput {
    server.command(&server.token).env("TZ", zone).args(line.split_whitespace()).run()
}

/// The first and last revision of each line of the folded log, oldest first.
fn runs(zone: &str, server: &Server, range: &str) -> Vec<[u64; 2]> {
    let log = run_in(zone, server, &format!("log yard --fold --json {range}")).json();
    let ends = |run: &Value| {
        let last = run["revision"].as_u64().unwrap();
        [run["first"].as_u64().unwrap_or(last), last]
    };
    log.as_array().unwrap().iter().rev().map(ends).collect()
}

#[test]
fn today_and_yesterday_begin_at_the_readers_own_midnight() {
    // It is six in the morning in one zone and six in the evening in the other, so no day ends during the test.
    let this_hour = Time::now().0 / HOUR;
    let [morning, evening] = [6, 18].map(|hour| format!("LOC{}", (this_hour % 24) as i64 - hour));
    // Ana worked through the last two midnights of each: revisions 2 and 3, 4 and 5, 6 and 7, 8 and 9.
    let midnights = [42, 30, 18, 6].map(|hours_ago| (this_hour - hours_ago) * HOUR);
    let edits = midnights.into_iter().flat_map(|midnight| [midnight - 10 * MINUTE, midnight + 10 * MINUTE]);
    let server = server_with_history([(this_hour - 100) * HOUR].into_iter().chain(edits));

    assert_eq!(runs(&morning, &server, "--since today"), [[9, 9]]);
    assert_eq!(runs(&evening, &server, "--since today"), [[7, 7], [8, 9]]);
    assert_eq!(runs(&morning, &server, "--since yesterday --until yesterday"), [[5, 5], [6, 7], [8, 8]]);
    assert_eq!(runs(&evening, &server, "--since yesterday --until yesterday"), [[3, 3], [4, 5], [6, 6]]);

    for (zone, clock, yesterdays) in
        [(&morning, "00:10:00", [5, 6, 7, 8]), (&evening, "12:10:00", [3, 4, 5, 6])]
    {
        assert_eq!(runs(zone, &server, ""), [[1, 1], [2, 3], [4, 5], [6, 7], [8, 9]], "midnight ends no run");
        let newest = run_in(zone, &server, "log yard --each -n 1").text();
        assert!(newest.contains(clock), "{newest}");

        let diff = run_in(zone, &server, "diff yard yesterday yesterday --json").json();
        let name = |object: &Value| object["name"].as_str().unwrap().parse::<u64>().unwrap();
        let mut added: Vec<_> = diff["objects"].as_array().unwrap().iter().map(name).collect();
        added.sort_unstable();
        assert_eq!(added, yesterdays);

        let asked =
            run_in(zone, &server, "request new yard Daily --since yesterday --at yesterday --json").json();
        assert_eq!(asked["subject"], json!({ "since": yesterdays[0] - 1 }));
        assert_eq!(asked["revision"], yesterdays[3]);
    }
}

#[test]
fn a_date_is_the_readers_own_day_even_when_the_clocks_go_back() {
    let (los_angeles, tokyo) = ("PST8PDT,M3.2.0,M11.1.0", "JST-9");
    let times = ["10-01T00:00", "11-01T15:00", "11-02T06:59", "11-02T07:01", "11-03T07:59", "11-03T08:00"];
    let parse = |time| format!("2025-{time}Z").parse::<jiff::Timestamp>().unwrap().as_millisecond() as u64;
    let server = server_with_history(times.map(|time| parse(time) + MINUTE / 2));

    let day = "--since 2025-11-02 --until 2025-11-02";
    assert_eq!(runs(los_angeles, &server, day), [[4, 4], [5, 5]]);
    assert_eq!(runs(tokyo, &server, day), [[2, 2], [3, 4]]);
}
