//! Webhooks, which are for owners of the whole server.

use axum::{
    Json,
    extract::{Path, Request},
};
use setdress_protocol::api::{AddedWebhook, Delivery, NewWebhook, Problem, Time, Topic, Webhook, problem};
use setdress_store::{blocking, new_delivery};

use super::{JsonResult, State, body};
use crate::{
    tokens::Access,
    webhooks::{Receiver, check_url, conclude, new_secret},
};

endpoints!(webhooks, add_webhook, remove_webhook, test_webhook, deliveries);

fn webhook_id(access: &Access, id: &str) -> Result<u64, Problem> {
    access.require_manager("webhooks")?;
    id.parse().map_err(|_| problem!(Invalid, "a webhook is named by its number"))
}

fn missing(id: u64) -> Problem {
    problem!(NotFound, "there is no webhook {id}")
}

/// Every webhook, without its secret.
#[utoipa::path(get, path = "/api/webhooks", responses((status = 200, body = Vec<Webhook>)))]
async fn webhooks(app: State, access: Access) -> JsonResult<Vec<Webhook>> {
    access.require_manager("webhooks")?;
    let (store, levels) = (app.store.clone(), app.levels().await?);
    let mut webhooks = blocking(move || Ok(store.webhooks()?)).await?;
    for webhook in &mut webhooks {
        if let Some(level) = levels.iter().find(|level| Some(level.id) == webhook.level_id) {
            webhook.level = Some(level.name.clone());
        }
    }
    Ok(Json(webhooks))
}

/// Adds a webhook, and gives its secret this once.
#[utoipa::path(post, path = "/api/webhooks", request_body = NewWebhook, responses((status = 200, body = AddedWebhook)))]
async fn add_webhook(app: State, access: Access, request: Request) -> JsonResult<AddedWebhook> {
    access.require_manager("webhooks")?;
    let NewWebhook { url, topics, level } = body::small_json(request).await?;
    let url = check_url(&url)?.to_string();
    let topics = Topic::ALL.into_iter().filter(|topic| topics.is_empty() || topics.contains(topic)).collect();
    let author = access.grant.name.clone();
    let added = blocking(move || {
        let find = |name: &str| {
            app.store.level(name)?.ok_or_else(|| problem!(NotFound, "there is no level {name:?}"))
        };
        let level_id = level.as_deref().map(find).transpose()?.map(|level| level.id);
        let (webhook, secret) = (
            Webhook { id: 0, url, topics, level, level_id, author, created: Time::now(), stopped: None },
            new_secret(),
        );
        Ok(AddedWebhook { webhook: app.store.add_webhook(webhook, &secret)?, secret })
    })
    .await?;
    tracing::info!(by = &*access.grant.name, id = added.webhook.id, "added a webhook");
    Ok(Json(added))
}

/// Removes a webhook, and all that waits for it.
#[utoipa::path(delete, path = "/api/webhooks/{id}", params(("id" = u64, Path)), responses((status = 200)))]
async fn remove_webhook(app: State, access: Access, Path(id): Path<String>) -> JsonResult<()> {
    let (id, by) = (webhook_id(&access, &id)?, access.grant.name.clone());
    blocking(move || app.store.remove_webhook(id, &by)?.then_some(()).ok_or_else(|| missing(id))).await?;
    tracing::info!(by = &*access.grant.name, id, "removed a webhook");
    Ok(Json(()))
}

/// Posts an event of the kind `test`, once, and says how that went.
#[utoipa::path(post, path = "/api/webhooks/{id}/test", params(("id" = u64, Path)), responses((status = 200, body = Delivery)))]
async fn test_webhook(app: State, access: Access, Path(id): Path<String>) -> JsonResult<Delivery> {
    let (id, store, author) = (webhook_id(&access, &id)?, app.store.clone(), &access.grant.name);
    let receiver = blocking(move || {
        match store.webhooks()?.into_iter().find(|webhook| webhook.id == id && webhook.stopped.is_some()) {
            Some(Webhook { author, .. }) => Err(problem!(
                Conflict,
                "webhook {id} stopped when {author} ceased to be an owner; add it again"
            )),
            None => Receiver::of(&store, id),
        }
    });
    let receiver = receiver.await?;
    let mut delivery = new_delivery(&format!("{author} sent a test"));
    let event = serde_json::json!({ "kind": "test", "time": delivery.time, "author": author, "summary": delivery.summary });
    let outcome = receiver.post(delivery.id, &event.to_string()).await;
    conclude(&mut delivery, outcome, &[]);
    Ok(Json(app.store.run(move |store| store.add_finished_delivery(id, &delivery).map(|()| delivery)).await?))
}

/// A webhook's latest 100 deliveries, newest first.
#[utoipa::path(get, path = "/api/webhooks/{id}/deliveries", params(("id" = u64, Path)), responses((status = 200, body = Vec<Delivery>)))]
async fn deliveries(app: State, access: Access, Path(id): Path<String>) -> JsonResult<Vec<Delivery>> {
    let id = webhook_id(&access, &id)?;
    let deliveries = blocking(move || {
        app.store.webhook(id)?.ok_or_else(|| missing(id))?;
        Ok(app.store.deliveries(id)?)
    });
    Ok(Json(deliveries.await?))
}
