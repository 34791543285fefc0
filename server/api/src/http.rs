//! The endpoints. Each is declared once, and the OpenAPI description comes from that.

/// Declares a module's `routes`, from its handlers' own descriptions.
macro_rules! endpoints {
    ($($handler:ident),*) => {
        pub(super) fn routes() -> super::Routes {
            super::Routes::new()$(.routes(utoipa_axum::routes!($handler)))*
        }
    };
}

mod announcing;
mod approvals;
mod blobs;
pub(crate) mod body;
mod cooked;
mod editing;
mod extract;
mod fragments;
mod history;
mod inbox;
mod jobs;
mod levels;
mod libraries;
mod lifecycle;
mod merging;
mod overview;
mod people;
mod plugins;
mod request_results;
mod requests;
mod reserving;
mod review;
mod server;
mod shapes;
mod socket;
mod static_files;
mod transfer;
mod upgrade;
mod uploads;
mod viewing;
mod webhooks;
mod world;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use setdress_protocol::api::{Problem, problem};
use utoipa::openapi::{
    ContentBuilder, Info, OpenApi, Ref, ResponseBuilder,
    security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};
use utoipa_axum::router::OpenApiRouter;

use crate::App;
pub(crate) use extract::{bearer, socket_token};
pub use static_files::StaticFile;

type Routes = OpenApiRouter<Arc<App>>;
type State = axum::extract::State<Arc<App>>;

/// A [`Problem`] as a response.
pub(crate) struct ErrorResponse(Problem);

type HttpResult<T = Response> = Result<T, ErrorResponse>;
type JsonResult<T> = HttpResult<Json<T>>;

impl<T: Into<Problem>> From<T> for ErrorResponse {
    fn from(problem: T) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, axum::Extension(self.0.clone()), Json(self.0)).into_response()
    }
}

fn routes() -> Routes {
    let parts = [
        server::routes,
        people::routes,
        levels::routes,
        lifecycle::routes,
        overview::routes,
        blobs::routes,
        cooked::routes,
        editing::routes,
        history::routes,
        merging::routes,
        libraries::routes,
        requests::routes,
        request_results::routes,
        review::routes,
        approvals::routes,
        announcing::routes,
        inbox::routes,
        jobs::routes,
        plugins::routes,
        shapes::routes,
        socket::routes,
        transfer::routes,
        viewing::routes,
        webhooks::routes,
        world::routes,
    ];
    parts.into_iter().fold(Routes::new(), |all, part| all.merge(part()))
}

/// What no endpoint names: refusals, and the websocket's messages.
#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Problem, setdress_protocol::api::Request, setdress_protocol::api::Event)))]
struct Messages;

/// The description of the HTTP API.
pub fn openapi() -> OpenApi {
    let mut api = routes().into_openapi().merge_from(<Messages as utoipa::OpenApi>::openapi());
    api.info = Info::new("Setdress", env!("CARGO_PKG_VERSION"));
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    api.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let refusal = ResponseBuilder::new()
        .description("A refusal that names its cause")
        .content("application/json", problem)
        .build();
    for item in api.paths.paths.values_mut() {
        let operations = [&mut item.get, &mut item.post, &mut item.put, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
        }
    }
    api
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let unknown = async |method: Method, uri: Uri| {
        ErrorResponse(problem!(NotFound, "there is no endpoint {method} {}", uri.path()))
    };
    crate::cluster::around(routes().merge(static_files::routes(&app.config.files)).into(), &app)
        .fallback(unknown)
        .method_not_allowed_fallback(async move |method, uri| {
            (StatusCode::METHOD_NOT_ALLOWED, unknown(method, uri).await)
        })
        .layer(middleware::from_fn(finish))
        .with_state(app)
}

/// Logs a request by its route alone, since a query or a mistyped path can hold a token.
async fn finish(request: Request, next: Next) -> Response {
    let (method, started) = (request.method().clone(), std::time::Instant::now());
    let route = request.extensions().get::<axum::extract::MatchedPath>().cloned();
    let mut response = next.run(request.map(body::discarding_rest)).await;
    let (status, milliseconds) = (response.status().as_u16(), started.elapsed().as_millis() as u64);
    tracing::debug!(%method, route = route.as_ref().map(|it| it.as_str()), status, milliseconds, "request");
    // Blobs and names are users' data, which no browser may take for a page.
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
