//! Tags and comments.

use reqwest::Method;

use super::Remote;
use crate::{
    Result,
    api::{Code, NewThread, Tag, TagsQuery, Thread, ThreadCounts, ThreadQuery, ThreadUpdate},
};

impl Remote {
    pub async fn tags(&self) -> Result<Vec<Tag>> {
        self.get(&["tags"], &()).await
    }

    /// Some of the tags, oldest first.
    pub async fn tags_page(&self, query: &TagsQuery) -> Result<Vec<Tag>> {
        self.get(&["tags"], query).await
    }

    pub async fn tag(&self, name: &str, at: Option<&str>) -> Result<Tag> {
        crate::api::check_name("tag", name)?;
        self.client.json(self.request(Method::PUT, &["tags", name]).query(&[("at", at)])).await
    }

    pub async fn threads(&self) -> Result<Vec<Thread>> {
        self.get(&["comments"], &()).await
    }

    /// Some of the threads, oldest first.
    pub async fn threads_page(&self, query: &ThreadQuery) -> Result<Vec<Thread>> {
        self.get(&["comments"], query).await
    }

    pub async fn thread(&self, thread: u64) -> Result<Thread> {
        self.get(&["comments", &thread.to_string()], &()).await
    }

    pub async fn thread_counts(&self) -> Result<ThreadCounts> {
        self.get(&["comments", "counts"], &()).await
    }

    /// The accounts that a comment can mention.
    pub async fn people(&self) -> Result<Vec<String>> {
        self.get(&["people"], &()).await
    }

    /// Has the server announce a build that failed on this machine.
    pub async fn report_failed_build(&self, revision: u64, profile: &str, cause: &str) -> Result<()> {
        let request = self.request(Method::POST, &["failed-builds", profile]).query(&[("at", revision)]);
        self.client.json(request.json(&Code::Failed.because(cause))).await
    }

    pub async fn comment(&self, thread: &NewThread) -> Result<Thread> {
        self.post(&["comments"], thread).await
    }

    pub async fn update_thread(&self, thread: u64, update: &ThreadUpdate) -> Result<Thread> {
        self.post(&["comments", &thread.to_string()], update).await
    }
}
