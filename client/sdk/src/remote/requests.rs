//! Review requests.

use super::Remote;
use crate::{
    Result,
    api::{NewRequestStep, NewReviewRequest, RequestsQuery, Review, ReviewQuery, ReviewRequest},
};

impl Remote {
    pub async fn review_requests(&self, query: &RequestsQuery) -> Result<Vec<ReviewRequest>> {
        self.get(&["requests"], query).await
    }

    pub async fn review_request(&self, request: u64) -> Result<ReviewRequest> {
        self.get(&["requests", &request.to_string()], &()).await
    }

    pub async fn ask_for_review(&self, request: &NewReviewRequest) -> Result<ReviewRequest> {
        self.post(&["requests"], request).await
    }

    /// What a request would do. It changes nothing.
    pub async fn review(&self, request: u64, query: &ReviewQuery) -> Result<Review> {
        self.post(&["requests", &request.to_string(), "review"], query).await
    }

    /// Comments on a request, updates it, approves it, asks for changes, merges it or closes it.
    pub async fn step_request(&self, request: u64, step: &NewRequestStep) -> Result<ReviewRequest> {
        self.post(&["requests", &request.to_string()], step).await
    }
}
