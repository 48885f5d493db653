//! Requests, built by kube and labelled for the request metric.

use kube::{
    api::{
        DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
        WatchParams,
    },
    core::{Request as Builder, request::Error},
};
use serde_json::Value;
use workgen_api::{Kind, VERSION};
use workgen_core::{
    Key,
    validate::{is_name, is_namespace},
    writers::OUR_MANAGER,
};

use super::ApiError;

#[derive(Clone)]
pub struct Request {
    pub(super) verb: &'static str,
    pub(super) kind: &'static str,
    pub(super) http: Result<http::Request<Vec<u8>>, ApiError>,
}

impl Request {
    /// A GET of something that is no object.
    pub fn discovery(path: &str) -> Self {
        let http = http::Request::get(path)
            .body(Vec::new())
            .map_err(|error| ApiError::transport(&error));
        Self {
            verb: "get",
            kind: "Discovery",
            http,
        }
    }

    pub(super) fn is_write(&self) -> bool {
        matches!(self.verb, "create" | "update" | "delete")
    }

    /// Lets the server answer a list from its cache. kube leaves this out of a list with a limit, but the limit must
    /// stay for a server that has no cache.
    pub fn at_any_version(self) -> Self {
        self.with_parameter("resourceVersion=0")
    }

    /// Has the server refuse unknown fields, as kubectl does. kube has no such parameter for a create.
    pub fn checking_fields(self) -> Self {
        self.with_parameter("fieldValidation=Strict")
    }

    /// For the controller's frequent writes. The server then skips its search for unknown fields, of which it would only
    /// warn, and answers with the metadata alone.
    pub fn lean(mut self) -> Self {
        const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
        if let Ok(http) = &mut self.http {
            http.headers_mut().insert(
                http::header::ACCEPT,
                http::HeaderValue::from_static(METADATA),
            );
        }
        self.with_parameter("fieldValidation=Ignore")
    }

    /// Has the server answer 304, with no body, while the document still has this ETag.
    pub(super) fn unless_tagged(mut self, tag: http::HeaderValue) -> Self {
        if let Ok(http) = &mut self.http {
            http.headers_mut().insert(http::header::IF_NONE_MATCH, tag);
        }
        self
    }

    fn with_parameter(mut self, parameter: &str) -> Self {
        if let Ok(http) = &mut self.http
            && let Ok(uri) = format!("{}&{parameter}", http.uri()).parse()
        {
            *http.uri_mut() = uri;
        }
        self
    }
}

const COMMANDS_MANAGER: &str = "fleet-workgen-cli";

fn as_our_manager() -> PostParams {
    PostParams {
        field_manager: Some(OUR_MANAGER.into()),
        ..PostParams::default()
    }
}

/// A kind's objects in one namespace, or in all if that is empty.
#[derive(Clone)]
pub struct Collection {
    kind: &'static str,
    builder: Builder,
    metadata_only: bool,
}

impl Collection {
    pub fn at(kind: &'static str, path: String) -> Self {
        Self {
            kind,
            builder: Builder::new(path),
            metadata_only: false,
        }
    }

    pub fn of(kind: Kind, namespace: &str) -> Self {
        let scope = if namespace.is_empty() {
            ""
        } else {
            "/namespaces/"
        };
        Self::at(
            kind.name(),
            [
                "/apis/",
                kind.group(),
                "/",
                VERSION,
                scope,
                namespace,
                "/",
                kind.plural(),
            ]
            .concat(),
        )
    }

    pub fn built_in<K>(namespace: Option<&str>) -> Self
    where
        K: k8s_openapi::Resource + kube::Resource<DynamicType = ()>,
    {
        Self::at(K::KIND, K::url_path(&(), namespace))
    }

    /// `None` if no such object can exist. Names come from others' specs, and must not reach another path.
    pub fn holding(kind: Kind, key: &Key) -> Option<Self> {
        let scope_fits = if kind.is_namespaced() {
            is_namespace(key.namespace())
        } else {
            !key.is_namespaced()
        };
        (scope_fits && is_name(key.name())).then(|| Self::of(kind, key.namespace()))
    }

    /// Whether reads leave out all but each object's metadata.
    pub fn metadata_only(self, metadata_only: bool) -> Self {
        Self {
            metadata_only,
            ..self
        }
    }

    fn request(&self, verb: &'static str, built: Result<http::Request<Vec<u8>>, Error>) -> Request {
        Request {
            verb,
            kind: self.kind,
            http: built.map_err(|error| ApiError::transport(&error)),
        }
    }

    pub fn get(&self, name: &str) -> Request {
        let build = if self.metadata_only {
            Builder::get_metadata
        } else {
            Builder::get
        };
        self.request("get", build(&self.builder, name, &GetParams::default()))
    }

    pub fn list(&self, params: &ListParams) -> Request {
        let build = if self.metadata_only {
            Builder::list_metadata
        } else {
            Builder::list
        };
        self.request("list", build(&self.builder, params))
    }

    pub fn watch(&self, from: u64, seconds: u32) -> Request {
        let build = if self.metadata_only {
            Builder::watch_metadata
        } else {
            Builder::watch
        };
        self.request(
            "watch",
            build(
                &self.builder,
                &WatchParams::default().timeout(seconds),
                &from.to_string(),
            ),
        )
    }

    pub fn create(&self, body: impl Into<Vec<u8>>) -> Request {
        self.request(
            "create",
            self.builder.create(&as_our_manager(), body.into()),
        )
    }

    pub fn update<B: Into<Vec<u8>>>(&self, name: &str, body: B) -> Request {
        self.request(
            "update",
            self.builder.replace(name, &as_our_manager(), body.into()),
        )
    }

    pub fn update_status<B: Into<Vec<u8>>>(&self, name: &str, body: B) -> Request {
        self.request(
            "update",
            self.builder
                .replace_subresource("status", name, &as_our_manager(), body.into()),
        )
    }

    /// For a command that a person runs, so it is not under the controller's field manager.
    pub fn merge_patch(&self, name: &str, patch: &Value) -> Request {
        let params = PatchParams {
            field_manager: Some(COMMANDS_MANAGER.into()),
            ..PatchParams::default()
        };
        self.request(
            "patch",
            self.builder.patch(name, &params, &Patch::Merge(patch)),
        )
    }

    pub fn dry_run_create(&self, object: &Value) -> Request {
        let params = PostParams {
            dry_run: true,
            field_manager: Some(COMMANDS_MANAGER.into()),
        };
        self.request(
            "create",
            self.builder.create(&params, object.to_string().into()),
        )
    }

    pub fn dry_run_patch(&self, name: &str, patch: &Value) -> Request {
        let params = PatchParams {
            field_manager: Some(COMMANDS_MANAGER.into()),
            ..PatchParams::default()
        }
        .dry_run();
        self.request(
            "patch",
            self.builder.patch(name, &params, &Patch::Merge(patch)),
        )
    }

    pub fn dry_run_apply(&self, name: &str, object: &Value, manager: &str, force: bool) -> Request {
        let params = PatchParams {
            force,
            ..PatchParams::apply(manager)
        }
        .dry_run();
        self.request(
            "patch",
            self.builder.patch(name, &params, &Patch::Apply(object)),
        )
    }

    /// Deletes the object only as we know it: of this UID and, if given, resourceVersion.
    pub fn delete(&self, name: &str, uid: &str, version: Option<&str>) -> Request {
        let known = Preconditions {
            uid: Some(uid.into()),
            resource_version: version.map(String::from),
        };
        self.request(
            "delete",
            self.builder
                .delete(name, &DeleteParams::default().preconditions(known)),
        )
    }
}
