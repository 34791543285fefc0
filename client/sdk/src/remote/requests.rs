//! Review requests.

use bytes::Bytes;
use reqwest::Method;
use setdress_model::Delta;

use super::Remote;
use crate::{
    Error, Result,
    api::{
        self, CheckReport, NewRequestStep, NewReviewRequest, RequestsQuery, ResultCost, ResultPictureQuery,
        ResultQuery, Review, ReviewQuery, ReviewRequest,
    },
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

    /// A revision of the level, and what turns that into the state that a request leads to.
    pub async fn request_result(&self, request: u64, query: &ResultQuery) -> Result<(u64, Vec<Delta>)> {
        let asking = self.request(Method::POST, &["requests", &request.to_string(), "result"]).json(query);
        let (revision, packed) = self.at_revision(asking).await?;
        Ok((revision, api::unpack_deltas(&packed.bytes).map_err(Error::protocol)?))
    }

    /// A worker's PNG of the level without a request and with it, side by side.
    pub async fn request_picture(
        &self,
        request: u64,
        query: &ResultQuery,
        picture: &ResultPictureQuery,
    ) -> Result<Bytes> {
        let asking = self.request(Method::POST, &["requests", &request.to_string(), "picture"]);
        Ok(self.at_revision(asking.query(picture).json(query)).await?.1.bytes)
    }

    pub async fn request_cost(&self, request: u64, query: &ResultQuery) -> Result<ResultCost> {
        self.post(&["requests", &request.to_string(), "cost"], query).await
    }

    pub async fn request_checks(&self, request: u64, query: &ResultQuery) -> Result<CheckReport> {
        self.post(&["requests", &request.to_string(), "checks"], query).await
    }

    /// Comments on a request, updates it, approves it, asks for changes, merges it or closes it.
    pub async fn step_request(&self, request: u64, step: &NewRequestStep) -> Result<ReviewRequest> {
        self.post(&["requests", &request.to_string()], step).await
    }
}
