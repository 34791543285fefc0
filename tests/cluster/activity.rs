//! Being told, when levels and connections are on different servers.

#[allow(dead_code, reason = "the product's tests use the rest")]
#[path = "../product/activity/receiver.rs"]
mod receiver;
#[path = "../product/activity/scenarios.rs"]
mod scenarios;

use crate::site::Site;

#[tokio::test]
async fn inboxes_and_webhooks_work_as_on_one_server() {
    let site = Site::start();
    let [near, far] = site.servers("20");
    scenarios::inbox(&near, &far).await;
    scenarios::webhooks(&near, &far).await;
}
