//! The inbox and webhooks.

use reqwest::Method;

use crate::{
    Client, Result,
    api::{AddedWebhook, Delivery, InboxPage, InboxQuery, MarkRead, NewWebhook, Webhook},
};

impl Client {
    pub async fn inbox(&self, query: &InboxQuery) -> Result<InboxPage> {
        self.json(self.request(Method::GET, ["inbox"]).query(query)).await
    }

    /// Says how many of them were unread.
    pub async fn mark_read(&self, which: &MarkRead) -> Result<u64> {
        self.json(self.request(Method::POST, ["inbox", "read"]).json(which)).await
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        self.json(self.request(Method::GET, ["webhooks"])).await
    }

    pub async fn add_webhook(&self, webhook: &NewWebhook) -> Result<AddedWebhook> {
        self.json(self.request(Method::POST, ["webhooks"]).json(webhook)).await
    }

    pub async fn remove_webhook(&self, webhook: u64) -> Result<()> {
        self.json(self.request(Method::DELETE, ["webhooks", &webhook.to_string()])).await
    }

    /// Has the server post a test event, and waits for how that went.
    pub async fn test_webhook(&self, webhook: u64) -> Result<Delivery> {
        self.json(self.request(Method::POST, ["webhooks", &webhook.to_string(), "test"])).await
    }

    /// The latest, newest first.
    pub async fn deliveries(&self, webhook: u64) -> Result<Vec<Delivery>> {
        self.json(self.request(Method::GET, ["webhooks", &webhook.to_string(), "deliveries"])).await
    }
}
